/* Strings: tests, encodings, and strict parsers that take the whole text or nothing. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"

struct strings {
    const char **items;
    size_t count;
};

void strings_add(struct arena *arena, struct strings *list, const char *item); /* borrows `item` */
bool strings_contain(const struct strings *list, const char *item);
/* Into the order of strcmp, which the second needs for its binary search. */
void strings_sort(struct strings *list);
bool strings_sorted_contain(const struct strings *list, const char *item);
/* Splits at `separator`, trims spaces and leaves out empty pieces. */
struct strings strings_split(struct arena *arena, const char *text, char separator);
const char *strings_join(struct arena *arena, const struct strings *list, const char *separator);

bool text_equal(const char *a, const char *b); /* NULL equals only NULL */
bool text_starts(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);
bool text_is_digits(const char *text);             /* and not empty */
bool text_is_hex(const char *text, size_t length); /* exactly that many digits, in any case */
bool text_is_lower_hex(const char *text, size_t length);
/* Of the UTF-8 byte order mark that starts `text`, or 0. */
size_t text_bom_length(const char *text);
bool text_is_utf8(const char *text, size_t length);
bool text_has_control(const char *text, size_t length);
/* The bytes in the character that starts `text`, or 0 if no valid one does. `length` is at least 1. */
size_t utf8_char_length(const char *text, size_t length);
/* The longest length up to `most` that splits no character. `text` is longer than `most`. */
size_t utf8_cut(const char *text, size_t most);
/* Shell-style `*`, `?` and `[…]`. `*` also matches `/`. */
bool text_glob(const char *pattern, const char *text);
/* The candidate with the smallest edit distance; NULL only if there are none. */
const char *text_nearest(const char *word, const char *const *candidates, size_t count);

/* Writes 2 * `size` lower-case digits and a NUL. */
void hex_encode(const void *bytes, size_t size, char *out);
bool hex_decode(const char *text, size_t size, void *out); /* reads 2 * `size` digits */
void base64_encode(struct buf *out, const void *bytes, size_t size);
bool base64_decode(struct buf *out, const char *text, size_t length);
/* Escapes all but RFC 3986's unreserved characters, and `/` if asked. */
char *percent_encode(struct arena *arena, const char *text, bool keep_slashes);
/* NULL for a malformed escape or %00. `+` stays `+`. */
char *percent_decode(struct arena *arena, const char *text, size_t length);
/* One word for a POSIX shell, quoted only if it needs to be. */
char *shell_quote(struct arena *arena, const char *text);

bool parse_u64(const char *text, uint64_t *out); /* digits only */
bool parse_i64(const char *text, int64_t *out);
bool parse_double(const char *text, double *out);       /* decimal; also nan, inf and infinity in any case */
bool parse_bool(const char *text, bool *out);           /* 1, true, yes, on; 0, false, no, off; in any case */
bool parse_duration_ms(const char *text, int64_t *out); /* 250ms, 0s, 90m, 24h, 7d */
bool parse_size(const char *text, uint64_t *out);       /* 512, 64K, 10MiB, 1.5T (in 1024s); 2GB (in 1000s) */

enum {
    NUMBER_TEXT_SIZE = 32
};
/* The shortest text that reads back equal; "NaN", "Infinity" or "-Infinity" for those. Returns `out`. */
char *format_double(double value, char out[NUMBER_TEXT_SIZE]);
/* Decimal digits. Returns `out`. */
char *format_i64(int64_t value, char out[NUMBER_TEXT_SIZE]);
/* "812 B", "1.4 GiB". Returns `out`. */
char *format_size(uint64_t bytes, char out[NUMBER_TEXT_SIZE]);
/* The ending of a noun after `count`. */
static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}
