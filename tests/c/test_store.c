/* The contract of storage/store.h, for every driver. With no arguments it tests the disk driver.
 * tests/storage/test_store_contract.py also runs it on S3 servers:
 *
 *     test_store disk SPOOL_FOLDER
 *     test_store ADDRESS ENDPOINT REGION ACCESS_KEY SECRET_KEY path|virtual crc32|sha256 CACHE_SIZE|none */
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "common/clock.h"
#include "common/fetch.h"
#include "common/files.h"
#include "common/random.h"
#include "storage/s3.h"

#define LARGE_BYTES (17 * MIB + 123) /* three parts, five chunks */
#define PIECE_BYTES (300 * KIB)

enum {
    READERS = 4
};

static char **arguments;
static int argument_count;
static struct arena *arena;
static struct err err;
static struct store *store;
static char *folder;
static const char *spool_folder;
static char *content;

#define assert_rc(call, expected)                                                                                      \
    do {                                                                                                               \
        err_clear(&err);                                                                                               \
        enum rc rc_ = (call);                                                                                          \
        if (rc_ != (expected))                                                                                         \
            fail_msg("%s gave %s: %s", #call, rc_ ? rc_name(rc_) : "success", err.message);                            \
    } while (0)
#define assert_ok(call) assert_rc(call, RC_OK)

static void open_store(void)
{
    if (argument_count < 8) {
        assert_ok(store_open_disk(arena_printf(arena, "%s/store", folder), &store, &err));
        return;
    }
    struct s3_config config = {
        .address = arguments[0],
        .endpoint = arguments[1],
        .region = arguments[2],
        .keys = { .access_key = arguments[3], .secret_key = arguments[4] },
        .addressing = text_equal(arguments[5], "path") ? S3_ADDRESS_PATH : S3_ADDRESS_VIRTUAL,
        .checksum = text_equal(arguments[6], "crc32") ? S3_CHECKSUM_CRC32 : S3_CHECKSUM_SHA256,
        .retry_ms = 60000,
        .stall_ms = 60000,
        .part_slots = 2,
    };
    assert_ok(store_open_s3(&config, &store, &err));
    uint64_t cache_bytes = 0;
    if (parse_size(arguments[7], &cache_bytes))
        assert_ok(store_open_cache(store, arena_printf(arena, "%s/cache", folder), cache_bytes, &store, &err));
}

static int set_up(void **state)
{
    (void)state;
    arena = arena_new();
    const char *temporary = getenv("TMPDIR");
    folder = mkdtemp(arena_printf(arena, "%s/ckptd-store-XXXXXX", temporary ? temporary : "/tmp"));
    assert_non_null(folder);
    spool_folder = argument_count == 2 ? arguments[1] : folder;
    content = arena_alloc(arena, LARGE_BYTES, 1);
    uint64_t seed = 1;
    for (size_t i = 0; i < LARGE_BYTES; i++) {
        seed = seed * 6364136223846793005U + 1;
        content[i] = (char)(seed >> 56);
    }
    open_store();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    store_free(store);
    assert_ok(dir_remove_tree(folder, &err));
    arena_free(arena);
    return 0;
}

/* Spools the first `size` bytes of the content, and commits them or not. */
static void write_object(const char *key, uint64_t size, uint64_t announced, bool commit)
{
    char name[17];
    const char *path = arena_printf(arena, "%s/spool-%s", spool_folder, random_hex(name, sizeof name - 1));
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct store_writer *writer = NULL;
    assert_ok(store_begin(store, key, path, announced, &writer, &err));
    for (uint64_t filled = 0; filled < size;) {
        size_t length = min_u64(PIECE_BYTES, size - filled);
        assert_ok(file_write_all(fd, content + filled, length, &err));
        filled += length;
        assert_ok(store_advance(writer, filled, &err));
    }
    if (commit)
        assert_ok(store_commit(writer, size, &err));
    store_writer_free(writer);
    assert_int_equal(unlink(path), 0);
}

static enum rc read_object(const char *key, uint64_t size, enum store_read how, struct err *read_err)
{
    AUTO_SOURCE struct source *source = NULL;
    AUTO_FREE char *piece = xmalloc(PIECE_BYTES);
    if (store_open(store, key, size, how, &source, read_err))
        return read_err->code;
    for (uint64_t offset = 0; offset < size; offset += PIECE_BYTES) {
        size_t length = min_u64(PIECE_BYTES, size - offset);
        if (source_read(source, offset, piece, length, read_err))
            return read_err->code;
        if (memcmp(piece, content + offset, length) != 0)
            return err_set(read_err, RC_INTERNAL, "wrong bytes at %zu", (size_t)offset);
    }
    return RC_OK;
}

static void assert_reads_give(const char *key, uint64_t size, enum rc expected)
{
    assert_rc(read_object(key, size, STORE_READ_CACHED, &err), expected);
    assert_rc(read_object(key, size, STORE_READ_DIRECT, &err), expected);
}

static enum rc collect(void *context, const struct store_entry *entry, struct err *visit_err)
{
    (void)visit_err;
    assert_in_range(entry->modified_us, clock_unix_us() - 3600000000, clock_unix_us() + 3600000000);
    strings_add(arena, context, arena_printf(arena, "%s=%zu", entry->key, (size_t)entry->size));
    return RC_OK;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void assert_listing(const char *prefix, const char *expected)
{
    struct strings found = { 0 };
    assert_ok(store_list(store, prefix, collect, &found, &err));
    if (found.count)
        qsort(found.items, found.count, sizeof *found.items, compare_texts);
    AUTO_BUF struct buf text = { 0 };
    for (size_t i = 0; i < found.count; i++)
        buf_printf(&text, "%s%s", i ? " " : "", found.items[i]);
    assert_string_equal(buf_text(&text), expected);
}

static void objects_come_back_whole(void **state)
{
    (void)state;
    const uint64_t sizes[] = { 0, 1, 4 * MIB + 1, 8 * MIB, 8 * MIB + 1, 16 * MIB };
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *key = arena_printf(arena, "whole/ab/%zu.bin", i);
        write_object(key, sizes[i], i % 2 ? SIZE_UNKNOWN : sizes[i], true);
        assert_reads_give(key, sizes[i], RC_OK);
        assert_ok(store_remove(store, key, &err));
    }
}

static void *read_in_thread(void *read_err)
{
    (void)read_object("large", LARGE_BYTES, STORE_READ_CACHED, read_err);
    return NULL;
}

static void assert_any_range_reads(enum store_read how)
{
    AUTO_SOURCE struct source *source = NULL;
    AUTO_FREE char *bytes = xmalloc(9 * MIB);
    const uint64_t ranges[][2] = {
        { LARGE_BYTES - 1, 1 }, { 4 * MIB - 1, 2 }, { 0, 1 }, { 5, 0 }, { 3 * MIB, 9 * MIB }, { 12 * MIB - 7, 100 },
    };
    assert_ok(store_open(store, "large", LARGE_BYTES, how, &source, &err));
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        assert_ok(source_read(source, ranges[i][0], bytes, ranges[i][1], &err));
        assert_int_equal(memcmp(bytes, content + ranges[i][0], ranges[i][1]), 0);
    }
}

static void a_large_object_serves_any_range_and_many_readers(void **state)
{
    (void)state;
    write_object("large", LARGE_BYTES, LARGE_BYTES - 100, true);
    assert_any_range_reads(STORE_READ_CACHED);
    assert_any_range_reads(STORE_READ_DIRECT);

    store_shed_cache(store, UINT64_MAX);
    pthread_t threads[READERS];
    struct err errs[READERS] = { 0 };
    for (size_t i = 0; i < READERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, read_in_thread, &errs[i]), 0);
    for (size_t i = 0; i < READERS; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < READERS; i++)
        assert_string_equal(errs[i].message, "");

    store_free(store);
    open_store();
    assert_any_range_reads(STORE_READ_CACHED);
    assert_ok(store_remove(store, "large", &err));
    assert_reads_give("large", LARGE_BYTES, RC_NOT_FOUND);
}

static void what_is_not_committed_never_shows(void **state)
{
    (void)state;
    write_object("dropped/small", 10, 10, false);
    write_object("dropped/large", LARGE_BYTES, SIZE_UNKNOWN, false);
    assert_listing("dropped/", "");
    assert_reads_give("dropped/large", LARGE_BYTES, RC_NOT_FOUND);
    assert_ok(store_abandon(store, "dropped/large", &err));
}

static void a_commit_can_be_repeated(void **state)
{
    (void)state;
    write_object("twice", 100, 100, true);
    write_object("twice", 100, 100, true);
    assert_reads_give("twice", 100, RC_OK);
    assert_ok(store_abandon(store, "twice", &err));
    assert_reads_give("twice", 100, RC_NOT_FOUND);
}

static void absence_and_a_wrong_size_are_told_apart(void **state)
{
    (void)state;
    AUTO_BUF struct buf bytes = { 0 };
    assert_reads_give("never/written", 0, RC_NOT_FOUND);
    assert_reads_give("never/written", 10, RC_NOT_FOUND);
    assert_rc(store_get(store, "never/written", 10, &bytes, &err), RC_NOT_FOUND);
    assert_ok(store_remove(store, "never/written", &err));

    write_object("sized", 100, 100, true);
    assert_reads_give("sized", 99, RC_DAMAGED_BLOB);
    assert_reads_give("sized", 101, RC_DAMAGED_BLOB);
    assert_reads_give("sized", 0, RC_DAMAGED_BLOB);
    write_object("emptied", 0, 0, true);
    assert_reads_give("emptied", 100, RC_DAMAGED_BLOB);
}

static void assert_holds(const char *key, const char *expected)
{
    AUTO_BUF struct buf bytes = { 0 };
    buf_puts(&bytes, ">");
    assert_ok(store_get(store, key, strlen(expected), &bytes, &err));
    assert_string_equal(bytes.data + 1, expected);
}

static void a_put_replaces_unless_it_is_exclusive(void **state)
{
    (void)state;
    assert_ok(store_put(store, "marker", "one", 3, true, &err));
    assert_rc(store_put(store, "marker", "two", 3, true, &err), RC_CONFLICT);
    assert_rc(store_put(store, "marker", "one", 3, true, &err), RC_CONFLICT);
    assert_holds("marker", "one");
    assert_ok(store_put(store, "marker", "three", 5, false, &err));
    assert_holds("marker", "three");
    AUTO_BUF struct buf bytes = { 0 };
    assert_rc(store_get(store, "marker", 4, &bytes, &err), RC_TOO_LARGE);
    assert_ok(store_put(store, "marker", NULL, 0, false, &err));
    assert_holds("marker", "");
}

static enum rc refuse(void *context, const struct store_entry *entry, struct err *visit_err)
{
    ++*(int *)context;
    return err_set(visit_err, RC_BUSY, "not %s", entry->key);
}

static void a_listing_goes_by_prefix(void **state)
{
    (void)state;
    const char *keys[] = { "list/a/1", "list/a/b/2", "list/ab", "list/b", "lister" };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_ok(store_put(store, keys[i], content, i, false, &err));
    assert_listing("list", "list/a/1=0 list/a/b/2=1 list/ab=2 list/b=3 lister=4");
    assert_listing("list/a", "list/a/1=0 list/a/b/2=1 list/ab=2");
    assert_listing("list/a/", "list/a/1=0 list/a/b/2=1");
    assert_listing("list/none/", "");
    int visits = 0;
    assert_rc(store_list(store, "", refuse, &visits, &err), RC_BUSY);
    assert_int_equal(visits, 1);
}

static void keys_cannot_leave_the_store(void **state)
{
    (void)state;
    const char *keys[] = { "", "/a", "a/", "a//b", "../a", "a/../b", ".staging/a", "A", "a b", "a?b" };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        assert_rc(store_put(store, keys[i], "x", 1, false, &err), RC_INTERNAL);
        assert_rc(store_remove(store, keys[i], &err), RC_INTERNAL);
    }
}

int main(int argc, char **argv)
{
    arguments = argv + 1;
    argument_count = argc - 1;
    fetch_init();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(objects_come_back_whole),
        cmocka_unit_test(a_large_object_serves_any_range_and_many_readers),
        cmocka_unit_test(what_is_not_committed_never_shows),
        cmocka_unit_test(a_commit_can_be_repeated),
        cmocka_unit_test(absence_and_a_wrong_size_are_told_apart),
        cmocka_unit_test(a_put_replaces_unless_it_is_exclusive),
        cmocka_unit_test(a_listing_goes_by_prefix),
        cmocka_unit_test(keys_cannot_leave_the_store),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
