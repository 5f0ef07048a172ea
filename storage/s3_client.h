/* Inside the S3 driver: one signed request with its retries, and the parts that make up its table of operations. */
#pragma once

#include <stdatomic.h>

#include "common/fetch.h"
#include "storage/driver.h"
#include "storage/s3.h"
#include "storage/sigv4.h"
#include "storage/xml.h"

struct s3 {
    struct store store;
    struct arena *arena;     /* owns the strings */
    const char *origin;      /* scheme://host */
    const char *host;        /* with the port, if one was given */
    const char *bucket_path; /* "/bucket", or "" where the host names it */
    const char *prefix;      /* "" or ends in `/` */
    const char *region;
    enum s3_checksum checksum;
    const char *encryption; /* like the next, NULL if it is not asked for */
    const char *kms_key;
    uint64_t part_bytes;
    int64_t retry_ms;
    int64_t stall_ms;
    struct s3_credentials *credentials;
    struct thread_pool *part_senders;
    /* A request ran out of retries and none has been answered since: the next ones give up almost at once. */
    atomic_bool away;
};

#define S3_CONTENT_TYPE "application/octet-stream"

enum {
    S3_MAX_PAIRS = 3
};

struct s3_request {
    const char *method;
    const char *key; /* NULL: the bucket */
    struct sigv4_pair query[S3_MAX_PAIRS + 1];
    struct sigv4_pair headers[S3_MAX_PAIRS + 1]; /* names in lower case; a NULL value leaves one out */
    bool makes_object; /* and so says how that is to be encrypted. S3 refuses a part that does */
    /* The body, limits and callbacks. The method, URL and headers are filled in. */
    struct fetch_request fetch;
    const char *payload_hash;         /* needed for a `body_source`; a `body` is hashed here */
    const char *result_name;          /* the root element that success has; NULL if it has no document */
    bool (*may_retry)(void *context); /* asked, with `fetch.context`, after a transient failure. NULL: always */
};

struct s3_reply {
    struct fetch_response response; /* status 0: none came */
    const struct xml *xml;
    const char *error_code; /* S3's, or "" */
    unsigned tries;
    bool transient; /* the failure may pass */
};

/* RC_OK only for success. RC_NOT_FOUND for NoSuchKey, RC_NO_SPACE, an error of `on_body`'s own, or else RC_IO.
 * `reply` is filled either way. */
MUST_CHECK enum rc s3_call(struct s3 *s3, struct arena *arena, const struct s3_request *request, struct s3_reply *reply,
                           struct err *err);

/* s3_read.c */
enum rc s3_stream(struct store *store, const struct store_range *range, store_sink_fn *sink, void *context,
                  struct err *err);
enum rc s3_open(struct store *store, const char *key, uint64_t size, enum store_read how, struct source **out,
                struct err *err);

/* s3_write.c */
enum rc s3_begin(struct store *store, const char *key, const char *spool_path, uint64_t size, struct store_writer **out,
                 struct err *err);
enum rc s3_advance(struct store_writer *base, uint64_t filled, struct err *err);
enum rc s3_commit(struct store_writer *base, uint64_t size, struct err *err);
void s3_writer_free(struct store_writer *base);

/* s3_multipart.c: the requests of an upload. */
enum {
    S3_CRC_TEXT_SIZE = sizeof "AAAAAA=="
};

struct s3_upload {
    struct s3 *s3;
    char *key;
    int spool;
    char *id;      /* NULL until the multipart upload exists */
    bool repeated; /* creating it took several tries, each of which may have left an upload behind */
    atomic_bool cancelled;
};

struct s3_part {
    unsigned number; /* from 1; 0 sends the bytes as the whole object */
    uint64_t offset;
    uint64_t length;
    char *etag; /* set once it is sent */
    char crc[S3_CRC_TEXT_SIZE];
};

MUST_CHECK enum rc s3_upload_create(struct s3_upload *upload, bool *out_transient, struct err *err);
MUST_CHECK enum rc s3_upload_send(struct s3_upload *upload, struct s3_part *part, bool *out_transient, struct err *err);
MUST_CHECK enum rc s3_upload_complete(struct s3_upload *upload, const struct s3_part *parts, size_t count,
                                      struct err *err);
MUST_CHECK enum rc s3_upload_abort(struct s3 *s3, const char *key, const char *id, bool once, struct err *err);
enum rc s3_discard_staged(struct store *store, const char *key, struct err *err);
