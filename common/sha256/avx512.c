/* Sixteen lanes, with one instruction for each rotation and each three-way logic function. */
#include "common/sha256/kernel.h"

#ifdef __x86_64__

#include <immintrin.h>
#include <string.h>

typedef uint32_t vector __attribute__((vector_size(64)));

#define TARGET __attribute__((target("avx512f,avx512bw")))
#define ROTATE(x, bits) ((vector)_mm512_ror_epi32((__m512i)(x), bits))
#define TRUTH_TABLE(x, y, z, table) ((vector)_mm512_ternarylogic_epi32((__m512i)(x), (__m512i)(y), (__m512i)(z), table))
#define XOR3(x, y, z) TRUTH_TABLE(x, y, z, 0x96)
#define CHOOSE(x, y, z) TRUTH_TABLE(x, y, z, 0xCA)
#define MAJORITY(x, y, z) TRUTH_TABLE(x, y, z, 0xE8)

/* Gives w[word][lane]. Each pass of interleaving row i with row i + 8 moves one bit of the row number into the column
 * number, so four passes transpose 16 by 16. */
TARGET static inline __attribute__((always_inline)) void load_block(vector w[16], const uint8_t *const *data,
                                                                    size_t offset)
{
    const __m512i big_endian = _mm512_set4_epi32(0x0c0d0e0f, 0x08090a0b, 0x04050607, 0x00010203);
    const __m512i first_halves = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i last_halves = _mm512_add_epi32(first_halves, _mm512_set1_epi32(8));
#pragma GCC unroll 16
    for (size_t lane = 0; lane < 16; lane++)
        w[lane] = (vector)_mm512_shuffle_epi8(_mm512_loadu_si512(data[lane] + offset), big_endian);
#pragma GCC unroll 4
    for (int pass = 0; pass < 4; pass++) {
        vector mixed[16];
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++) {
            mixed[2 * i] = (vector)_mm512_permutex2var_epi32((__m512i)w[i], first_halves, (__m512i)w[i + 8]);
            mixed[2 * i + 1] = (vector)_mm512_permutex2var_epi32((__m512i)w[i], last_halves, (__m512i)w[i + 8]);
        }
#pragma GCC unroll 16
        for (size_t i = 0; i < 16; i++)
            w[i] = mixed[i];
    }
}

#include "common/sha256/rounds.h"

static bool supported(void)
{
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw");
}

const struct sha256_kernel sha256_avx512 = { "avx512", 16, supported, compress };

#endif
