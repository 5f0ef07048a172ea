/* Reading curves: summaries, whole series piece by piece, and series thinned for a chart. */
#pragma once

#include "common/text.h"
#include "server/db/db.h"
#include "server/model/curves.h"

/* The points of a run's curves that are to be read. */
struct curve_view {
    int64_t run_id;
    int64_t attempt_id; /* 0: the live points of all */
    int64_t from;
    int64_t to;
};

/* Up to `limit` curves that have points in the view's attempt, by name, after `after` (NULL: from the start). */
MUST_CHECK enum rc curve_view_list(struct sql *sql, const struct curve_view *view, const char *after, int64_t limit,
                                   struct curves *out, struct err *err);
/* The curves of these names, each once; a name that was never logged gives one with id 0. */
MUST_CHECK enum rc curve_view_find(struct sql *sql, const struct curve_view *view, const struct strings *names,
                                   struct curves *out, struct err *err);
/* Replaces the curve's summary with that of its points in the view, and its base with that of those before `base_step`.
 * A view of the live points that starts where the curve's base ends is added to that base. */
MUST_CHECK enum rc curve_summarise(struct sql *sql, const struct curve_view *view, int64_t base_step,
                                   struct curve *curve, struct err *err);

/* Gives one curve's points by ascending step, without their times. It holds a bounded number of them, and no
 * database connection between calls. */
struct curve_reader;

/* Thinning keeps the first and last point and, for each of many equal step ranges, the lowest, the highest and the
 * first NaN or infinity. `most_points` 0 thins nothing. `readers` is how many are in use at once: they share a budget.
 */
struct curve_reader *curve_reader_new(struct sql *sql, const struct curve_view *view, int64_t curve_id,
                                      int64_t most_points, size_t readers);
/* The next point, which stays next until curve_reader_advance; NULL at the end. */
MUST_CHECK enum rc curve_reader_peek(struct curve_reader *reader, const struct point **out, struct err *err);
void curve_reader_advance(struct curve_reader *reader);
