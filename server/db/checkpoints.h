/* Queries that read checkpoints. Those that find one leave `out->pk` 0 if there is none. */
#pragma once

#include "server/db/db.h"
#include "server/model/registry.h"

MUST_CHECK enum rc db_checkpoint_by_pk(struct sql *sql, int64_t pk, struct checkpoint *out, struct err *err);
MUST_CHECK enum rc db_checkpoint_by_id(struct sql *sql, int64_t project_id, const char *id, struct checkpoint *out,
                                       struct err *err);
/* The slim one that was made of the checkpoint with this id. */
MUST_CHECK enum rc db_checkpoint_slimmed_from(struct sql *sql, int64_t project_id, const char *id,
                                              struct checkpoint *out, struct err *err);
/* Also finds one in the trash. */
MUST_CHECK enum rc db_checkpoint_by_tag(struct sql *sql, int64_t run_id, const char *tag, struct checkpoint *out,
                                        struct err *err);
/* What the run's newest attempt resumes from, until it has saved. */
MUST_CHECK enum rc db_checkpoint_awaited(struct sql *sql, int64_t run_id, struct checkpoint *out, struct err *err);
/* Of a versioned run, whatever its health. */
MUST_CHECK enum rc db_checkpoint_newest_version(struct sql *sql, int64_t run_id, struct checkpoint *out,
                                                struct err *err);
/* By the clock, and not counting appends or extras. A visitor's only if there is no other. */
MUST_CHECK enum rc db_checkpoint_last_saved(struct sql *sql, int64_t run_id, struct checkpoint *out, struct err *err);
/* The last one, in any state, at an earlier step of its attempt or in an earlier attempt. */
MUST_CHECK enum rc db_checkpoint_before(struct sql *sql, const struct checkpoint *checkpoint, struct checkpoint *out,
                                        struct err *err);
/* The extras at a step, or else everything but those; in any state, last first, and visitors' after the others.
 * `attempt_id` 0 is every attempt. */
MUST_CHECK enum rc db_checkpoints_at_step(struct sql *sql, int64_t run_id, int64_t attempt_id, int64_t step,
                                          bool extras, struct checkpoints *out, struct err *err);
MUST_CHECK enum rc db_checkpoints_page(struct sql *sql, int64_t run_id, const struct checkpoint_listing *listing,
                                       struct checkpoints *out, struct err *err);

/* How to choose among a run's contenders (server/model/standing.h): for `latest`, or for `best` by a metric. */
struct checkpoint_choice {
    int64_t run_id;
    const char *metric; /* NULL: the last */
    bool highest;
    bool healthy_only;
    int64_t limit;
};

/* The first choice first. */
MUST_CHECK enum rc db_checkpoints_choose(struct sql *sql, const struct checkpoint_choice *choice,
                                         struct checkpoints *out, struct err *err);
/* The whole ones that would be current if these were the reaches of the run's attempts: last first, and visitors' after
 * the rest. */
MUST_CHECK enum rc db_checkpoints_within(struct sql *sql, int64_t run_id, struct reaches reaches, int64_t limit,
                                         struct checkpoints *out, struct err *err);
/* A project's healthy contenders for `best` that have a finite value, best first; ties go to the later save. */
MUST_CHECK enum rc db_checkpoints_rank(struct sql *sql, int64_t project_id, const struct best_rule *rule,
                                       double after_value, int64_t after_pk, int64_t limit, struct checkpoints *out,
                                       struct err *err);
/* By attempt and then step. */
MUST_CHECK enum rc db_checkpoints_by_pks(struct sql *sql, const int64_t *pks, size_t count, struct checkpoints *out,
                                         struct err *err);
