/* Headers are made by libarchive, once to learn their length and again when they are read, so none is kept. */
#include "server/export/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <pthread.h>

#include "common/buf.h"
#include "server/export/concat.h"

enum {
    BLOCK_BYTES = 512
};

struct member {
    const char *path;
    uint64_t size;
    int64_t mtime_s;
};

struct capture {
    struct buf *header;
    bool done;
};

/* Refusing all that follows the header keeps libarchive from padding out the file's whole size when it closes. */
static la_ssize_t capture_bytes(struct archive *archive, void *context, const void *bytes, size_t length)
{
    (void)archive;
    struct capture *capture = context;
    if (capture->done)
        return -1;
    buf_add(capture->header, bytes, length);
    return (la_ssize_t)length;
}

/* libarchive takes names to be in the thread's locale. */
static locale_t utf8_locale;

static void load_utf8_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

static enum rc make_header(const struct member *member, struct buf *out, struct err *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_utf8_locale);
    locale_t previous = uselocale(utf8_locale);

    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, member->path);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (la_int64_t)member->size);
    archive_entry_set_mtime(entry, member->mtime_s, 0);

    struct capture capture = { .header = out };
    struct archive *archive = archive_write_new();
    enum rc rc = RC_OK;
    if (archive_write_set_format_pax_restricted(archive) || archive_write_set_bytes_per_block(archive, 0) ||
        archive_write_open(archive, &capture, NULL, capture_bytes, NULL) || archive_write_header(archive, entry))
        rc = err_set(err, RC_INTERNAL, "tar header of %s: %s%s", member->path, archive_error_string(archive),
                     utf8_locale ? "" : " (the locale C.UTF-8 is not installed)");
    capture.done = true;
    archive_write_free(archive);
    archive_entry_free(entry);
    uselocale(previous);
    return rc;
}

static enum rc read_header(struct concat *concat, void *member, uint64_t offset, void *out, size_t length,
                           struct err *err)
{
    (void)concat;
    AUTO_BUF struct buf header = { 0 };
    if (make_header(member, &header, err))
        return err->code;
    AUTO_SOURCE struct source *bytes = source_from_memory(header.data, header.length);
    return source_read(bytes, offset, out, length, err);
}

static enum rc open_blob(void *blobs, int64_t blob_id, struct source **out, struct err *err)
{
    return blobs_open(blobs, blob_id, out, err);
}

enum rc export_tar(struct blobs *blobs, const struct file *files, size_t count, int64_t mtime_us, struct source **out,
                   struct err *err)
{
    struct concat *concat = concat_new(open_blob, blobs, 1);
    AUTO_SOURCE struct source *source = concat_source(concat);
    struct member *members = ARENA_NEW(concat_arena(concat), struct member, count);
    AUTO_BUF struct buf header = { 0 };
    for (size_t i = 0; i < count; i++) {
        members[i] = (struct member){
            .path = arena_strdup(concat_arena(concat), files[i].path),
            .size = files[i].size,
            .mtime_s = mtime_us / 1000000,
        };
        buf_truncate(&header, 0);
        if (make_header(&members[i], &header, err))
            return err->code;
        concat_add_generated(concat, read_header, &members[i], header.length);
        concat_add_range(concat, files[i].blob_id, 0, files[i].size);
        concat_add_zeros(concat, (BLOCK_BYTES - files[i].size % BLOCK_BYTES) % BLOCK_BYTES);
    }
    concat_add_zeros(concat, 2 * (uint64_t)BLOCK_BYTES);
    *out = TAKE(source);
    return RC_OK;
}
