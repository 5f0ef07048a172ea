/* A curve drawn in text: Braille dots where the locale is UTF-8, asterisks elsewhere. */
#pragma once

#include "common/json.h"

enum {
    PLOT_MARGIN_COLUMNS = 13
};

/* `points` is [[step, value], …] in order of step. Values that are not finite break the line and are counted. */
void plot_print(struct arena *arena, const char *name, const json_t *points, size_t columns, size_t rows,
                bool log_scale);
