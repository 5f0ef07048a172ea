#include "server/export/distance.h"

#include <math.h>

#include "server/export/numbers.h"

enum {
    LANES = 4 /* separate sums, which the compiler may keep in vectors since their order is then its own */
};

static inline bool floats_differ(float a, float b)
{
    return (a != b) & ((a == a) | (b == b)); /* NOLINT(misc-redundant-expression): false only for NaN */
}

/* A double holds the square of any float. */
static void add_floats(struct distance *distance, const float *a, const float *b)
{
    double a_squares[LANES] = { 0 };
    double b_squares[LANES] = { 0 };
    double gap_squares[LANES] = { 0 };
    double widest[LANES] = { 0 };
    for (size_t at = 0; at < NUMBERS_BLOCK; at += LANES) {
        for (size_t lane = 0; lane < LANES; lane++) {
            double x = a[at + lane];
            double y = b[at + lane];
            double gap_squared = (x - y) * (x - y);
            a_squares[lane] += x * x;
            b_squares[lane] += y * y;
            gap_squares[lane] += gap_squared;
            widest[lane] = gap_squared > widest[lane] ? gap_squared : widest[lane];
        }
    }
    for (size_t lane = 0; lane < LANES; lane++) {
        distance->a_squares += a_squares[lane];
        distance->b_squares += b_squares[lane];
        distance->gap_squares += gap_squares[lane];
        if (widest[lane] > distance->widest_gap_squared)
            distance->widest_gap_squared = widest[lane];
    }
    if (distance->differs)
        return;
    uint32_t differing = 0;
    for (size_t i = 0; i < NUMBERS_BLOCK; i++)
        differing += floats_differ(a[i], b[i]);
    distance->differs = differing > 0;
}

static bool parts_differ(long double a, long double b)
{
    return a != b && !(isnan(a) && isnan(b));
}

static long double square(long double real, long double imaginary)
{
    return real * real + imaginary * imaginary;
}

static void add_exact(struct distance *distance, const struct number *a, const struct number *b, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        long double gap_squared = square(a[i].real - b[i].real, a[i].imaginary - b[i].imaginary);
        distance->a_squares += square(a[i].real, a[i].imaginary);
        distance->b_squares += square(b[i].real, b[i].imaginary);
        distance->gap_squares += gap_squared;
        if (gap_squared > distance->widest_gap_squared)
            distance->widest_gap_squared = gap_squared;
        distance->differs |= parts_differ(a[i].real, b[i].real) || parts_differ(a[i].imaginary, b[i].imaginary);
    }
}

void distance_add(struct distance *distance, const struct dtype *a_dtype, const void *a, const struct dtype *b_dtype,
                  const void *b, size_t count)
{
    bool fit_floats = numbers_fit_floats(a_dtype) && numbers_fit_floats(b_dtype);
    for (size_t done = 0; done < count; done += NUMBERS_BLOCK) {
        const char *a_block = (const char *)a + done * a_dtype->block_bytes;
        const char *b_block = (const char *)b + done * b_dtype->block_bytes;
        size_t step = min_u64(count - done, NUMBERS_BLOCK);
        if (fit_floats) {
            float values[2][NUMBERS_BLOCK];
            numbers_to_floats(a_dtype, a_block, step, values[0]);
            numbers_to_floats(b_dtype, b_block, step, values[1]);
            add_floats(distance, values[0], values[1]);
        } else {
            struct number values[2][NUMBERS_BLOCK];
            numbers_to_exact(a_dtype, a_block, step, values[0]);
            numbers_to_exact(b_dtype, b_block, step, values[1]);
            add_exact(distance, values[0], values[1], step);
        }
    }
}

double distance_norm(const struct distance *distance)
{
    return (double)sqrtl(distance->a_squares);
}

double distance_change(const struct distance *distance)
{
    return distance->differs ? (double)(sqrtl(distance->gap_squares) / sqrtl(distance->b_squares)) : 0;
}

double distance_max_change(const struct distance *distance)
{
    if (!distance->differs)
        return 0;
    return isnan(distance->gap_squares) ? NAN : (double)sqrtl(distance->widest_gap_squared);
}
