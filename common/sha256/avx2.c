/* Eight lanes. */
#include "common/sha256/kernel.h"

#ifdef __x86_64__

#include <immintrin.h>
#include <string.h>

typedef uint32_t vector __attribute__((vector_size(32)));

#define TARGET __attribute__((target("avx2")))
#define ROTATE(x, bits) ((x) >> (bits) ^ (x) << (32 - (bits)))
#define XOR3(x, y, z) ((x) ^ (y) ^ (z))
#define CHOOSE(x, y, z) ((((y) ^ (z)) & (x)) ^ (z))
#define MAJORITY(x, y, z) ((((x) ^ (y)) & ((y) ^ (z))) ^ (y))

/* Gives w[word][lane]. Four words at a time: row i takes them from lanes i and i + 4, and each half is transposed. */
TARGET static inline __attribute__((always_inline)) void load_block(vector w[16], const uint8_t *const *data,
                                                                    size_t offset)
{
    const __m256i big_endian =
        _mm256_broadcastsi128_si256(_mm_set_epi32(0x0c0d0e0f, 0x08090a0b, 0x04050607, 0x00010203));
#pragma GCC unroll 4
    for (size_t word = 0; word < 16; word += 4) {
        __m256i rows[4];
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            __m256i low = _mm256_castsi128_si256(_mm_loadu_si128((const void *)(data[i] + offset + 4 * word)));
            __m128i high = _mm_loadu_si128((const void *)(data[i + 4] + offset + 4 * word));
            rows[i] = _mm256_shuffle_epi8(_mm256_inserti128_si256(low, high, 1), big_endian);
        }
        __m256i first01 = _mm256_unpacklo_epi32(rows[0], rows[1]);
        __m256i first23 = _mm256_unpacklo_epi32(rows[2], rows[3]);
        __m256i last01 = _mm256_unpackhi_epi32(rows[0], rows[1]);
        __m256i last23 = _mm256_unpackhi_epi32(rows[2], rows[3]);
        w[word] = (vector)_mm256_unpacklo_epi64(first01, first23);
        w[word + 1] = (vector)_mm256_unpackhi_epi64(first01, first23);
        w[word + 2] = (vector)_mm256_unpacklo_epi64(last01, last23);
        w[word + 3] = (vector)_mm256_unpackhi_epi64(last01, last23);
    }
}

#include "common/sha256/rounds.h"

static bool supported(void)
{
    return __builtin_cpu_supports("avx2");
}

const struct sha256_kernel sha256_avx2 = { "avx2", 8, supported, compress };

#endif
