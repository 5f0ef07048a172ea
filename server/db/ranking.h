/* Runs in the order of a metric: by their curves' lowest value, or from the highest down if the listing is descending.
 * Runs without a finite value follow, oldest first. */
#pragma once

#include "server/db/db.h"
#include "server/model/registry.h"

struct ranks {
    int64_t *run_ids;
    double *values; /* NaN for a run without one */
    size_t count;
};

/* Up to `listing->limit` runs after (`after_value`, `listing->after_id`). */
MUST_CHECK enum rc db_runs_rank(struct sql *sql, const struct run_listing *listing, const char *metric,
                                double after_value, struct ranks *out, struct err *err);
