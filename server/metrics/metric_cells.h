/* What the JSON and CSV readers of metric_rows.h share: each turns its text into rows of named cells, and the reader
 * decides which cell is the step, which the time, and which are points. */
#pragma once

#include "server/metrics/metric_order.h"

struct cell {
    const char *name;
    const char *text; /* as written, if it was written as text; else NULL. Valid UTF-8, like the name */
    bool is_number;
    double number;
    bool is_exact; /* a whole number, which `exact` holds with all its digits */
    int64_t exact;
};

/* What a cell's name can be to a row's step. The higher kind wins. */
enum step_kind {
    NOT_A_STEP,
    STEP_EPOCH,
    STEP_RAY_ITERATION,
    STEP_PROPER,
};

struct row_reader {
    struct batch_builder builder;
    struct row_order order;
    enum step_kind step_kind; /* of every row. A header or the first row settles it */
};

/* The cells are borrowed for the call. Leave out the empty ones. */
MUST_CHECK enum rc rows_add(struct row_reader *reader, const struct cell *cells, size_t count, struct err *err);
MUST_CHECK enum rc rows_finish(struct row_reader *reader, struct point_batch *out, struct err *err);

enum step_kind step_kind_of(const char *name);
/* Whether Ray Tune puts a label under this name, which can look like a number: 10.128.100.101 or 12e45678. */
bool is_ray_label(const char *name);
/* Sets the cell's number if `digits` is one, as a program would write it. */
void cell_read_number(struct cell *cell, const char *digits);

/* `text` is valid UTF-8 without NUL or BOM, and NUL-terminated. */
MUST_CHECK enum rc metric_json_read(struct row_reader *reader, const char *text, struct err *err);
MUST_CHECK enum rc metric_csv_read(struct row_reader *reader, const char *text, struct err *err);
