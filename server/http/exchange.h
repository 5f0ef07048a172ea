/* Private to this folder: one request and its reply, from the headers to the last byte. */
#pragma once

#include <microhttpd.h>
#include <stdatomic.h>

#include "common/lines.h"
#include "server/http/budget.h"
#include "server/http/clients.h"
#include "server/http/reply.h"
#include "server/http/router.h"
#include "server/http/uri.h"

struct http_server {
    struct arena *arena;
    const struct http_config *config;
    struct MHD_Daemon *daemon;
    int listen_fd;
    const char *url;
    struct router router;
    struct clients *clients;
    struct route_traffic *traffic;
    atomic_bool draining;
    int draining_fd;      /* can be read once `draining` is set */
    struct lines **turns; /* one for each of the router's rows */
    struct budget *budget;
    _Atomic uint64_t disk_bytes; /* what the writes that are being handled may take of the database's disk */
};

struct header {
    const char *name;
    const char *value;
};

struct headers {
    struct header *items;
    size_t count;
};

/* Fills up to `capacity` bytes at `position` of the reply's body. Filling none ends a body of unknown size. */
typedef enum rc reply_fill_fn(void *context, uint64_t position, char *out, size_t capacity, size_t *out_length,
                              struct err *err);

struct reply {
    unsigned status; /* 0: none yet */
    struct headers headers;
    uint64_t size;     /* may be SIZE_UNKNOWN with `fill` */
    const char *bytes; /* the body, unless `fill` makes it */
    reply_fill_fn *fill;
    enum rc (*prime)(void *context, struct err *err); /* the last chance to fail with a status */
    void *context;
    size_t piece_bytes;
};

struct exchange {
    struct request req;
    struct http_server *server;
    struct MHD_Connection *connection;
    struct client *client;
    const struct router_entry *entry; /* NULL until routed */
    struct query query;
    int64_t began_us;
    const char *crowd; /* the run or project that it is for, or NULL */
    struct line *turn;
    bool has_waited;

    uint64_t body_size;
    bool expects_continue;
    bool bad_framing; /* the end of the body cannot be found, so the connection must close */
    struct buf body;
    struct share share; /* of the server's budget: for the body, and for the next two */
    uint64_t parsed_bytes;
    uint64_t built_bytes;
    uint64_t disk_bytes;
    uint64_t received_bytes;
    uint64_t sent_bytes;

    struct reply reply;
    struct headers fixed_headers; /* these survive a failure */
    struct err err;               /* why it failed, for the log */
    bool queued;
    int64_t interrupted_ms; /* when the reply was written past libmicrohttpd, or 0 */
};

/* exchange.c: libmicrohttpd's callbacks, and brackets around our own work that stop its clock. */
enum MHD_Result exchange_step(void *server, struct MHD_Connection *connection, const char *url, const char *method,
                              const char *version, const char *upload, size_t *upload_size, void **state);
void exchange_completed(void *server, struct MHD_Connection *connection, void **state,
                        enum MHD_RequestTerminationCode how);
struct client *exchange_client(struct MHD_Connection *connection);
void exchange_work_begins(struct exchange *exchange);
void exchange_work_ends(struct exchange *exchange, size_t moved_bytes);

/* admit.c: everything that can be decided from the headers. */
MUST_CHECK enum rc exchange_admit(struct exchange *exchange, const char *version, struct err *err);

/* body.c: bodies that the route does not stream. */
MUST_CHECK enum rc body_check_size(const struct exchange *exchange, uint64_t size, struct err *err);
MUST_CHECK enum rc body_take(struct exchange *exchange, const char *bytes, size_t length, struct err *err);
MUST_CHECK enum rc body_finish(const struct exchange *exchange, struct err *err);
MUST_CHECK enum rc body_claim_parsing(struct exchange *exchange, struct err *err);
/* The first frees the bytes of a refused body. The second ends the share, once the request's arena is freed. */
void body_drop(struct exchange *exchange);
void body_release(struct exchange *exchange);

/* room.c: room on the database's disk, for the routes that need it. */
MUST_CHECK enum rc room_check(struct exchange *exchange, struct err *err);
MUST_CHECK enum rc room_claim_for_body(struct exchange *exchange, struct err *err);
void room_release(struct exchange *exchange);

/* waiting.c: brackets around work that may use the database. They do nothing unless the route `waits`. */
struct lines **turns_new(struct arena *arena, const struct router *router, unsigned turns_per_row);
MUST_CHECK enum rc turn_take(struct exchange *exchange, struct err *err);
void turn_end(struct exchange *exchange);

/* reply.c */
void headers_add(struct arena *arena, struct headers *headers, const char *name, const char *value);

/* failure.c: replaces the reply by one that describes `exchange->err`. */
void exchange_fail(struct exchange *exchange);

/* send.c */
enum MHD_Result exchange_send(struct exchange *exchange);
/* Writes the reply straight to the connection, for a client that is still sending. */
void exchange_interrupt(struct exchange *exchange);

/* traffic.c */
struct route_traffic *traffic_new(struct arena *arena, const struct router *router);
void traffic_record(const struct exchange *exchange, bool delivered);
