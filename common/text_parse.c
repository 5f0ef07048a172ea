/* Strict parsers for numbers, switches, durations and sizes. The process stays in the C locale. */
#include "common/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Reads one or more digits and moves `*text` past them. */
static bool take_digits(const char **text, uint64_t *out)
{
    const char *at = *text;
    uint64_t value = 0;
    for (; isdigit((unsigned char)*at); at++)
        if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, *at - '0', &value))
            return false;
    if (at == *text)
        return false;
    *text = at;
    *out = value;
    return true;
}

bool parse_u64(const char *text, uint64_t *out)
{
    uint64_t value;
    if (!take_digits(&text, &value) || *text)
        return false;
    *out = value;
    return true;
}

bool parse_i64(const char *text, int64_t *out)
{
    bool negative = *text == '-';
    uint64_t magnitude;
    if (!parse_u64(text + negative, &magnitude) || magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *out = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

bool parse_double(const char *text, double *out)
{
    /* strtod also takes leading space, hex and nan(payload). */
    if (!*text || isspace((unsigned char)*text) || strpbrk(text, "xX("))
        return false;
    char *end;
    double value = strtod(text, &end);
    if (*end)
        return false;
    *out = isnan(value) ? NAN : value;
    return true;
}

bool parse_bool(const char *text, bool *out)
{
    static const char *const false_then_true[] = { "0", "1", "false", "true", "no", "yes", "off", "on" };
    for (size_t i = 0; i < COUNT_OF(false_then_true); i++) {
        if (strcasecmp(text, false_then_true[i]) == 0) {
            *out = i % 2;
            return true;
        }
    }
    return false;
}

/* A decimal number, exactly: whole + fraction / scale. */
struct quantity {
    uint64_t whole;
    uint64_t fraction;
    uint64_t scale;
};

static bool take_quantity(const char **text, struct quantity *out)
{
    *out = (struct quantity){ .scale = 1 };
    if (!take_digits(text, &out->whole))
        return false;
    if (**text != '.')
        return true;
    const char *start = ++*text;
    if (!take_digits(text, &out->fraction) || *text - start > 9)
        return false;
    for (; start < *text; start++)
        out->scale *= 10;
    return true;
}

static bool quantity_times(const struct quantity *quantity, uint64_t unit, uint64_t *out)
{
    uint64_t part =
        unit / quantity->scale * quantity->fraction + unit % quantity->scale * quantity->fraction / quantity->scale;
    uint64_t total;
    if (__builtin_mul_overflow(quantity->whole, unit, &total) || __builtin_add_overflow(total, part, &total))
        return false;
    *out = total;
    return true;
}

bool parse_duration_ms(const char *text, int64_t *out)
{
    static const struct {
        const char *name;
        uint64_t ms;
    } units[] = { { "ms", 1 }, { "s", 1000 }, { "m", 60000 }, { "h", 3600000 }, { "d", 86400000 } };
    /* A thousand years: the result can be added to any time, also in microseconds. */
    const uint64_t most_ms = 365000 * units[COUNT_OF(units) - 1].ms;

    if (text_equal(text, "0"))
        text = "0s";
    struct quantity quantity;
    if (!take_quantity(&text, &quantity))
        return false;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        uint64_t ms;
        if (text_equal(text, units[i].name) && quantity_times(&quantity, units[i].ms, &ms) && ms <= most_ms) {
            *out = (int64_t)ms;
            return true;
        }
    }
    return false;
}

/* K, Ki and KiB count in 1024s and KB in 1000s, as in GNU tools. */
static bool size_unit(const char *text, uint64_t *out)
{
    static const char prefixes[] = "KMGTP";
    *out = 1;
    if (!*text || strcasecmp(text, "B") == 0)
        return true;
    const char *prefix = strchr(prefixes, toupper((unsigned char)*text++));
    bool decimal = strcasecmp(text, "B") == 0;
    if (!prefix || !(decimal || !*text || strcasecmp(text, "i") == 0 || strcasecmp(text, "iB") == 0))
        return false;
    for (const char *at = prefixes; at <= prefix; at++)
        *out *= decimal ? 1000 : 1024;
    return true;
}

bool parse_size(const char *text, uint64_t *out)
{
    struct quantity quantity;
    uint64_t unit;
    if (!take_quantity(&text, &quantity))
        return false;
    if (text[0] == ' ' && text[1])
        text++;
    return size_unit(text, &unit) && (unit > 1 || !quantity.fraction) && quantity_times(&quantity, unit, out);
}
