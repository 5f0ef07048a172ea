/* Queries on slim checkpoints, and on the work of making them. Writes to checkpoints need the run's lock. */
#pragma once

#include "server/db/db.h"
#include "server/model/registry.h"

/* The stored record of what it lost; NULL unless it is slim. */
MUST_CHECK enum rc db_slimming_get(struct sql *sql, int64_t pk, json_t **out, struct err *err);
/* For a checkpoint that has just been completed. It takes over the whole one's time and shape. */
MUST_CHECK enum rc db_slimming_set(struct sql *sql, int64_t pk, int64_t whole_pk, const json_t *record,
                                   struct err *err);
/* For a promoted copy, which is slim too, but does not answer for the old id. */
MUST_CHECK enum rc db_slimming_copy(struct sql *sql, int64_t from_pk, int64_t to_pk, struct err *err);
/* Readies the whole one to take its place back: no row answers for its id any longer, and it has no metrics. */
MUST_CHECK enum rc db_slimming_undo(struct sql *sql, const struct checkpoint *whole, int64_t slim_pk, struct err *err);

/* Makes these due now, unless they are due already. */
MUST_CHECK enum rc db_slim_tasks_add(struct sql *sql, const int64_t *pks, size_t count, struct err *err);
/* `(*out)[i]` is why `pks[i]` stays whole, or NULL if no try has said so. */
MUST_CHECK enum rc db_slim_refusals(struct sql *sql, const int64_t *pks, size_t count, const char *const **out,
                                    struct err *err);
/* The one that has been due the longest, and that no server is at work on; 0 if there is none. */
MUST_CHECK enum rc db_slim_task_next(struct sql *sql, int64_t *out_pk, struct err *err);
/* Takes or renews the claim. `*out_ours` is false if another live server has it, or if the checkpoint is gone. */
MUST_CHECK enum rc db_slim_task_claim(struct sql *sql, int64_t pk, int64_t lease, bool *out_ours, struct err *err);
/* Ends this lease's claim. If the task is still due, it is put off by `pause_ms`. */
MUST_CHECK enum rc db_slim_task_release(struct sql *sql, int64_t pk, int64_t lease, int64_t pause_ms, struct err *err);
/* It is no longer due, and retention is to judge it again. `refusal` may be NULL. */
MUST_CHECK enum rc db_slim_task_end(struct sql *sql, int64_t pk, const char *refusal, struct err *err);
/* Whether the background job is to slim each of the checkpoints with these ids. */
MUST_CHECK enum rc db_slim_tasks_are_due(struct sql *sql, const struct strings *ids, bool *out, struct err *err);
