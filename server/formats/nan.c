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
    bool only_positive;
};

static const struct rule rules[] = {
    [NAN_F64] = { 8, (uint64_t)1 << 63, ((uint64_t)1 << 52) - 1, false, false, false },
    [NAN_F32] = { 4, EACH_32(0x80000000U), EACH_32(0x007fffff), false, false, false },
    [NAN_F16] = { 2, EACH_16(0x8000), EACH_16(0x03ff), false, false, false },
    [NAN_BF16] = { 2, EACH_16(0x8000), EACH_16(0x007f), false, false, false },
    [NAN_E5M2] = { 1, EACH_8(0x80), EACH_8(0x03), false, false, false },
    [NAN_E4M3] = { 1, EACH_8(0x80), EACH_8(0x01), false, false, false },
    [NAN_FNUZ] = { 1, EACH_8(0x80), EACH_8(0x7f), true, true, false },
    [NAN_E8M0] = { 1, EACH_8(0x80), EACH_8(0x01), false, true, false },
};

/* Sign bits, of the positions within 8 bytes where something was met. */
struct hits {
    uint64_t high;
    uint64_t highest;
};

struct kernels {
    uint64_t (*find)(const struct rule *rule, const uint8_t *bytes, size_t length);
    struct hits (*mark)(const uint8_t *bytes, size_t length);
};

/* Runs `step` with each `vector` of the bytes as `next`. The last is padded with zeros, which meet no rule. */
#define EACH_VECTOR(bytes, length, step)                                                                               \
    do {                                                                                                               \
        size_t at = 0;                                                                                                 \
        for (vector next; (length)-at >= sizeof(next); at += sizeof(next)) {                                           \
            memcpy(&next, (bytes) + at, sizeof(next));                                                                 \
            step;                                                                                                      \
        }                                                                                                              \
        vector next = { 0 };                                                                                           \
        memcpy(&next, (bytes) + at, (length)-at);                                                                      \
        step;                                                                                                          \
    } while (0)

/* The compiler makes good code only for a vector of the target's own width, so each width has its own functions. */
#define DEFINE_KERNELS(name, vector_bytes, attributes)                                                                 \
    attributes static uint64_t name##_find(const struct rule *rule, const uint8_t *bytes, size_t length)               \
    {                                                                                                                  \
        typedef uint64_t vector __attribute__((vector_size(vector_bytes)));                                            \
        const uint64_t magnitude = ~rule->signs;                                                                       \
        const uint64_t add = rule->add;                                                                                \
        const uint64_t flip = rule->without_carry ? UINT64_MAX : 0;                                                    \
        const uint64_t any_sign = rule->only_negative || rule->only_positive ? 0 : UINT64_MAX;                         \
        const uint64_t flip_sign = rule->only_positive ? UINT64_MAX : 0;                                               \
        vector hits = { 0 };                                                                                           \
        EACH_VECTOR(bytes, length, hits |= (((next & magnitude) + add) ^ flip) & ((next ^ flip_sign) | any_sign));     \
        uint64_t folded = 0;                                                                                           \
        for (size_t i = 0; i < sizeof(vector) / 8; i++)                                                                \
            folded |= hits[i];                                                                                         \
        return folded & rule->signs;                                                                                   \
    }                                                                                                                  \
    attributes static struct hits name##_mark(const uint8_t *bytes, size_t length)                                     \
    {                                                                                                                  \
        typedef uint64_t vector __attribute__((vector_size(vector_bytes)));                                            \
        vector high = { 0 };                                                                                           \
        vector highest = { 0 };                                                                                        \
        EACH_VECTOR(bytes, length, (next &= EACH_8(0x7f), high |= next + EACH_8(4), highest |= next + EACH_8(1)));     \
        struct hits folded = { 0 };                                                                                    \
        for (size_t i = 0; i < sizeof(vector) / 8; i++)                                                                \
            folded = (struct hits){ folded.high | high[i], folded.highest | highest[i] };                              \
        return folded;                                                                                                 \
    }                                                                                                                  \
    static const struct kernels name = { name##_find, name##_mark }

DEFINE_KERNELS(portable, 16, );
#ifdef __x86_64__
DEFINE_KERNELS(avx2, 32, __attribute__((target("avx2"))));
DEFINE_KERNELS(avx512, 64, __attribute__((target("avx512f"))));
#endif

/* Wide vectors pay only on long runs. */
static const struct kernels *kernels_for(size_t length)
{
#ifdef __x86_64__
    if (length >= 2048 && __builtin_cpu_supports("avx512f"))
        return &avx512;
    if (length >= 256 && __builtin_cpu_supports("avx2"))
        return &avx2;
#endif
    (void)length;
    return &portable;
}

bool nan_find(enum nan_kind kind, const void *bytes, size_t length)
{
    return kind != NAN_NEVER && kernels_for(length)->find(&rules[kind], bytes, length) != 0;
}

/* One more in each element makes infinity itself carry. */
bool nan_find_infinity(enum nan_kind kind, const void *bytes, size_t length)
{
    if (kind == NAN_NEVER || kind > NAN_E5M2)
        return false;
    struct rule rule = rules[kind];
    rule.add += rule.signs >> (8 * rule.width - 1);
    rule.only_positive = true;
    return kernels_for(length)->find(&rule, bytes, length) != 0;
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
    struct hits hits = kernels_for(length)->mark(bytes, length);
    marks->high |= positions(hits.high, offset);
    marks->highest |= positions(hits.highest, offset);
}

bool nan_marks_suspect(struct nan_marks marks, enum nan_kind kind, uint64_t offset)
{
    if (kind == NAN_NEVER || kind == NAN_FNUZ)
        return kind == NAN_FNUZ;
    uint8_t seen = kind == NAN_F16 || kind == NAN_E5M2 ? marks.high : marks.highest;
    return (seen & positions(rules[kind].signs, offset)) != 0;
}
