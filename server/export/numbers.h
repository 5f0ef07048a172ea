/* Reads a tensor's raw little-endian elements as numbers. */
#pragma once

#include <string.h>

#include "server/formats/dtype.h"

enum {
    /* Loops always run over a whole block, since compilers turn a loop of known length into vector code. */
    NUMBERS_BLOCK = 512,
    NUMBER_MOST_BYTES = 8,
};

enum number_kind {
    NUMBER_OPAQUE, /* several values share a byte or a scale */
    NUMBER_FLOAT,
    NUMBER_COMPLEX,
    NUMBER_SIGNED,
    NUMBER_UNSIGNED,
    NUMBER_BOOL,
};

/* Every element of every kind is exact in this. */
struct number {
    long double real;
    long double imaginary;
};

/* For a dtype that safetensors has. */
enum number_kind number_kind_of(const struct dtype *dtype);
/* Whether a float holds each of its values exactly. */
bool numbers_fit_floats(const struct dtype *dtype);

/* For a dtype that fits floats, or F64, which is rounded. `count` is at most a block; zeros fill the rest of `out`. */
void numbers_to_floats(const struct dtype *dtype, const void *bytes, size_t count, float out[restrict NUMBERS_BLOCK]);
/* The same for any dtype that is not opaque. It is several times slower, and fills only `count`. */
void numbers_to_exact(const struct dtype *dtype, const void *bytes, size_t count, struct number *out);

static inline uint32_t float_to_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof(bits));
    return bits;
}

static inline float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

/* `condition ? yes : no`, in a form that leaves no branch in a loop. */
static inline uint32_t bits_choose(bool condition, uint32_t yes, uint32_t no)
{
    uint32_t mask = -(uint32_t)condition;
    return (yes & mask) | (no & ~mask);
}
