#include "server/api/identify.h"

#include <string.h>
#include <strings.h>

#include "server/http/address.h"

#define USE_TOKENS_HINT "To serve others, start ckptd with --auth on, or with --auth off on a network that you trust."

/* The part of a URL after its scheme. */
static const char *authority_of(const char *url)
{
    const char *separator = strstr(url, "://");
    return separator ? separator + 3 : url;
}

/* Browsers say where the page that caused a request came from. Other clients say nothing, and pass. */
static bool from_foreign_page(const struct request *req)
{
    const char *origin = request_header(req, "Origin");
    const char *host = request_header(req, "Host");
    return origin && strcasecmp(origin, req->base_url) != 0 && !(host && strcasecmp(authority_of(origin), host) == 0);
}

static enum rc check_local(const struct request *req, struct err *err)
{
    static const char *const forwarding_headers[] = { "Forwarded",         "X-Forwarded-For", "X-Forwarded-Host",
                                                      "X-Forwarded-Proto", "X-Real-IP",       "Via" };
    for (size_t i = 0; i < COUNT_OF(forwarding_headers); i++) {
        if (request_header(req, forwarding_headers[i])) {
            err_set(err, RC_FORBIDDEN, "this server has no tokens, so it refuses forwarded requests (%s)",
                    forwarding_headers[i]);
            return err_hint(err, USE_TOKENS_HINT);
        }
    }

    /* A page can point its own name at 127.0.0.1, and is then its own origin. */
    const char *host = request_header(req, "Host");
    struct address address;
    if (host && !(address_split(req->arena, host, &address) && address_is_loopback(address.host))) {
        err_set(err, RC_FORBIDDEN, "this server has no tokens, so it answers only as localhost, not as '%s'", host);
        return err_hint(err, "Use localhost or 127.0.0.1 in the URL. " USE_TOKENS_HINT);
    }
    if (from_foreign_page(req)) {
        err_set(err, RC_FORBIDDEN, "this server has no tokens, so it refuses requests from other sites' pages");
        return err_hint(err, "Send the request without an Origin header, or from %s/ui/.", req->base_url);
    }
    return RC_OK;
}

enum rc api_identify(void *context, struct request *req, struct err *err)
{
    const struct gate *gate = context;
    if (gate->mode == GATE_LOCAL && check_local(req, err))
        return err->code;
    req->caller = (struct caller){ .name = "local", .role = SCOPE_ADMIN, .all_projects = true, .gated = true };
    return RC_OK;
}
