/* Conversions between C values and JSON values. */
#include "common/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/text.h"

json_t *json_from_double(double value)
{
    char text[NUMBER_TEXT_SIZE];
    return isfinite(value) ? json_real(value) : json_string_nocheck(format_double(value, text));
}

bool json_to_double(const json_t *value, double *out)
{
    if (json_is_number(value)) {
        *out = json_number_value(value);
        return true;
    }
    const char *digits = json_big_integer_digits(value);
    if (digits)
        return parse_double(digits, out);
    const char *text = json_string_value(value);
    return (text_equal(text, "NaN") || text_equal(text, "Infinity") || text_equal(text, "-Infinity")) &&
           parse_double(text, out);
}

json_t *json_from_text(const char *text)
{
    return json_from_bytes(text, text ? strlen(text) : 0);
}

json_t *json_from_bytes(const char *text, size_t length)
{
    if (!text)
        return json_null();
    if (!memchr(text, '\0', length) && text_is_utf8(text, length))
        return json_stringn_nocheck(text, length);

    AUTO_BUF struct buf mended = { 0 };
    for (size_t at = 0; at < length;) {
        size_t step = text[at] ? utf8_char_length(text + at, length - at) : 0;
        if (step)
            buf_add(&mended, text + at, step);
        else
            buf_puts(&mended, "\uFFFD");
        at += step ? step : 1;
    }
    return json_stringn_nocheck(mended.data, mended.length);
}

json_t *json_from_time(int64_t unix_us)
{
    char text[TIME_TEXT_SIZE];
    return unix_us ? json_string_nocheck(clock_format(unix_us, text)) : json_null();
}

json_t *strings_to_json(const struct strings *list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_from_text(list->items[i]));
    return array;
}

const char *json_member_text(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    return json_big_integer_digits(member) ? NULL : json_string_value(member);
}

/* NULL, which jansson takes for a key that it cannot find or set, if the bytes hold a NUL. */
static char *terminated_key(const char *key, size_t length)
{
    if (memchr(key, '\0', length))
        return NULL;
    char *copy = memcpy(xmalloc(length + 1), key, length);
    copy[length] = '\0';
    return copy;
}

json_t *json_get_counted(const json_t *object, const char *key, size_t length)
{
    AUTO_FREE char *name = terminated_key(key, length);
    return json_object_get(object, name);
}

bool json_set_counted(json_t *object, const char *key, size_t length, json_t *value)
{
    AUTO_FREE char *name = terminated_key(key, length);
    return json_object_set_new(object, name, value) == 0;
}

const char *json_big_integer_digits(const json_t *value)
{
    if (json_string_length(value) < 2 || json_string_value(value)[0] != '\0')
        return NULL;
    const char *digits = json_string_value(value) + 1;
    const char *magnitude = digits + (*digits == '-');
    return text_is_digits(magnitude) && *magnitude != '0' ? digits : NULL;
}

json_t *json_from_written(const char *text)
{
    AUTO_BUF struct buf marked = { 0 };
    buf_putc(&marked, '\0');
    buf_puts(&marked, text);
    return json_stringn_nocheck(marked.data, marked.length);
}

const char *json_written_text(const json_t *value)
{
    const char *text = json_string_value(value);
    return json_string_length(value) > 2 && text[0] == '\0' && (text[1] == '[' || text[1] == '{') ? text + 1 : NULL;
}

/* The parser has bounded the depth. */
bool json_same(const json_t *a, const json_t *b) /* NOLINT(misc-no-recursion) */
{
    if (json_is_number(a) && json_is_number(b) && json_typeof(a) != json_typeof(b))
        return (long double)json_integer_value(json_is_integer(a) ? a : b) == json_real_value(json_is_real(a) ? a : b);
    if (json_is_array(a) && json_is_array(b)) {
        bool equal = json_array_size(a) == json_array_size(b);
        for (size_t i = 0; equal && i < json_array_size(a); i++)
            equal = json_same(json_array_get(a, i), json_array_get(b, i));
        return equal;
    }
    if (!json_is_object(a) || !json_is_object(b))
        return json_equal(a, b);
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach ((json_t *)a, key, member)
        if (!json_same(member, json_object_get(b, key)))
            return false;
    return json_object_size(a) == json_object_size(b);
}
