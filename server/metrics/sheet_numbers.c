#include "server/metrics/sheet_numbers.h"

#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

/* Each returns the length of the listed string that starts the text, or 0. */
static size_t length_of_any(const char *text, const char *const *strings)
{
    for (; *strings; strings++)
        if (text_starts(text, *strings))
            return strlen(*strings);
    return 0;
}

static size_t minus_length(const char *text)
{
    return length_of_any(text, (const char *const[]){ "-", "\u2212", "\u2013", NULL });
}

static size_t space_length(const char *text)
{
    return length_of_any(text, (const char *const[]){ " ", "\u00a0", "\u202f", "\u2009", NULL });
}

static size_t grouping_length(const char *text, enum decimal_mark mark)
{
    size_t length =
        length_of_any(text, (const char *const[]){ mark == DECIMAL_COMMA ? "." : ",", "'", "\u2019", NULL });
    return length ? length : space_length(text);
}

/* The output never outgrows the input by more than a few bytes, and the input's length is checked first. */
struct rewriting {
    const char *in;
    char *out;
};

static size_t copy_digits(struct rewriting *text)
{
    size_t count = strspn(text->in, DIGITS);
    memcpy(text->out, text->in, count);
    text->in += count;
    text->out += count;
    return count;
}

/* Groups follow one to three digits that do not start with 0, and have three digits each. */
static size_t copy_whole_part(struct rewriting *text, enum decimal_mark mark)
{
    bool may_group = text->in[0] != '0';
    size_t count = copy_digits(text);
    may_group = may_group && count >= 1 && count <= 3;
    while (may_group) {
        size_t separator = grouping_length(text->in, mark);
        may_group = separator && strspn(text->in + separator, DIGITS) == 3;
        if (may_group) {
            text->in += separator;
            count += copy_digits(text);
        }
    }
    return count;
}

static void copy_sign(struct rewriting *text)
{
    size_t minus = minus_length(text->in);
    if (minus)
        *text->out++ = '-';
    text->in += minus ? minus : text->in[0] == '+';
}

static bool copy_exponent(struct rewriting *text)
{
    size_t space = space_length(text->in);
    if (text->in[space] == '%') {
        text->in += space + 1;
        text->out = stpcpy(text->out, "e-2");
        return true;
    }
    if (text->in[0] != 'e' && text->in[0] != 'E')
        return true;
    *text->out++ = *text->in++;
    copy_sign(text);
    return copy_digits(text) > 0;
}

bool sheet_number_plain(const char *cell, enum decimal_mark mark, char out[PLAIN_NUMBER_SIZE])
{
    if (strlen(cell) > PLAIN_NUMBER_SIZE - 8)
        return false;
    struct rewriting text = { .in = cell, .out = out };
    bool bracketed = cell[0] == '(';
    if (bracketed) {
        text.in++;
        *text.out++ = '-';
    } else {
        copy_sign(&text);
    }

    size_t digits = copy_whole_part(&text, mark);
    if (text.in[0] == (mark == DECIMAL_COMMA ? ',' : '.')) {
        text.in++;
        *text.out++ = '.';
        digits += copy_digits(&text);
    }
    bool complete = digits > 0 && copy_exponent(&text);
    *text.out = '\0';
    return complete && strcmp(text.in, bracketed ? ")" : "") == 0;
}

enum decimal_mark sheet_number_mark(const char *cell)
{
    char plain[PLAIN_NUMBER_SIZE];
    if (!strpbrk(cell, ".,"))
        return DECIMAL_UNKNOWN;
    bool with_point = sheet_number_plain(cell, DECIMAL_POINT, plain);
    bool with_comma = sheet_number_plain(cell, DECIMAL_COMMA, plain);
    if (with_point == with_comma)
        return DECIMAL_UNKNOWN;
    return with_point ? DECIMAL_POINT : DECIMAL_COMMA;
}
