#include "server/metrics/metric_cells.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/clock.h"
#include "common/names.h"

#define EARLIEST_UNIX_S 1e8 /* 1973; a smaller `time` is a duration, and so a metric like any other */
#define LATEST_UNIX_S 1e11  /* the year 5138; a larger one is in a finer unit */

static const char *const STEP_NAMES[] = {
    "step", "global_step", "trainer/global_step", "train/global_step", "_step", "steps", "iteration", "iter", NULL,
};
static const char *const TIME_NAMES[] = { "time", "timestamp", "_timestamp", "wall_time", "wall time", NULL };
/* A row in long form has its metric's name in one of these, beside a `value`. */
static const char *const LABEL_NAMES[] = { "metric", "name", "key", "tag", NULL };
static const char *const VALUE_NAMES[] = { "value", NULL };

/* 0 if it is not listed. Earlier names rank higher, and each ranks higher in lower case than in any other. */
static int rank_among(const char *const *names, const char *name)
{
    enum {
        TOP = 100,
        CASE_BIT = 0x20, /* every cell comes here, and its first letter nearly always settles it */
    };
    for (int i = 0; names[i]; i++)
        if ((names[i][0] | CASE_BIT) == (name[0] | CASE_BIT) && strcasecmp(names[i], name) == 0)
            return TOP - 2 * i - (strcmp(names[i], name) != 0);
    return 0;
}

int step_name_rank(const char *name)
{
    return rank_among(STEP_NAMES, name);
}

static const struct cell *find_cell(const struct cell *cells, size_t count, const char *const *names)
{
    const struct cell *best = NULL;
    int best_rank = 0;
    for (size_t i = 0; i < count; i++) {
        int rank = rank_among(names, cells[i].name);
        if (rank > best_rank) {
            best = &cells[i];
            best_rank = rank;
        }
    }
    return best;
}

void cell_read_number(struct cell *cell, const char *digits)
{
    cell->is_number = parse_double(digits, &cell->number);
    cell->is_exact = cell->is_number && parse_i64(digits, &cell->exact);
}

static enum rc read_step(const struct cell *cell, int64_t *out, struct err *err)
{
    if (!cell) {
        err_set(err, RC_BAD_REQUEST, "it has no step");
        return err_hint(err, "Give every row one, as in {\"step\": 10, \"loss\": 2.1}.");
    }
    bool is_whole =
        cell->is_number && cell->number >= 0 && cell->number <= 0x1p53 && cell->number == floor(cell->number);
    if (cell->is_exact ? cell->exact >= 0 : is_whole) {
        *out = cell->is_exact ? cell->exact : (int64_t)cell->number;
        return RC_OK;
    }
    char number[NUMBER_TEXT_SIZE];
    const char *shown = cell->is_number ? format_double(cell->number, number) : "not a number";
    if (cell->text)
        shown = cell->text;
    err_set(err, RC_BAD_REQUEST, "its %s is '%.60s'", cell->name, shown);
    return err_hint(err, "A step is a whole number from 0 to 2^63-1. Correct or remove that row.");
}

/* RFC 3339, also with a space for the T, and taken as UTC if it has no offset. */
static bool read_time_text(const char *text, int64_t *out_us)
{
    enum {
        DATE_LENGTH = 10
    };
    char stamp[64];
    size_t length = strlen(text);
    if (length <= DATE_LENGTH || length + 2 > sizeof stamp)
        return false;
    memcpy(stamp, text, length + 1);
    if (stamp[DATE_LENGTH] == ' ')
        stamp[DATE_LENGTH] = 'T';
    if (clock_parse(stamp, out_us))
        return true;
    memcpy(stamp + length, "Z", 2);
    return clock_parse(stamp, out_us);
}

static bool read_time(const struct cell *cell, int64_t *out_us)
{
    if (!cell->is_number)
        return cell->text && read_time_text(cell->text, out_us);
    double seconds = cell->number;
    for (int finer = 0; finer < 3 && seconds >= LATEST_UNIX_S; finer++)
        seconds /= 1000;
    if (!(seconds >= EARLIEST_UNIX_S && seconds < LATEST_UNIX_S))
        return false;
    *out_us = llround(seconds * 1e6);
    return true;
}

struct batch_builder batch_begin(struct arena *arena)
{
    return (struct batch_builder){ .arena = arena, .name_indexes = arena_json(arena, json_object()) };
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
    if (names->count == RUN_MOST_CURVES) {
        err_set(err, RC_TOO_LARGE, "a run has at most %d metric names", RUN_MOST_CURVES);
        return err_hint(err, "Keep what changes, such as the step, out of the names.");
    }
    json_object_set_new(builder->name_indexes, name, json_integer(*out));
    strings_add(builder->arena, names, arena_strdup(builder->arena, name));
    return RC_OK;
}

static enum rc add_point(struct batch_builder *builder, const char *name, struct logged_point point, struct err *err)
{
    struct point_batch *batch = &builder->batch;
    if (batch->count == BATCH_MOST_POINTS) {
        err_set(err, RC_TOO_LARGE, "a request holds at most %d points", BATCH_MOST_POINTS);
        return err_hint(err, "Send the rows in several requests.");
    }
    if (index_of_name(builder, name, &point.name, err))
        return err->code;
    point.order = (uint32_t)batch->count;
    batch->points = arena_grow(builder->arena, batch->points, batch->count, sizeof point);
    batch->points[batch->count++] = point;
    return RC_OK;
}

static void note_ignored(struct batch_builder *builder, const char *name)
{
    struct strings *ignored = &builder->batch.ignored;
    if (ignored->count < BATCH_MOST_IGNORED && !strings_contain(ignored, name))
        strings_add(builder->arena, ignored, arena_strdup(builder->arena, name));
}

static bool any_is_number(const struct cell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (cells[i].is_number)
            return true;
    return false;
}

enum rc batch_add_row(struct batch_builder *builder, const struct cell *cells, size_t count, struct err *err)
{
    if (!any_is_number(cells, count))
        return RC_OK; /* a blank row, or a remark */

    struct logged_point point = { 0 };
    const struct cell *step = find_cell(cells, count, STEP_NAMES);
    if (read_step(step, &point.step, err))
        return err->code;
    const struct cell *time = find_cell(cells, count, TIME_NAMES);
    if (time && !read_time(time, &point.time_us))
        time = NULL;
    const struct cell *value = find_cell(cells, count, VALUE_NAMES);
    const struct cell *label = value ? find_cell(cells, count, LABEL_NAMES) : NULL;
    if (label && (label->is_number || !label->text))
        label = NULL;

    builder->batch.rows++;
    for (const struct cell *cell = cells; cell < cells + count; cell++) {
        if (cell == step || cell == time || cell == label)
            continue;
        point.value = cell->number;
        if (!cell->is_number)
            note_ignored(builder, cell->name);
        else if (add_point(builder, label && cell == value ? label->text : cell->name, point, err))
            return err->code;
    }
    return RC_OK;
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

enum rc batch_finish(struct batch_builder *builder, struct point_batch *out, struct err *err)
{
    struct point_batch *batch = &builder->batch;
    if (batch->rows == 0) {
        err_set(err, RC_BAD_REQUEST, "the body holds no rows of metrics");
        return err_hint(err,
                        "Send rows like {\"step\": 10, \"loss\": 2.1}, or a file with --data-binary @metrics.csv.");
    }
    if (batch->count)
        qsort(batch->points, batch->count, sizeof *batch->points, compare_points);
    size_t kept = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const struct logged_point *point = &batch->points[i];
        if (i + 1 == batch->count || point[1].name != point->name || point[1].step != point->step)
            batch->points[kept++] = *point;
    }
    batch->count = kept;
    *out = *batch;
    return RC_OK;
}
