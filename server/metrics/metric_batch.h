/* Collects the points that a reader of any format finds, and applies the request's options to them.
 *
 * Order: batch_begin, then points and notices, then batch_finish. Texts are borrowed for the call. */
#pragma once

#include "server/metrics/metric_rows.h"

struct batch_builder {
    struct arena *arena;
    struct log_options options;
    struct point_batch batch;
    json_t *name_indexes;
    uint64_t reader_bytes; /* the memory that the reader of the format holds */
    size_t negative_count; /* points that were left out for a step below 0 */
    size_t outside_count;  /* and for one outside the steps that were asked for */
};

struct batch_builder batch_begin(struct arena *arena, const struct log_options *options);
/* `point` has the step that the log gave it, which may be negative. */
MUST_CHECK enum rc batch_add_point(struct batch_builder *builder, const char *name, struct logged_point point,
                                   struct err *err);
/* Claims memory for the reader, for the points so far and the next few, and for `passing_bytes` besides. */
MUST_CHECK enum rc batch_claim(const struct batch_builder *builder, uint64_t passing_bytes, struct err *err);
/* Claims for about this many points at once, so that a long log that finds no room is refused before it is read. */
MUST_CHECK enum rc batch_claim_ahead(const struct batch_builder *builder, size_t points, struct err *err);
void batch_ignore(struct batch_builder *builder, const char *name);
void batch_notice(struct batch_builder *builder, const char *format, ...) PRINTF_LIKE(2, 3);
/* Whether it was given no point, not even one that it left out. */
bool batch_is_blank(const struct batch_builder *builder);
MUST_CHECK enum rc batch_finish(struct batch_builder *builder, struct point_batch *out, struct err *err);

/* By name, step and order. */
void batch_sort(struct point_batch *batch);
/* Sets RC_TOO_LARGE for more than RUN_MOST_CURVES names. */
enum rc batch_refuse_names(struct err *err);
/* From seconds, milliseconds, microseconds or nanoseconds. False for a number that is too small to be a date. */
bool unix_time_read(double number, int64_t *out_us);

static inline bool points_collide(const struct logged_point *a, const struct logged_point *b)
{
    return a->name == b->name && a->step == b->step;
}
