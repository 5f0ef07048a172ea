/* Sends a spool to S3 while it fills. An object of one part goes in a single PUT at commit; a larger one is a
 * multipart upload, whose parts the store's senders read straight from the spool.
 *
 * Until commit, a failure that may pass only sets the part aside: the spool still has its bytes, so a long upload
 * outlives a short outage.
 *
 * Parts of a known length are equal: 8 MiB up to 77 GiB, and then large enough for S3's 10,000. Those of an unknown
 * length double after each 1,000, so without --s3-part-size R2, which wants them equal, fails past 7.8 GiB. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/failpoint.h"
#include "common/log.h"
#include "storage/s3_client.h"
#include "storage/thread_pool.h"

#define SMALLEST_PART_BYTES (8 * MIB)

enum {
    SLOTS = 8,             /* parts of one upload in flight */
    SPARE_PARTS = 100,     /* for an object that ends up a little larger than announced */
    PARTS_PER_SIZE = 1000, /* of an object of unknown size, before the size doubles */
    SET_ASIDE_MS = 2000,
};

struct slot {
    struct task task;
    struct s3_writer *writer;
    bool busy;
    bool is_last_try;    /* it began during commit */
    bool set_aside;      /* holds a part that must be sent again */
    struct s3_part part; /* number 0: the task creates the upload */
};

struct s3_writer {
    struct store_writer writer;
    struct s3_upload upload;
    uint64_t expected_size;

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t idle;
    uint64_t filled;
    uint64_t claimed; /* the bytes before this belong to a part */
    bool created;
    bool committing;
    bool committed;
    int64_t resume_at_ms;
    struct s3_part *parts;
    unsigned part_count;
    unsigned busy_count;
    struct slot slots[SLOTS];
    struct err failure;
};

uint64_t s3_part_bytes(uint64_t chosen_bytes, uint64_t size, unsigned index)
{
    if (size == SIZE_UNKNOWN)
        return chosen_bytes ? chosen_bytes : SMALLEST_PART_BYTES << (index / PARTS_PER_SIZE);
    uint64_t even_share = size / (S3_MAX_PARTS - SPARE_PARTS) + 1;
    return max_u64(chosen_bytes ? chosen_bytes : SMALLEST_PART_BYTES, (even_share + MIB - 1) / MIB * MIB);
}

static uint64_t part_bytes(const struct s3_writer *writer, unsigned index)
{
    return s3_part_bytes(writer->upload.s3->part_bytes, writer->expected_size, index);
}

static bool needs_parts(const struct s3_writer *writer)
{
    return writer->filled > part_bytes(writer, 0);
}

static bool claim_part(struct s3_writer *writer, struct s3_part *out)
{
    uint64_t waiting = writer->filled - writer->claimed;
    uint64_t length = part_bytes(writer, writer->part_count);
    if (waiting == 0 || (waiting < length && !writer->committing))
        return false;
    if (writer->part_count == S3_MAX_PARTS) {
        err_set(&writer->failure, RC_TOO_LARGE, "the file does not fit in S3's %d parts", S3_MAX_PARTS);
        err_hint(&writer->failure, "Send it with a Content-Length, or have the server's --s3-part-size raised.");
        return false;
    }
    *out = (struct s3_part){ .number = ++writer->part_count,
                             .offset = writer->claimed,
                             .length = min_u64(waiting, length) };
    writer->claimed += out->length;
    writer->parts = xrealloc(writer->parts, writer->part_count * sizeof *writer->parts);
    writer->parts[out->number - 1] = *out;
    return true;
}

static void start_slot(struct s3_writer *writer, struct slot *slot)
{
    if (!thread_pool_submit(writer->upload.s3->part_senders, &slot->task)) {
        err_set(&writer->failure, RC_BUSY, "no thread could be started to send to S3");
        return;
    }
    slot->busy = true;
    slot->is_last_try = writer->committing;
    slot->set_aside = false;
    writer->busy_count++;
}

/* Starts whatever can start. Called with the lock held, whenever something changed. */
static void schedule(struct s3_writer *writer)
{
    if (!needs_parts(writer) || atomic_load(&writer->upload.cancelled) ||
        (!writer->committing && clock_monotonic_ms() < writer->resume_at_ms))
        return;
    for (size_t i = 0; i < (writer->created ? SLOTS : 1) && !writer->failure.code; i++) {
        struct slot *slot = &writer->slots[i];
        if (!slot->busy && (!writer->created || slot->set_aside || claim_part(writer, &slot->part)))
            start_slot(writer, slot);
    }
}

static void run_slot(struct task *task)
{
    struct slot *slot = (struct slot *)task;
    struct s3_writer *writer = slot->writer;
    AUTO_ERR struct err err = { 0 };
    bool transient = false;
    enum rc rc = slot->part.number ? s3_upload_send(&writer->upload, &slot->part, &transient, &err)
                                   : s3_upload_create(&writer->upload, &transient, &err);

    pthread_mutex_lock(&writer->lock);
    if (rc == RC_OK && slot->part.number) {
        writer->parts[slot->part.number - 1] = slot->part;
    } else if (rc == RC_OK) {
        writer->created = true;
    } else if (transient && !slot->is_last_try) {
        slot->set_aside = true;
        writer->resume_at_ms = clock_monotonic_ms() + SET_ASIDE_MS;
    } else if (!writer->failure.code) {
        err_copy(&writer->failure, &err);
        atomic_store(&writer->upload.cancelled, true);
    }
    slot->busy = false;
    writer->busy_count--;
    schedule(writer);
    pthread_cond_signal(&writer->idle);
    pthread_mutex_unlock(&writer->lock);
}

static void wait_until_idle(struct s3_writer *writer)
{
    while (writer->busy_count)
        pthread_cond_wait(&writer->idle, &writer->lock);
}

enum rc s3_begin(struct store *store, const char *key, const char *spool_path, uint64_t size, struct store_writer **out,
                 struct err *err)
{
    int spool = open(spool_path, O_RDONLY | O_CLOEXEC);
    if (spool < 0)
        return err_errno(err, "open %s", spool_path);
    struct s3_writer *writer = xcalloc(1, sizeof *writer);
    writer->writer.store = store;
    writer->upload = (struct s3_upload){ .s3 = (struct s3 *)store, .key = xstrdup(key), .spool = spool };
    writer->expected_size = size;
    pthread_mutex_init(&writer->lock, NULL);
    pthread_cond_init(&writer->idle, NULL);
    for (size_t i = 0; i < SLOTS; i++)
        writer->slots[i] = (struct slot){ .task.run = run_slot, .writer = writer };
    *out = &writer->writer;
    return RC_OK;
}

static enum rc update(struct s3_writer *writer, uint64_t filled, bool final, struct err *err)
{
    pthread_mutex_lock(&writer->lock);
    if (final && filled < writer->filled)
        err_set(&writer->failure, RC_INTERNAL, "the spool of %s shrank", writer->upload.key);
    writer->filled = max_u64(writer->filled, filled);
    writer->committing = final;
    schedule(writer);
    if (final)
        wait_until_idle(writer);
    enum rc rc = writer->failure.code ? err_copy(err, &writer->failure) : RC_OK;
    pthread_mutex_unlock(&writer->lock);
    return rc;
}

enum rc s3_advance(struct store_writer *base, uint64_t filled, struct err *err)
{
    return update((struct s3_writer *)base, filled, false, err);
}

static enum rc send_whole(struct s3_writer *writer, struct err *err)
{
    bool transient = false;
    struct s3_part whole = { .length = writer->filled };
    enum rc rc = s3_upload_send(&writer->upload, &whole, &transient, err);
    free(whole.etag);
    return rc;
}

enum rc s3_commit(struct store_writer *base, uint64_t size, struct err *err)
{
    struct s3_writer *writer = (struct s3_writer *)base;
    if (update(writer, size, true, err))
        return err->code;
    if (needs_parts(writer) ? s3_upload_complete(&writer->upload, writer->parts, writer->part_count, err)
                            : send_whole(writer, err))
        return err->code;
    writer->committed = true;
    return failpoint("s3.after_commit", err);
}

/* What cannot be aborted now is left to store_abandon. */
static void abort_leftovers(struct s3_writer *writer)
{
    struct s3_upload *upload = &writer->upload;
    AUTO_ERR struct err err = { 0 };
    bool sweep = upload->repeated && !atomic_load(&upload->s3->away);
    bool abort_own = upload->id && !writer->committed;
    if (sweep ? s3_discard_staged(writer->writer.store, upload->key, &err)
              : abort_own && s3_upload_abort(upload->s3, upload->key, upload->id, true, &err))
        log_warn("an unfinished upload of %s stays in S3 for now: %s", upload->key, err.message);
}

void s3_writer_free(struct store_writer *base)
{
    struct s3_writer *writer = (struct s3_writer *)base;
    pthread_mutex_lock(&writer->lock);
    atomic_store(&writer->upload.cancelled, true);
    for (size_t i = 0; i < SLOTS; i++)
        if (writer->slots[i].busy && thread_pool_withdraw(writer->upload.s3->part_senders, &writer->slots[i].task))
            writer->busy_count--;
    wait_until_idle(writer);
    pthread_mutex_unlock(&writer->lock);
    abort_leftovers(writer);

    for (size_t i = 0; i < writer->part_count; i++)
        free(writer->parts[i].etag);
    free(writer->parts);
    free(writer->upload.id);
    free(writer->upload.key);
    close(writer->upload.spool);
    err_clear(&writer->failure);
    pthread_cond_destroy(&writer->idle);
    pthread_mutex_destroy(&writer->lock);
    free(writer);
}
