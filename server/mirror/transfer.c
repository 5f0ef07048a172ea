/* A fill's work: bytes from upstream, in bounded ranges and across cuts, through the one ingest path. */
#include <inttypes.h>
#include <openssl/evp.h>
#include <string.h>

#include "common/clock.h"
#include "common/failpoint.h"
#include "server/blobs/ingest.h"
#include "server/mirror/clearance.h"
#include "server/mirror/fill.h"

/* Clients wait for the first byte with nothing to show, so they hear of a failure early. Later there is much to lose.
 */
enum {
    TRIES_FOR_FIRST_BYTE = 3,
    TRIES_WITHOUT_PROGRESS = 8,
    FIRST_RETRY_MS = 100,
    LONGEST_RETRY_MS = 10000,
    RATE_LIMIT_PATIENCE_MS = 600000,
};

struct transfer {
    struct fill *fill;
    const struct mirror_entry *entry;
    struct sql *sql;
    const char *owner;
    struct ingest *ingest;
    EVP_MD_CTX *git_hash; /* NULL where the etag is a SHA-256, which the ingest checks */
    uint64_t received;
    bool wrong;
    struct file_clearance clearance;
    struct blob blob;

    /* Of the present request. */
    struct upstream_reply reply;
    bool in_body;
    uint64_t to_skip;
};

static void publish_progress(struct transfer *transfer)
{
    struct fill *fill = transfer->fill;
    pthread_mutex_lock(&fill->lock);
    fill->state.spooled_bytes = ingest_spooled_bytes(transfer->ingest);
    fill->state.gated = transfer->clearance.gated;
    pthread_cond_broadcast(&fill->changed);
    pthread_mutex_unlock(&fill->lock);
}

static enum rc note_credentials(struct transfer *transfer, struct err *err)
{
    return clearance_note_reply(transfer->sql, &transfer->fill->order, &transfer->reply, &transfer->clearance, err);
}

/* The token is not spent on a file that everyone who waits for it will be refused. One that has begun is finished. */
static enum rc check_wanted(struct transfer *transfer, struct err *err)
{
    return transfer->clearance.gated && transfer->received == 0 ? fill_admit_gated(transfer->fill, err) : RC_OK;
}

static enum rc begin_body(struct transfer *transfer, const struct fetch_response *response, struct err *err)
{
    const char *range = fetch_header(response, "Content-Range");
    const char *expected = arena_printf(transfer->sql->arena, "bytes %" PRIu64 "-", transfer->received);
    if (response->status == 206 && (!range || !text_starts(range, expected)))
        return upstream_distrust(err, "answers with another range of %s than was asked for", transfer->entry->path);
    transfer->in_body = true;
    transfer->to_skip = response->status == 206 ? 0 : transfer->received;
    return note_credentials(transfer, err) ? err->code : check_wanted(transfer, err);
}

static enum rc on_body(void *context, const struct fetch_response *response, const void *data, size_t length,
                       struct err *err)
{
    struct transfer *transfer = context;
    const struct mirror_entry *entry = transfer->entry;
    if (!transfer->in_body && begin_body(transfer, response, err))
        return err->code;
    usage_add(transfer->fill->mirror, transfer->fill->order.repo.id, entry->etag,
              (struct mirror_counters){ .bytes_fetched = (int64_t)length });
    size_t skipped = min_u64(transfer->to_skip, length);
    const char *bytes = (const char *)data + skipped;
    transfer->to_skip -= skipped;
    length -= skipped;
    if (length > entry->size - transfer->received) {
        transfer->wrong = true;
        return upstream_distrust(err, "sent more than the %" PRIu64 " bytes of %s", entry->size, entry->path);
    }
    if (transfer->git_hash && !EVP_DigestUpdate(transfer->git_hash, bytes, length))
        return err_set(err, RC_INTERNAL, "SHA-1 failed");
    if (length > 0 && ingest_write(transfer->ingest, bytes, length, err))
        return err->code;
    transfer->received += length;
    publish_progress(transfer);
    return RC_OK;
}

static bool on_progress(void *context, uint64_t sent_bytes, uint64_t received_bytes)
{
    (void)sent_bytes;
    (void)received_bytes;
    struct transfer *transfer = context;
    return !transfer->fill->mirror->stopping;
}

/* Starts at upstream each time, because the signed address that it redirects to expires. */
static enum rc request_next_range(struct transfer *transfer, struct err *err)
{
    struct mirror *mirror = transfer->fill->mirror;
    const struct mirror_file *order = &transfer->fill->order;
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = db_sql(mirror->db, arena);
    uint64_t length = min_u64(order->entry.size - transfer->received, mirror->config.range_bytes);
    struct upstream_request request = {
        .credentials = transfer->clearance.credentials,
        .patience_ms = transfer->received > 0 ? RATE_LIMIT_PATIENCE_MS : CLIENT_RATE_LIMIT_PATIENCE_MS,
        .fetch = { .on_body = on_body, .on_progress = on_progress, .context = transfer },
    };
    if (length < order->entry.size)
        request.range =
            arena_printf(arena, "bytes=%" PRIu64 "-%" PRIu64, transfer->received, transfer->received + length - 1);
    transfer->in_body = false;
    enum rc rc = upstream_get_file(mirror, &sql, order, request, &transfer->reply, err);
    AUTO_ERR struct err other = { 0 };
    return note_credentials(transfer, &other) ? err_copy(err, &other) : rc;
}

static enum rc receive(struct transfer *transfer, struct err *err)
{
    unsigned tries = 0;
    while (transfer->received < transfer->entry->size) {
        uint64_t before = transfer->received;
        enum rc rc = request_next_range(transfer, err);
        if (rc != RC_OK && !transfer->reply.transient)
            return rc;
        if (transfer->received > before) {
            tries = 0;
            continue;
        }
        if (rc == RC_OK)
            rc = upstream_distrust(err, "ends %s after %" PRIu64 " of its %" PRIu64 " bytes", transfer->entry->path,
                                   before, transfer->entry->size);
        if (++tries >= (before > 0 ? TRIES_WITHOUT_PROGRESS : TRIES_FOR_FIRST_BYTE) ||
            !mirror_sleep(transfer->fill->mirror, clock_backoff_ms(tries, FIRST_RETRY_MS, LONGEST_RETRY_MS)))
            return rc;
    }
    return RC_OK;
}

static enum rc refuse_wrong_bytes(struct transfer *transfer, struct err *err)
{
    transfer->wrong = true;
    return upstream_distrust(err, "sent bytes for %s that do not hash to %s; nothing was kept", transfer->entry->path,
                             transfer->entry->etag);
}

static enum rc verify(struct transfer *transfer, struct err *err)
{
    if (transfer->git_hash) {
        unsigned char hash[EVP_MAX_MD_SIZE];
        char hex[COMMIT_LENGTH + 1];
        if (!EVP_DigestFinal_ex(transfer->git_hash, hash, NULL))
            return err_set(err, RC_INTERNAL, "SHA-1 failed");
        hex_encode(hash, COMMIT_LENGTH / 2, hex);
        if (!text_equal(hex, transfer->entry->etag))
            return refuse_wrong_bytes(transfer, err);
    }
    enum rc rc = ingest_seal(transfer->ingest, &transfer->blob, err);
    return rc == RC_DIGEST_MISMATCH ? refuse_wrong_bytes(transfer, err) : rc;
}

static enum rc record_tx(struct sql *sql, void *context, struct err *err)
{
    struct transfer *transfer = context;
    if (ingest_record(transfer->ingest, sql, &transfer->blob, err))
        return err->code;
    return db_mirror_file_put(sql, transfer->fill->order.repo.id, transfer->entry, transfer->owner, transfer->blob.id,
                              err);
}

/* Git hashes "blob SIZE", a NUL, and then the content. */
static enum rc begin_git_hash(struct transfer *transfer, struct err *err)
{
    const char *header = arena_printf(transfer->sql->arena, "blob %" PRIu64, transfer->entry->size);
    transfer->git_hash = EVP_MD_CTX_new();
    if (!transfer->git_hash || !EVP_DigestInit_ex(transfer->git_hash, EVP_sha1(), NULL) ||
        !EVP_DigestUpdate(transfer->git_hash, header, strlen(header) + 1))
        return err_set(err, RC_INTERNAL, "SHA-1 is not available");
    return RC_OK;
}

static enum rc begin(struct transfer *transfer, struct err *err)
{
    struct fill *fill = transfer->fill;
    struct digest digest;
    bool is_git = is_commit_sha(transfer->entry->etag);
    struct ingest_spec spec = { .owner = transfer->owner,
                                .digest = is_git ? NULL : &digest,
                                .size = transfer->entry->size };
    int fd = -1;
    if ((is_git ? begin_git_hash(transfer, err) : digest_parse(transfer->entry->etag, &digest, err)) ||
        ingest_begin(fill->mirror->blobs, &spec, &transfer->ingest, err) ||
        ingest_open_spool(transfer->ingest, &fd, err))
        return err->code;
    pthread_mutex_lock(&fill->lock);
    fill->state.spool_fd = fd;
    pthread_mutex_unlock(&fill->lock);
    return RC_OK;
}

static enum rc run(struct transfer *transfer, struct err *err)
{
    struct fill *fill = transfer->fill;
    if (clearance_for_file(fill->mirror, transfer->sql, &fill->order, &transfer->clearance, err) ||
        check_wanted(transfer, err) || begin(transfer, err) || failpoint("mirror.fill_begun", err) ||
        receive(transfer, err) || failpoint("mirror.fill_received", err) || verify(transfer, err) ||
        failpoint("mirror.fill_sealed", err) || db_transact(transfer->sql, record_tx, transfer, err))
        return err->code;
    publish_progress(transfer);
    return failpoint("mirror.fill_recorded", err);
}

enum rc transfer_run(struct fill *fill, struct sql *sql, int64_t *out_blob_id, bool *out_wrong, struct err *err)
{
    struct transfer transfer = {
        .fill = fill,
        .entry = &fill->order.entry,
        .sql = sql,
        .owner = arena_printf(sql->arena, "mirror:%" PRId64, fill->order.repo.id),
    };
    enum rc rc = run(&transfer, err);
    *out_blob_id = transfer.blob.id;
    *out_wrong = transfer.wrong;
    ingest_free(transfer.ingest);
    EVP_MD_CTX_free(transfer.git_hash);
    return rc;
}
