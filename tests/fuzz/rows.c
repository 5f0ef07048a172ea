/* Rows of metrics: CSV, JSON and JSON Lines. */
#include "tests/fuzz/batch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    AUTO_FREE char *text = memcpy(xcalloc(size + 1, 1), data, size);
    struct point_batch batch;
    struct log_options options = DEFAULT_LOG_OPTIONS;
    options.mark = (enum decimal_mark)(size % 3);
    options.step_offset = size % 5 ? 0 : -1;
    if (metric_rows_parse(arena, text, size, &options, &batch, &err))
        return 0;
    require_sound_batch(arena, &batch);
    return 0;
}
