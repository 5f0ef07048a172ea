/* Numbers as text. A curve prints a great many doubles, so the usual magnitudes avoid printf. */
#include "common/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* digits * 10^exponent */
struct decimal {
    uint64_t digits;
    int exponent;
};

/* Returns the end of what it wrote, where it has put a NUL. */
static char *put_digits(char *out, uint64_t value)
{
    char digits[20];
    size_t at = sizeof digits;
    do {
        digits[--at] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    out = mempcpy(out, digits + at, sizeof digits - at);
    *out = '\0';
    return out;
}

char *format_i64(int64_t value, char out[NUMBER_TEXT_SIZE])
{
    out[0] = '-';
    put_digits(out + (value < 0), value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
    return out;
}

static struct decimal shortest_by_trial(double value)
{
    char text[NUMBER_TEXT_SIZE];
    /* Any 15 digits survive a trip through a normal double, so a shorter answer shows as trailing zeros. */
    int decimals = isnormal(value) ? 14 : 0;
    for (;; decimals++) {
        snprintf(text, sizeof text, "%.*e", decimals, value);
        if (decimals == 16 || strtod(text, NULL) == value)
            break;
    }
    struct decimal result = { 0 };
    const char *at = text;
    for (; *at != 'e'; at++)
        if (*at != '.')
            result.digits = result.digits * 10 + (uint64_t)(*at - '0');
    result.exponent = (int)strtol(at + 1, NULL, 10) - decimals;
    for (; result.digits % 10 == 0; result.digits /= 10)
        result.exponent++;
    return result;
}

#ifdef __SIZEOF_INT128__
typedef unsigned __int128 u128;

static u128 power_of_five(int exponent)
{
    u128 result = 1;
    for (uint64_t square = 5; exponent; exponent >>= 1, square *= square)
        if (exponent & 1)
            result *= square;
    return result;
}

/* For 1e-14 <= value < 1e15, where 128 bits hold every product exactly. Scales the value to 17 or 18 digits, takes
 * the integers that read back as it, drops digits while one of them is left, and picks the closest. */
static struct decimal shortest_by_scaling(double value)
{
    int binary_exponent;
    uint64_t mantissa = (uint64_t)(frexp(value, &binary_exponent) * 0x1p53);
    int scale = 16 - (int)floor((binary_exponent - 1) * 0.30102999566398120);

    /* In quarters of the last place, since the gap below a power of two is half as wide. */
    u128 quarter = power_of_five(scale);
    int shift = 55 - binary_exponent - scale;
    u128 middle = quarter * mantissa * 4;
    unsigned odd = mantissa & 1; /* a tie reads back as the even neighbour */
    u128 below = middle - quarter * (mantissa == 1ULL << 52 ? 1 : 2) + odd;
    uint64_t low = (uint64_t)((below - 1) >> shift) + 1;
    uint64_t high = (uint64_t)((middle + quarter * 2 - odd) >> shift);

    uint64_t digits = (uint64_t)(middle >> shift);
    uint64_t dropped_unit = 1;
    for (; high / 10 >= (low + 9) / 10; scale--) {
        high /= 10;
        low = (low + 9) / 10;
        digits /= 10;
        dropped_unit *= 10;
    }
    u128 unit = (u128)dropped_unit << shift;
    u128 twice_rest = (middle - unit * digits) * 2;
    digits += twice_rest > unit || (twice_rest == unit && (digits & 1));
    return (struct decimal){ .digits = min_u64(max_u64(digits, low), high), .exponent = -scale };
}
#endif

static struct decimal shortest(double value)
{
    if (value == 0)
        return (struct decimal){ 0 };
#ifdef __SIZEOF_INT128__
    if (value >= 1e-14 && value < 1e15)
        return shortest_by_scaling(value);
#endif
    return shortest_by_trial(value);
}

/* Like Python: plain from 0.0001 to below 1e16, else with an exponent of at least two digits. */
static void put_decimal(char *out, struct decimal decimal)
{
    char digits[NUMBER_TEXT_SIZE];
    int count = (int)(put_digits(digits, decimal.digits) - digits);
    int point = count + decimal.exponent;
    if (point > 16 || point < -3) {
        *out++ = digits[0];
        if (count > 1)
            out = stpcpy(stpcpy(out, "."), digits + 1);
        out = stpcpy(out, point > 0 ? "e+" : "e-");
        int exponent = abs(point - 1);
        put_digits(exponent < 10 ? stpcpy(out, "0") : out, (uint64_t)exponent);
    } else if (point <= 0) {
        stpcpy(mempcpy(out, "0.000", (size_t)(2 - point)), digits);
    } else if (point < count) {
        stpcpy(stpcpy(mempcpy(out, digits, (size_t)point), "."), digits + point);
    } else {
        memset(stpcpy(out, digits), '0', (size_t)decimal.exponent);
        out[point] = '\0';
    }
}

char *format_double(double value, char out[NUMBER_TEXT_SIZE])
{
    char *at = out;
    if (signbit(value) && !isnan(value))
        *at++ = '-';
    if (isfinite(value))
        put_decimal(at, shortest(fabs(value)));
    else
        stpcpy(at, isnan(value) ? "NaN" : "Infinity");
    return out;
}

char *format_size(uint64_t bytes, char out[NUMBER_TEXT_SIZE])
{
    if (bytes < KIB) {
        snprintf(out, NUMBER_TEXT_SIZE, "%" PRIu64 " B", bytes);
        return out;
    }
    const char *prefix = "KMGTPE";
    double amount = (double)bytes / 1024;
    for (; amount >= 1023.95; prefix++)
        amount /= 1024;
    snprintf(out, NUMBER_TEXT_SIZE, "%.1f %ciB", amount, *prefix);
    return out;
}
