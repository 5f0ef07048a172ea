/* Bodies that are held in memory, within a limit for each and a budget for all together. */
#include <string.h>

#include "common/json_scan.h"
#include "server/http/exchange.h"

enum {
    /* Room for the `{}` that some clients send with every POST. */
    STRAY_BODY_MAX_BYTES = 16,
    /* A value that is stored, such as a checkpoint's meta, may be parsed again for the write and for its reply. */
    DEFAULT_TREES = 3,
    /* Its text is written out for the database and for the reply. */
    TEXT_COPIES = 2,
};

/* On our own routes an unread body could be a lost instruction, such as a dry run. Other protocols send what they like.
 */
static bool body_is_ignored(const struct exchange *exchange)
{
    return exchange->req.route->body == BODY_NONE && exchange->entry->table->render_error;
}

static enum rc refuse_stray_body(const struct route *route, struct err *err)
{
    err_set(err, RC_BAD_REQUEST, "%s %s takes no body", route->method, route->path);
    if (!route->query || !*route->query)
        return err_hint(err, "Send the request without one.");
    return err_hint(err, "Put its options in the query instead: %s.", route->query);
}

static enum rc check_limit(const struct exchange *exchange, uint64_t size, struct err *err)
{
    const struct route *route = exchange->req.route;
    uint64_t limit = route->max_body_bytes ? route->max_body_bytes : exchange->server->config->max_json_bytes;
    if (size <= limit)
        return RC_OK;
    char limit_text[NUMBER_TEXT_SIZE];
    err_set(err, RC_TOO_LARGE, "the body is over this route's limit of %s", format_size(limit, limit_text));
    return err_hint(err, "Send less in each request%s. Files go to …/checkpoints/STEP/files/PATH.",
                    route->max_body_bytes ? "" : ", or raise the server's --max-json-size");
}

enum rc body_check_size(const struct exchange *exchange, uint64_t size, struct err *err)
{
    const struct route *route = exchange->req.route;
    if (route->body == BODY_STREAM || body_is_ignored(exchange))
        return RC_OK;
    if (route->body == BODY_NONE)
        return size > STRAY_BODY_MAX_BYTES ? refuse_stray_body(route, err) : RC_OK;
    return check_limit(exchange, size, err);
}

static enum rc claim(struct exchange *exchange, uint64_t body_bytes, struct err *err)
{
    return budget_raise(exchange->server->budget, &exchange->share,
                        body_bytes + exchange->parsed_bytes + exchange->built_bytes, err);
}

static enum rc keep(struct exchange *exchange, const void *bytes, size_t length, struct err *err)
{
    if (claim(exchange, exchange->body.length + length, err))
        return err->code;
    buf_add(&exchange->body, bytes, length);
    return RC_OK;
}

enum rc body_take(struct exchange *exchange, const char *bytes, size_t length, struct err *err)
{
    if (body_is_ignored(exchange))
        return RC_OK;
    return body_check_size(exchange, exchange->received_bytes, err) ? err->code : keep(exchange, bytes, length, err);
}

enum rc request_keep_body(struct request *req, const void *bytes, size_t length, struct err *err)
{
    struct exchange *exchange = req->exchange;
    uint64_t size = exchange->body_size == SIZE_UNKNOWN ? exchange->received_bytes : exchange->body_size;
    return check_limit(exchange, size, err) ? err->code : keep(exchange, bytes, length, err);
}

enum rc request_claim_memory(struct request *req, uint64_t bytes, struct err *err)
{
    struct exchange *exchange = req->exchange;
    uint64_t before = exchange->built_bytes;
    exchange->built_bytes = max_u64(before, bytes);
    if (claim(exchange, exchange->body.length, err) == RC_OK)
        return RC_OK;
    exchange->built_bytes = before;
    return err->code;
}

static enum rc claim_for(void *req, uint64_t bytes, struct err *err)
{
    return request_claim_memory(req, bytes, err);
}

struct memory_grant request_memory_grant(struct request *req)
{
    return (struct memory_grant){ claim_for, req };
}

enum rc body_claim_parsing(struct exchange *exchange, struct err *err)
{
    const struct buf *body = &exchange->body;
    unsigned trees = exchange->req.route->json_trees ? exchange->req.route->json_trees : DEFAULT_TREES;
    exchange->parsed_bytes += trees * json_parse_cost(body->data, body->length) + TEXT_COPIES * body->length;
    return claim(exchange, body->length, err);
}

enum rc body_finish(const struct exchange *exchange, struct err *err)
{
    const struct route *route = exchange->req.route;
    if (route->body == BODY_NONE && strspn(buf_text(&exchange->body), "{} \t\r\n") != exchange->body.length)
        return refuse_stray_body(route, err);
    return RC_OK;
}

void body_drop(struct exchange *exchange)
{
    uint64_t kept_bytes = exchange->share.bytes - exchange->body.length;
    buf_free(&exchange->body);
    budget_lower(exchange->server->budget, &exchange->share, kept_bytes);
}

void body_release(struct exchange *exchange)
{
    buf_free(&exchange->body);
    budget_lower(exchange->server->budget, &exchange->share, 0);
}
