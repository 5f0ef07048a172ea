#include "server/export/cast.h"

#include <math.h>

#include "server/export/numbers.h"

/* The bits of a float's magnitude. */
enum {
    MAGNITUDE = 0x7fffffff,
    F32_INFINITY = 0x7f800000,
    BF16_OVERFLOW = 0x7f7f8000, /* the least that rounds to infinity */
    F16_OVERFLOW = 0x477ff000,  /* 65520 */
    F16_LEAST_NORMAL = 0x38800000,
};

bool cast_changes(const struct dtype *from, const struct dtype *to)
{
    return from != to && number_kind_of(from) == NUMBER_FLOAT;
}

bool cast_can_overflow(const struct dtype *from, const struct dtype *to)
{
    if (!cast_changes(from, to))
        return false;
    return from->block_bytes > to->block_bytes ||
           (to->nan == NAN_F16 && (from->nan == NAN_BF16 || from->nan == NAN_E8M0));
}

static inline uint16_t to_bf16(uint32_t bits)
{
    uint32_t rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return (uint16_t)bits_choose((int32_t)(bits & MAGNITUDE) > F32_INFINITY, 0x7fc0, rounded);
}

/* Floats near 0.5 are as far apart as F16's subnormals, so adding 0.5 lets the processor round to one. */
static inline uint16_t to_f16(uint32_t bits)
{
    uint32_t magnitude = bits & MAGNITUDE;
    uint32_t subnormal = float_to_bits(float_from_bits(magnitude) + 0.5F) - float_to_bits(0.5F);
    uint32_t normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    uint32_t half = bits_choose((int32_t)magnitude < F16_LEAST_NORMAL, subnormal, normal);
    half = bits_choose((int32_t)magnitude >= F16_OVERFLOW, 0x7c00, half);
    half = bits_choose((int32_t)magnitude > F32_INFINITY, 0x7e00, half);
    return (uint16_t)((bits >> 16 & 0x8000) | half);
}

static void narrow_block(const struct dtype *to, const float *restrict values, size_t count, void *out)
{
    uint16_t halves[NUMBERS_BLOCK];
    if (to->nan == NAN_F32) {
        memcpy(out, values, count * sizeof(*values));
        return;
    }
    if (to->nan == NAN_BF16)
        for (size_t i = 0; i < NUMBERS_BLOCK; i++)
            halves[i] = to_bf16(float_to_bits(values[i]));
    else
        for (size_t i = 0; i < NUMBERS_BLOCK; i++)
            halves[i] = to_f16(float_to_bits(values[i]));
    memcpy(out, halves, count * sizeof(*halves));
}

static int32_t overflow_bits(const struct dtype *to)
{
    if (to->nan == NAN_F32)
        return F32_INFINITY;
    return to->nan == NAN_BF16 ? BF16_OVERFLOW : F16_OVERFLOW;
}

static inline bool reaches(float value, int32_t limit)
{
    return (int32_t)(float_to_bits(value) & MAGNITUDE) >= limit;
}

/* An F64 may have become infinite on its way to `values`, so the stored elements say which were finite. */
static bool block_fits(const struct dtype *from, const void *bytes, size_t count, const float *values, int32_t limit,
                       double *out_culprit)
{
    uint32_t suspects = 0;
    for (size_t i = 0; i < NUMBERS_BLOCK; i++)
        suspects += reaches(values[i], limit);
    for (size_t i = 0; suspects && i < count; i++) {
        double stored = values[i];
        if (from->nan == NAN_F64)
            memcpy(&stored, (const char *)bytes + i * sizeof(stored), sizeof(stored));
        if (reaches(values[i], limit) && isfinite(stored)) {
            *out_culprit = stored;
            return false;
        }
    }
    return true;
}

bool cast_values(const struct dtype *from, const struct dtype *to, const void *bytes, size_t count, void *out,
                 double *out_culprit)
{
    bool can_overflow = cast_can_overflow(from, to);
    for (size_t done = 0; done < count; done += NUMBERS_BLOCK) {
        const char *block = (const char *)bytes + done * from->block_bytes;
        size_t step = min_u64(count - done, NUMBERS_BLOCK);
        float values[NUMBERS_BLOCK];
        numbers_to_floats(from, block, step, values);
        if (can_overflow && !block_fits(from, block, step, values, overflow_bits(to), out_culprit))
            return false;
        narrow_block(to, values, step, (char *)out + done * to->block_bytes);
    }
    return true;
}
