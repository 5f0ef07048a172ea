/* Rows of metrics as people save them: JSON, JSON Lines or CSV. Pure functions of the text. */
#pragma once

#include "common/memory_grant.h"
#include "common/text.h"

enum {
    BATCH_MOST_POINTS = 1000000,
    RUN_MOST_CURVES = 20000,
    BATCH_MOST_IGNORED = 20,
};

struct logged_point {
    uint32_t name;  /* an index into the batch's names */
    uint32_t order; /* its position in the text */
    int64_t step;
    double value;
    int64_t time_us; /* 0: the row gave none */
};

struct point_batch {
    struct strings names;
    struct logged_point *points; /* by name and then by step; of two at one step, only the later */
    size_t count;
    size_t rows;
    struct strings ignored; /* the first few names that held something other than a number */
    struct strings notices; /* sentences on what was skipped or assumed */
};

enum decimal_mark {
    DECIMAL_UNKNOWN, /* work it out from the CSV's cells */
    DECIMAL_POINT,
    DECIMAL_COMMA,
};

/* How a log of any format is to be read. */
struct log_options {
    enum decimal_mark mark;
    const char *name;   /* for the log's only curve, or NULL */
    const char *prefix; /* before every curve's name, or NULL */
    int64_t step_offset;
    int64_t from; /* the first and the last step to take, after the offset */
    int64_t to;
    struct memory_grant memory; /* for the reading, and for storing its points */
};

#define DEFAULT_LOG_OPTIONS ((struct log_options){ .to = INT64_MAX })

/* Tells the format by the content. The result lives in `arena`. Refusals name the line and the cause. */
MUST_CHECK enum rc metric_rows_parse(struct arena *arena, const char *text, size_t length,
                                     const struct log_options *options, struct point_batch *out, struct err *err);
