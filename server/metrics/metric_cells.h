/* What the JSON and CSV readers of metric_rows.h share: each turns its text into rows of named cells, and the builder
 * decides which cell is the step, which the time, and which are points. */
#pragma once

#include "server/metrics/metric_rows.h"

struct cell {
    const char *name;
    const char *text; /* as written, if it was written as text; else NULL. Valid UTF-8, like the name */
    bool is_number;
    double number;
    bool is_exact; /* a whole number, which `exact` holds with all its digits */
    int64_t exact;
};

struct batch_builder {
    struct arena *arena;
    struct point_batch batch;
    json_t *name_indexes;
};

struct batch_builder batch_begin(struct arena *arena);
/* The cells are borrowed for the call. Leave out the empty ones. */
MUST_CHECK enum rc batch_add_row(struct batch_builder *builder, const struct cell *cells, size_t count,
                                 struct err *err);
MUST_CHECK enum rc batch_finish(struct batch_builder *builder, struct point_batch *out, struct err *err);

/* 0 if a cell of this name cannot be the step; otherwise, the higher the better its claim. */
int step_name_rank(const char *name);
/* Sets the cell's number if `digits` is one, as a program would write it. */
void cell_read_number(struct cell *cell, const char *digits);

/* `text` is valid UTF-8 without NUL or BOM, and NUL-terminated. */
MUST_CHECK enum rc metric_json_read(struct batch_builder *builder, const char *text, struct err *err);
MUST_CHECK enum rc metric_csv_read(struct batch_builder *builder, const char *text, enum decimal_mark mark,
                                   struct err *err);
