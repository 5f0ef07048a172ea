/* What the C tests share: cmocka, and random choices that are the same on every run. SEED=N tries others. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "common/err.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_contains(text, part)                                                                                    \
    do {                                                                                                               \
        if (!strstr(text, part))                                                                                       \
            fail_msg("\"%s\" lacks \"%s\"", text, part);                                                               \
    } while (0)

#define assert_ok(call, err)                                                                                           \
    do {                                                                                                               \
        if ((call) != RC_OK)                                                                                           \
            fail_msg("%s: %s", rc_name((err).code), (err).message);                                                    \
    } while (0)

/* SplitMix64. For the main thread only. */
static inline uint64_t pick_u64(void)
{
    static uint64_t position;
    if (!position)
        position = getenv("SEED") ? strtoull(getenv("SEED"), NULL, 10) : 1;
    uint64_t bits = position += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

static inline uint64_t pick_below(uint64_t limit)
{
    return pick_u64() % limit;
}

#define PICK_FROM(array) ((array)[pick_below(COUNT_OF(array))])

static inline void pick_bytes(void *out, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t bits = pick_u64();
        memcpy((char *)out + at, &bits, min_u64(sizeof bits, size - at));
    }
}
