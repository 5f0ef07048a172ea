/* Queries on curves' names and summaries. Writes need the run's lock. */
#pragma once

#include "server/db/db.h"
#include "server/model/curves.h"
#include "server/model/registry.h"

/* `out[i]` is for `names[i]`; an absent curve has id 0 and an empty summary. */
MUST_CHECK enum rc db_curves_by_name(struct sql *sql, int64_t run_id, const struct strings *names, struct curve **out,
                                     struct err *err);
/* Creates those of `curves` whose id is 0, and sets it. `out_total` is how many the run then has. */
MUST_CHECK enum rc db_curves_create(struct sql *sql, const struct run *run, struct curves curves, int64_t *out_total,
                                    struct err *err);
MUST_CHECK enum rc db_curves_save_summaries(struct sql *sql, struct curves curves, struct err *err);
/* Other queries give a curve's `base_step` without its `base`. */
MUST_CHECK enum rc db_curves_load_bases(struct sql *sql, struct curves curves, struct err *err);
MUST_CHECK enum rc db_curves_save_bases(struct sql *sql, struct curves curves, struct err *err);

/* By name, after `after` (NULL: from the start). With `attempt_id` 0, the curves that show any point; otherwise those
 * that have points in that attempt. */
MUST_CHECK enum rc db_curves_page(struct sql *sql, int64_t run_id, int64_t attempt_id, const char *after, int64_t limit,
                                  struct curves *out, struct err *err);
/* Those that have a point in the attempt of one of the stretches, at its `from` or beyond. */
MUST_CHECK enum rc db_curves_reaching(struct sql *sql, int64_t run_id, struct stretches stretches, struct curves *out,
                                      struct err *err);
/* For each run in turn, by name: its curves among `names`, or up to `most_each` of all if `names` is NULL. */
MUST_CHECK enum rc db_curves_of_runs(struct sql *sql, const int64_t *run_ids, size_t run_count,
                                     const struct strings *names, int64_t most_each, struct curves *out,
                                     struct err *err);
