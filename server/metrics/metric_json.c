/* Rows in JSON: an object, an array of them, one after another, a Trainer's trainer_state.json, or
 * TensorBoard's export of one curve. */
#include <string.h>

#include "common/json.h"
#include "common/names.h"
#include "server/metrics/metric_cells.h"

#define JSON_SPACE " \t\r\n"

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
    json_t *history = json_object_get(value, "log_history");
    json_t *rows = json_is_array(history) ? history : value;
    if (!json_is_array(rows))
        return read_row(reader, value, err);
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (read_item(reader, json_array_get(rows, i), err))
            return err_prefix(err, "row %zu", i + 1);
    return RC_OK;
}

/* The length of the object or array that starts the text; of the whole text if that never ends. */
static size_t value_length(const char *text)
{
    size_t depth = 0;
    bool in_string = false;
    const char *at = text;
    for (; *at; at++) {
        if (in_string && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            in_string = !in_string;
        else if (!in_string && (*at == '{' || *at == '['))
            depth++;
        else if (!in_string && (*at == '}' || *at == ']') && depth-- <= 1)
            return (size_t)(at + 1 - text);
    }
    return (size_t)(at - text);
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
        size_t length = value_length(at);
        const char *next = at + length + strspn(at + length, JSON_SPACE ",");
        AUTO_JSON json_t *value = NULL;
        if (json_parse(at, length, JSON_DEFAULT_MAX_DEPTH, &value, err) == RC_OK &&
            read_value(reader, value, err) == RC_OK) {
            at = next;
            continue;
        }
        if (at != first || *next)
            return err_prefix(err, "the row that starts on line %zu", line_number_at(text, at));
        return json_is_object(value) && !json_object_get(value, "log_history") ? err_prefix(err, "the row") : err->code;
    }
    return RC_OK;
}
