#include "server/blobs/ingest.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/failpoint.h"
#include "common/files.h"
#include "common/parallel.h"
#include "common/stats.h"
#include "server/blobs/copy.h"
#include "server/blobs/identity.h"
#include "server/blobs/reader.h"
#include "server/blobs/space.h"
#include "server/blobs/spool.h"
#include "server/db/blobs.h"

#define STORING_THREADS 16

STAT_COUNTER(bytes_in, "ckptd_ingest_bytes_total", "Bytes received for storage.");
STAT_GAUGE(running, "ckptd_ingests", "Uploads and mirror fills that are running.");

enum stage {
    STAGE_RECEIVING,
    STAGE_CHECKED,
    STAGE_STORED,
    STAGE_FAILED,
};

struct ingest {
    struct blobs *blobs;
    struct ingest_spec spec; /* points to the two below */
    char *owner;
    struct digest expected;

    struct leased_key key; /* empty until one is taken */
    enum key_use key_use;
    struct spool_file file;
    struct store_writer *writer;
    struct copy *copy;
    _Atomic uint64_t filled;
    uint64_t booked_bytes; /* of the disk, for what comes next */
    enum stage stage;
};

static enum rc check_size(const struct blobs *blobs, uint64_t size, struct err *err)
{
    if (size <= blobs->config.max_file_bytes)
        return RC_OK;
    char limit[NUMBER_TEXT_SIZE];
    err_set(err, RC_TOO_LARGE, "the file is larger than %s, the most that this server takes",
            format_size(blobs->config.max_file_bytes, limit));
    return err_hint(err, "Save it in shards, or start the server with a higher --max-file-size.");
}

static enum rc admit(struct blobs *blobs, const struct ingest_spec *spec, struct err *err)
{
    bool sized = spec->size != SIZE_UNKNOWN;
    if (sized && check_size(blobs, spec->size, err))
        return err->code;
    if (spec->offset > spec->size)
        return err_set(err, RC_BAD_REQUEST, "the upload starts past the end of its file");
    /* The files of one request share a look at the marker. */
    if (spec->hold ? identity_check_recent(blobs, err) : blobs_check_store(blobs, err))
        return err->code;
    if (sized && !spec->look_only && space_make_room_in_store(blobs, spec->size, err))
        return err->code;
    return space_make_room(blobs, sized ? spec->size - spec->offset : 0, err);
}

enum rc ingest_admit(struct blobs *blobs, uint64_t size, struct err *err)
{
    return admit(blobs, &(struct ingest_spec){ .size = size }, err);
}

static enum rc open_parts(struct ingest *ingest, struct err *err)
{
    struct blobs *blobs = ingest->blobs;
    const struct ingest_spec *spec = &ingest->spec;
    bool may_resume = spec->resumable && !spec->look_only && spec->size != SIZE_UNKNOWN;
    const struct digest *resumable = may_resume ? spec->digest : NULL;
    if (lease_take_key(blobs->lease, &ingest->key, err) || failpoint("ingest.key_taken", err) ||
        spool_create(blobs->spool, ingest->key.text, spec->owner, resumable, spec->offset, &ingest->file, err))
        return err->code;
    if (!spec->look_only &&
        store_begin(blobs->config.store, ingest->key.text, ingest->file.path, spec->size, &ingest->writer, err))
        return err->code;
    ingest->copy = copy_new(blobs, &ingest->key, spec->inspect);
    return RC_OK;
}

enum rc ingest_begin(struct blobs *blobs, const struct ingest_spec *spec, struct ingest **out, struct err *err)
{
    if (admit(blobs, spec, err))
        return err->code;
    struct ingest *ingest = xcalloc(1, sizeof *ingest);
    stat_add(&running, 1);
    ingest->blobs = blobs;
    ingest->spec = *spec;
    ingest->spec.owner = ingest->owner = xstrdup(spec->owner);
    if (spec->digest) {
        ingest->expected = *spec->digest;
        ingest->spec.digest = &ingest->expected;
    }
    ingest->file.fd = -1;
    ingest->filled = spec->offset;
    if (open_parts(ingest, err)) {
        ingest_free(ingest);
        return err->code;
    }
    *out = ingest;
    return RC_OK;
}

static enum rc open_spooled(struct ingest *ingest, struct source **out, struct err *err)
{
    int fd = -1;
    if (ingest_open_spool(ingest, &fd, err))
        return err->code;
    *out = source_from_fd(fd, ingest->filled);
    return RC_OK;
}

/* Hashes what a resumed upload had on the disk, before its first new byte. */
static enum rc catch_up(struct ingest *ingest, struct err *err)
{
    if (ingest->spec.offset == 0 || ingest->filled > ingest->spec.offset)
        return RC_OK;
    AUTO_SOURCE struct source *kept = NULL;
    return open_spooled(ingest, &kept, err) ? err->code : copy_read(ingest->copy, kept, err);
}

static enum rc append(struct ingest *ingest, const void *bytes, size_t length, struct err *err)
{
    uint64_t end = ingest->filled + length;
    if (end > ingest->spec.size)
        return err_set(err, RC_BAD_REQUEST, "more bytes came than the %" PRIu64 " that were announced",
                       ingest->spec.size);
    if (check_size(ingest->blobs, end, err) || catch_up(ingest, err) ||
        space_book(ingest->blobs, &ingest->booked_bytes, ingest->filled, ingest->spec.size, length, err))
        return err->code;
    /* A client cannot resume with nothing left to send. */
    if (end == ingest->spec.size)
        spool_unname(ingest->blobs->spool, &ingest->file);
    if (file_write_at(ingest->file.fd, ingest->filled, bytes, length, err))
        return err->code;
    space_unbook(ingest->blobs, &ingest->booked_bytes, length);
    ingest->filled = end;
    stat_add(&bytes_in, (int64_t)length);
    copy_update(ingest->copy, bytes, length);
    return ingest->writer ? store_advance(ingest->writer, end, err) : RC_OK;
}

enum rc ingest_write(struct ingest *ingest, const void *bytes, size_t length, struct err *err)
{
    if (ingest->stage != STAGE_RECEIVING)
        return err_set(err, RC_INTERNAL, "a write to an upload that has ended");
    enum rc rc = length > 0 ? append(ingest, bytes, length, err) : RC_OK;
    if (rc != RC_OK)
        ingest->stage = STAGE_FAILED;
    return rc;
}

static enum rc check_digest(const struct ingest *ingest, const struct digest *actual, struct err *err)
{
    const struct digest *expected = ingest->spec.digest;
    if (!expected || digest_equal(expected, actual))
        return RC_OK;
    err_set(err, RC_DIGEST_MISMATCH, "the %" PRIu64 " bytes that came have the SHA-256 %s, not %s; nothing was kept",
            (uint64_t)ingest->filled, DIGEST_HEX(actual), DIGEST_HEX(expected));
    err_detail(err, "expected", json_string(DIGEST_HEX(expected)));
    err_detail(err, "actual", json_string(DIGEST_HEX(actual)));
    return err_hint(err, "Make sure that nothing still writes the file, run sha256sum on it again, and send it whole.");
}

static enum rc inspect(struct ingest *ingest, struct blob *blob, struct err *err)
{
    AUTO_SOURCE struct source *bytes = NULL;
    return open_spooled(ingest, &bytes, err) ? err->code : copy_inspect(ingest->copy, bytes, blob, err);
}

/* Equal bytes are kept once, so the upload's fate is that of the copy we have. Reading it marks it if it has rotted
 * unnoticed, and then the new copy takes its place. */
static enum rc check_twin(struct ingest *ingest, const struct digest *digest, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = blobs_sql(ingest->blobs, arena);
    int64_t id = 0;
    if (db_blob_twin(&sql, digest, &id, err))
        return err->code;
    enum rc rc = id ? reader_verify(ingest->blobs, id, NULL, err) : RC_OK;
    if (rc != RC_DAMAGED_BLOB && rc != RC_NO_FILE)
        return rc;
    err_clear(err);
    return RC_OK;
}

static enum rc check(struct ingest *ingest, struct blob *blob, struct err *err)
{
    uint64_t size = ingest->filled;
    if (ingest->spec.size != SIZE_UNKNOWN && size != ingest->spec.size) {
        err_set(err, RC_BAD_REQUEST, "%" PRIu64 " of the %" PRIu64 " bytes that were announced came", size,
                ingest->spec.size);
        return err_hint(err, "Send the file up to its end.");
    }
    spool_unname(ingest->blobs->spool, &ingest->file);
    if (catch_up(ingest, err))
        return err->code;
    copy_finish(ingest->copy, blob);
    if (check_digest(ingest, &blob->digest, err) || inspect(ingest, blob, err))
        return err->code;
    if (ingest->spec.look_only)
        return RC_OK;
    return space_make_room_in_store(ingest->blobs, size, err) ? err->code : check_twin(ingest, &blob->digest, err);
}

enum rc ingest_check(struct ingest *ingest, struct blob *out, struct err *err)
{
    if (ingest->stage != STAGE_RECEIVING)
        return err_set(err, RC_INTERNAL, "the end of an upload that has ended");
    space_unbook(ingest->blobs, &ingest->booked_bytes, ingest->booked_bytes);
    struct blob blob = { 0 };
    ingest->stage = STAGE_FAILED;
    if (check(ingest, &blob, err))
        return err->code;
    ingest->stage = STAGE_CHECKED;
    *out = blob;
    return RC_OK;
}

static enum rc store_one(void *ingests, size_t index, struct err *err)
{
    struct ingest *ingest = ((struct ingest **)ingests)[index];
    if (ingest->stage != STAGE_CHECKED || !ingest->writer)
        return err_set(err, RC_INTERNAL, "an upload was stored before it was checked");
    ingest->stage = STAGE_FAILED;
    ingest->key_use = KEY_WRITTEN;
    /* Dying after the commit leaves a key for GC, never a row without its bytes. */
    if (identity_check_recent(ingest->blobs, err) || failpoint("ingest.before_store", err) ||
        store_commit(ingest->writer, ingest->filled, err) || failpoint("ingest.before_row", err))
        return err->code;
    ingest->stage = STAGE_STORED;
    return RC_OK;
}

enum rc ingests_store(struct ingest **ingests, size_t count, struct err *err)
{
    return parallel_for(count, STORING_THREADS, store_one, ingests, err);
}

enum rc ingest_seal(struct ingest *ingest, struct blob *out, struct err *err)
{
    struct blob blob = { 0 };
    if (ingest_check(ingest, &blob, err) || store_one(&ingest, 0, err))
        return err->code;
    *out = blob;
    return RC_OK;
}

static enum rc publish(struct ingest *ingest, struct sql *sql, struct blob *out, struct err *err)
{
    if (ingest->stage != STAGE_STORED || !sql->connection)
        return err_set(err, RC_INTERNAL, "an upload was recorded before it was sealed, or outside a transaction");
    return copy_publish(ingest->copy, sql, out, err);
}

enum rc ingest_record(struct ingest *ingest, struct sql *sql, struct blob *out, struct err *err)
{
    if (publish(ingest, sql, out, err) ||
        db_blobs_add_owner(sql, ingest->owner, &out->id, 1, ingest->spec.promise, err))
        return err->code;
    return failpoint("ingest.before_commit", err);
}

enum rc ingest_hold(struct ingest *ingest, struct sql *sql, struct blob *out, bool *out_is_new, struct err *err)
{
    struct blob_hold *hold = ingest->spec.hold;
    hold->used = true;
    if (publish(ingest, sql, out, err) ||
        db_blob_hold(sql, out->id, hold->id, ingest->key.lease_id, ingest->owner, out_is_new, err))
        return err->code;
    return failpoint("ingest.before_commit", err);
}

void ingest_free(struct ingest *ingest)
{
    if (!ingest)
        return;
    struct blobs *blobs = ingest->blobs;
    space_unbook(ingest->blobs, &ingest->booked_bytes, ingest->booked_bytes);
    store_writer_free(ingest->writer);
    spool_close(blobs->spool, &ingest->file, ingest->stage == STAGE_RECEIVING || blobs->interrupted);
    if (ingest->copy && copy_offered(ingest->copy))
        ingest->key_use = KEY_OFFERED;
    if (ingest->key.text[0])
        lease_release_key(blobs->lease, ingest->key.text, ingest->key_use);
    copy_free(ingest->copy);
    stat_add(&running, -1);
    free(ingest->owner);
    free(ingest);
}

enum rc ingest_open_spool(struct ingest *ingest, int *out_fd, struct err *err)
{
    int fd = fcntl(ingest->file.fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return err_errno(err, "open %s again", ingest->file.path);
    *out_fd = fd;
    return RC_OK;
}

uint64_t ingest_spooled_bytes(const struct ingest *ingest)
{
    return ingest->filled;
}
