/* Turning an error into a reply. What is only for the log stays out of it, and every one gets a hint. */
#include "server/http/exchange.h"

enum {
    DEFAULT_RETRY_AFTER_S = 2
};

/* What a client hears in place of a message that may name files, hosts or SQL; NULL if it may hear the real one. */
static const char *general_message(enum rc code)
{
    switch (code) {
    case RC_INTERNAL:
        return "the server hit an error of its own";
    case RC_IO:
        return "the server cannot reach its storage";
    case RC_DATABASE:
        return "the server cannot reach its database";
    case RC_NETWORK:
        return "the server cannot reach a service that it depends on";
    default:
        return NULL;
    }
}

static void add_general_hint(const struct request *req, struct err *err)
{
    switch (rc_status(err->code)) {
    case MHD_HTTP_SERVICE_UNAVAILABLE:
        err_hint(err,
                 "Send the same request again shortly (curl --retry 10). If this lasts, look for request %s in "
                 "the server's log.",
                 req->id);
        break;
    case MHD_HTTP_INTERNAL_SERVER_ERROR:
        err_hint(err, "Look for request %s in the server's log.", req->id);
        break;
    case MHD_HTTP_INSUFFICIENT_STORAGE:
        err_hint(err, "Free some space on the server, or delete checkpoints, then send the same request again.");
        break;
    default:
        err_hint(err, "%s/openapi.json describes what each route takes.", req->base_url);
    }
}

static void render_standard(struct request *req, const struct err *err)
{
    json_t *error = json_pack("{s:s, s:o, s:o}", "code", rc_name(err->code), "message", json_from_text(err->message),
                              "hint", json_from_text(err->hint));
    if (err->detail)
        json_object_update_missing(error, err->detail);
    reply_json(req, rc_status(err->code), json_pack("{s:o}", "error", error));
}

static void add_status_headers(struct exchange *exchange, const struct err *err)
{
    struct request *req = &exchange->req;
    struct headers *headers = &exchange->fixed_headers;
    unsigned status = exchange->reply.status;
    if (status == MHD_HTTP_SERVICE_UNAVAILABLE || err->retry_after_s)
        headers_add(req->arena, headers, "Retry-After",
                    arena_printf(req->arena, "%u", err->retry_after_s ? err->retry_after_s : DEFAULT_RETRY_AFTER_S));
    if (status == MHD_HTTP_UNAUTHORIZED) {
        /* wget and urllib send a password only when asked for Basic; a page's script would get a login box for it. */
        const char *mode = request_header(req, "Sec-Fetch-Mode");
        bool from_script = request_header(req, "X-Requested-With") || (mode && !text_equal(mode, "navigate"));
        headers_add(req->arena, headers, "WWW-Authenticate",
                    from_script ? "Bearer realm=\"ckptd\"" : "Basic realm=\"ckptd\", Bearer realm=\"ckptd\"");
    }
}

void exchange_fail(struct exchange *exchange)
{
    struct request *req = &exchange->req;
    AUTO_ERR struct err shown = { 0 };
    const char *general = general_message(exchange->err.code);
    if (general)
        err_set(&shown, exchange->err.code, "%s", general);
    else
        err_copy(&shown, &exchange->err);
    shown.retry_after_s = exchange->err.retry_after_s;
    if (!shown.hint[0])
        add_general_hint(req, &shown);

    if (req->route && req->route->failed)
        req->route->failed(req, &shown);
    exchange->reply = (struct reply){ 0 };
    if (exchange->entry && exchange->entry->table->render_error)
        exchange->entry->table->render_error(req, &shown);
    if (!exchange->reply.status)
        render_standard(req, &shown);
    add_status_headers(exchange, &shown);
}
