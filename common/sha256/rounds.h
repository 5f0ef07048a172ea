/* The rounds of FIPS 180-4, section 6.2.2, on vectors. The file that includes this defines the type `vector`, TARGET,
 * ROTATE, XOR3, CHOOSE, MAJORITY and load_block, and gets `compress`. */

static const uint32_t round_constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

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
