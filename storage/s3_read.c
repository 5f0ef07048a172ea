/* Ranged reads. One that is cut goes on from its last byte, for as long as each request brings some. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/stats.h"
#include "storage/s3_client.h"

#define FIRST_WINDOW_BYTES (256 * KIB)
#define LARGEST_WINDOW_BYTES (4 * MIB)

STAT_COUNTER(bytes_read, "ckptd_s3_read_bytes_total", "Bytes of large objects read from S3.");

struct transfer {
    const struct store_range *range;
    store_sink_fn *sink;
    void *context;
    uint64_t done;
    uint64_t done_before; /* this request */
};

struct s3_source {
    struct source source;
    struct store *store;
    char *key;
    char *window; /* bytes that were read ahead */
    uint64_t window_offset;
    uint64_t window_length;
};

/* "bytes FIRST-LAST/SIZE" */
static bool parse_content_range(const char *text, uint64_t *first, uint64_t *size)
{
    if (!text || !text_starts(text, "bytes "))
        return false;
    AUTO_FREE char *copy = xstrdup(text + strlen("bytes "));
    char *rest = copy;
    const char *start = strsep(&rest, "-");
    strsep(&rest, "/");
    return rest && parse_u64(start, first) && parse_u64(rest, size);
}

static enum rc check_response(const struct transfer *transfer, const struct fetch_response *response, struct err *err)
{
    const struct store_range *range = transfer->range;
    uint64_t first = 0;
    uint64_t size = 0;
    const char *length = fetch_header(response, "Content-Length");
    bool partial = response->status == 206;
    if (partial ? !parse_content_range(fetch_header(response, "Content-Range"), &first, &size)
                : !length || !parse_u64(length, &size))
        return err_set(err, RC_IO, "S3 sent %s without saying which bytes", range->key);
    /* A 200 of the wrong size may be a proxy's own page, which says nothing about the object. */
    if (size != range->size && (partial || fetch_header(response, "ETag")))
        return store_err_size(range->key, size, range->size, err);
    if (size != range->size || first != range->offset + transfer->done)
        return err_set(err, RC_IO, "S3 sent other bytes of %s than were asked for", range->key);
    return RC_OK;
}

static enum rc on_body(void *context, const struct fetch_response *response, const void *bytes, size_t length,
                       struct err *err)
{
    struct transfer *transfer = context;
    if (transfer->done == transfer->done_before && check_response(transfer, response, err))
        return err->code;
    if (length > transfer->range->length - transfer->done)
        return err_set(err, RC_IO, "S3 sent more of %s than was asked for", transfer->range->key);
    if (transfer->sink && transfer->sink(transfer->context, transfer->done, bytes, length, err))
        return err->code;
    transfer->done += length;
    stat_add(&bytes_read, (int64_t)length);
    return RC_OK;
}

static bool nothing_came(void *context)
{
    const struct transfer *transfer = context;
    return transfer->done == transfer->done_before;
}

static enum rc request_rest(struct s3 *s3, struct transfer *transfer, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const struct store_range *range = transfer->range;
    transfer->done_before = transfer->done;
    const char *bytes = arena_printf(arena, "bytes=%" PRIu64 "-%" PRIu64, range->offset + transfer->done,
                                     range->offset + range->length - 1);
    struct s3_request request = {
        .method = "GET",
        .key = range->key,
        .headers = { { "range", range->size ? bytes : NULL } },
        .fetch = { .on_body = on_body, .context = transfer },
        .may_retry = nothing_came,
    };
    struct s3_reply reply;
    enum rc rc = s3_call(s3, arena, &request, &reply, err);
    if (reply.response.status == 416)
        return err_set(err, RC_DAMAGED_BLOB, "the stored object %s is shorter than it was", range->key);
    if (rc != RC_OK && (!reply.transient || nothing_came(transfer)))
        return rc;
    err_clear(err);
    if (!nothing_came(transfer) || range->size == 0)
        return RC_OK;
    return check_response(transfer, &reply.response, err) ? err->code
                                                          : err_set(err, RC_IO, "S3 sent nothing of %s", range->key);
}

enum rc s3_stream(struct store *store, const struct store_range *range, store_sink_fn *sink, void *context,
                  struct err *err)
{
    /* Not HEAD: its 404 has no body to tell a missing key from a missing bucket. */
    struct store_range probe = { .key = range->key, .size = range->size, .length = range->size ? 1 : 0 };
    struct transfer transfer = { .range = &probe };
    if (range->length)
        transfer = (struct transfer){ .range = range, .sink = sink, .context = context };
    do {
        if (request_rest((struct s3 *)store, &transfer, err))
            return err->code;
    } while (transfer.done < transfer.range->length);
    return RC_OK;
}

static enum rc copy_to_memory(void *context, uint64_t position, const void *bytes, size_t length, struct err *err)
{
    (void)err;
    memcpy((char *)context + position, bytes, length);
    return RC_OK;
}

static enum rc read_into(const struct s3_source *source, uint64_t offset, void *out, uint64_t length, struct err *err)
{
    struct store_range range = { .key = source->key, .size = source->source.size, .offset = offset, .length = length };
    return s3_stream(source->store, &range, copy_to_memory, out, err);
}

/* The window doubles for as long as the reader goes forward. */
static enum rc move_window(struct s3_source *source, uint64_t offset, uint64_t wanted, struct err *err)
{
    bool forward = offset == source->window_offset + source->window_length;
    uint64_t length =
        max_u64(forward ? 2 * source->window_length : FIRST_WINDOW_BYTES, max_u64(wanted, FIRST_WINDOW_BYTES));
    length = min_u64(min_u64(length, LARGEST_WINDOW_BYTES), source->source.size - offset);
    source->window_length = 0;
    free(source->window);
    source->window = xmalloc(length);
    if (read_into(source, offset, source->window, length, err))
        return err->code;
    source->window_offset = offset;
    source->window_length = length;
    return RC_OK;
}

static enum rc source_read_at(struct source *base, uint64_t offset, void *out, size_t length, struct err *err)
{
    struct s3_source *source = (struct s3_source *)base;
    for (char *next = out; length;) {
        bool inside = offset >= source->window_offset && offset - source->window_offset < source->window_length;
        if (!inside && length >= LARGEST_WINDOW_BYTES)
            return read_into(source, offset, next, length, err);
        if (!inside && move_window(source, offset, length, err))
            return err->code;
        size_t taken = min_u64(length, source->window_offset + source->window_length - offset);
        memcpy(next, source->window + (offset - source->window_offset), taken);
        next += taken;
        offset += taken;
        length -= taken;
    }
    return RC_OK;
}

static void source_destroy(struct source *base)
{
    struct s3_source *source = (struct s3_source *)base;
    free(source->window);
    free(source->key);
    free(source);
}

enum rc s3_open(struct store *store, const char *key, uint64_t size, enum store_read how, struct source **out,
                struct err *err)
{
    (void)how;
    /* An empty object is never read, so this is the only time to miss it. */
    if (size == 0 && s3_stream(store, &(struct store_range){ .key = key }, NULL, NULL, err))
        return err->code;
    struct s3_source *source = xmalloc(sizeof *source);
    *source = (struct s3_source){
        .source = { .size = size, .read = source_read_at, .free = source_destroy },
        .store = store,
        .key = xstrdup(key),
    };
    *out = &source->source;
    return RC_OK;
}
