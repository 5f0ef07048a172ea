/* Which requests need room on the database's disk, and how much those that are being handled may take of it. */
#include "server/http/exchange.h"

/* A manifest's rows, indexes and WAL take this many times its text, and other bodies less. */
enum {
    DISK_PER_BODY_BYTE = 8
};

static bool needs_room(const struct exchange *exchange)
{
    const struct route *route = exchange->req.route;
    bool is_for_writers = route->checks_role || (route->scope != SCOPE_PUBLIC && route->scope != SCOPE_READ);
    return exchange->server->config->check_room && !route->when_full && is_for_writers &&
           !text_equal(route->method, "GET") && !text_equal(route->method, "DELETE");
}

enum rc room_check(struct exchange *exchange, struct err *err)
{
    const struct http_config *config = exchange->server->config;
    return needs_room(exchange) ? config->check_room(config->room_context, &exchange->req, 0, err) : RC_OK;
}

enum rc request_claim_disk(struct request *req, uint64_t bytes, struct err *err)
{
    struct exchange *exchange = req->exchange;
    const struct http_config *config = exchange->server->config;
    if (!needs_room(exchange))
        return RC_OK;
    /* Counting comes first, so that two writes cannot both be given the last of the room. */
    exchange->disk_bytes += bytes;
    uint64_t all_bytes = atomic_fetch_add(&exchange->server->disk_bytes, bytes) + bytes;
    if (config->check_room(config->room_context, req, all_bytes, err) == RC_OK)
        return RC_OK;
    room_release(exchange);
    return err->code;
}

enum rc room_claim_for_body(struct exchange *exchange, struct err *err)
{
    if (exchange->req.route->body != BODY_BUFFERED)
        return RC_OK;
    return request_claim_disk(&exchange->req, DISK_PER_BODY_BYTE * exchange->body.length, err);
}

void room_release(struct exchange *exchange)
{
    exchange->server->disk_bytes -= exchange->disk_bytes;
    exchange->disk_bytes = 0;
}
