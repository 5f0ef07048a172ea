/* The lane kernels and their sharing, against OpenSSL. tests/unit runs this once for each value of CKPTD_SHA256. */
#include "tests/c/check.h"

#include <openssl/evp.h>
#include <pthread.h>
#include <sched.h>

#include "common/digest.h"
#include "common/sha256/lanes.h"
#include "common/sha256/plan.h"
#include "common/text.h"

enum {
    POOL_BYTES = 1024 * 1024,
    MOST_STREAMS = 40,
    UPDATES = 12,
    LONG_STREAM_POOLS = 24,
};

static uint8_t pool[POOL_BYTES];

TEST(known_answers)
{
    struct digest digest = digest_of("abc", 3);
    assert_string_equal(DIGEST_HEX(&digest), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    digest = digest_of(NULL, 0);
    assert_string_equal(DIGEST_HEX(&digest), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
}

static void check_kernel(const struct sha256_kernel *kernel, size_t count, size_t blocks)
{
    struct sha256_lane actual[SHA256_MAX_LANES];
    struct sha256_lane expected[SHA256_MAX_LANES];
    struct sha256_lane *lanes[SHA256_MAX_LANES];
    for (size_t i = 0; i < count; i++) {
        pick_bytes(actual[i].state, sizeof actual[i].state);
        /* Some end with the pool, where AddressSanitizer sees a read too many. */
        actual[i].data = pool + POOL_BYTES - blocks * SHA256_BLOCK_BYTES - pick_below(4) * pick_below(100000);
        expected[i] = actual[i];
        lanes[i] = &actual[i];
        sha256_kernel_run(&sha256_openssl, (struct sha256_lane *[]){ &expected[i] }, 1, blocks);
    }
    sha256_kernel_run(kernel, lanes, count, blocks);
    assert_memory_equal(actual, expected, count * sizeof *actual);
}

TEST(kernels_match_openssl_for_every_lane_count)
{
    for (const struct sha256_kernel *const *kernel = sha256_kernels; *kernel; kernel++)
        for (size_t count = 1; (*kernel)->supported() && count <= (*kernel)->width; count++)
            for (int round = 0; round < 10; round++)
                check_kernel(*kernel, count, pick_below(40));
}

struct stream {
    pthread_t thread;
    const uint8_t *pieces[UPDATES];
    size_t sizes[UPDATES];
    struct digest expected;
    struct digest actual;
};

static void plan_stream(struct stream *stream)
{
    static const size_t limits[] = { 2, 130, 20000, 70000, 200000 };
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    EVP_DigestInit_ex(hash, EVP_sha256(), NULL);
    for (size_t i = 0; i < UPDATES; i++) {
        stream->sizes[i] = i == UPDATES / 2 ? 65536 : pick_below(PICK_FROM(limits));
        stream->pieces[i] = pool + pick_below(POOL_BYTES - stream->sizes[i]);
        EVP_DigestUpdate(hash, stream->pieces[i], stream->sizes[i]);
    }
    EVP_DigestFinal_ex(hash, stream->expected.bytes, NULL);
    EVP_MD_CTX_free(hash);
}

static void *hash_stream(void *context)
{
    struct stream *stream = context;
    struct sha256 *hash = sha256_new();
    for (size_t i = 0; i < UPDATES; i++)
        sha256_update(hash, stream->pieces[i], stream->sizes[i]);
    stream->actual = sha256_finish(hash);
    sha256_free(hash);
    return NULL;
}

TEST(concurrent_streams_match_openssl_while_another_idles)
{
    struct sha256 *idle = sha256_new();
    sha256_update(idle, pool, 100001);

    static const size_t counts[] = { 1, 2, 7, 8, 9, 16, 17, MOST_STREAMS };
    for (size_t round = 0; round < COUNT_OF(counts); round++) {
        struct stream streams[MOST_STREAMS];
        for (size_t i = 0; i < counts[round]; i++)
            plan_stream(&streams[i]);
        for (size_t i = 0; i < counts[round]; i++)
            assert_int_equal(pthread_create(&streams[i].thread, NULL, hash_stream, &streams[i]), 0);
        for (size_t i = 0; i < counts[round]; i++)
            pthread_join(streams[i].thread, NULL);
        for (size_t i = 0; i < counts[round]; i++)
            assert_string_equal(DIGEST_HEX(&streams[i].actual), DIGEST_HEX(&streams[i].expected));
    }

    sha256_update(idle, pool + 100001, POOL_BYTES - 100001);
    struct digest actual = sha256_finish(idle);
    sha256_free(idle);
    struct digest expected;
    EVP_Digest(pool, POOL_BYTES, expected.bytes, NULL, EVP_sha256(), NULL);
    assert_true(digest_equal(&actual, &expected));
}

static void *hash_the_pool(void *out)
{
    struct sha256 *hash = sha256_new();
    for (size_t i = 0; i < LONG_STREAM_POOLS * POOL_BYTES; i += POOL_BYTES / 8)
        sha256_update(hash, pool + i % POOL_BYTES, POOL_BYTES / 8);
    *(struct digest *)out = sha256_finish(hash);
    sha256_free(hash);
    return NULL;
}

/* On one core the threads queue for it, and so wait for one another's blocks; the last are left waiting for nobody. */
TEST(streams_that_crowd_one_core_match_a_lone_one)
{
    struct digest expected;
    hash_the_pool(&expected);

    cpu_set_t one_core;
    CPU_ZERO(&one_core);
    CPU_SET(sched_getcpu(), &one_core);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof one_core, &one_core);
    struct stream streams[9];
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        assert_int_equal(pthread_create(&streams[i].thread, &attributes, hash_the_pool, &streams[i].actual), 0);
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        pthread_join(streams[i].thread, NULL);
    pthread_attr_destroy(&attributes);
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        assert_true(digest_equal(&streams[i].actual, &expected));
}

TEST(the_override_is_followed)
{
    const char *name = getenv("CKPTD_SHA256");
    if (!name || !*name)
        skip();
    uint64_t before = sha256_lanes_bytes();
    digest_of(pool, POOL_BYTES);
    assert_int_equal(sha256_lanes_bytes() - before, text_equal(name, "openssl") ? 0 : POOL_BYTES);
    if (sha256_plan()->kernel)
        assert_string_equal(sha256_plan()->kernel->name, name);
}

TEST(lanes_are_planned_only_where_they_win)
{
    const struct sha256_kernel wide = { .width = 16 };
    assert_null(sha256_plan_for(&wide, 900, 1000, 2).kernel);
    assert_null(sha256_plan_for(&wide, 1100, 1000, 2).kernel);

    struct sha256_plan plan = sha256_plan_for(&wide, 1600, 350, 2);
    assert_ptr_equal(plan.kernel, &wide);
    assert_int_equal(plan.least_lanes, 4);   /* 4 lanes of 100 beat 350 */
    assert_int_equal(plan.least_streams, 9); /* 8 beat two cores of 350, with one to spare */
    assert_int_equal(plan.lanes_worth_waiting, 6);
    assert_int_equal(sha256_plan_for(&wide, 1400, 1000, 2).lanes_worth_waiting, 1);
    assert_int_equal(sha256_plan_for(&wide, 1600, 350, 64).least_streams, 226);
}

int main(void)
{
    pick_bytes(pool, sizeof pool);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_answers),
        cmocka_unit_test(kernels_match_openssl_for_every_lane_count),
        cmocka_unit_test(concurrent_streams_match_openssl_while_another_idles),
        cmocka_unit_test(streams_that_crowd_one_core_match_a_lone_one),
        cmocka_unit_test(the_override_is_followed),
        cmocka_unit_test(lanes_are_planned_only_where_they_win),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
