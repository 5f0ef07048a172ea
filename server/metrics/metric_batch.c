#include "server/metrics/metric_batch.h"

#include <math.h>
#include <stdlib.h>

#include "common/names.h"

#define EARLIEST_UNIX_S 1e8 /* 1973; a smaller `time` is a duration, and so a metric like any other */
#define LATEST_UNIX_S 1e11  /* the year 5138; a larger one is in a finer unit */

/* The memory that a point and a name take until they are stored; bench/bodies.py measures it. */
enum {
    POINT_BYTES = 160,
    NAME_BYTES = 2048,
    POINTS_PER_CLAIM = 64,
    LONG_LOG_POINTS = 20000,
};

bool unix_time_read(double number, int64_t *out_us)
{
    double seconds = number;
    for (int finer = 0; finer < 3 && seconds >= LATEST_UNIX_S; finer++)
        seconds /= 1000;
    if (!(seconds >= EARLIEST_UNIX_S && seconds < LATEST_UNIX_S))
        return false;
    *out_us = llround(seconds * 1e6);
    return true;
}

struct batch_builder batch_begin(struct arena *arena, const struct log_options *options)
{
    return (struct batch_builder){
        .arena = arena,
        .options = *options,
        .name_indexes = arena_json(arena, json_object()),
    };
}

enum rc batch_refuse_names(struct err *err)
{
    err_set(err, RC_TOO_LARGE, "a run has at most %d metric names", RUN_MOST_CURVES);
    return err_hint(err, "Keep what changes, such as the step, out of the names.");
}

enum rc batch_claim(const struct batch_builder *builder, uint64_t passing_bytes, struct err *err)
{
    uint64_t bytes = builder->reader_bytes + passing_bytes + (builder->batch.count + POINTS_PER_CLAIM) * POINT_BYTES +
                     builder->batch.names.count * NAME_BYTES;
    return memory_grant_claim(&builder->options.memory, bytes, err);
}

enum rc batch_claim_ahead(const struct batch_builder *builder, size_t points, struct err *err)
{
    if (points < LONG_LOG_POINTS ||
        batch_claim(builder, min_u64(points, BATCH_MOST_POINTS) * POINT_BYTES, err) == RC_OK)
        return RC_OK;
    if (err->code != RC_TOO_LARGE)
        return err->code;
    /* It was only a guess, and the points that are really there may fit. */
    err_clear(err);
    return RC_OK;
}

static enum rc index_of_name(struct batch_builder *builder, const char *name, uint32_t *out, struct err *err)
{
    const json_t *known = json_object_get(builder->name_indexes, name);
    struct strings *names = &builder->batch.names;
    *out = (uint32_t)(known ? (size_t)json_integer_value(known) : names->count);
    if (known)
        return RC_OK;
    if (name_check_metric(name, err))
        return err->code;
    if (names->count == RUN_MOST_CURVES)
        return batch_refuse_names(err);
    json_object_set_new(builder->name_indexes, name, json_integer(*out));
    strings_add(builder->arena, names, arena_strdup(builder->arena, name));
    return RC_OK;
}

enum rc batch_add_point(struct batch_builder *builder, const char *name, struct logged_point point, struct err *err)
{
    const struct log_options *options = &builder->options;
    struct point_batch *batch = &builder->batch;
    bool overflows = __builtin_add_overflow(point.step, options->step_offset, &point.step);
    if (overflows && options->step_offset > 0) {
        err_set(err, RC_BAD_REQUEST, "step_offset takes its step past 2^63-1");
        return err_hint(err, "Give a smaller step_offset.");
    }
    if (overflows || point.step < 0) {
        builder->negative_count++;
        return RC_OK;
    }
    if (point.step < options->from || point.step > options->to) {
        builder->outside_count++;
        return RC_OK;
    }
    if (batch->count == BATCH_MOST_POINTS) {
        err_set(err, RC_TOO_LARGE, "a request holds at most %d points", BATCH_MOST_POINTS);
        return err_hint(err, "Send the rows in several requests, or send the file several times, with from=STEP and "
                             "to=STEP for one part of it each time.");
    }
    if (index_of_name(builder, name, &point.name, err) ||
        (batch->count % POINTS_PER_CLAIM == 0 && batch_claim(builder, 0, err)))
        return err->code;
    point.order = (uint32_t)batch->count;
    batch->points = arena_grow(builder->arena, batch->points, batch->count, sizeof point);
    batch->points[batch->count++] = point;
    return RC_OK;
}

void batch_ignore(struct batch_builder *builder, const char *name)
{
    struct strings *ignored = &builder->batch.ignored;
    if (ignored->count < BATCH_MOST_IGNORED && !strings_contain(ignored, name))
        strings_add(builder->arena, ignored, arena_strdup(builder->arena, name));
}

void batch_notice(struct batch_builder *builder, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *notice = xvasprintf(format, args);
    va_end(args);
    strings_add(builder->arena, &builder->batch.notices, arena_strdup(builder->arena, notice));
}

bool batch_is_blank(const struct batch_builder *builder)
{
    return !builder->batch.count && !builder->negative_count && !builder->outside_count;
}

static int compare_points(const void *left, const void *right)
{
    const struct logged_point *a = left;
    const struct logged_point *b = right;
    if (a->name != b->name)
        return a->name < b->name ? -1 : 1;
    if (a->step != b->step)
        return a->step < b->step ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

void batch_sort(struct point_batch *batch)
{
    if (batch->count)
        qsort(batch->points, batch->count, sizeof *batch->points, compare_points);
}

static enum rc rename_curves(struct batch_builder *builder, struct err *err)
{
    const struct log_options *options = &builder->options;
    struct strings *names = &builder->batch.names;
    if (options->name && names->count > 1) {
        err_set(err, RC_BAD_REQUEST, "name= names one curve, but the body holds %zu, such as '%s' and '%s'",
                names->count, names->items[0], names->items[1]);
        return err_hint(err, "Leave name= out, or use prefix= to put a text before every name.");
    }
    if (names->count == 1 && options->name)
        names->items[0] = options->name;
    else if (names->count == 1 && text_equal(names->items[0], "Value"))
        batch_notice(builder,
                     "The curve is stored as '%sValue', where the next such export would overwrite it; add name=NAME "
                     "to the URL to name it.",
                     options->prefix ? options->prefix : "");
    for (size_t i = 0; options->prefix && i < names->count; i++) {
        names->items[i] = arena_printf(builder->arena, "%s%s", options->prefix, names->items[i]);
        if (name_check_metric(names->items[i], err))
            return err_prefix(err, "with the prefix");
    }
    return RC_OK;
}

enum rc batch_finish(struct batch_builder *builder, struct point_batch *out, struct err *err)
{
    struct point_batch *batch = &builder->batch;
    if (rename_curves(builder, err))
        return err->code;
    if (builder->negative_count)
        batch_notice(builder, "Steps start at 0: skipped %zu point%s at a negative step%s.", builder->negative_count,
                     plural(builder->negative_count), builder->options.step_offset ? ", after step_offset" : "");
    batch_sort(batch);
    size_t kept = 0;
    for (size_t i = 0; i < batch->count; i++)
        if (i + 1 == batch->count || !points_collide(&batch->points[i], &batch->points[i + 1]))
            batch->points[kept++] = batch->points[i];
    batch->count = kept;
    *out = *batch;
    return RC_OK;
}
