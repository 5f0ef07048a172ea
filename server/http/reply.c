#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "server/http/exchange.h"

enum {
    STREAM_PIECE_BYTES = 32 * 1024
};

struct stream {
    reply_produce_fn *produce;
    void *context;
    struct buf piece;
    size_t taken;
    bool ended;
};

void headers_add(struct arena *arena, struct headers *headers, const char *name, const char *value)
{
    char *clean = arena_strdup(arena, value);
    for (char *cursor = clean; *cursor; cursor++) {
        if ((unsigned char)*cursor < ' ' || *cursor == '\x7f')
            *cursor = ' ';
    }
    headers->items = arena_grow(arena, headers->items, headers->count, sizeof *headers->items);
    headers->items[headers->count++] = (struct header){ .name = arena_strdup(arena, name), .value = clean };
}

void reply_header(struct request *req, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *value = xvasprintf(format, arguments);
    va_end(arguments);
    headers_add(req->arena, &req->exchange->reply.headers, name, value);
}

/* `bytes` must last as long as the arena. */
static enum rc set_body(struct request *req, unsigned status, const char *content_type, const char *bytes, size_t size)
{
    struct reply *reply = &req->exchange->reply;
    *reply = (struct reply){ .status = status, .headers = reply->headers, .bytes = bytes, .size = size };
    if (content_type)
        reply_header(req, "Content-Type", "%s", content_type);
    return RC_OK;
}

enum rc reply_empty(struct request *req, unsigned status)
{
    return set_body(req, status, NULL, "", 0);
}

enum rc reply_bytes(struct request *req, unsigned status, const char *content_type, const void *bytes, size_t length)
{
    char *copy = ARENA_NEW(req->arena, char, length);
    if (length)
        memcpy(copy, bytes, length);
    return set_body(req, status, content_type, copy, length);
}

enum rc reply_json(struct request *req, unsigned status, json_t *body)
{
    /* A body that could not be built leaves no reply, which the dispatcher reports as our own fault. */
    if (!body)
        return RC_OK;
    struct buf text = { 0 };
    json_write(&text, body, 0);
    json_decref(body);
    buf_putc(&text, '\n');
    arena_defer(req->arena, free, text.data);
    return set_body(req, status, "application/json", text.data, text.length);
}

static enum rc stream_refill(void *context, struct err *err)
{
    struct stream *stream = context;
    if (stream->taken < stream->piece.length || stream->ended)
        return RC_OK;
    if (stream->piece.length)
        buf_truncate(&stream->piece, 0);
    stream->taken = 0;
    enum rc rc = stream->produce(stream->context, &stream->piece, err);
    stream->ended = stream->piece.length == 0;
    return rc;
}

static enum rc stream_fill(void *context, uint64_t position, char *out, size_t capacity, size_t *out_length,
                           struct err *err)
{
    (void)position;
    struct stream *stream = context;
    if (stream_refill(stream, err))
        return err->code;
    *out_length = min_u64(capacity, stream->piece.length - stream->taken);
    memcpy(out, buf_text(&stream->piece) + stream->taken, *out_length);
    stream->taken += *out_length;
    return RC_OK;
}

static void stream_release(void *context)
{
    struct stream *stream = context;
    buf_free(&stream->piece);
}

enum rc reply_stream(struct request *req, const char *content_type, reply_produce_fn *produce, void *context)
{
    struct stream *stream = ARENA_NEW(req->arena, struct stream, 1);
    stream->produce = produce;
    stream->context = context;
    arena_defer(req->arena, stream_release, stream);

    struct reply *reply = &req->exchange->reply;
    *reply = (struct reply){
        .status = MHD_HTTP_OK,
        .headers = reply->headers,
        .size = SIZE_UNKNOWN,
        .fill = stream_fill,
        .prime = stream_refill,
        .context = stream,
        .piece_bytes = STREAM_PIECE_BYTES,
    };
    reply_header(req, "Content-Type", "%s", content_type);
    return RC_OK;
}
