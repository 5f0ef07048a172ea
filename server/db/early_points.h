/* Queries on early points: those that score the checkpoint one step after them. registry/curves.h states the rule.
 *
 * A checkpoint holds such a value with the origin of any other point. It is known as early by the curve, which has a
 * point at the step before and none at the checkpoint's own. All of these need the run's lock. */
#pragma once

#include "server/db/db.h"
#include "server/model/registry.h"

/* Curves, each with the step of a checkpoint. No pair comes twice. */
struct curve_steps {
    int64_t *curve_ids;
    int64_t *steps;
    size_t count;
};

/* Gives the attempt's checkpoints at these steps their early points, and takes back those that the rule now denies. */
MUST_CHECK enum rc db_early_points_settle(struct sql *sql, int64_t attempt_id, struct curve_steps pairs,
                                          struct err *err);
/* The same on every curve, for a new checkpoint and for any at the three steps after it. */
MUST_CHECK enum rc db_early_points_settle_around(struct sql *sql, const struct checkpoint *checkpoint, struct err *err);
/* Takes all of them from a checkpoint or a draft. */
MUST_CHECK enum rc db_early_points_take_back(struct sql *sql, int64_t checkpoint_pk, struct err *err);
