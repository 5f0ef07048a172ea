/* Thinning a curve for a chart so that it looks the same: pure functions.
 * The steps are cut into equal ranges, and each range keeps its extremes. Every point kept is a real one. */
#pragma once

#include "common/arena.h"
#include "server/model/curves.h"

struct thinner {
    size_t most_points;
    int64_t first_step;
    uint64_t width; /* steps in a range */
    struct chunk *ranges;
    size_t range_count;
};

/* For points from `first_step` to `last_step`. `has_odd`: some may be NaN or infinite, and need slots of their own. */
struct thinner thinner_new(struct arena *arena, size_t most_points, int64_t first_step, int64_t last_step,
                           bool has_odd);
/* Whether the chunk is so narrow that its extremes can stand for all its points. */
bool thinner_needs_only_extremes(const struct thinner *thinner, const struct chunk *chunk);
/* Points and chunks come by ascending step. */
void thinner_add(struct thinner *thinner, struct point point);
void thinner_add_extremes(struct thinner *thinner, const struct chunk *chunk);
/* Writes at most `most_points`, by ascending step, and returns how many. */
size_t thinner_finish(const struct thinner *thinner, struct point *out);
