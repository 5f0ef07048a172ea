/* What the targets that read logs of metrics require of the result. */
#pragma once

#include "server/metrics/metric_rows.h"
#include "tests/fuzz/fuzz.h"

static inline void require_texts(struct arena *arena, const struct strings *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        REQUIRE(arena_json(arena, json_string(texts->items[i])) != NULL);
}

static inline void require_sound_batch(struct arena *arena, const struct point_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct logged_point *point = &batch->points[i];
        REQUIRE(point->name < batch->names.count && point->step >= 0);
        REQUIRE(i == 0 || point[-1].name < point->name ||
                (point[-1].name == point->name && point[-1].step < point->step));
    }
    require_texts(arena, &batch->names);
    require_texts(arena, &batch->notices);
}
