/* Describing a reply. Each call copies its arguments and returns RC_OK unless it takes an `err`, so that a handler can
 * end with `return reply_json(…)`. If the handler fails afterwards, the reply and its headers are dropped. */
#pragma once

#include "common/source.h"
#include "server/http/request.h"

/* Control characters in the value become spaces. */
void reply_header(struct request *req, const char *name, const char *format, ...) PRINTF_LIKE(3, 4);

enum rc reply_empty(struct request *req, unsigned status);
enum rc reply_bytes(struct request *req, unsigned status, const char *content_type, const void *bytes, size_t length);
/* Takes over `body`. */
enum rc reply_json(struct request *req, unsigned status, json_t *body);

struct download {
    struct source *source;    /* taken over, also on failure */
    const char *etag;         /* without quotes; NULL for none */
    const char *file_name;    /* for Content-Disposition; NULL for none */
    const char *content_type; /* NULL: application/octet-stream */
    /* Set when the URL's name can move. A Range past 0 without If-Range or If-Match is then 428, with this URL as
     * the way on. */
    const char *pinned_url;
    /* For a source that may refuse some of its bytes: this much of the reply is read once before the status goes out,
     * also for HEAD. */
    uint64_t lookahead_bytes;
    /* For a source that is still filling; NULL for others. Called before each read, with what is left of this reply:
     * blocks, then says how many bytes at `offset` may be read now, at least 1. */
    enum rc (*await)(struct source *source, uint64_t offset, uint64_t remaining, uint64_t *out_ready, struct err *err);
    bool hides_ranges;  /* says that it takes none, so that a client which heeds that does not resume */
    bool headers_first; /* the status goes out before the first piece is read, which may take long */
};

/* Answers GET or HEAD with the source's bytes, honouring Range, If-Range, If-Match and If-None-Match. The first piece
 * is read before the status goes out, so early damage is a proper error; a later failure cuts the response short. */
MUST_CHECK enum rc reply_download(struct request *req, const struct download *download, struct err *err);

/* Appends the next piece of a reply of unknown length; appending nothing ends it, and failing cuts it. */
typedef enum rc reply_produce_fn(void *context, struct buf *out, struct err *err);
/* `context` must live as long as the request's arena. */
enum rc reply_stream(struct request *req, const char *content_type, reply_produce_fn *produce, void *context);
