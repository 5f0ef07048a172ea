/* Queries on the points that wait to join their curves' chunks. Writes need the run's lock. */
#pragma once

#include "server/db/db.h"
#include "server/model/curves.h"

/* What waits in one run. It is all of one attempt. */
struct loose_total {
    int64_t attempt_id; /* 0: nothing does */
    int64_t batches;
    int64_t points;
};

struct loose_point {
    int64_t curve_id;
    struct point point;
};

MUST_CHECK enum rc db_loose_total(struct sql *sql, int64_t run_id, struct loose_total *out, struct err *err);
MUST_CHECK enum rc db_loose_add(struct sql *sql, int64_t run_id, int64_t attempt_id, const struct edit *edits,
                                size_t count, struct err *err);
/* Removes them all. `out` has room for the total's points. */
MUST_CHECK enum rc db_loose_take(struct sql *sql, int64_t run_id, const struct loose_total *total,
                                 struct loose_point *out, struct err *err);
