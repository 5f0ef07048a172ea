/* Two lanes on the SHA extensions. Each of their instructions waits for the one before, so a single stream leaves the
 * unit idle for part of the time, and a second one fits in the gaps. */
#include "common/sha256/kernel.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <immintrin.h>
#include <stdlib.h>

#include "common/sha256/constants.h"

#define TARGET __attribute__((target("sha,sse4.1")))
#define INLINE TARGET static inline __attribute__((always_inline))

enum {
    WIDTH = 2
};

/* The instructions want the working variables in this order, the first in the highest word. */
struct halves {
    __m128i abef;
    __m128i cdgh;
};

INLINE struct halves load_state(uint32_t state[][SHA256_MAX_LANES], size_t lane)
{
    return (struct halves){
        _mm_set_epi32(state[0][lane], state[1][lane], state[4][lane], state[5][lane]),
        _mm_set_epi32(state[2][lane], state[3][lane], state[6][lane], state[7][lane]),
    };
}

INLINE void store_state(uint32_t state[][SHA256_MAX_LANES], size_t lane, struct halves hash)
{
    static const size_t word_at[SHA256_STATE_WORDS] = { 5, 4, 1, 0, 7, 6, 3, 2 };
    uint32_t words[SHA256_STATE_WORDS];
    _mm_storeu_si128((void *)words, hash.abef);
    _mm_storeu_si128((void *)(words + 4), hash.cdgh);
    for (size_t i = 0; i < SHA256_STATE_WORDS; i++)
        state[word_at[i]][lane] = words[i];
}

/* `w` holds the last 16 words of the schedule, four to a vector. Returns words 4 * `quad` and on. */
INLINE __m128i next_words(const __m128i w[4], unsigned quad, const uint8_t *block)
{
    const __m128i big_endian = _mm_set_epi32(0x0c0d0e0f, 0x08090a0b, 0x04050607, 0x00010203);
    if (quad < 4)
        return _mm_shuffle_epi8(_mm_loadu_si128((const __m128i *)block + quad), big_endian);
    __m128i last = w[(quad + 3) % 4];
    __m128i early = _mm_sha256msg1_epu32(w[quad % 4], w[(quad + 1) % 4]);
    return _mm_sha256msg2_epu32(_mm_add_epi32(early, _mm_alignr_epi8(last, w[(quad + 2) % 4], 4)), last);
}

INLINE void run_four_rounds(struct halves *v, __m128i words, unsigned quad)
{
    __m128i input = _mm_add_epi32(words, _mm_loadu_si128((const __m128i *)round_constants + quad));
    v->cdgh = _mm_sha256rnds2_epu32(v->cdgh, v->abef, input);
    v->abef = _mm_sha256rnds2_epu32(v->abef, v->cdgh, _mm_unpackhi_epi64(input, input));
}

TARGET static void compress(uint32_t state[][SHA256_MAX_LANES], const uint8_t *const *data, size_t blocks)
{
    struct halves hash[WIDTH] = { load_state(state, 0), load_state(state, 1) };
    for (size_t block = 0; block < blocks; block++) {
        struct halves v[WIDTH] = { hash[0], hash[1] };
        __m128i w[WIDTH][4];
#pragma GCC unroll 16
        for (unsigned quad = 0; quad < 16; quad++) {
#pragma GCC unroll 2
            for (size_t lane = 0; lane < WIDTH; lane++) {
                w[lane][quad % 4] = next_words(w[lane], quad, data[lane] + block * SHA256_BLOCK_BYTES);
                run_four_rounds(&v[lane], w[lane][quad % 4], quad);
            }
        }
#pragma GCC unroll 2
        for (size_t lane = 0; lane < WIDTH; lane++) {
            hash[lane].abef = _mm_add_epi32(hash[lane].abef, v[lane].abef);
            hash[lane].cdgh = _mm_add_epi32(hash[lane].cdgh, v[lane].cdgh);
        }
    }
    for (size_t lane = 0; lane < WIDTH; lane++)
        store_state(state, lane, hash[lane]);
}

/* OpenSSL's mask of CPU features is how one stands in for a CPU without the extensions, so it hides this kernel too. */
static bool supported(void)
{
    unsigned eax, ebx, ecx, edx;
    if (getenv("OPENSSL_ia32cap"))
        return false;
    return __builtin_cpu_supports("sse4.1") && __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ebx & bit_SHA);
}

const struct sha256_kernel sha256_shani = { "shani", WIDTH, supported, compress };

#endif
