/* Writing curves: their points, and the summaries that follow them. Everything here needs the run's lock.
 *
 * Order: curve_change_name, then the edits, then curve_change_write. The caller says which points are live. */
#pragma once

#include "server/db/spans.h"
#include "server/metrics/curve_reader.h"
#include "server/metrics/metric_rows.h"
#include "server/model/registry.h"

/* Edits to one attempt of a run's curves. */
struct curve_change {
    const struct run *run;
    struct stretch stretch; /* the steps that it touches */
    struct curves curves;
    struct edit *edits; /* as chunks_edit wants them; each points into `curves` */
    size_t count;
};

/* Finds or creates the curves of these names. `out_total` is how many the run then has, or 0 if none was created. */
MUST_CHECK enum rc curve_change_name(struct sql *sql, struct curve_change *change, const struct strings *names,
                                     int64_t *out_total, struct err *err);
/* Makes an edit of each point. The change must have been given the batch's names. */
void curve_change_add_points(struct arena *arena, struct curve_change *change, const struct point_batch *batch);
/* Brings the summary of an edit's curve up to date, for a live point. Returns false if that takes reading the curve,
 * since an extreme or the last point may be gone. */
bool curve_follow_edit(const struct edit *edit);
/* Stores the edits, and brings their curves' summaries up to date. `span` is the attempt's, widened for the change. */
MUST_CHECK enum rc curve_change_write(struct sql *sql, const struct curve_change *change, const struct widened *span,
                                      struct err *err);
/* Reads the live points of these curves from their bases on, and stores their summaries. A base that no longer holds
 * must have been set to step 0. Each base moves up to shortly before `changed_from`, since the next change is likely
 * later. */
MUST_CHECK enum rc curves_resummarise(struct sql *sql, int64_t run_id, struct curves curves, int64_t changed_from,
                                      struct err *err);
