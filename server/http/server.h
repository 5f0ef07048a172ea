/* The HTTP server: a thread per connection, so handlers may block.
 * Order: start; drain; wait until http_server_active() is 0 or patience ends; stop. */
#pragma once

#include "server/http/request.h"

struct http_config {
    const char *listen;     /* HOST:PORT; port 0 picks a free one */
    const char *public_url; /* without a final `/`; NULL: by each request's Host */
    bool tls;               /* HTTPS, with the pair that certificate_use was given */

    uint64_t max_connections; /* requests served at once */
    uint64_t max_waiters;     /* besides those, requests on routes that wait */
    unsigned waiter_turns;    /* of one such route, how many work at once; 0 counts as 1 */
    uint64_t max_json_bytes;
    uint64_t max_json_depth;
    uint64_t body_memory_bytes; /* for all bodies together, and what is made of them */
    int64_t idle_timeout_ms;    /* until a request's headers are complete */
    int64_t stall_timeout_ms;   /* within a request, while the client moves no byte */

    struct route_table *tables;
    size_t table_count;

    /* Fills in req->caller once the route is known, or refuses. The dispatcher then holds the caller to the route's
     * scope. NULL admits only to public routes. */
    enum rc (*identify)(void *context, struct request *req, struct err *err);
    void *identify_context;

    /* Refuses a write unless `bytes` more fit on the database's disk. NULL admits all. */
    enum rc (*check_room)(void *context, struct request *req, uint64_t bytes, struct err *err);
    void *room_context;
};

struct http_server;

/* `config` must outlive the server. */
MUST_CHECK enum rc http_server_start(const struct http_config *config, struct http_server **out, struct err *err);
/* "http://HOST:PORT", with the port that was bound. */
const char *http_server_url(const struct http_server *server);
/* Whether a request that had begun by that time of the monotonic clock is still at work, and not just waiting. */
bool http_server_has_transfer(struct http_server *server, int64_t began_by_ms);
/* Refuses new connections and requests, and ends request_pause and request_wait. Running requests go on. */
void http_server_drain(struct http_server *server);
size_t http_server_active(struct http_server *server);
/* Cuts what is left and waits for its handlers. */
void http_server_stop(struct http_server *server);

/* Appends the counts and latencies by route of the server that took `req`, in Prometheus's text format. */
void http_write_traffic(const struct request *req, struct buf *out);
