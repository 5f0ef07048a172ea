#include "server/metrics/thinning.h"

#include <stdlib.h>

#include "server/metrics/chunking.h"

enum {
    ENDS = 2
}; /* the curve's first and last point */

struct thinner thinner_new(struct arena *arena, size_t most_points, int64_t first_step, int64_t last_step, bool has_odd)
{
    size_t each = has_odd ? 3 : 2;
    size_t range_count = most_points >= ENDS + each ? (most_points - ENDS) / each : 1;
    struct thinner thinner = {
        .most_points = most_points,
        .first_step = first_step,
        .width = (uint64_t)(last_step - first_step) / range_count + 1,
        .ranges = ARENA_NEW(arena, struct chunk, range_count),
        .range_count = range_count,
    };
    for (size_t i = 0; i < range_count; i++)
        thinner.ranges[i] = chunk_empty();
    return thinner;
}

bool thinner_needs_only_extremes(const struct thinner *thinner, const struct chunk *chunk)
{
    return (uint64_t)(chunk->last.step - chunk->first.step) < thinner->width / 2;
}

void thinner_add(struct thinner *thinner, struct point point)
{
    chunk_note(&thinner->ranges[(uint64_t)(point.step - thinner->first_step) / thinner->width], point);
}

static int by_step(const void *left, const void *right)
{
    const struct point *a = left;
    const struct point *b = right;
    return (a->step > b->step) - (a->step < b->step);
}

/* Copies up to `room` of the candidates, preferring the earlier ones, and sorts them. Skips repeats and absent ones. */
static size_t pick(const struct point *candidates, size_t count, size_t room, struct point *out)
{
    size_t picked = 0;
    for (size_t i = 0; i < count && picked < room; i++) {
        bool skip = candidates[i].step == NO_STEP;
        for (size_t earlier = 0; earlier < picked; earlier++)
            skip |= out[earlier].step == candidates[i].step;
        if (!skip)
            out[picked++] = candidates[i];
    }
    qsort(out, picked, sizeof *out, by_step);
    return picked;
}

void thinner_add_extremes(struct thinner *thinner, const struct chunk *chunk)
{
    const struct point candidates[] = { chunk->first, chunk->min, chunk->max, chunk->odd, chunk->last };
    struct point sorted[COUNT_OF(candidates)];
    size_t count = pick(candidates, COUNT_OF(candidates), COUNT_OF(candidates), sorted);
    for (size_t i = 0; i < count; i++)
        thinner_add(thinner, sorted[i]);
}

size_t thinner_finish(const struct thinner *thinner, struct point *out)
{
    size_t end = thinner->range_count;
    while (end > 0 && thinner->ranges[end - 1].count == 0)
        end--;

    struct point none = { .step = NO_STEP };
    size_t count = 0;
    for (size_t i = 0; i < end; i++) {
        const struct chunk *range = &thinner->ranges[i];
        const struct point candidates[] = {
            range->odd, range->max, range->min, i + 1 == end ? range->last : none, count == 0 ? range->first : none,
        };
        count += pick(candidates, COUNT_OF(candidates), thinner->most_points - count, out + count);
    }
    return count;
}
