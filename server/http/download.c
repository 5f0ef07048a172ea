/* Serving a source: conditions, ranges, and reading in aligned pieces straight into the send buffer. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "server/http/exchange.h"
#include "server/http/range.h"

/* A multiple of the checksum block, so that verified reads need no copy, and small enough to stay in the CPU's cache
 * between the read, the check and the send. */
enum {
    PIECE_BYTES = 256 * 1024
};

struct transfer {
    struct download download;
    struct range range;
    char *first_piece; /* read ahead of the status line; NULL once handed over */
    size_t first_length;
};

static enum rc read_piece(const struct transfer *transfer, uint64_t position, char *out, size_t *out_length,
                          struct err *err)
{
    const struct download *download = &transfer->download;
    uint64_t offset = transfer->range.first + position;
    uint64_t remaining = transfer->range.length - position;
    uint64_t ready = remaining;
    if (download->await && download->await(download->source, offset, remaining, &ready, err))
        return err->code;
    *out_length = min_u64(PIECE_BYTES - offset % PIECE_BYTES, min_u64(ready, remaining));
    return source_read(download->source, offset, out, *out_length, err);
}

static enum rc transfer_fill(void *context, uint64_t position, char *out, size_t capacity, size_t *out_length,
                             struct err *err)
{
    struct transfer *transfer = context;
    if (capacity < min_u64(PIECE_BYTES, transfer->range.length - position))
        return err_set(err, RC_INTERNAL, "the send buffer holds only %zu bytes", capacity);
    AUTO_FREE char *first_piece = TAKE(transfer->first_piece);
    if (!first_piece)
        return read_piece(transfer, position, out, out_length, err);
    memcpy(out, first_piece, transfer->first_length);
    *out_length = transfer->first_length;
    return RC_OK;
}

static void transfer_release(void *context)
{
    struct transfer *transfer = context;
    free(transfer->first_piece);
}

static bool condition_lists(const char *header, const char *etag, bool allow_weak)
{
    return text_equal(header, "*") || (etag && etag_listed(header, etag, allow_weak));
}

static enum rc refuse_range(struct request *req, uint64_t size, enum range_kind kind, struct err *err)
{
    headers_add(req->arena, &req->exchange->fixed_headers, "Content-Range",
                arena_printf(req->arena, "bytes */%" PRIu64, size));
    if (kind == RANGE_MALFORMED) {
        err_set(err, RC_BAD_RANGE, "the Range header is malformed");
        return err_hint(err, "Write Range: bytes=FIRST-LAST, bytes=FIRST- or bytes=-COUNT.");
    }
    err_set(err, RC_BAD_RANGE, "the range starts at or past the end of the %" PRIu64 " bytes", size);
    return err_hint(err, "If you were resuming, you have that many already: check the digest, or download it afresh.");
}

static enum rc choose_range(struct request *req, const struct download *download, struct range *out, struct err *err)
{
    const char *if_range = request_header(req, "If-Range");
    const char *if_match = request_header(req, "If-Match");
    bool changed = if_range && !(download->etag && etag_listed(if_range, download->etag, false));
    struct range range = range_parse(changed ? NULL : request_header(req, "Range"), download->source->size);

    /* Before the 416, which a resuming client takes for success. */
    bool pinned = if_range || (if_match && !text_equal(if_match, "*"));
    if (download->pinned_url && range.first > 0 && !pinned) {
        err_set(err, RC_PRECONDITION_REQUIRED, "this name can move, so resuming from it could splice two files");
        err_detail(err, "url", json_from_text(download->pinned_url));
        return err_hint(err, "Download by id, which never moves: curl -f -C - -o FILE %s",
                        shell_quote(req->arena, download->pinned_url));
    }
    if (range.kind == RANGE_MALFORMED || range.kind == RANGE_UNSATISFIABLE)
        return refuse_range(req, download->source->size, range.kind, err);
    *out = range;
    return RC_OK;
}

static void name_the_file(struct request *req, const char *name)
{
    char *plain = arena_strdup(req->arena, name);
    for (char *cursor = plain; *cursor; cursor++) {
        unsigned char byte = (unsigned char)*cursor;
        if (byte < ' ' || byte > '~' || strchr("\"\\/%", byte))
            *cursor = '_';
    }
    if (text_equal(plain, name))
        reply_header(req, "Content-Disposition", "attachment; filename=\"%s\"", plain);
    else
        reply_header(req, "Content-Disposition", "attachment; filename=\"%s\"; filename*=UTF-8''%s", plain,
                     percent_encode(req->arena, name, false));
}

static void describe(struct request *req, const struct download *download, const struct range *range)
{
    reply_header(req, "Content-Type", "%s",
                 download->content_type ? download->content_type : "application/octet-stream");
    reply_header(req, "Accept-Ranges", "%s", download->hides_ranges ? "none" : "bytes");
    if (download->etag)
        reply_header(req, "ETag", "\"%s\"", download->etag);
    if (download->file_name)
        name_the_file(req, download->file_name);
    if (range->kind == RANGE_PART)
        reply_header(req, "Content-Range", "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, range->first,
                     range->first + range->length - 1, download->source->size);
}

static enum rc look_ahead(struct request *req, const struct transfer *transfer, struct err *err)
{
    uint64_t end = min_u64(transfer->range.length, transfer->download.lookahead_bytes);
    AUTO_FREE char *piece = end ? xmalloc(PIECE_BYTES) : NULL;
    size_t length = 0;
    for (uint64_t position = 0; position < end && request_is_wanted(req); position += length)
        if (read_piece(transfer, position, piece, &length, err))
            return err->code;
    return RC_OK;
}

static enum rc read_first_piece(struct transfer *transfer, struct reply *reply, struct err *err)
{
    uint64_t length = transfer->range.length;
    transfer->first_piece = xmalloc(length ? min_u64(length, PIECE_BYTES) : 1);
    if (length && read_piece(transfer, 0, transfer->first_piece, &transfer->first_length, err))
        return err->code;
    if (transfer->first_length == length) {
        reply->fill = NULL;
        reply->bytes = transfer->first_piece;
    }
    return RC_OK;
}

enum rc reply_download(struct request *req, const struct download *download, struct err *err)
{
    struct transfer *transfer = ARENA_NEW(req->arena, struct transfer, 1);
    transfer->download = *download;
    transfer->download.source = source_in_arena(req->arena, download->source);
    transfer->range = range_parse(NULL, download->source->size);
    arena_defer(req->arena, transfer_release, transfer);

    const char *if_match = request_header(req, "If-Match");
    const char *if_none_match = request_header(req, "If-None-Match");
    if (if_match && !condition_lists(if_match, download->etag, false)) {
        err_set(err, RC_PRECONDITION_FAILED, "the content is no longer the one that If-Match names");
        return err_hint(err, "Download it afresh, or ask for the earlier checkpoint by its id.");
    }
    bool unchanged = if_none_match && condition_lists(if_none_match, download->etag, true);
    if (!unchanged && (choose_range(req, download, &transfer->range, err) || look_ahead(req, transfer, err)))
        return err->code;

    describe(req, download, &transfer->range);
    struct reply reply = {
        .status = transfer->range.kind == RANGE_PART ? MHD_HTTP_PARTIAL_CONTENT : MHD_HTTP_OK,
        .headers = req->exchange->reply.headers,
        .size = transfer->range.length,
        .fill = transfer_fill,
        .context = transfer,
        .piece_bytes = 1,
    };
    if (unchanged) {
        reply.status = MHD_HTTP_NOT_MODIFIED;
    } else if (!text_equal(req->method, "HEAD")) {
        reply.piece_bytes = PIECE_BYTES;
        if (!download->headers_first && read_first_piece(transfer, &reply, err))
            return err->code;
    }
    req->exchange->reply = reply;
    return RC_OK;
}
