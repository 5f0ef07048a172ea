#include "server/formats/nan.h"

#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The format readers need a little-endian processor."
#endif

#define EACH_8(value) (0x0101010101010101U * (uint64_t)(value))
#define EACH_16(value) (0x0001000100010001U * (uint64_t)(value))
#define EACH_32(value) (0x0000000100000001U * (uint64_t)(value))

/* One test serves every width. With the sign bits cleared, adding `add` carries into an element's sign bit exactly
 * when its magnitude is above infinity's. Two float8 types instead have a single NaN, with the sign bit set. */
struct rule {
    unsigned width;
    uint64_t signs;
    uint64_t add;
    bool without_carry;
    bool only_negative;
};

static const struct rule rules[] = {
    [NAN_F64] = { 8, (uint64_t)1 << 63, ((uint64_t)1 << 52) - 1, false, false },
    [NAN_F32] = { 4, EACH_32(0x80000000U), EACH_32(0x007fffff), false, false },
    [NAN_F16] = { 2, EACH_16(0x8000), EACH_16(0x03ff), false, false },
    [NAN_BF16] = { 2, EACH_16(0x8000), EACH_16(0x007f), false, false },
    [NAN_E5M2] = { 1, EACH_8(0x80), EACH_8(0x03), false, false },
    [NAN_E4M3] = { 1, EACH_8(0x80), EACH_8(0x01), false, false },
    [NAN_FNUZ] = { 1, EACH_8(0x80), EACH_8(0x7f), true, true },
    [NAN_E8M0] = { 1, EACH_8(0x80), EACH_8(0x01), false, true },
};

/* Defines a function that returns the sign bits of the positions within 8 bytes where the rule was met. The end is
 * padded with zeros, which meet no rule. */
#define DEFINE_SWEEP(name, vector_bytes)                                                                               \
    static uint64_t name(const struct rule *rule, const uint8_t *bytes, size_t length)                                 \
    {                                                                                                                  \
        typedef uint64_t vector __attribute__((vector_size(vector_bytes)));                                            \
        const uint64_t magnitude = ~rule->signs;                                                                       \
        const uint64_t add = rule->add;                                                                                \
        const uint64_t flip = rule->without_carry ? UINT64_MAX : 0;                                                    \
        const uint64_t any_sign = rule->only_negative ? 0 : UINT64_MAX;                                                \
        vector hits = { 0 };                                                                                           \
        for (; length >= sizeof(vector); bytes += sizeof(vector), length -= sizeof(vector)) {                          \
            vector next;                                                                                               \
            memcpy(&next, bytes, sizeof(next));                                                                        \
            hits |= (((next & magnitude) + add) ^ flip) & (next | any_sign);                                           \
        }                                                                                                              \
        vector last = { 0 };                                                                                           \
        memcpy(&last, bytes, length);                                                                                  \
        hits |= (((last & magnitude) + add) ^ flip) & (last | any_sign);                                               \
        uint64_t folded = 0;                                                                                           \
        for (size_t i = 0; i < sizeof(vector) / 8; i++)                                                                \
            folded |= hits[i];                                                                                         \
        return folded & rule->signs;                                                                                   \
    }

DEFINE_SWEEP(sweep_portable, 16)
#ifdef __x86_64__
__attribute__((target("avx2"))) DEFINE_SWEEP(sweep_avx2, 32) __attribute__((target("avx512f")))
DEFINE_SWEEP(sweep_avx512, 64)
#endif

    static uint64_t sweep(const struct rule *rule, const uint8_t *bytes, size_t length)
{
#ifdef __x86_64__
    /* Wide vectors pay only on long runs. */
    if (length >= 2048 && __builtin_cpu_supports("avx512f"))
        return sweep_avx512(rule, bytes, length);
    if (length >= 256 && __builtin_cpu_supports("avx2"))
        return sweep_avx2(rule, bytes, length);
#endif
    return sweep_portable(rule, bytes, length);
}

bool nan_find(enum nan_kind kind, const void *bytes, size_t length)
{
    return kind != NAN_NEVER && sweep(&rules[kind], bytes, length) != 0;
}

static uint8_t positions(uint64_t hits, uint64_t offset)
{
    unsigned bits = 0;
    for (unsigned i = 0; i < 8; i++)
        bits |= (unsigned)(hits >> (8 * i + 7) & 1) << ((offset + i) % 8);
    return (uint8_t)bits;
}

void nan_marks_add(struct nan_marks *marks, uint64_t offset, const void *bytes, size_t length)
{
    static const struct rule from_7c = { 1, EACH_8(0x80), EACH_8(0x04), false, false };
    marks->high |= positions(sweep(&from_7c, bytes, length), offset);
    marks->highest |= positions(sweep(&rules[NAN_E4M3], bytes, length), offset);
}

bool nan_marks_suspect(struct nan_marks marks, enum nan_kind kind, uint64_t offset)
{
    if (kind == NAN_NEVER || kind == NAN_FNUZ)
        return kind == NAN_FNUZ;
    uint8_t seen = kind == NAN_F16 || kind == NAN_E5M2 ? marks.high : marks.highest;
    return (seen & positions(rules[kind].signs, offset)) != 0;
}
