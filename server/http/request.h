/* What a handler can ask of its request. Everything returned lives in the request's arena. */
#pragma once

#include "common/fields.h"
#include "common/memory_grant.h"
#include "server/http/route.h"

struct request {
    struct arena *arena; /* freed when the exchange ends, also after a disconnect */
    const char *id;
    const char *method;
    const char *path;        /* as sent, without the query */
    struct strings segments; /* the path split at `/`, then decoded */
    const char *base_url;    /* "http://host:port", as the client reached us */
    const struct route *route;
    struct caller caller;
    void *context; /* the route table's */
    void *state;   /* the handler's own, from `begin` to `handle` */
    struct exchange *exchange;
};

struct query_item {
    const char *name;
    const char *value; /* "" for a bare `?flag` */
    bool had_plus;     /* a `+` in the value was read as a space */
    bool bare;         /* there was no `=` */
};

/* A `{name}` of the route's path, or NULL. */
const char *request_param(const struct request *req, const char *name);
const char *request_header(const struct request *req, const char *name);
/* What follows the scheme in the Authorization header; NULL if there is none, or it has another scheme. */
const char *request_credentials(const struct request *req, const char *scheme);
const char *request_cookie(const struct request *req, const char *name);

/* Query values are valid UTF-8. A parameter that the row does not mark with `+` comes at most once. */
const struct query_item *request_query_items(const struct request *req, size_t *out_count);
const char *request_query(const struct request *req, const char *name); /* NULL if absent */
struct strings request_query_all(const struct request *req, const char *name);
/* These leave `out` alone if the parameter is absent. A bare `?flag` is true. */
MUST_CHECK enum rc request_query_bool(const struct request *req, const char *name, bool *out, struct err *err);
MUST_CHECK enum rc request_query_int(const struct request *req, const char *name, int64_t min, int64_t max,
                                     int64_t *out, struct err *err);

/* Content-Length; 0 with no body; SIZE_UNKNOWN for a chunked one. */
uint64_t request_body_size(const struct request *req);
bool request_expects_continue(const struct request *req);
/* A BODY_BUFFERED body, NUL-terminated. */
const char *request_body(const struct request *req, size_t *out_length);
/* For a BODY_STREAM route whose body turns out to be one to hold: adds a piece to request_body, under the same limits.
 */
MUST_CHECK enum rc request_keep_body(struct request *req, const void *bytes, size_t length, struct err *err);
/* Counts what a handler is about to build from its body against the budget for all bodies; `bytes` is the total so
 * far. The body itself, and the trees that the route's row allows for, are counted already. */
MUST_CHECK enum rc request_claim_memory(struct request *req, uint64_t bytes, struct err *err);
/* The same, for the layers below. */
struct memory_grant request_memory_grant(struct request *req);
/* For a BODY_STREAM route that is about to write much to the database: RC_NO_SPACE unless `bytes` fit on its disk. */
MUST_CHECK enum rc request_claim_disk(struct request *req, uint64_t bytes, struct err *err);
/* The body as JSON, whatever its Content-Type. An empty body reads as {}. RC_TOO_LARGE or RC_BUSY if the budget for
 * all bodies has no room for it. */
MUST_CHECK enum rc request_json(struct request *req, json_t **out, struct err *err);
MUST_CHECK enum rc request_fields(struct request *req, const struct field *fields, struct err *err);

/* For handlers that work for long: false if the client has left or the server is stopping. */
bool request_is_wanted(const struct request *req);
/* For handlers that wait: sleeps, and returns false early if the client has left or the server is stopping. */
bool request_pause(struct request *req, int64_t duration_ms);
/* For a route that `waits`: sleeps until `wake_fd` can be read or the time is up. `out_go_on` is false if the client
 * has left or the server is stopping. RC_BUSY if there is no room for another waiter. */
MUST_CHECK enum rc request_wait(struct request *req, int wake_fd, int64_t duration_ms, bool *out_go_on,
                                struct err *err);
/* After a wait: refuses if the caller's token or session has ended meanwhile. */
MUST_CHECK enum rc request_check_caller(const struct request *req, struct err *err);
