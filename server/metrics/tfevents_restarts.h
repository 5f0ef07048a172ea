/* Which points of event files a restart has made void.
 *
 * Files count in the order in which they were begun. A purge voids every earlier point from its step on. A tag's point
 * voids that tag's earlier points from its step on, if it repeats a step or is the tag's first in its file. */
#pragma once

#include "server/metrics/metric_rows.h"

struct log_mark {
    size_t at;        /* how many points came before it */
    bool starts_file; /* otherwise it is a purge */
    int64_t step;
    int64_t time_us;
};

struct log_marks {
    struct log_mark *items; /* in the order of the body; the first starts a file at point 0 */
    size_t count;
};

/* Takes the points in the order of the body, and leaves those that stand, in any order. Returns how many steps that a
 * curve had are gone from it. */
size_t restarts_apply(struct point_batch *batch, struct log_marks marks);
