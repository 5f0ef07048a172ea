/* Queries on what is wrong with runs now, and on what people have dismissed of it. */
#pragma once

#include "server/db/db.h"
#include "server/model/attention.h"

/* For runs in which a restart may not load `latest`: the job's newest save, and what a restart loads. 0: there is none.
 */
struct foreseen {
    int64_t *run_ids;
    int64_t *newest_pks;
    int64_t *loaded_pks;
    size_t count;
};

/* Of the listing's projects; and of one run, unless `run_id` is 0. A run's troubles come together, newest first.
 * `out_unforeseen` are runs that `foreseen` should have had: their troubles may be wrong. */
MUST_CHECK enum rc db_troubles(struct sql *sql, const struct run_listing *listing, int64_t run_id,
                               const struct foreseen *foreseen, struct troubles *out, struct run_names *out_unforeseen,
                               struct err *err);
/* Hides it, and any with its code that began earlier. Needs the run's lock. */
MUST_CHECK enum rc db_trouble_dismiss(struct sql *sql, const struct trouble *trouble, struct err *err);
