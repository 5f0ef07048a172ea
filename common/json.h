/* JSON as training code writes it, in; strict JSON, out.
 *
 * json_parse accepts a BOM, bare NaN, Infinity and -Infinity (which become those strings), lone surrogate escapes
 * (U+FFFD) and integers past 64 signed bits, which json_write prints back digit for digit. Always use this pair in
 * place of jansson's load and dump calls. \u0000 is refused: C strings and PostgreSQL cannot hold it. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"
#include "common/err.h"
#include "common/text.h"

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

enum {
    JSON_DEFAULT_MAX_DEPTH = 64
};

/* Any JSON value. RC_BAD_JSON names the line and column; nesting past `max_depth` is RC_BAD_JSON too. */
MUST_CHECK enum rc json_parse(const char *text, size_t length, unsigned max_depth, json_t **out, struct err *err);
/* The same for a part of `document`, from whose start an error counts its line and column. */
MUST_CHECK enum rc json_parse_part(const char *document, const char *text, size_t length, unsigned max_depth,
                                   json_t **out, struct err *err);
/* Sets RC_BAD_JSON for a mistake at this place of `document`. */
enum rc json_refuse(const char *document, const char *place, const char *reason, struct err *err);
/* For text that we wrote ourselves. The arena owns the result; NULL or malformed text gives NULL. */
json_t *json_parse_stored(struct arena *arena, const char *text);

/* `indent` 0 writes one line. Members keep their order, and 0.1 prints as 0.1. */
void json_write(struct buf *out, const json_t *value, unsigned indent);
/* One line, in the arena. NULL gives NULL. */
char *json_text(struct arena *arena, const json_t *value);

/* A real, or the string "NaN", "Infinity" or "-Infinity". */
json_t *json_from_double(double value);
/* Reads any number, or one of those three strings. */
bool json_to_double(const json_t *value, double *out);
/* A string in which invalid UTF-8 became U+FFFD; JSON null for NULL. Never fails. */
json_t *json_from_text(const char *text);
json_t *json_from_bytes(const char *text, size_t length);
/* An RFC 3339 string; JSON null for 0. */
json_t *json_from_time(int64_t unix_us);
/* An array of json_from_text. */
json_t *strings_to_json(const struct strings *list);
/* Like json_equal, but 1 equals 1.0, at any depth. NULL equals nothing. */
bool json_same(const json_t *a, const json_t *b);
/* The member's text, or NULL if it is absent or not a string. */
const char *json_member_text(const json_t *object, const char *key);
/* For a key that is `length` bytes of a longer text. Jansson has such calls only from 2.14, which Ubuntu 22.04 lacks.
 * The second takes over `value`, and is false for a key that is not UTF-8. No member has a key with a NUL in it. */
json_t *json_get_counted(const json_t *object, const char *key, size_t length);
bool json_set_counted(json_t *object, const char *key, size_t length, json_t *value);

/* An integer past 64 signed bits is kept as a string that starts with NUL, which no parsed string can: to jansson's own
 * calls it looks like "". This gives its digits, or NULL for another value. */
const char *json_big_integer_digits(const json_t *value);

/* An array or object that is written out already, so that a large one need not be held as a tree. It is kept like a big
 * integer, and is only good for json_write, which copies it. The second gives its text back, or NULL for another value.
 */
json_t *json_from_written(const char *text);
const char *json_written_text(const json_t *value);
