/* SHA-256's block function, for one stream or for several side by side in the lanes of a vector register. */
#pragma once

#include "common/base.h"

enum {
    SHA256_BLOCK_BYTES = 64,
    SHA256_STATE_WORDS = 8,
    SHA256_MAX_LANES = 16,
};

struct sha256_lane {
    uint32_t state[SHA256_STATE_WORDS];
    const uint8_t *data;
};

struct sha256_kernel {
    const char *name;
    size_t width;
    bool (*supported)(void);
    /* `state[word][lane]`, with `blocks` blocks at `data[lane]` for each of `width` lanes. */
    void (*compress)(uint32_t state[][SHA256_MAX_LANES], const uint8_t *const *data, size_t blocks);
};

/* OpenSSL, one lane wide. */
extern const struct sha256_kernel sha256_openssl;
#ifdef __x86_64__
extern const struct sha256_kernel sha256_shani;
extern const struct sha256_kernel sha256_avx2;
extern const struct sha256_kernel sha256_avx512;
#endif
/* Those that were compiled in, OpenSSL first, then NULL. */
extern const struct sha256_kernel *const sha256_kernels[];

/* Hashes `blocks` blocks of each of `count` lanes, from 1 to the kernel's width, and moves their `data` on. */
void sha256_kernel_run(const struct sha256_kernel *kernel, struct sha256_lane *const *lanes, size_t count,
                       size_t blocks);
/* Bytes per second of one core with all lanes full, from a trial of about a millisecond. */
double sha256_kernel_rate(const struct sha256_kernel *kernel);
