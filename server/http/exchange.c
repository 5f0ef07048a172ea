/* libmicrohttpd calls exchange_step once with the headers, once for each piece of the body, and once more at its end.
 * It takes a reply only in the first call, which costs the connection, or in the last. */
#include "server/http/exchange.h"

#include <poll.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/failpoint.h"
#include "common/random.h"

enum {
    REQUEST_ID_DIGITS = 16,
    /* A refused body with no more than this to come is read to its end, which keeps the connection. */
    DRAIN_MAX_BYTES = 1 << 20,
    /* How long a client that was refused in mid-body may go on sending. Some read only once they have sent it all. */
    LINGER_MS = 60 * 1000,
};

struct client *exchange_client(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void exchange_work_begins(struct exchange *exchange)
{
    MHD_set_connection_option(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    client_work_begins(exchange->client);
}

void exchange_work_ends(struct exchange *exchange, size_t moved_bytes)
{
    int64_t timeout_ms = exchange->server->config->stall_timeout_ms;
    if (exchange->interrupted_ms && timeout_ms > LINGER_MS)
        timeout_ms = LINGER_MS;
    client_work_ends(exchange->client, moved_bytes);
    MHD_set_connection_option(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)(timeout_ms / 1000));
}

static struct exchange *exchange_new(struct http_server *server, struct MHD_Connection *connection, const char *method)
{
    struct arena *arena = arena_new();
    struct exchange *exchange = xcalloc(1, sizeof *exchange);
    exchange->server = server;
    exchange->connection = connection;
    exchange->client = exchange_client(connection);
    exchange->began_us = clock_monotonic_us();
    exchange->req = (struct request){
        .arena = arena,
        .id = random_hex(ARENA_NEW(arena, char, REQUEST_ID_DIGITS + 1), REQUEST_ID_DIGITS),
        .method = arena_strdup(arena, method),
        .path = "",
        .base_url = server->url,
        .exchange = exchange,
    };
    return exchange;
}

static void settle(struct exchange *exchange, enum rc rc)
{
    if (rc == RC_OK) {
        /* A handler may have recovered from an error. */
        err_clear(&exchange->err);
        exchange->err.code = RC_OK;
        return;
    }
    if (exchange->err.code == RC_OK)
        err_set(&exchange->err, rc, "%s", rc_name(rc));
    exchange_fail(exchange);
    body_drop(exchange);
}

/* Lets a client that is sending a long body hear of its refusal now. */
static void interrupt_if_refused(struct exchange *exchange)
{
    if (exchange->reply.status >= MHD_HTTP_BAD_REQUEST && !exchange->interrupted_ms &&
        exchange->body_size - exchange->received_bytes > DRAIN_MAX_BYTES)
        exchange_interrupt(exchange);
}

static enum rc prime_reply(struct exchange *exchange, struct err *err)
{
    const struct reply *reply = &exchange->reply;
    if (!reply->status)
        return err_set(err, RC_INTERNAL, "the handler of %s gave no reply", exchange->req.route->path);
    return reply->prime && !text_equal(exchange->req.method, "HEAD") ? reply->prime(reply->context, err) : RC_OK;
}

static enum MHD_Result send_reply(struct exchange *exchange)
{
    if (exchange->err.code == RC_OK)
        settle(exchange, prime_reply(exchange, &exchange->err));
    return exchange_send(exchange);
}

/* A client waits only so long for 100 Continue. Closing on one that has started to send could lose the reply. */
static bool client_is_waiting(const struct exchange *exchange)
{
    struct pollfd incoming = { .fd = client_fd(exchange->client), .events = POLLIN };
    return exchange->expects_continue && poll(&incoming, 1, 0) == 0;
}

static enum MHD_Result take_headers(struct exchange *exchange, const char *version)
{
    struct request *req = &exchange->req;
    enum rc rc = exchange_admit(exchange, version, &exchange->err);
    if (rc == RC_OK && req->route->begin)
        rc = req->route->begin(req, &exchange->err);
    settle(exchange, rc);

    if (exchange->reply.status && (exchange->bad_framing || client_is_waiting(exchange)))
        return send_reply(exchange);
    /* libmicrohttpd is about to send 100 Continue, which must come before any reply. */
    if (!exchange->expects_continue)
        interrupt_if_refused(exchange);
    return MHD_YES;
}

static enum MHD_Result take_piece(struct exchange *exchange, const char *bytes, size_t length)
{
    struct request *req = &exchange->req;
    exchange->received_bytes += length;
    if (exchange->interrupted_ms)
        return clock_monotonic_ms() - exchange->interrupted_ms < LINGER_MS ? MHD_YES : MHD_NO;

    if (!exchange->reply.status)
        settle(exchange, req->route->body == BODY_STREAM ? req->route->chunk(req, bytes, length, &exchange->err)
                                                         : body_take(exchange, bytes, length, &exchange->err));
    interrupt_if_refused(exchange);
    return MHD_YES;
}

static enum rc handle(struct exchange *exchange, struct err *err)
{
    struct request *req = &exchange->req;
    enum rc rc = body_finish(exchange, err);
    if (rc == RC_OK)
        rc = room_claim_for_body(exchange, err);
    if (rc == RC_OK)
        rc = turn_take(exchange, err);
    if (rc == RC_OK)
        rc = req->route->handle(req, err);
    if (rc != RC_OK && err->outdated && text_equal(req->route->method, "GET")) {
        err_clear(err);
        rc = req->route->handle(req, err);
    }
    turn_end(exchange);
    room_release(exchange);
    /* The work is done, and the client has not heard of it. */
    return rc == RC_OK ? failpoint("http.handled", err) : rc;
}

static enum MHD_Result take_end(struct exchange *exchange)
{
    if (exchange->interrupted_ms)
        return MHD_NO;
    if (!exchange->reply.status)
        settle(exchange, handle(exchange, &exchange->err));
    return send_reply(exchange);
}

enum MHD_Result exchange_step(void *server, struct MHD_Connection *connection, const char *url, const char *method,
                              const char *version, const char *upload, size_t *upload_size, void **state)
{
    (void)url; /* already decoded, which loses the difference between / and %2F */
    bool first = !*state;
    if (first)
        *state = exchange_new(server, connection, method);
    struct exchange *exchange = *state;
    size_t length = *upload_size;
    *upload_size = 0;
    if (exchange->queued)
        return MHD_YES;

    exchange_work_begins(exchange);
    enum MHD_Result result;
    if (first)
        result = take_headers(exchange, version);
    else
        result = length ? take_piece(exchange, upload, length) : take_end(exchange);
    exchange_work_ends(exchange, length ? length : SIZE_MAX);
    return result;
}

void exchange_completed(void *server, struct MHD_Connection *connection, void **state,
                        enum MHD_RequestTerminationCode how)
{
    (void)server;
    struct exchange *exchange = TAKE(*state);
    if (!exchange)
        return;

    struct client *client = exchange->client;
    traffic_record(exchange, how == MHD_REQUEST_TERMINATED_COMPLETED_OK || exchange->interrupted_ms);
    client_work_begins(client);
    arena_free(exchange->req.arena);
    body_release(exchange);
    err_clear(&exchange->err);
    free(exchange);
    client_work_ends(client, 0);
    client_end_request(client);
    /* Between requests the watchdog keeps the time. */
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
}
