#include "common/fields.h"

#include <inttypes.h>
#include <math.h>

static bool is_text(const json_t *value)
{
    return json_is_string(value) && !json_big_integer_digits(value);
}

static bool to_integer(const json_t *value, int64_t *out)
{
    if (json_is_integer(value)) {
        *out = json_integer_value(value);
        return true;
    }
    double real = json_real_value(value);
    if (!json_is_real(value) || real != floor(real) || real < -0x1p63 || real >= 0x1p63)
        return false;
    *out = (int64_t)real;
    return true;
}

static bool read_name(struct arena *arena, const json_t *value, const char **out)
{
    int64_t number;
    if (to_integer(value, &number))
        *out = arena_printf(arena, "%" PRId64, number);
    else if (json_is_string(value))
        *out = is_text(value) ? json_string_value(value) : json_big_integer_digits(value);
    else
        return false;
    return true;
}

static bool read_integer(const json_t *value, const struct field *field)
{
    int64_t number;
    if (!to_integer(value, &number) || number < field->min || (field->max && number > field->max))
        return false;
    *(int64_t *)field->target = number;
    return true;
}

static bool read_number(const json_t *value, const struct field *field)
{
    double number;
    if (!json_to_double(value, &number) || !isfinite(number) || number < (double)field->min ||
        (field->max && number > (double)field->max))
        return false;
    *(double *)field->target = number;
    return true;
}

static bool read_strings(struct arena *arena, const json_t *value, struct strings *out)
{
    struct strings list = { 0 };
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_is_array(value) ? json_array_get(value, i) : value;
        if (!is_text(item))
            return false;
        strings_add(arena, &list, json_string_value(item));
    }
    *out = list;
    return true;
}

static bool read_value(struct arena *arena, json_t *value, const struct field *field)
{
    switch (field->type) {
    case FIELD_TEXT:
        return is_text(value) && read_name(arena, value, field->target);
    case FIELD_NAME:
        return read_name(arena, value, field->target);
    case FIELD_INT:
        return read_integer(value, field);
    case FIELD_NUMBER:
        return read_number(value, field);
    case FIELD_BOOL:
        if (json_is_boolean(value))
            *(bool *)field->target = json_is_true(value);
        return json_is_boolean(value);
    case FIELD_STRINGS:
        return read_strings(arena, value, field->target);
    case FIELD_OBJECT:
    case FIELD_ARRAY:
        if (json_typeof(value) != (field->type == FIELD_OBJECT ? JSON_OBJECT : JSON_ARRAY))
            return false;
        break;
    case FIELD_ANY:
        break;
    }
    *(json_t **)field->target = value;
    return true;
}

static const char *expectation(struct arena *arena, const struct field *field)
{
    static const char *const kinds[] = {
        [FIELD_TEXT] = "a string",      [FIELD_NAME] = "a string or a whole number",
        [FIELD_INT] = "a whole number", [FIELD_NUMBER] = "a number",
        [FIELD_BOOL] = "true or false", [FIELD_STRINGS] = "a list of strings",
        [FIELD_OBJECT] = "an object",   [FIELD_ARRAY] = "an array",
        [FIELD_ANY] = "a value",
    };
    const char *kind = kinds[field->type];
    if (field->type != FIELD_INT && field->type != FIELD_NUMBER)
        return kind;
    if (field->max)
        return arena_printf(arena, "%s from %" PRId64 " to %" PRId64, kind, field->min, field->max);
    return field->min == INT64_MIN ? kind : arena_printf(arena, "%s of %" PRId64 " or more", kind, field->min);
}

static const char *excerpt(struct arena *arena, const json_t *value)
{
    enum {
        MOST_BYTES = 60
    };
    AUTO_BUF struct buf text = { 0 };
    json_write(&text, value, 0);
    if (text.length > MOST_BYTES) {
        buf_truncate(&text, utf8_cut(text.data, MOST_BYTES));
        buf_puts(&text, "...");
    }
    return arena_strdup(arena, text.data);
}

static const char *list_fields(struct arena *arena, const struct field *fields)
{
    AUTO_BUF struct buf list = { 0 };
    for (const struct field *field = fields; field->name; field++)
        buf_printf(&list, "%s%s", list.length ? ", " : "", field->name);
    return list.length ? arena_printf(arena, "The fields are: %s.", list.data) : "It takes no fields: send {}.";
}

static bool is_known(const struct field *fields, const char *key)
{
    for (const struct field *field = fields; field->name; field++)
        if (text_equal(field->name, key))
            return true;
    return false;
}

static enum rc refuse_unknown(struct arena *arena, const char *key, const char *what, const struct field *fields,
                              struct err *err)
{
    struct strings names = { 0 };
    for (const struct field *field = fields; field->name; field++)
        strings_add(arena, &names, field->name);
    const char *nearest = text_nearest(key, names.items, names.count);
    if (!nearest) {
        err_set(err, RC_UNKNOWN_FIELD, "unknown field \"%.100s\" in %s", key, what);
        return err_hint(err, "%s", list_fields(arena, fields));
    }
    err_set(err, RC_UNKNOWN_FIELD, "unknown field \"%.100s\" in %s; the nearest is \"%s\"", key, what, nearest);
    return err_hint(err, "Did you mean \"%s\"? %s", nearest, list_fields(arena, fields));
}

enum rc fields_read(struct arena *arena, const json_t *object, const char *what, const struct field *fields,
                    struct err *err)
{
    if (object && !json_is_object(object)) {
        err_set(err, RC_BAD_REQUEST, "%s must be a JSON object, not %s", what, excerpt(arena, object));
        return err_hint(err, "%s", list_fields(arena, fields));
    }
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value)
        if (!is_known(fields, key))
            return refuse_unknown(arena, key, what, fields, err);

    for (const struct field *field = fields; field->name; field++) {
        value = json_object_get(object, field->name);
        if (!value || (json_is_null(value) && field->type != FIELD_ANY)) {
            if (!field->required)
                continue;
            err_set(err, RC_BAD_REQUEST, "%s lacks \"%s\"", what, field->name);
            return err_hint(err, "Add \"%s\", with %s.", field->name, expectation(arena, field));
        }
        if (!read_value(arena, value, field)) {
            const char *expected = expectation(arena, field);
            err_set(err, RC_BAD_REQUEST, "\"%s\" in %s must be %s, not %s", field->name, what, expected,
                    excerpt(arena, value));
            return err_hint(err, "Set \"%s\" to %s.", field->name, expected);
        }
    }
    return RC_OK;
}
