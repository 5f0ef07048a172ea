/* The rounds of FIPS 180-4, section 6.2.2, on vectors. The file that includes this defines the type `vector`, TARGET,
 * ROTATE, XOR3, CHOOSE, MAJORITY and load_block, and gets `compress`. */

#include "common/sha256/constants.h"

/* `w` holds the last 16 words of the schedule. Turns word t - 16, which is at `i`, into word t. */
TARGET static inline __attribute__((always_inline)) void extend_schedule(vector w[16], unsigned i)
{
    vector early = w[(i + 1) % 16];
    vector late = w[(i + 14) % 16];
    w[i] += XOR3(ROTATE(early, 7), ROTATE(early, 18), early >> 3) + w[(i + 9) % 16] +
            XOR3(ROTATE(late, 17), ROTATE(late, 19), late >> 10);
}

/* The working variables stay in place and their names move: in round `i`, a is v[-i mod 8]. */
TARGET static inline __attribute__((always_inline)) void run_round(vector v[8], unsigned i, vector input)
{
    unsigned at = 16 - i;
    vector a = v[at % 8];
    vector e = v[(at + 4) % 8];
    vector sum = v[(at + 7) % 8] + input + CHOOSE(e, v[(at + 5) % 8], v[(at + 6) % 8]) +
                 XOR3(ROTATE(e, 6), ROTATE(e, 11), ROTATE(e, 25));
    v[(at + 3) % 8] += sum;
    v[(at + 7) % 8] =
        sum + MAJORITY(a, v[(at + 1) % 8], v[(at + 2) % 8]) + XOR3(ROTATE(a, 2), ROTATE(a, 13), ROTATE(a, 22));
}

TARGET static void compress(uint32_t state[][SHA256_MAX_LANES], const uint8_t *const *data, size_t blocks)
{
    vector hash[8];
    for (unsigned i = 0; i < 8; i++)
        memcpy(&hash[i], state[i], sizeof(vector));

    for (size_t block = 0; block < blocks; block++) {
        vector w[16];
        vector v[8];
        load_block(w, data, block * SHA256_BLOCK_BYTES);
#pragma GCC unroll 8
        for (unsigned i = 0; i < 8; i++)
            v[i] = hash[i];
        for (unsigned t = 0; t < 48; t += 16) {
#pragma GCC unroll 16
            for (unsigned i = 0; i < 16; i++) {
                run_round(v, i, w[i] + round_constants[t + i]);
                extend_schedule(w, i);
            }
        }
#pragma GCC unroll 16
        for (unsigned i = 0; i < 16; i++)
            run_round(v, i, w[i] + round_constants[48 + i]);
#pragma GCC unroll 8
        for (unsigned i = 0; i < 8; i++)
            hash[i] += v[i];
    }

    for (unsigned i = 0; i < 8; i++)
        memcpy(state[i], &hash[i], sizeof(vector));
}
