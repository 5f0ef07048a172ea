#include "server/export/numbers.h"

#include "common/text.h"

enum number_kind number_kind_of(const struct dtype *dtype)
{
    if (dtype->block_elements != 1)
        return NUMBER_OPAQUE;
    if (dtype->nan != NAN_NEVER)
        return dtype->name[0] == 'C' ? NUMBER_COMPLEX : NUMBER_FLOAT;
    if (dtype->name[0] == 'B')
        return NUMBER_BOOL;
    return dtype->name[0] == 'I' ? NUMBER_SIGNED : NUMBER_UNSIGNED;
}

bool numbers_fit_floats(const struct dtype *dtype)
{
    enum number_kind kind = number_kind_of(dtype);
    return kind != NUMBER_OPAQUE && dtype->block_bytes <= (kind == NUMBER_FLOAT ? 4 : 2);
}

static inline uint16_t load_16(const uint8_t *bytes, size_t index)
{
    uint16_t bits;
    memcpy(&bits, bytes + index * sizeof(bits), sizeof(bits));
    return bits;
}

static inline double load_double(const uint8_t *bytes, size_t index)
{
    double value;
    memcpy(&value, bytes + index * sizeof(value), sizeof(value));
    return value;
}

/* The exponent's bias goes from 15 to 127. A subnormal is read with the least normal exponent, less the leading 1 that
 * this adds. */
static inline float from_f16(uint32_t half)
{
    uint32_t magnitude = (half & 0x7fff) << 13;
    uint32_t exponent = half & 0x7c00;
    uint32_t normal = magnitude + bits_choose(exponent == 0x7c00, 224U << 23, 112U << 23);
    uint32_t subnormal = float_to_bits(float_from_bits(magnitude + (113U << 23)) - 0x1p-14F);
    return float_from_bits((half & 0x8000) << 16 | bits_choose(exponent == 0, subnormal, normal));
}

/* A float8 without infinities is a float16 with the same fields, times a power of two for its other bias. */
static inline float from_f8(uint32_t byte, unsigned mantissa_bits, float scale, bool is_nan)
{
    uint32_t half = (byte & 0x80) << 8 | (byte & 0x7f) << (10 - mantissa_bits);
    /* The highest exponent of E5M2FNUZ is an ordinary one, and would be infinity here. */
    bool is_top = (half & 0x7c00) == 0x7c00;
    float value = from_f16(half - bits_choose(is_top, 0x400, 0)) * scale;
    return float_from_bits(bits_choose(is_nan, 0x7fc00000, float_to_bits(value) + bits_choose(is_top, 1U << 23, 0)));
}

static inline float from_e8m0(uint32_t byte)
{
    return float_from_bits(byte << 23 | bits_choose(byte == 0 || byte == 0xff, 1U << 22, 0));
}

#define FILL(value)                                                                                                    \
    for (size_t i = 0; i < NUMBERS_BLOCK; i++)                                                                         \
    out[i] = (value)

static void widen_integers(const struct dtype *dtype, const uint8_t *restrict bytes, float *restrict out)
{
    enum number_kind kind = number_kind_of(dtype);
    if (kind == NUMBER_BOOL)
        FILL((float)(bytes[i] != 0));
    else if (dtype->block_bytes == 1 && kind == NUMBER_SIGNED)
        FILL((int8_t)bytes[i]);
    else if (dtype->block_bytes == 1)
        FILL(bytes[i]);
    else if (kind == NUMBER_SIGNED)
        FILL((int16_t)load_16(bytes, i));
    else
        FILL(load_16(bytes, i));
}

static void widen_block(const struct dtype *dtype, const uint8_t *restrict bytes, float *restrict out)
{
    switch (dtype->nan) {
    case NAN_NEVER:
        widen_integers(dtype, bytes, out);
        break;
    case NAN_F64:
        FILL((float)load_double(bytes, i));
        break;
    case NAN_F32:
        memcpy(out, bytes, NUMBERS_BLOCK * sizeof(*out));
        break;
    case NAN_F16:
        FILL(from_f16(load_16(bytes, i)));
        break;
    case NAN_BF16:
        FILL(float_from_bits((uint32_t)load_16(bytes, i) << 16));
        break;
    case NAN_E5M2:
        FILL(from_f16((uint32_t)bytes[i] << 8));
        break;
    case NAN_E4M3:
        FILL(from_f8(bytes[i], 3, 0x1p8F, (bytes[i] & 0x7f) == 0x7f));
        break;
    case NAN_FNUZ:
        if (text_equal(dtype->name, "F8_E4M3FNUZ"))
            FILL(from_f8(bytes[i], 3, 0x1p7F, bytes[i] == 0x80));
        else
            FILL(from_f8(bytes[i], 2, 0x1p-1F, bytes[i] == 0x80));
        break;
    case NAN_E8M0:
        FILL(from_e8m0(bytes[i]));
        break;
    }
}

void numbers_to_floats(const struct dtype *dtype, const void *bytes, size_t count, float out[restrict NUMBERS_BLOCK])
{
    if (count == NUMBERS_BLOCK) {
        widen_block(dtype, bytes, out);
        return;
    }
    uint8_t padded[NUMBERS_BLOCK * NUMBER_MOST_BYTES] = { 0 };
    memcpy(padded, bytes, count * dtype->block_bytes);
    widen_block(dtype, padded, out);
    /* In E8M0 a zero byte is not zero. */
    memset(out + count, 0, (NUMBERS_BLOCK - count) * sizeof(*out));
}

/* For the elements of 4 and 8 bytes that do not fit a float. */
static struct number read_wide(enum number_kind kind, unsigned width, const uint8_t *bytes)
{
    uint32_t halves[2] = { 0 };
    memcpy(&halves[0], bytes, sizeof(halves[0]));
    if (width == sizeof(halves))
        memcpy(&halves[1], bytes + sizeof(halves[0]), sizeof(halves[1]));
    uint64_t bits = (uint64_t)halves[1] << 32 | halves[0];
    switch (kind) {
    case NUMBER_COMPLEX:
        return (struct number){ float_from_bits(halves[0]), float_from_bits(halves[1]) };
    case NUMBER_FLOAT:
        return (struct number){ .real = load_double(bytes, 0) };
    case NUMBER_SIGNED:
        return (struct number){ .real = width == sizeof(halves) ? (int64_t)bits : (int32_t)halves[0] };
    default:
        return (struct number){ .real = bits };
    }
}

void numbers_to_exact(const struct dtype *dtype, const void *bytes, size_t count, struct number *out)
{
    if (numbers_fit_floats(dtype)) {
        float values[NUMBERS_BLOCK];
        numbers_to_floats(dtype, bytes, count, values);
        for (size_t i = 0; i < count; i++)
            out[i] = (struct number){ .real = values[i] };
        return;
    }
    enum number_kind kind = number_kind_of(dtype);
    for (size_t i = 0; i < count; i++)
        out[i] = read_wide(kind, dtype->block_bytes, (const uint8_t *)bytes + i * dtype->block_bytes);
}
