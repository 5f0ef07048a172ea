/* Queries on what is doubted about checkpoints, and on their shapes. Writes need the run's lock. */
#pragma once

#include "server/db/db.h"
#include "server/model/registry.h"

/* What a later save is compared with. */
struct judged {
    int64_t pk; /* 0: there is none */
    int64_t attempt_id;
    int64_t step;
    json_t *doubts; /* NULL if there are none */
    json_t *shape;  /* NULL if a release without shapes judged it */
};

struct judged_list {
    struct judged *items;
    size_t count;
};

/* The last of the least doubted among a run's healthy contenders for `best`, up to that attempt and step. */
MUST_CHECK enum rc db_least_doubted(struct sql *sql, int64_t run_id, int64_t attempt_id, int64_t step,
                                    struct judged *out, struct err *err);
MUST_CHECK enum rc db_judged_by_id(struct sql *sql, int64_t run_id, const char *id, struct judged *out,
                                   struct err *err);
/* The run's complete checkpoints that have any doubt. */
MUST_CHECK enum rc db_judged_in_doubt(struct sql *sql, int64_t run_id, struct judged_list *out, struct err *err);
/* The complete checkpoints of an attempt past a step. */
MUST_CHECK enum rc db_judged_after(struct sql *sql, int64_t attempt_id, int64_t step, struct judged_list *out,
                                   struct err *err);
MUST_CHECK enum rc db_checkpoint_set_doubts(struct sql *sql, int64_t pk, const json_t *doubts, enum doubt_level level,
                                            struct err *err);
/* Stores the draft's doubts and its shape. */
MUST_CHECK enum rc db_draft_set_judged(struct sql *sql, const struct checkpoint *draft, struct err *err);

/* The first checkpoint past `after_pk` that a release without shapes marked `nan`; 0 if there is none. */
MUST_CHECK enum rc db_next_nan_to_recheck(struct sql *sql, int64_t after_pk, int64_t *out_pk, struct err *err);
MUST_CHECK enum rc db_checkpoint_set_rechecked(struct sql *sql, int64_t pk, bool nan, const json_t *shape,
                                               struct err *err);
