/* libarchive pulls its input, so it runs on a thread that takes turns with the caller: exactly one of them runs at a
 * time. It reads straight from the caller's buffer, and asks for more only once it is done with that. */
#include "server/blobs/untar.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "common/names.h"

enum {
    END_MARK_BYTES = 1024,
    MAGIC_BYTES = 6,
    /* Long names and sparse maps are held in memory, so the headers of one entry need a bound. */
    MAX_HEADER_BYTES = 2 * 1024 * 1024,
};

struct untar {
    struct untar_handler handler;
    pthread_t thread;
    sem_t readers_turn;
    sem_t callers_turn;

    /* Set by the caller. */
    const void *chunk;
    size_t chunk_length;
    bool input_ended;
    bool abandoned;
    uint64_t received;
    uint64_t zeros_from; /* all that was received from here on is zero */
    uint8_t magic[MAGIC_BYTES];

    /* Set by the reader. */
    bool in_header;
    uint64_t header_at; /* once stopped without an error, where the end mark must be */
    bool stopped;
    struct err err;
};

static const char tar_hint[] = "Send a folder with: tar c -C DIR . | curl --fail-with-body -T - URL";

static void take_turn(sem_t *turn)
{
    while (sem_wait(turn) != 0 && errno == EINTR)
        continue;
}

static la_ssize_t next_chunk(struct archive *archive, void *context, const void **out)
{
    struct untar *untar = context;
    if (untar->in_header && untar->received - untar->header_at > MAX_HEADER_BYTES) {
        archive_set_error(archive, EFBIG, "an entry's headers are too large");
        return ARCHIVE_FATAL;
    }
    if (!untar->input_ended) {
        sem_post(&untar->callers_turn);
        take_turn(&untar->readers_turn);
    }
    if (untar->abandoned)
        return ARCHIVE_FATAL;
    *out = untar->chunk;
    return untar->input_ended ? 0 : (la_ssize_t)untar->chunk_length;
}

static enum rc refuse_cut(const struct untar *untar, struct err *err)
{
    err_set(err, RC_BAD_TAR, "the tar was cut short: it stops after %" PRIu64 " bytes, without its two end blocks",
            untar->received);
    return err_hint(err, "See whether tar failed (set -o pipefail), then send it again.");
}

static enum rc refuse_damaged(const struct untar *untar, struct archive *archive, struct err *err)
{
    if (untar->input_ended)
        return refuse_cut(untar, err);
    const char *reason = archive_error_string(archive);
    err_set(err, RC_BAD_TAR, "the tar is damaged in the entry at byte %" PRIu64 ": %s", untar->header_at,
            reason ? reason : "its layout is inconsistent");
    return err_hint(err, "%s", tar_hint);
}

static enum rc refuse_foreign(const struct untar *untar, struct err *err)
{
    static const struct {
        const char *magic;
        const char *name;
    } formats[] = {
        { "\x1f\x8b", "gzip" },         { "BZh", "bzip2" },
        { "\xfd\x37zXZ", "xz" },        { "PK\x03\x04", "zip" },
        { "\x28\xb5\x2f\xfd", "zstd" }, { "\x04\x22\x4d\x18", "lz4" },
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (memcmp(untar->magic, formats[i].magic, strlen(formats[i].magic)) == 0) {
            err_set(err, RC_BAD_TAR, "the body is %s data, not an uncompressed tar", formats[i].name);
            return err_hint(err, "%s", tar_hint);
        }
    }
    err_set(err, RC_BAD_TAR, "the body is %s", untar->received ? "not a tar" : "empty");
    return err_hint(err, "%s", tar_hint);
}

static enum rc write_zeros(const struct untar_handler *handler, uint64_t count, struct err *err)
{
    static const char zeros[65536];
    while (count > 0) {
        size_t step = min_u64(count, sizeof zeros);
        if (handler->write(handler->context, zeros, step, err))
            return err->code;
        count -= step;
    }
    return RC_OK;
}

static enum rc read_file(struct untar *untar, struct archive *archive, const char *path, la_int64_t size,
                         struct err *err)
{
    const struct untar_handler *handler = &untar->handler;
    if (size < 0)
        return refuse_damaged(untar, archive, err);
    if (handler->begin_file(handler->context, path, (uint64_t)size, err))
        return err->code;
    for (la_int64_t done = 0;;) {
        const void *bytes;
        size_t length;
        la_int64_t offset;
        int status = archive_read_data_block(archive, &bytes, &length, &offset);
        if (status == ARCHIVE_EOF && !untar->abandoned) {
            if (write_zeros(handler, (uint64_t)(size - done), err))
                return err->code;
            return handler->end_file(handler->context, err);
        }
        if (status != ARCHIVE_OK || offset < done || offset > size || length > (uint64_t)(size - offset))
            return refuse_damaged(untar, archive, err);
        if (write_zeros(handler, (uint64_t)(offset - done), err) ||
            (length && handler->write(handler->context, bytes, length, err)))
            return err->code;
        done = offset + (la_int64_t)length;
    }
}

static enum rc read_entry(struct untar *untar, struct archive *archive, struct archive_entry *entry, struct err *err)
{
    const char *name = archive_entry_pathname(entry);
    const char *path = path_strip_dot(name ? name : "");
    const char *target = archive_entry_hardlink(entry);
    if (target)
        return untar->handler.link(untar->handler.context, path, path_strip_dot(target), err);

    switch (archive_entry_filetype(entry)) {
    case AE_IFREG:
        return read_file(untar, archive, path, archive_entry_size(entry), err);
    case AE_IFDIR:
        return RC_OK;
    case AE_IFLNK:
        err_set(err, RC_BAD_TAR, "\"%s\" in the tar is a symbolic link", path);
        return err_hint(err, "Send the files that links point to, with tar's h option: tar ch -C DIR .");
    default:
        err_set(err, RC_BAD_TAR, "\"%s\" in the tar is a device, pipe or socket", path);
        return err_hint(err, "Leave it out with tar's --exclude option.");
    }
}

/* In the C locale libarchive warns that it cannot convert a name, and keeps its bytes. That is what we want: in a
 * UTF-8 locale it would compose accents, and so rename files. */
static bool only_kept_a_name(struct archive *archive, int status)
{
    const char *warning = archive_error_string(archive);
    return status == ARCHIVE_WARN && warning && strstr(warning, "can't be converted");
}

static enum rc read_entries(struct untar *untar, struct archive *archive, struct err *err)
{
    archive_read_support_format_tar(archive);
    if (archive_read_open(archive, untar, NULL, next_chunk, NULL) != ARCHIVE_OK)
        return refuse_foreign(untar, err);
    for (;;) {
        struct archive_entry *entry;
        untar->header_at = (uint64_t)archive_filter_bytes(archive, 0);
        untar->in_header = true;
        int status = archive_read_next_header(archive, &entry);
        untar->in_header = false;
        if (status == ARCHIVE_EOF || untar->abandoned)
            return RC_OK;
        if (status != ARCHIVE_OK && !only_kept_a_name(archive, status))
            return refuse_damaged(untar, archive, err);
        if (read_entry(untar, archive, entry, err))
            return err->code;
        if (archive_read_data_skip(archive) != ARCHIVE_OK)
            return refuse_damaged(untar, archive, err);
    }
}

static void *run_reader(void *context)
{
    struct untar *untar = context;
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t previous = uselocale(c_locale);
    struct archive *archive = archive_read_new();
    untar->err.code = read_entries(untar, archive, &untar->err);
    archive_read_free(archive);
    uselocale(previous);
    freelocale(c_locale);

    untar->stopped = true;
    sem_post(&untar->callers_turn);
    return NULL;
}

static void let_reader_run(struct untar *untar)
{
    if (!untar->stopped) {
        sem_post(&untar->readers_turn);
        take_turn(&untar->callers_turn);
    }
}

enum rc untar_begin(const struct untar_handler *handler, struct untar **out, struct err *err)
{
    struct untar *untar = xcalloc(1, sizeof *untar);
    untar->handler = *handler;
    sem_init(&untar->readers_turn, 0, 0);
    sem_init(&untar->callers_turn, 0, 0);
    if (pthread_create(&untar->thread, NULL, run_reader, untar) != 0) {
        free(untar);
        return err_set(err, RC_BUSY, "there is no thread left to read a tar");
    }
    take_turn(&untar->callers_turn);
    *out = untar;
    return RC_OK;
}

static size_t without_trailing_zeros(const uint8_t *bytes, size_t length)
{
    if (bytes[0] == 0 && memcmp(bytes, bytes + 1, length - 1) == 0)
        return 0;
    while (bytes[length - 1] == 0)
        length--;
    return length;
}

/* libarchive takes any stop at a block boundary as the end, and looks no further, so the end is checked here. */
static enum rc outcome(struct untar *untar, struct err *err)
{
    if (untar->stopped && untar->err.code == RC_OK) {
        if (untar->zeros_from > untar->header_at) {
            err_set(&untar->err, RC_BAD_TAR, "data follows the end of the tar, which is at byte %" PRIu64,
                    untar->header_at);
            err_hint(&untar->err, "Send one tar, with nothing joined to it. %s", tar_hint);
        } else if (untar->input_ended && untar->received < untar->header_at + END_MARK_BYTES) {
            refuse_cut(untar, &untar->err);
        }
    }
    return untar->err.code == RC_OK ? RC_OK : err_copy(err, &untar->err);
}

enum rc untar_write(struct untar *untar, const void *bytes, size_t length, struct err *err)
{
    if (length > 0) {
        if (untar->received < MAGIC_BYTES)
            memcpy(untar->magic + untar->received, bytes, min_u64(length, MAGIC_BYTES - untar->received));
        size_t used = without_trailing_zeros(bytes, length);
        if (used)
            untar->zeros_from = untar->received + used;
        untar->received += length;
        untar->chunk = bytes;
        untar->chunk_length = length;
        let_reader_run(untar);
    }
    return outcome(untar, err);
}

enum rc untar_finish(struct untar *untar, struct err *err)
{
    untar->input_ended = true;
    let_reader_run(untar);
    return outcome(untar, err);
}

void untar_free(struct untar *untar)
{
    if (!untar)
        return;
    untar->abandoned = true;
    untar->input_ended = true;
    let_reader_run(untar);
    pthread_join(untar->thread, NULL);
    sem_destroy(&untar->readers_turn);
    sem_destroy(&untar->callers_turn);
    err_clear(&untar->err);
    free(untar);
}
