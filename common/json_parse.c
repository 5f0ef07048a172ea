/* One pass rewrites what training code emits and jansson refuses; jansson then does the parsing. */
#include "common/json.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "common/text.h"

enum {
    ESCAPE_BYTES = 6, /* \uXXXX */
    JANSSON_MAX_DEPTH = 2048,
};

struct rewrite {
    const char *document;
    const char *text;
    size_t length;
    size_t at;
    size_t copied; /* text before this is in `out`; 0 while nothing had to change */
    struct buf out;
    size_t stop_at; /* the pass ends once it reaches this offset of the rewritten text */
};

static size_t rewritten_offset(const struct rewrite *pass)
{
    return pass->out.length + pass->at - pass->copied;
}

/* Drops the next `length` bytes; the caller appends what stands for them. */
static struct buf *replace(struct rewrite *pass, size_t length)
{
    buf_add(&pass->out, pass->text + pass->copied, pass->at - pass->copied);
    pass->at += length;
    pass->copied = pass->at;
    return &pass->out;
}

enum rc json_refuse(const char *document, const char *place, const char *reason, struct err *err)
{
    size_t line = 1;
    size_t column = 1;
    for (const char *at = document; at < place; at++) {
        if (*at == '\n') {
            line++;
            column = 1;
        } else if (((unsigned char)*at & 0xC0) != 0x80) {
            column++;
        }
    }
    return err_set(err, RC_BAD_JSON, "bad JSON at line %zu, column %zu: %s", line, column, reason);
}

/* The code unit of the \uXXXX at `at`, or -1 if there is none. */
static int escaped_unit(const struct rewrite *pass, size_t at)
{
    uint8_t bytes[2];
    if (pass->length - at < ESCAPE_BYTES || pass->text[at] != '\\' || pass->text[at + 1] != 'u' ||
        !hex_decode(pass->text + at + 2, sizeof bytes, bytes))
        return -1;
    return bytes[0] << 8 | bytes[1];
}

static enum rc pass_string(struct rewrite *pass, struct err *err)
{
    for (pass->at++; pass->at < pass->length;) {
        char byte = pass->text[pass->at];
        if (byte != '\\') {
            pass->at++;
            if (byte == '"')
                break;
            continue;
        }
        int unit = escaped_unit(pass, pass->at);
        if (unit == 0) {
            json_refuse(pass->document, pass->text + pass->at, "a string holds \\u0000", err);
            return err_hint(err, "Remove the NUL character, or send binary data as Base64.");
        }
        if (unit < 0xD800 || unit > 0xDFFF)
            pass->at = min_u64(pass->at + 2, pass->length);
        else if (unit < 0xDC00 && (escaped_unit(pass, pass->at + ESCAPE_BYTES) & ~0x3FF) == 0xDC00)
            pass->at += 2 * (size_t)ESCAPE_BYTES;
        else
            buf_puts(replace(pass, ESCAPE_BYTES), "\\uFFFD");
    }
    return RC_OK;
}

static bool in_word(char byte)
{
    return (byte >= '0' && byte <= '9') || byte == '.' || byte == '-' || byte == '+' || isalpha((unsigned char)byte);
}

/* Cheap and generous: false for nearly every word that needs no rewriting. */
static bool may_need_rewriting(const char *word, size_t length)
{
    enum {
        INT64_DIGITS = 19
    };
    size_t sign = word[0] == '-';
    if (length > sign && (word[sign] == 'N' || word[sign] == 'I'))
        return true;
    size_t at = sign;
    while (at < length && isdigit((unsigned char)word[at]))
        at++;
    if (at - sign >= INT64_DIGITS)
        return true;
    while (at < length && (word[at] | 0x20) != 'e')
        at++;
    return length - at > 3 && word[at + 1] != '-';
}

/* Quoting a word must not turn it into a valid key. */
static bool colon_follows(const struct rewrite *pass, size_t at)
{
    while (at < pass->length && isspace((unsigned char)pass->text[at]))
        at++;
    return at < pass->length && pass->text[at] == ':';
}

static bool overflows_double(const char *word)
{
    json_error_t error;
    AUTO_JSON json_t *number = json_loads(word, JSON_DECODE_ANY, &error);
    double value;
    return !number && json_error_code(&error) == json_error_numeric_overflow && parse_double(word, &value) &&
           isinf(value);
}

static void pass_word(struct rewrite *pass)
{
    const char *start = pass->text + pass->at;
    size_t length = 1;
    while (pass->at + length < pass->length && in_word(start[length]))
        length++;
    if (!may_need_rewriting(start, length) || colon_follows(pass, pass->at + length)) {
        pass->at += length;
        return;
    }

    AUTO_BUF struct buf word = { 0 };
    buf_add(&word, start, length);
    const char *magnitude = word.data + (*start == '-');
    int64_t small;
    if (text_is_digits(magnitude) && *magnitude != '0' && !parse_i64(word.data, &small))
        buf_printf(replace(pass, length), "\"\\u0000%s\"", word.data);
    else if (text_equal(word.data, "NaN"))
        buf_puts(replace(pass, length), "\"NaN\"");
    else if (text_equal(magnitude, "Infinity") || overflows_double(word.data))
        buf_puts(replace(pass, length), *start == '-' ? "\"-Infinity\"" : "\"Infinity\"");
    else
        pass->at += length;
}

static enum rc pass_text(struct rewrite *pass, unsigned max_depth, struct err *err)
{
    unsigned depth = 0;
    while (pass->at < pass->length && rewritten_offset(pass) < pass->stop_at) {
        char byte = pass->text[pass->at];
        if (byte == '"') {
            if (pass_string(pass, err))
                return err->code;
        } else if (in_word(byte)) {
            pass_word(pass);
        } else if (byte == '\0') {
            json_refuse(pass->document, pass->text + pass->at, "a NUL byte", err);
            return err_hint(err, "Send JSON as UTF-8 text.");
        } else if ((byte == '[' || byte == '{') && ++depth > max_depth) {
            json_refuse(pass->document, pass->text + pass->at, "nested too deep", err);
            return err_hint(err, "Nest objects and arrays at most %u deep.", max_depth);
        } else {
            depth -= depth > 0 && (byte == ']' || byte == '}');
            pass->at++;
        }
    }
    return RC_OK;
}

/* jansson's position counts in the rewritten text, so run the pass again up to there. */
static enum rc explain(const char *document, const char *text, size_t length, const json_error_t *error,
                       struct err *err)
{
    struct rewrite pass = { .document = document, .text = text, .length = length, .stop_at = (size_t)error->position };
    enum rc rc = pass_text(&pass, JANSSON_MAX_DEPTH, err);
    size_t overshoot = rewritten_offset(&pass) - min_u64(pass.stop_at, rewritten_offset(&pass));
    buf_free(&pass.out);
    if (rc != RC_OK)
        return rc;
    json_refuse(document, text + pass.at - min_u64(pass.at, overshoot + 1), error->text, err);
    return err_hint(err, "JSON puts keys and strings in double quotes; in a shell, wrap it all in single quotes: "
                         "'{\"key\": \"value\"}'.");
}

enum rc json_parse(const char *text, size_t length, unsigned max_depth, json_t **out, struct err *err)
{
    if (length == 0)
        text = "";
    if (length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0) {
        text += 3;
        length -= 3;
    }
    return json_parse_part(text, text, length, max_depth, out, err);
}

enum rc json_parse_part(const char *document, const char *text, size_t length, unsigned max_depth, json_t **out,
                        struct err *err)
{
    struct rewrite pass = { .document = document, .text = text, .length = length, .stop_at = SIZE_MAX };
    enum rc rc = pass_text(&pass, max_depth, err);
    if (rc == RC_OK && pass.copied)
        replace(&pass, 0);
    AUTO_BUF struct buf rewritten = pass.out;
    if (rc != RC_OK)
        return rc;

    json_error_t error;
    json_t *value = json_loadb(pass.copied ? rewritten.data : text, pass.copied ? rewritten.length : length,
                               JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    if (!value)
        return explain(document, text, length, &error, err);
    *out = value;
    return RC_OK;
}

json_t *json_parse_stored(struct arena *arena, const char *text)
{
    AUTO_ERR struct err err = { 0 };
    json_t *value = NULL;
    if (!text || json_parse(text, strlen(text), JANSSON_MAX_DEPTH, &value, &err))
        return NULL;
    return arena_json(arena, value);
}
