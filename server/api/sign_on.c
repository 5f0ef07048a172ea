/* The two addresses that a browser visits for single sign-on: one sends it to the provider, which sends it to the
 * other. */
#include "server/access/sign_on.h"

#include <string.h>

#include "server/api/access.h"
#include "server/http/reply.h"

/* Each sign-in has its own, so that two tabs do not undo each other. It is Lax, since the browser comes back from
 * another site. */
static struct cookie ticket_cookie(struct arena *arena, const char *state)
{
    return (struct cookie){ .name = arena_printf(arena, "ckptd_sign_on_%.8s", state ? state : ""),
                            .path = SIGN_ON_PATH,
                            .same_site = "Lax" };
}

static const char *callback_url(const struct request *req)
{
    return arena_printf(req->arena, "%s" SIGN_ON_CALLBACK_PATH, req->base_url);
}

static enum rc get_sign_on(struct request *req, struct err *err)
{
    struct sign_on_start start;
    if (sign_on_begin(req->context, req->arena, callback_url(req), request_query(req, "next"), &start, err))
        return err->code;
    struct cookie cookie = ticket_cookie(req->arena, start.state);
    api_set_cookie(req, &cookie, start.ticket, SIGN_ON_LIFETIME_S);
    reply_header(req, "Cache-Control", "no-store");
    reply_header(req, "Location", "%s", start.url);
    return reply_empty(req, 302);
}

static enum rc get_callback(struct request *req, struct err *err)
{
    struct cookie cookie = ticket_cookie(req->arena, request_query(req, "state"));
    const struct sign_on_return back = {
        .redirect_url = callback_url(req),
        .ticket = request_cookie(req, cookie.name),
        .state = request_query(req, "state"),
        .issuer = request_query(req, "iss"),
        .code = request_query(req, "code"),
        .error = request_query(req, "error"),
        .error_description = request_query(req, "error_description"),
    };
    const char *session = NULL;
    const char *page = NULL;
    if (sign_on_finish(req->context, req->arena, &back, &session, &page, err))
        return err->code;
    api_set_session(req, session, PERSON_SESSION_LIFETIME_S);
    api_set_cookie(req, &cookie, "", 0);
    reply_header(req, "Location", "%s", page);
    return reply_empty(req, 302);
}

void sign_on_render_error(struct request *req, const struct err *err)
{
    const char *accept = request_header(req, "Accept");
    if (!accept || !strstr(accept, "text/html"))
        return;
    const char *text = arena_printf(req->arena, "Signing in failed: %s.\n\n%s\n\nThe sign-in page is %s/ui/sign-in\n",
                                    err->message, err->hint, req->base_url);
    reply_bytes(req, rc_status(err->code), "text/plain; charset=utf-8", text, strlen(text));
}

const struct route sign_on_routes[] = {
    { .method = "GET",
      .path = SIGN_ON_PATH,
      .scope = SCOPE_PUBLIC,
      .query = "next",
      .handle = get_sign_on,
      .summary = "Send a browser to the sign-on provider",
      .returns = "302" },
    { .method = "GET",
      .path = SIGN_ON_CALLBACK_PATH,
      .scope = SCOPE_PUBLIC,
      .query = "*",
      .handle = get_callback,
      .summary = "Take a browser back from the provider, and give it a session",
      .returns = "302" },
    { 0 },
};
