/* Rows in JSON: an object, an array of them, one after another, a Trainer's trainer_state.json, or
 * TensorBoard's export of one curve. */
#include <string.h>

#include "common/json_scan.h"
#include "common/names.h"
#include "server/metrics/metric_cells.h"

#define JSON_SPACE " \t\r\n"

#define HISTORY_KEY "log_history"

enum {
    /* A longer list is parsed an item at a time. */
    WHOLE_LIST_MAX_BYTES = 4096,
    /* A shorter row takes too little memory to be worth measuring. */
    UNCLAIMED_ROW_MAX_BYTES = 256,
    /* A row's cells, with their nested names written out, take up to three times its tree. */
    ROW_TREES = 4,
};

struct row {
    struct arena *arena;
    struct cell *cells;
    size_t count;
    bool is_from_ray;
};

static void add_cell(struct row *row, const char *name, const json_t *value)
{
    struct cell cell = { .name = name, .is_exact = json_is_integer(value), .exact = json_integer_value(value) };
    cell.is_number = json_to_double(value, &cell.number);
    if (!cell.is_number && json_is_string(value)) {
        cell.text = json_string_value(value);
        if (!row->is_from_ray || !is_ray_label(name))
            cell_read_number(&cell, cell.text);
    }
    row->cells = arena_grow(row->arena, row->cells, row->count, sizeof cell);
    row->cells[row->count++] = cell;
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser has bounded the depth */
static enum rc flatten(struct row *row, const char *prefix, json_t *object, struct err *err)
{
    /* Checked here too, since a long prefix is copied for every key below it. */
    if (prefix && strlen(prefix) > METRIC_NAME_MAX_BYTES)
        return name_check_metric(prefix, err);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (object, key, value) {
        const char *name = prefix ? arena_printf(row->arena, "%s/%s", prefix, key) : key;
        if (json_is_object(value) && flatten(row, name, value, err))
            return err->code;
        if (!json_is_object(value) && !json_is_null(value))
            add_cell(row, name, value);
    }
    return RC_OK;
}

static enum rc read_row(struct row_reader *reader, json_t *object, struct err *err)
{
    if (!json_is_object(object)) {
        err_set(err, RC_BAD_REQUEST, "it is not an object");
        return err_hint(err, "Send rows like {\"step\": 10, \"loss\": 2.1}.");
    }
    AUTO_ARENA struct arena *arena = arena_new();
    struct row row = { .arena = arena, .is_from_ray = json_object_get(object, "training_iteration") != NULL };
    if (flatten(&row, NULL, object, err))
        return err->code;
    return rows_add(reader, row.cells, row.count, err);
}

/* TensorBoard exports a point as a list of the three columns of its CSV. */
static bool is_exported_point(const json_t *value)
{
    int64_t time_us = 0;
    return json_array_size(value) == 3 && unix_time_read(json_number_value(json_array_get(value, 0)), &time_us);
}

static enum rc read_item(struct row_reader *reader, json_t *item, struct err *err)
{
    if (!is_exported_point(item))
        return read_row(reader, item, err);
    AUTO_JSON json_t *row = json_pack("{s:O, s:O, s:O}", "Wall time", json_array_get(item, 0), "Step",
                                      json_array_get(item, 1), "Value", json_array_get(item, 2));
    return read_row(reader, row, err);
}

static enum rc read_value(struct row_reader *reader, json_t *value, struct err *err)
{
    json_t *history = json_object_get(value, HISTORY_KEY);
    json_t *rows = json_is_array(history) ? history : value;
    if (!json_is_array(rows))
        return read_row(reader, value, err);
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (read_item(reader, json_array_get(rows, i), err))
            return err_prefix(err, "row %zu", i + 1);
    return RC_OK;
}

static enum rc parse_part(struct row_reader *reader, const char *document, const char *text, size_t length,
                          unsigned depth, json_t **out, struct err *err)
{
    if (length > UNCLAIMED_ROW_MAX_BYTES &&
        batch_claim(&reader->builder, ROW_TREES * json_parse_cost(text, length), err))
        return err->code;
    return json_parse_part(document, text, length, JSON_DEFAULT_MAX_DEPTH - depth, out, err);
}

/* `items` is a list that lies `depth` levels down. */
static enum rc read_items(struct row_reader *reader, struct json_items *items, unsigned depth, struct err *err)
{
    for (;;) {
        const char *text = NULL;
        size_t length = 0;
        AUTO_JSON json_t *item = NULL;
        if (json_items_next(items, &text, &length, err) ||
            (text && parse_part(reader, items->document, text, length, depth, &item, err)))
            return err->code;
        if (!text)
            return RC_OK;
        if (read_item(reader, item, err))
            return err_prefix(err, "row %zu", items->count);
    }
}

/* The rest of a Trainer's state must be JSON too. The history leaves its line ends, so that errors name their line. */
static enum rc read_long_history(struct row_reader *reader, const char *state, size_t length, const char *history,
                                 struct err *err)
{
    struct json_items items = { .document = state, .at = history };
    if (read_items(reader, &items, 2, err))
        return err->code;
    AUTO_BUF struct buf rest = { 0 };
    AUTO_JSON json_t *unused = NULL;
    if (batch_claim(&reader->builder, length, err))
        return err->code;
    buf_add(&rest, state, (size_t)(history + 1 - state));
    for (const char *at = history; at < items.at; at++)
        if (*at == '\n')
            buf_putc(&rest, '\n');
    buf_putc(&rest, ']');
    if (items.at < state + length)
        buf_add(&rest, items.at, (size_t)(state + length - items.at));
    return parse_part(reader, rest.data, rest.data, rest.length, 0, &unused, err);
}

static enum rc read_text(struct row_reader *reader, const char *text, size_t length, bool *out_is_one_row,
                         struct err *err)
{
    if (length > WHOLE_LIST_MAX_BYTES && *text == '[')
        return read_items(reader, &(struct json_items){ .document = text, .at = text }, 1, err);
    const char *history = length > WHOLE_LIST_MAX_BYTES ? json_find_array(text, HISTORY_KEY) : NULL;
    if (history && history < text + length)
        return read_long_history(reader, text, length, history, err);
    AUTO_JSON json_t *value = NULL;
    if (parse_part(reader, text, text, length, 0, &value, err))
        return err->code;
    *out_is_one_row = json_is_object(value) && !json_object_get(value, HISTORY_KEY);
    return read_value(reader, value, err);
}

static size_t line_number_at(const char *text, const char *place)
{
    size_t line = 1;
    for (const char *at = text; at < place; at++)
        line += *at == '\n';
    return line;
}

enum rc metric_json_read(struct row_reader *reader, const char *text, struct err *err)
{
    const char *first = text + strspn(text, JSON_SPACE);
    for (const char *at = first; *at;) {
        size_t length = json_container_length(at);
        const char *next = at + length + strspn(at + length, JSON_SPACE ",");
        bool is_one_row = false;
        if (read_text(reader, at, length, &is_one_row, err) == RC_OK) {
            at = next;
            continue;
        }
        if (at != first || *next)
            return err_prefix(err, "the row that starts on line %zu", line_number_at(text, at));
        return is_one_row ? err_prefix(err, "the row") : err->code;
    }
    return RC_OK;
}
