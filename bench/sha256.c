/* SHA-256 of many streams at once, a thread each: sha256_update beside plain OpenSSL.
 * To see a CPU that lacks the SHA extensions on one that has them, set OPENSSL_ia32cap=':~0x20000000'. */
#include <openssl/evp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "common/clock.h"
#include "common/digest.h"
#include "common/random.h"
#include "common/sha256/lanes.h"
#include "common/sha256/plan.h"

enum {
    UPDATE_BYTES = 256 * 1024,
    ROUND_BYTES = 512 * 1024 * 1024,
    ROUNDS = 3,
    MOST_STREAMS = 32,
};

struct stream {
    pthread_t thread;
    uint8_t bytes[UPDATE_BYTES];
    size_t updates;
    struct digest digest;
};

struct result {
    double mb_per_s;
    double mb_per_cpu_s;
};

static struct stream streams[MOST_STREAMS];

static void *hash_with_openssl(void *context)
{
    struct stream *stream = context;
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    EVP_DigestInit_ex(hash, EVP_sha256(), NULL);
    for (size_t i = 0; i < stream->updates; i++)
        EVP_DigestUpdate(hash, stream->bytes, UPDATE_BYTES);
    EVP_DigestFinal_ex(hash, stream->digest.bytes, NULL);
    EVP_MD_CTX_free(hash);
    return NULL;
}

/* Runs second, and so can check its answer. */
static void *hash_with_ours(void *context)
{
    struct stream *stream = context;
    struct sha256 *hash = sha256_new();
    for (size_t i = 0; i < stream->updates; i++)
        sha256_update(hash, stream->bytes, UPDATE_BYTES);
    struct digest digest = sha256_finish(hash);
    sha256_free(hash);
    if (!digest_equal(&digest, &stream->digest)) {
        fputs("the digests differ\n", stderr);
        abort();
    }
    return NULL;
}

static struct result run_round(void *(*hash)(void *), size_t count)
{
    size_t updates = ROUND_BYTES / UPDATE_BYTES / count;
    int64_t start_us = clock_monotonic_us();
    clock_t start_cpu = clock();
    for (size_t i = 0; i < count; i++) {
        streams[i].updates = updates;
        if (pthread_create(&streams[i].thread, NULL, hash, &streams[i]) != 0)
            abort();
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(streams[i].thread, NULL);
    double mb = (double)(count * updates * UPDATE_BYTES) / 1e6;
    return (struct result){ mb * 1e6 / (double)(clock_monotonic_us() - start_us),
                            mb * CLOCKS_PER_SEC / (double)(clock() - start_cpu) };
}

static int by_rate(const void *a, const void *b)
{
    double difference = ((const struct result *)a)->mb_per_s - ((const struct result *)b)->mb_per_s;
    return (difference > 0) - (difference < 0);
}

static void compare(size_t count)
{
    struct result plain[ROUNDS];
    struct result ours[ROUNDS];
    uint64_t lane_bytes = sha256_lanes_bytes();
    for (size_t round = 0; round < ROUNDS; round++) {
        plain[round] = run_round(hash_with_openssl, count);
        ours[round] = run_round(hash_with_ours, count);
    }
    qsort(plain, ROUNDS, sizeof *plain, by_rate);
    qsort(ours, ROUNDS, sizeof *ours, by_rate);
    printf("%7zu %12.0f %12.0f %16.0f %14.0f %7.0f%%\n", count, plain[ROUNDS / 2].mb_per_s, ours[ROUNDS / 2].mb_per_s,
           plain[ROUNDS / 2].mb_per_cpu_s, ours[ROUNDS / 2].mb_per_cpu_s,
           100.0 * (double)(sha256_lanes_bytes() - lane_bytes) / ROUNDS / ROUND_BYTES);
}

int main(void)
{
    for (const struct sha256_kernel *const *kernel = sha256_kernels; *kernel; kernel++)
        if ((*kernel)->supported())
            printf("%-8s %2zu lanes, one core: %5.0f MB/s\n", (*kernel)->name, (*kernel)->width,
                   sha256_kernel_rate(*kernel) / 1e6);
    const struct sha256_plan *plan = sha256_plan();
    if (plan->kernel)
        printf("On %zu cores, %s is used from %zu streams.\n", plan->cores, plan->kernel->name, plan->least_streams);
    else
        printf("OpenSSL is used for any number of streams.\n");

    for (size_t i = 0; i < MOST_STREAMS; i++)
        random_bytes(streams[i].bytes, UPDATE_BYTES);
    printf("\nMedian of %d rounds of %d MiB, in updates of %d KiB:\n", ROUNDS, ROUND_BYTES >> 20, UPDATE_BYTES >> 10);
    printf("streams OpenSSL MB/s   ckptd MB/s OpenSSL MB/cpu-s ckptd MB/cpu-s in lanes\n");
    for (size_t count = 1; count <= MOST_STREAMS; count *= 2)
        compare(count);
    return 0;
}
