#include "server/api/identify.h"

#include <string.h>
#include <strings.h>

#include "server/access/access.h"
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
    if (origin)
        return strcasecmp(origin, req->base_url) != 0 && !(host && strcasecmp(authority_of(origin), host) == 0);
    /* An image or a script has no Origin. A link that somebody follows is welcome. */
    return text_equal(request_header(req, "Sec-Fetch-Site"), "cross-site") &&
           !text_equal(request_header(req, "Sec-Fetch-Dest"), "document");
}

enum rc api_check_origin(const struct request *req, struct err *err)
{
    if (!from_foreign_page(req))
        return RC_OK;
    err_set(err, RC_FORBIDDEN, "the request comes from a page of another site");
    return err_hint(err, "Use the pages at %s/ui/. Behind a proxy, give ckptd its outside address with --public-url.",
                    req->base_url);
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
    return api_check_origin(req, err);
}

static bool is_write(const struct request *req)
{
    return !text_equal(req->route->method, "GET");
}

static const char *basic_password(struct arena *arena, const char *encoded)
{
    AUTO_BUF struct buf pair = { 0 };
    const char *colon = base64_decode(&pair, encoded, strlen(encoded)) ? strchr(buf_text(&pair), ':') : NULL;
    return colon ? arena_strdup(arena, colon + 1) : NULL;
}

static enum rc identify_by_header(const struct access *access, struct request *req, struct err *err)
{
    const char *basic = request_credentials(req, "Basic");
    const char *secret = basic ? basic_password(req->arena, basic) : request_credentials(req, "Bearer");
    /* Hugging Face clients send their user's token for the Hub to any endpoint. */
    if (access->anonymous_read && !(secret && access_token_digits(secret)))
        return RC_OK;
    if (!secret) {
        err_set(err, RC_UNAUTHORIZED, "the Authorization header holds no token");
        return err_hint(err, "Send Authorization: Bearer TOKEN, or the token as the password of Basic. If it comes "
                             "from a shell variable, check that the variable is set.");
    }
    /* A browser remembers a Basic password, and sends it for any page that asks. */
    if (basic && is_write(req) && api_check_origin(req, err))
        return err->code;
    return access_by_token(access, req->arena, secret, &req->caller, err);
}

static enum rc identify_by_cookie(const struct access *access, struct request *req, const char *secret, struct err *err)
{
    struct caller caller;
    /* A browser keeps sending a session that has ended, and must still reach the page that starts another. */
    if (access_by_session(access, req->arena, secret, &caller, err))
        return err->code == RC_UNAUTHORIZED ? RC_OK : err->code;
    if (is_write(req) && api_check_origin(req, err))
        return err->code;
    /* No form can send this header, and no other site's script may. */
    if (is_write(req) && !request_header(req, "X-Requested-With")) {
        err_set(err, RC_FORBIDDEN, "a write that is signed by the session cookie needs the header X-Requested-With");
        return err_hint(err, "Add X-Requested-With: ckptd, or send the token as Authorization: Bearer TOKEN.");
    }
    req->caller = caller;
    return RC_OK;
}

static enum rc identify_by_secret(const struct access *access, struct request *req, struct err *err)
{
    req->caller = access_anonymous_caller(access);
    /* Probes and static pages are the same for everybody, and must not depend on the database or a good token. */
    const struct route *route = req->route;
    if (route->scope == SCOPE_PUBLIC && !text_starts(route->path, "/v1/") && !text_starts(route->path, "/api/"))
        return RC_OK;

    const char *header = request_header(req, "Authorization");
    const char *cookie = request_cookie(req, SESSION_COOKIE);
    if (header ? identify_by_header(access, req, err) : cookie && identify_by_cookie(access, req, cookie, err))
        return err->code;

    /* A token never reads less than no token would. */
    req->caller.reads_all = access->anonymous_read;
    return RC_OK;
}

enum rc api_identify(void *context, struct request *req, struct err *err)
{
    const struct access *access = context;
    if (access->mode == ACCESS_TOKENS)
        return identify_by_secret(access, req, err);
    if (access->mode == ACCESS_LOCAL && check_local(req, err))
        return err->code;
    req->caller = access_local_caller;
    return RC_OK;
}
