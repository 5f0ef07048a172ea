/* jansson's own writer prints 0.1 as 0.10000000000000001 and knows nothing of big integers. */
#include "common/json.h"

#include <string.h>

#include "common/text.h"

static void write_value(struct buf *out, const json_t *value, unsigned indent, unsigned depth);

static void write_string(struct buf *out, const char *text, size_t length)
{
    static const char short_escapes[] = {
        ['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'
    };
    buf_putc(out, '"');
    size_t written = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte >= 0x20 && byte != '"' && byte != '\\')
            continue;
        buf_add(out, text + written, i - written);
        written = i + 1;
        if (short_escapes[byte])
            buf_add(out, (char[]){ '\\', short_escapes[byte] }, 2);
        else
            buf_printf(out, "\\u%04x", byte ? byte : 0xFFFDU); /* what we write must parse again */
    }
    buf_add(out, text + written, length - written);
    buf_putc(out, '"');
}

static void write_break(struct buf *out, unsigned indent, unsigned depth)
{
    if (indent)
        buf_printf(out, "\n%*s", (int)(indent * depth), "");
}

static void write_array(struct buf *out, const json_t *array, unsigned indent, unsigned depth)
{
    size_t count = json_array_size(array);
    buf_putc(out, '[');
    for (size_t i = 0; i < count; i++) {
        if (i)
            buf_putc(out, ',');
        write_break(out, indent, depth + 1);
        write_value(out, json_array_get(array, i), indent, depth + 1);
    }
    if (count)
        write_break(out, indent, depth);
    buf_putc(out, ']');
}

static void write_object(struct buf *out, const json_t *object, unsigned indent, unsigned depth)
{
    size_t count = 0;
    const char *key;
    json_t *member;
    buf_putc(out, '{');
    json_object_foreach ((json_t *)object, key, member) {
        if (count++)
            buf_putc(out, ',');
        write_break(out, indent, depth + 1);
        write_string(out, key, strlen(key));
        buf_puts(out, indent ? ": " : ":");
        write_value(out, member, indent, depth + 1);
    }
    if (count)
        write_break(out, indent, depth);
    buf_putc(out, '}');
}

static void write_value(struct buf *out, const json_t *value, unsigned indent, unsigned depth)
{
    char number[NUMBER_TEXT_SIZE];
    switch (value ? json_typeof(value) : JSON_NULL) {
    case JSON_OBJECT:
        write_object(out, value, indent, depth);
        break;
    case JSON_ARRAY:
        write_array(out, value, indent, depth);
        break;
    case JSON_STRING:
        if (json_big_integer_digits(value))
            buf_puts(out, json_big_integer_digits(value));
        else if (json_written_text(value))
            buf_puts(out, json_written_text(value));
        else
            write_string(out, json_string_value(value), json_string_length(value));
        break;
    case JSON_INTEGER:
        buf_puts(out, format_i64(json_integer_value(value), number));
        break;
    case JSON_REAL:
        buf_puts(out, format_double(json_real_value(value), number));
        if (!strpbrk(number, ".e"))
            buf_puts(out, ".0");
        break;
    case JSON_TRUE:
        buf_puts(out, "true");
        break;
    case JSON_FALSE:
        buf_puts(out, "false");
        break;
    case JSON_NULL:
        buf_puts(out, "null");
        break;
    }
}

void json_write(struct buf *out, const json_t *value, unsigned indent)
{
    write_value(out, value, indent, 0);
}

char *json_text(struct arena *arena, const json_t *value)
{
    if (!value)
        return NULL;
    AUTO_BUF struct buf text = { 0 };
    json_write(&text, value, 0);
    return arena_strndup(arena, text.data, text.length);
}
