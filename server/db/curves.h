/* Queries on curves' names and summaries, and on the spans of attempts. Writes need the run's lock. */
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

/* By name, after `after` (NULL: from the start). With `attempt_id` 0, the curves that show any point; otherwise those
 * that have points in that attempt. */
MUST_CHECK enum rc db_curves_page(struct sql *sql, int64_t run_id, int64_t attempt_id, const char *after, int64_t limit,
                                  struct curves *out, struct err *err);
/* Those whose summary reaches `step` or beyond. */
MUST_CHECK enum rc db_curves_reaching(struct sql *sql, int64_t run_id, int64_t step, struct curves *out,
                                      struct err *err);
/* For each run in turn, by name: its curves among `names`, or up to `most_each` of all if `names` is NULL. */
MUST_CHECK enum rc db_curves_of_runs(struct sql *sql, const int64_t *run_ids, size_t run_count,
                                     const struct strings *names, int64_t most_each, struct curves *out,
                                     struct err *err);

/* Oldest attempt first. */
MUST_CHECK enum rc db_spans(struct sql *sql, int64_t run_id, struct spans *out, struct err *err);
/* For each run, the step at which its curves end, or NO_STEP. */
MUST_CHECK enum rc db_spans_last_steps(struct sql *sql, const int64_t *run_ids, size_t run_count, const int64_t **out,
                                       struct err *err);

/* What widening a span did. Each is NO_STEP if there is none. */
struct widened {
    int64_t hidden_from; /* of this attempt */
    int64_t rewound_to;  /* older attempts' points from here on have just been replaced */
};

MUST_CHECK enum rc db_span_widen(struct sql *sql, int64_t run_id, struct stretch stretch, struct widened *out,
                                 struct err *err);
