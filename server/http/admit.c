/* What is decided before a body is read: framing, address, route, load, permission, query, size and disk, in order. */
#include <string.h>
#include <strings.h>

#include "server/http/address.h"
#include "server/http/exchange.h"

struct framing {
    unsigned headers; /* how many say where the body ends */
    const char *length;
    const char *encoding;
};

static enum MHD_Result note_framing(void *context, enum MHD_ValueKind kind, const char *name, const char *value)
{
    (void)kind;
    struct framing *framing = context;
    if (strcasecmp(name, "Content-Length") == 0)
        framing->length = value;
    else if (strcasecmp(name, "Transfer-Encoding") == 0)
        framing->encoding = value;
    else
        return MHD_YES;
    framing->headers++;
    return MHD_YES;
}

static enum rc read_framing(struct exchange *exchange, const char *version, struct err *err)
{
    struct framing framing = { 0 };
    MHD_get_connection_values(exchange->connection, MHD_HEADER_KIND, note_framing, &framing);
    uint64_t size = framing.encoding ? SIZE_UNKNOWN : 0;
    if (framing.headers > 1 || (framing.encoding && strcasecmp(framing.encoding, "chunked") != 0) ||
        (framing.length && (!parse_u64(framing.length, &size) || size == SIZE_UNKNOWN))) {
        exchange->bad_framing = true;
        err_set(err, RC_BAD_REQUEST, "Content-Length and Transfer-Encoding do not give the body one clear length");
        return err_hint(err, "Send either one Content-Length or Transfer-Encoding: chunked, not both.");
    }

    const char *expect = request_header(&exchange->req, "Expect");
    exchange->body_size = size;
    exchange->expects_continue =
        size && expect && strcasecmp(expect, "100-continue") == 0 && !text_equal(version, MHD_HTTP_VERSION_1_0);
    return RC_OK;
}

static enum rc read_host(struct exchange *exchange, struct err *err)
{
    struct request *req = &exchange->req;
    const struct http_config *config = exchange->server->config;
    const char *host = request_header(req, "Host");
    struct address address;
    /* The value ends up in hints that people paste into a shell. */
    if (host && (!address_split(req->arena, host, &address) || !*address.host)) {
        err_set(err, RC_BAD_REQUEST, "the Host header is not a host name or address");
        return err_hint(err, "Send Host: NAME or Host: NAME:PORT.");
    }
    if (config->public_url)
        req->base_url = config->public_url;
    else if (host)
        req->base_url = arena_printf(req->arena, "%s://%s", config->tls ? "https" : "http", host);
    return RC_OK;
}

/* Sets the request's path, and returns what follows the `?`. */
static const char *split_target(struct exchange *exchange)
{
    const char *target = client_target(exchange->client);
    /* A client that takes us for a proxy sends the whole URL. */
    if (text_starts(target, "http://") || text_starts(target, "https://")) {
        target = strchr(target, '/') + 2;
        target += strcspn(target, "/?");
    }
    size_t length = strcspn(target, "?");
    exchange->req.path = arena_printf(exchange->req.arena, "%s%.*s", *target == '/' ? "" : "/", (int)length, target);
    return target + length + (target[length] == '?');
}

static enum rc find_route(struct exchange *exchange, struct err *err)
{
    struct request *req = &exchange->req;
    const struct router *router = &exchange->server->router;
    if (uri_split_path(req->arena, req->path, &req->segments, err))
        return err->code;

    exchange->entry = router_find(router, req->method, &req->segments);
    if (!exchange->entry) {
        const char *allow = NULL;
        enum rc rc = router_explain(router, req->arena, req->method, &req->segments, &allow, err);
        if (allow)
            headers_add(req->arena, &exchange->fixed_headers, "Allow", allow);
        return rc;
    }
    req->route = exchange->entry->route;
    req->context = exchange->entry->table->context;
    return RC_OK;
}

static const char *crowd_of(const struct request *req)
{
    const char *project = request_param(req, "project");
    const char *run = request_param(req, "run");
    return project && run ? arena_printf(req->arena, "%s/%s", project, run) : project;
}

static enum rc find_room(struct exchange *exchange, struct err *err)
{
    const struct http_server *server = exchange->server;
    /* Counting comes first: a shutdown that sees no running request has then been seen by every later one. */
    exchange->crowd = crowd_of(&exchange->req);
    bool has_slot = client_begin_request(exchange->client, exchange->req.route, exchange->crowd);
    if (server->draining)
        err_set(err, RC_BUSY, "the server is shutting down");
    else if (!has_slot)
        err_set(err, RC_BUSY, "the server is at its limit of %llu requests at once (--max-connections)",
                (unsigned long long)server->config->max_connections);
    else
        return RC_OK;
    headers_add(exchange->req.arena, &exchange->fixed_headers, "Connection", "close");
    return err->code;
}

/* The registry checks each project that it is asked about. This refusal comes first, and so spares sending a body. */
static enum rc check_scope(struct request *req, struct err *err)
{
    enum scope scope = req->route->scope;
    const char *project = request_param(req, "project");
    if (req->route->for_people && caller_is_person(&req->caller))
        return RC_OK;
    if (caller_require(&req->caller, scope, project, err))
        return err->code;
    if (scope != SCOPE_ADMIN || project || req->route->checks_projects || req->caller.all_projects)
        return RC_OK;
    err_set(err, RC_FORBIDDEN, "this concerns the whole registry, and the token covers only some projects");
    return err_hint(err, FORBIDDEN_HINT);
}

static enum rc identify(struct request *req, struct err *err)
{
    const struct http_config *config = req->exchange->server->config;
    req->caller = (struct caller){ .name = "anonymous", .role = SCOPE_PUBLIC, .anonymous = true };
    if (config->identify && config->identify(config->identify_context, req, err))
        return err->code;
    return check_scope(req, err);
}

static enum rc authorize(struct exchange *exchange, struct err *err)
{
    if (turn_take(exchange, err))
        return err->code;
    enum rc rc = identify(&exchange->req, err);
    turn_end(exchange);
    return rc;
}

/* On a copy, since one wait may ask thousands of times. A token can only end, but a person can also lose a group. */
enum rc request_check_caller(const struct request *req, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct request again = *req;
    again.arena = arena;
    if (identify(&again, err))
        return err->code;
    if (caller_is_person(&req->caller) && !caller_includes(arena, &again.caller, &req->caller))
        return err_set(err, RC_BUSY, "your rights changed while this request waited");
    return RC_OK;
}

static enum rc check_body(const struct exchange *exchange, struct err *err)
{
    const char *encoding = request_header(&exchange->req, "Content-Encoding");
    if (exchange->body_size && encoding && strcasecmp(encoding, "identity") != 0) {
        err_set(err, RC_BAD_REQUEST, "the server does not decode Content-Encoding: %.40s", encoding);
        return err_hint(err, "Send the body as it should be read, without that header.");
    }
    return exchange->body_size == SIZE_UNKNOWN ? RC_OK : body_check_size(exchange, exchange->body_size, err);
}

enum rc exchange_admit(struct exchange *exchange, const char *version, struct err *err)
{
    struct arena *arena = exchange->req.arena;
    const char *query = split_target(exchange);
    if (read_framing(exchange, version, err) || read_host(exchange, err) || find_route(exchange, err) ||
        find_room(exchange, err) || authorize(exchange, err) || uri_parse_query(arena, query, &exchange->query, err) ||
        uri_check_query(arena, &exchange->query, &exchange->entry->query, err) || check_body(exchange, err) ||
        room_check(exchange, err))
        return err->code;
    return RC_OK;
}
