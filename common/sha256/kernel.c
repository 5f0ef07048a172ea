#define OPENSSL_SUPPRESS_DEPRECATED
#include "common/sha256/kernel.h"

#include <math.h>
#include <openssl/sha.h>
#include <time.h>

static bool always(void)
{
    return true;
}

static void openssl_compress(uint32_t state[][SHA256_MAX_LANES], const uint8_t *const *data, size_t blocks)
{
    SHA256_CTX context;
    SHA256_Init(&context);
    for (size_t word = 0; word < SHA256_STATE_WORDS; word++)
        context.h[word] = state[word][0];
    SHA256_Update(&context, data[0], blocks * SHA256_BLOCK_BYTES);
    for (size_t word = 0; word < SHA256_STATE_WORDS; word++)
        state[word][0] = context.h[word];
}

const struct sha256_kernel sha256_openssl = { "openssl", 1, always, openssl_compress };

const struct sha256_kernel *const sha256_kernels[] = {
    &sha256_openssl,
#ifdef __x86_64__
    &sha256_shani,
    &sha256_avx2,
    &sha256_avx512,
#endif
    NULL,
};

void sha256_kernel_run(const struct sha256_kernel *kernel, struct sha256_lane *const *lanes, size_t count,
                       size_t blocks)
{
    uint32_t state[SHA256_STATE_WORDS][SHA256_MAX_LANES];
    const uint8_t *data[SHA256_MAX_LANES];
    for (size_t i = 0; i < kernel->width; i++) {
        const struct sha256_lane *lane = lanes[i < count ? i : 0]; /* spare lanes repeat the first */
        data[i] = lane->data;
        for (size_t word = 0; word < SHA256_STATE_WORDS; word++)
            state[word][i] = lane->state[word];
    }
    kernel->compress(state, data, blocks);
    for (size_t i = 0; i < count; i++) {
        lanes[i]->data += blocks * SHA256_BLOCK_BYTES;
        for (size_t word = 0; word < SHA256_STATE_WORDS; word++)
            lanes[i]->state[word] = state[word][i];
    }
}

/* The thread's own time, since the trial takes place just when the machine has become busy. */
static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double sha256_kernel_rate(const struct sha256_kernel *kernel)
{
    enum {
        TRIALS = 8,
        TRIAL_BYTES = 128 * 1024
    };
    AUTO_FREE uint8_t *bytes = xcalloc(1, TRIAL_BYTES);
    double least_seconds = INFINITY;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct sha256_lane lane = { .data = bytes };
        double start = thread_seconds();
        sha256_kernel_run(kernel, (struct sha256_lane *[]){ &lane }, 1,
                          TRIAL_BYTES / SHA256_BLOCK_BYTES / kernel->width);
        least_seconds = fmin(least_seconds, thread_seconds() - start);
    }
    return TRIAL_BYTES / fmax(least_seconds, 1e-9);
}
