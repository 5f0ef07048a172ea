#include "server/metrics/metric_cells.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/clock.h"

static const char *const STEP_NAMES[] = {
    "step", "global_step", "trainer/global_step", "train/global_step", "_step", "steps", "iteration", "iter", NULL,
};
static const char *const RAY_STEP_NAMES[] = { "training_iteration", NULL };
static const char *const EPOCH_NAMES[] = { "epoch", "epochs", "train/epoch", NULL };
static const char *const *const NAMES_OF_KIND[] = {
    [STEP_EPOCH] = EPOCH_NAMES,
    [STEP_RAY_ITERATION] = RAY_STEP_NAMES,
    [STEP_PROPER] = STEP_NAMES,
};
static const char *const RAY_LABEL_NAMES[] = { "trial_id", "experiment_id", "hostname", "node_ip", NULL };
static const char *const RUN_NAMES[] = { "run_id", "run id", "run_uuid", "trial_id", "run", NULL };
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

enum step_kind step_kind_of(const char *name)
{
    enum step_kind kind = STEP_PROPER;
    while (kind != NOT_A_STEP && !rank_among(NAMES_OF_KIND[kind], name))
        kind--;
    return kind;
}

bool is_ray_label(const char *name)
{
    return rank_among(RAY_LABEL_NAMES, name) > 0;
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

/* Epochs and steps are different scales, so all rows of a body must use the same one. */
static enum rc find_step(struct row_reader *reader, const struct cell *cells, size_t count, const struct cell **out,
                         struct err *err)
{
    enum step_kind kind = STEP_PROPER;
    while (kind != NOT_A_STEP && !(*out = find_cell(cells, count, NAMES_OF_KIND[kind])))
        kind--;
    if (reader->step_kind == NOT_A_STEP)
        reader->step_kind = kind;
    if (kind != NOT_A_STEP && kind == reader->step_kind)
        return RC_OK;
    if (kind > reader->step_kind)
        err_set(err, RC_BAD_REQUEST, "it has %s, but the rows before it have no step, only %s", (*out)->name,
                NAMES_OF_KIND[reader->step_kind][0]);
    else
        err_set(err, RC_BAD_REQUEST, "it has no step");
    err_hint(err, "Give every row one, as in {\"step\": 10, \"loss\": 2.1}.");
    return RC_BAD_REQUEST;
}

static enum rc read_step(const struct cell *cell, int64_t *out, struct err *err)
{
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
    if (step_kind_of(cell->name) == STEP_EPOCH)
        return err_hint(err, "Without a step, the epoch stands in for it and must be a whole number. Add a step to "
                             "every row, or correct this one.");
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
    return unix_time_read(cell->number, out_us);
}

static bool any_is_number(const struct cell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (cells[i].is_number)
            return true;
    return false;
}

static void note_place(struct row_reader *reader, const struct cell *cells, size_t count, const struct cell *step_cell,
                       int64_t step)
{
    const struct cell *epoch = find_cell(cells, count, EPOCH_NAMES);
    const struct cell *run = find_cell(cells, count, RUN_NAMES);
    const struct row_place place = {
        .step = step,
        .step_name = step_cell->name,
        .step_is_epoch = epoch == step_cell,
        .epoch = epoch && epoch != step_cell && epoch->is_number ? epoch->number : NAN,
        .run = run ? run->text : NULL,
    };
    row_order_note(&reader->order, reader->builder.arena, &place);
}

enum rc rows_add(struct row_reader *reader, const struct cell *cells, size_t count, struct err *err)
{
    if (!any_is_number(cells, count))
        return RC_OK; /* a blank row, or a remark */

    struct batch_builder *builder = &reader->builder;
    struct logged_point point = { 0 };
    const struct cell *step = NULL;
    if (find_step(reader, cells, count, &step, err) || read_step(step, &point.step, err))
        return err->code;
    if (builder->batch.rows == 0 && reader->step_kind != STEP_PROPER)
        batch_notice(builder, "The rows have no step, so '%s' is used as the step.", step->name);
    note_place(reader, cells, count, step, point.step);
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
            batch_ignore(builder, cell->name);
        else if (batch_add_point(builder, label && cell == value ? label->text : cell->name, point, err))
            return err->code;
    }
    return RC_OK;
}

enum rc rows_finish(struct row_reader *reader, struct point_batch *out, struct err *err)
{
    if (reader->builder.batch.rows == 0) {
        err_set(err, RC_BAD_REQUEST, "the body holds no rows of metrics");
        return err_hint(err,
                        "Send rows like {\"step\": 10, \"loss\": 2.1}, or a file with --data-binary @metrics.csv.");
    }
    if (row_order_check(&reader->order, &reader->builder, err))
        return err->code;
    return batch_finish(&reader->builder, out, err);
}
