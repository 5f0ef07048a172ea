/* A small range of a file that is not cached, handed on as upstream sent it: a hash vouches only for a whole file. */
#include <inttypes.h>
#include <string.h>

#include "common/clock.h"
#include "common/stats.h"
#include "server/mirror/clearance.h"

enum {
    RELAY_MAX_BYTES = 16 << 20,
};

STAT_COUNTER(relayed, "ckptd_mirror_unverified_ranges_total", "Ranges of cold files that were relayed unverified.");

struct relay {
    struct source source;
    struct mirror_call *call;
    struct mirror_file file;
    const struct mirror_reader *reader;
    const char *span; /* "FIRST-LAST" */
    char *bytes;
    uint64_t received;
    int64_t heard_ms;
    bool is_declined; /* upstream answers with something other than this range */
};

static enum rc on_body(void *context, const struct fetch_response *response, const void *data, size_t length,
                       struct err *err)
{
    struct relay *relay = context;
    if (relay->received == 0) {
        const char *expected =
            arena_printf(relay->call->sql.arena, "bytes %s/%" PRIu64, relay->span, relay->source.size);
        relay->is_declined = response->status != 206 || !text_equal(fetch_header(response, "Content-Range"), expected);
    }
    if (relay->is_declined || length > relay->reader->piece_length - relay->received)
        return upstream_distrust(err, "answers with another range of %s than was asked for", relay->file.entry.path);
    memcpy(relay->bytes + relay->received, data, length);
    relay->received += length;
    relay->heard_ms = clock_monotonic_ms();
    return RC_OK;
}

static bool on_progress(void *context, uint64_t sent_bytes, uint64_t received_bytes)
{
    (void)sent_bytes;
    (void)received_bytes;
    const struct relay *relay = context;
    return clock_monotonic_ms() - relay->heard_ms < SILENCE_LIMIT_MS &&
           relay->reader->is_waiting(relay->reader->context);
}

static enum rc receive(struct relay *relay, struct err *err)
{
    struct mirror_call *call = relay->call;
    const struct mirror_file *file = &relay->file;
    struct file_clearance clearance;
    if (clearance_for_file(call->mirror, &call->sql, file, &clearance, err))
        return err->code;
    if (clearance.gated && !call->caller->gated)
        return policy_refuse_gated(file->repo.name, err);
    struct upstream_request request = {
        .credentials = clearance.credentials,
        .range = arena_printf(call->sql.arena, "bytes=%s", relay->span),
        .patience_ms = CLIENT_RATE_LIMIT_PATIENCE_MS,
        .fetch = { .on_body = on_body, .on_progress = on_progress, .context = relay },
    };
    struct upstream_reply reply;
    enum rc rc = upstream_get_file(call->mirror, &call->sql, file, request, &reply, err);
    AUTO_ERR struct err other = { 0 };
    if (clearance_note_reply(&call->sql, file, &reply, &clearance, &other))
        return err_copy(err, &other);
    if (clearance.gated && !call->caller->gated)
        return policy_refuse_gated(file->repo.name, err);
    if (rc == RC_OK && relay->received < relay->reader->piece_length)
        return upstream_distrust(err, "ends a range of %s early", file->entry.path);
    return rc;
}

static enum rc relay_read(struct source *source, uint64_t offset, void *out, size_t length, struct err *err)
{
    const struct relay *relay = (struct relay *)source;
    uint64_t first = relay->reader->piece_offset;
    if (offset < first || offset + length > first + relay->received)
        return err_set(err, RC_INTERNAL, "a read lies outside the range that was relayed");
    memcpy(out, relay->bytes + (offset - first), length);
    return RC_OK;
}

static void leave_to_arena(struct source *source)
{
    (void)source;
}

enum rc mirror_relay(struct mirror_call *call, const struct mirror_entry *entry, const struct mirror_reader *reader,
                     struct source **out, struct err *err)
{
    struct arena *arena = call->sql.arena;
    uint64_t length = reader->piece_length;
    int64_t blob_id = 0;
    *out = NULL;
    if (!call->mirror->config.passes_cold_ranges || length == 0 || length > RELAY_MAX_BYTES || length == entry->size)
        return RC_OK;
    if (db_mirror_file_blob(&call->sql, call->repo.id, entry, &blob_id, err))
        return err->code;
    if (blob_id != 0)
        return RC_OK;
    if (memory_grant_claim(&reader->memory, length, err))
        return err->code;

    struct relay *relay = ARENA_NEW(arena, struct relay, 1);
    *relay = (struct relay){
        .source = { .size = entry->size, .read = relay_read, .free = leave_to_arena },
        .call = call,
        .file = { call->repo, call->commit.sha, *entry },
        .reader = reader,
        .span = arena_printf(arena, "%" PRIu64 "-%" PRIu64, reader->piece_offset, reader->piece_offset + length - 1),
        .bytes = ARENA_NEW(arena, char, length),
        .heard_ms = clock_monotonic_ms(),
    };
    if (receive(relay, err)) {
        if (relay->is_declined)
            err_clear(err);
        return err->code;
    }
    stat_add(&relayed, 1);
    struct mirror_counters counters = { .misses = 1,
                                        .bytes_served = (int64_t)length,
                                        .bytes_fetched = (int64_t)length };
    usage_add(call->mirror, call->repo.id, entry->etag, counters);
    *out = &relay->source;
    return RC_OK;
}
