/* Rows of metrics: CSV, JSON and JSON Lines. */
#include "server/metrics/metric_rows.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    AUTO_FREE char *text = memcpy(xcalloc(size + 1, 1), data, size);
    struct point_batch batch;
    if (metric_rows_parse(arena, text, size, (enum decimal_mark)(size % 3), &batch, &err))
        return 0;
    for (size_t i = 0; i < batch.count; i++) {
        const struct logged_point *point = &batch.points[i];
        REQUIRE(point->name < batch.names.count && point->step >= 0);
        REQUIRE(i == 0 || point[-1].name != point->name || point[-1].step < point->step);
    }
    for (size_t i = 0; i < batch.names.count; i++)
        REQUIRE(arena_json(arena, json_string(batch.names.items[i])) != NULL);
    return 0;
}
