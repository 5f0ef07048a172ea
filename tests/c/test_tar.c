/* Writing and reading tars, against each other and against the system's tar. */
#include "tests/c/check.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files.h"
#include "common/text.h"
#include "server/blobs/untar.h"
#include "server/export/tar.h"

enum {
    DAMAGED_ID = 666
};

#define DECOMPOSED_NAME "模型 c\xCC\x8C+1%.pt"
#define LONG_NAME                                                                                                      \
    "0123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789-long"

/* Stands in for the store: a blob's bytes follow from its id and their offset. */
struct made_up_blob {
    struct source source;
    int64_t id;
};

static size_t open_blobs;

static enum rc made_up_read(struct source *source, uint64_t offset, void *out, size_t length, struct err *err)
{
    (void)err;
    for (size_t i = 0; i < length; i++)
        ((uint8_t *)out)[i] = (uint8_t)((offset + i) % 251 + (uint64_t)((struct made_up_blob *)source)->id);
    return RC_OK;
}

static void made_up_free(struct source *source)
{
    open_blobs--;
    free(source);
}

enum rc blobs_open(struct blobs *blobs, int64_t blob_id, struct source **out, struct err *err)
{
    (void)blobs;
    if (blob_id == DAMAGED_ID)
        return err_set(err, RC_DAMAGED_BLOB, "damaged");
    assert_int_equal(open_blobs++, 0);
    struct made_up_blob *blob = xmalloc(sizeof *blob);
    *blob = (struct made_up_blob){ { .size = TIB, .read = made_up_read, .free = made_up_free }, blob_id };
    *out = &blob->source;
    return RC_OK;
}

/* A transcript of the callbacks: "path size:bytes;" for a file and "path=target;" for a link. */
static enum rc note_begin(void *transcript, const char *path, uint64_t size, struct err *err)
{
    if (text_equal(path, "refused"))
        return err_set(err, RC_CONFLICT, "refused");
    buf_printf(transcript, "%s %" PRIu64 ":", path, size);
    return RC_OK;
}

static enum rc note_write(void *transcript, const void *bytes, size_t length, struct err *err)
{
    (void)err;
    buf_add(transcript, bytes, length);
    return RC_OK;
}

static enum rc note_end(void *transcript, struct err *err)
{
    return note_write(transcript, ";", 1, err);
}

static enum rc note_link(void *transcript, const char *path, const char *target, struct err *err)
{
    buf_printf(transcript, "%s=%s", path, target);
    return note_end(transcript, err);
}

/* In random pieces, each freed after its call. With `finish` false the reader is dropped midway. */
static enum rc feed(const char *tar, size_t length, bool finish, struct buf *transcript, struct err *err)
{
    static const size_t limits[] = { 100, 700, 5000, 100000 };
    struct untar_handler handler = { transcript, note_begin, note_write, note_end, note_link };
    struct untar *untar = NULL;
    enum rc rc = untar_begin(&handler, &untar, err);
    for (size_t at = 0; rc == RC_OK && at < length;) {
        size_t step = min_u64(pick_below(PICK_FROM(limits)), length - at);
        AUTO_FREE char *piece = memcpy(xmalloc(step), tar + at, step);
        rc = untar_write(untar, piece, step, err);
        at += step;
    }
    if (finish) {
        enum rc last = untar_finish(untar, err);
        assert_true(rc == RC_OK || last == rc);
        rc = last;
    }
    size_t noted = transcript->length;
    untar_free(untar);
    assert_int_equal(transcript->length, noted);
    return rc;
}

/* What a shell script prints when run in a new folder, with `input` (or nothing) there as in.tar. */
static struct buf output_of(const char *script, const struct buf *input)
{
    AUTO_ERR struct err err = { 0 };
    AUTO_FREE char *folder = xasprintf("%s/tar-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    assert_non_null(mkdtemp(folder));
    AUTO_FREE char *in_path = xasprintf("%s/in.tar", folder);
    AUTO_FREE char *out_path = xasprintf("%s/out", folder);
    AUTO_FREE char *command = xasprintf("cd \"$0\"; mkdir d; cd d; export LC_ALL=C.UTF-8; (%s) >../out 2>&1", script);
    if (input)
        assert_ok(file_replace(in_path, input->data, input->length, 0600, &err), err);
    pid_t child = fork();
    if (child == 0)
        _exit(execlp("sh", "sh", "-ec", command, folder, NULL));
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    struct buf output = { 0 };
    assert_ok(file_load(out_path, 64 * MIB, &output, &err) || dir_remove_tree(folder, &err), err);
    if (status != 0)
        fail_msg("%s: %s", script, output.data);
    return output;
}

static struct buf exported(const struct file *files, size_t count)
{
    AUTO_ERR struct err err = { 0 };
    AUTO_SOURCE struct source *source = NULL;
    assert_ok(export_tar(NULL, files, count, 1769860800123456, &source, &err), err);
    struct buf tar = { xmalloc(source->size + 1), source->size, source->size + 1 };
    assert_ok(source_read(source, 0, tar.data, tar.length, &err), err);
    for (int round = 0; round < 20; round++) {
        char piece[3000];
        uint64_t offset = pick_below(tar.length);
        size_t length = min_u64(pick_below(sizeof piece), tar.length - offset);
        assert_ok(source_read(source, offset, piece, length, &err), err);
        assert_memory_equal(piece, tar.data + offset, length);
    }
    return tar;
}

TEST(exported_files_come_back_equal)
{
    static const char *const pieces[] = { "a", "/b", DECOMPOSED_NAME, "/" LONG_NAME };
    static const uint64_t sizes[] = { 0, 1, 511, 512, 513, 20000 };
    for (int round = 0; round < 100; round++) {
        setlocale(LC_ALL, round % 2 ? "C" : "C.UTF-8");
        AUTO_ARENA struct arena *arena = arena_new();
        AUTO_ERR struct err err = { 0 };
        AUTO_BUF struct buf expected = { 0 };
        struct file files[6];
        size_t count = pick_below(COUNT_OF(files) + 1);
        for (size_t i = 0; i < count; i++) {
            const char *path = arena_printf(arena, "%zu%s%s", i, PICK_FROM(pieces), PICK_FROM(pieces));
            files[i] = (struct file){ .path = path, .blob_id = (int64_t)pick_below(4), .size = PICK_FROM(sizes) };
            buf_printf(&expected, "%s %" PRIu64 ":", path, files[i].size);
            for (uint64_t offset = 0; offset < files[i].size; offset++)
                buf_putc(&expected, (char)(offset % 251 + (uint64_t)files[i].blob_id));
            buf_putc(&expected, ';');
        }
        AUTO_BUF struct buf tar = exported(files, count);
        AUTO_BUF struct buf again = exported(files, count);
        assert_memory_equal(tar.data, again.data, tar.length);

        AUTO_BUF struct buf transcript = { 0 };
        assert_ok(feed(tar.data, tar.length, true, &transcript, &err), err);
        assert_int_equal(transcript.length, expected.length);
        assert_memory_equal(buf_text(&transcript), buf_text(&expected), expected.length);
    }
}

TEST(the_system_tar_unpacks_an_export_without_a_warning)
{
    const struct file files[] = { { .path = "a/" LONG_NAME, .blob_id = 'A', .size = 3 },
                                  { .path = DECOMPOSED_NAME, .blob_id = 'x', .size = 2 } };
    AUTO_BUF struct buf tar = exported(files, COUNT_OF(files));
    AUTO_BUF struct buf output =
        output_of("tar xpf ../in.tar; cat a/" LONG_NAME " '" DECOMPOSED_NAME "'; stat -c ' %a %Y' a/*", &tar);
    assert_string_equal(output.data, "ABCxy 644 1769860800\n");
}

TEST(a_huge_file_is_never_read_until_asked_for)
{
    const struct file files[] = { { .path = "big", .blob_id = 1, .size = TIB },
                                  { .path = "lost", .blob_id = DAMAGED_ID, .size = 1 } };
    AUTO_ERR struct err err = { 0 };
    AUTO_SOURCE struct source *source = NULL;
    assert_ok(export_tar(NULL, files, COUNT_OF(files), 0, &source, &err), err);
    assert_int_equal(source->size, 1536 + TIB + 512 + 512 + 1024);

    char bytes[1536];
    AUTO_BUF struct buf transcript = { 0 };
    assert_ok(source_read(source, 0, bytes, sizeof bytes, &err) || feed(bytes, sizeof bytes, false, &transcript, &err),
              err);
    assert_string_equal(buf_text(&transcript), "big 1099511627776:");
    assert_int_equal(source_read(source, source->size - sizeof bytes, bytes, sizeof bytes, &err), RC_DAMAGED_BLOB);
    assert_ok(source_read(source, 1536 + TIB - 1, bytes, 1, &err), err);
    assert_int_equal(bytes[0], (TIB - 1) % 251 + 1);
}

TEST(folders_links_and_names_of_each_tar_format)
{
    static const char *const formats[] = { "gnu", "pax", "oldgnu" };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        AUTO_FREE char *script =
            xasprintf("mkdir a empty; printf one >'a/%s'; ln a/* b; printf '' >%s; printf x >'c\xFF'; "
                      "tar c --format=%s --sort=name .",
                      DECOMPOSED_NAME, LONG_NAME, formats[i]);
        AUTO_BUF struct buf tar = output_of(script, NULL);
        AUTO_BUF struct buf transcript = { 0 };
        AUTO_ERR struct err err = { 0 };
        assert_ok(feed(tar.data, tar.length, true, &transcript, &err), err);
        assert_string_equal(transcript.data,
                            LONG_NAME " 0:;a/" DECOMPOSED_NAME " 3:one;b=a/" DECOMPOSED_NAME ";c\xFF 1:x;");
    }
}

TEST(sparse_files_get_their_zeros)
{
    static const char *const formats[] = { "gnu", "pax --sparse-version=0.1", "pax --sparse-version=1.0" };
    const char *make = "truncate -s 200000 s; printf data >>s; truncate -s 500000 s; truncate -s 70000 z";
    AUTO_FREE char *print = xasprintf("%s; printf 's 500000:'; cat s; printf ';z 70000:'; cat z; printf ';'", make);
    AUTO_BUF struct buf expected = output_of(print, NULL);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        AUTO_FREE char *script = xasprintf("%s; tar cS --hole-detection=raw --format=%s s z", make, formats[i]);
        AUTO_BUF struct buf tar = output_of(script, NULL);
        AUTO_BUF struct buf transcript = { 0 };
        AUTO_ERR struct err err = { 0 };
        assert_ok(feed(tar.data, tar.length, true, &transcript, &err), err);
        assert_int_equal(transcript.length, expected.length);
        assert_memory_equal(transcript.data, expected.data, expected.length);
    }
}

TEST(what_is_not_a_whole_tar_of_files_is_refused)
{
    static const char *const cases[][2] = {
        { "ln -s a b; tar c .", "\"b\" in the tar is a symbolic link" },
        { "mkfifo p; tar c .", "device, pipe or socket" },
        { "echo a >a; tar cz .", "gzip" },
        { "seq 1000", "not a tar" },
        { "true", "empty" },
        { "echo a >a; tar c a; tar c a", "data follows the end" },
        { "echo a >a; tar c a; printf x", "data follows the end" },
        { "echo a >a; tar c a | head -c 1536; tar c a", "data follows the end" },
        { "echo a >a; tar c a | head -c 1024; seq 1000", "damaged in the entry at byte 1024" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUF struct buf tar = output_of(cases[i][0], NULL);
        AUTO_BUF struct buf transcript = { 0 };
        AUTO_ERR struct err err = { 0 };
        assert_int_equal(feed(tar.data, tar.length, true, &transcript, &err), RC_BAD_TAR);
        assert_contains(err.message, cases[i][1]);
        assert_true(*err.hint);
    }
}

TEST(a_cut_anywhere_is_refused)
{
    const struct file files[] = { { .path = "a", .size = 600 }, { .path = LONG_NAME, .size = 512 }, { .path = "c" } };
    AUTO_BUF struct buf tar = exported(files, COUNT_OF(files));
    for (size_t length = 0; length < tar.length; length += length % 128 ? 128 - length % 128 : 1 + pick_below(127)) {
        AUTO_BUF struct buf transcript = { 0 };
        AUTO_ERR struct err err = { 0 };
        assert_ok(feed(tar.data, length, false, &transcript, &err), err);
        assert_int_equal(feed(tar.data, length, true, &transcript, &err), RC_BAD_TAR);
        if (length >= 512)
            assert_contains(err.message, "cut short");
    }
}

TEST(a_changed_header_is_refused)
{
    const struct file files[] = { { .path = "a", .size = 512 }, { .path = "b", .size = 1 } };
    AUTO_BUF struct buf tar = exported(files, COUNT_OF(files));
    for (int round = 0; round < 100; round++) {
        AUTO_BUF struct buf transcript = { 0 };
        AUTO_ERR struct err err = { 0 };
        size_t at = 1024 * pick_below(2) + pick_below(148); /* up to the header's checksum */
        tar.data[at] ^= 4;
        assert_int_equal(feed(tar.data, tar.length, true, &transcript, &err), RC_BAD_TAR);
        tar.data[at] ^= 4;
    }
}

TEST(headers_cannot_fill_memory)
{
    /* A sparse map of a million entries, which the reader would keep as a list. */
    AUTO_BUF struct buf tar = output_of("yes | head -c 5M >s; truncate -s 6M s; "
                                        "tar cS --hole-detection=raw --format=pax s | head -c 1536; "
                                        "echo 1000000; yes 0 | head -c 4000000",
                                        NULL);
    AUTO_BUF struct buf transcript = { 0 };
    AUTO_ERR struct err err = { 0 };
    assert_int_equal(feed(tar.data, tar.length, false, &transcript, &err), RC_BAD_TAR);
    assert_contains(err.message, "headers are too large");
}

TEST(a_callbacks_error_reaches_the_caller)
{
    const struct file files[] = { { .path = "a" }, { .path = "refused", .size = 9000 }, { .path = "z" } };
    AUTO_BUF struct buf tar = exported(files, COUNT_OF(files));
    AUTO_BUF struct buf transcript = { 0 };
    AUTO_ERR struct err err = { 0 };
    assert_int_equal(feed(tar.data, tar.length, true, &transcript, &err), RC_CONFLICT);
    assert_string_equal(transcript.data, "a 0:;");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exported_files_come_back_equal),
        cmocka_unit_test(the_system_tar_unpacks_an_export_without_a_warning),
        cmocka_unit_test(a_huge_file_is_never_read_until_asked_for),
        cmocka_unit_test(folders_links_and_names_of_each_tar_format),
        cmocka_unit_test(sparse_files_get_their_zeros),
        cmocka_unit_test(what_is_not_a_whole_tar_of_files_is_refused),
        cmocka_unit_test(a_cut_anywhere_is_refused),
        cmocka_unit_test(a_changed_header_is_refused),
        cmocka_unit_test(headers_cannot_fill_memory),
        cmocka_unit_test(a_callbacks_error_reaches_the_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
