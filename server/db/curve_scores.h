/* Queries where curves and checkpoints meet. All need the run's lock. */
#pragma once

#include "server/db/db.h"
#include "server/model/curves.h"
#include "server/model/registry.h"

/* Of the row `checkpoints c`: the points at its step are its own. */
#define HOLDS_ITS_STEP "c.state <> 'draft' AND c.placed AND c.kind <> 'extra'"

/* The steps of a stretch that have a checkpoint or a score, ascending. */
MUST_CHECK enum rc db_steps_with_checkpoints(struct sql *sql, struct stretch stretch, const int64_t **out,
                                             size_t *out_count, struct err *err);
/* Gives logged points to the checkpoints at their steps, and puts them behind any score on the curve.
 * `out_hidden[i]` says that a score hides `edits[i]`. */
MUST_CHECK enum rc db_points_meet_checkpoints(struct sql *sql, int64_t attempt_id, struct edit *const *edits,
                                              size_t count, bool *out_hidden, struct err *err);
/* Gives a checkpoint the points that were logged at its step. */
MUST_CHECK enum rc db_checkpoint_take_points(struct sql *sql, int64_t checkpoint_pk, struct err *err);

/* One metric at one step: what the checkpoint that holds the step has, beside what the curve shows. */
struct score_pair {
    const char *name;
    bool wanted; /* the checkpoint has it as its own */
    enum metric_origin origin;
    struct point score;
    bool shown;          /* the curve's point is a score */
    struct point hidden; /* the logged point behind that; its step is NO_STEP if there is none */
};

MUST_CHECK enum rc db_score_pairs(struct sql *sql, int64_t attempt_id, int64_t step, struct score_pair **out,
                                  size_t *out_count, struct err *err);
MUST_CHECK enum rc db_score_show(struct sql *sql, int64_t attempt_id, int64_t curve_id, const struct score_pair *pair,
                                 struct err *err);
MUST_CHECK enum rc db_score_withdraw(struct sql *sql, int64_t attempt_id, int64_t curve_id, int64_t step,
                                     struct err *err);
