/* Asking who one is, and signing a browser in and out. */
#include "server/api/access.h"
#include "server/api/identify.h"
#include "server/api/views.h"
#include "server/http/reply.h"

static enum rc reply_caller(struct request *req, const struct caller *caller)
{
    const struct access *access = req->context;
    json_t *projects = caller->all_projects ? json_pack("[s]", "*") : strings_to_json(&caller->projects);
    return reply_json(req, 200,
                      json_pack("{s:o, s:s?, s:o, s:b, s:b, s:b}", "name", json_from_text(caller->name), "role",
                                caller->role >= SCOPE_READ ? scope_name(caller->role) : NULL, "projects", projects,
                                "gated", caller->gated, "anonymous", caller->anonymous, "auth",
                                access->mode == ACCESS_TOKENS));
}

static enum rc get_whoami(struct request *req, struct err *err)
{
    (void)err;
    return reply_caller(req, &req->caller);
}

static void set_cookie(struct request *req, const char *secret, int lifetime_s)
{
    bool secure = text_starts(req->base_url, "https:") || text_equal(request_header(req, "X-Forwarded-Proto"), "https");
    reply_header(req, "Set-Cookie", SESSION_COOKIE "=%s; Path=/; Max-Age=%d; HttpOnly; SameSite=Strict%s", secret,
                 lifetime_s, secure ? "; Secure" : "");
    reply_header(req, "Cache-Control", "no-store");
}

static enum rc post_session(struct request *req, struct err *err)
{
    const struct access *access = req->context;
    const char *token = NULL;
    const struct field fields[] = { { .name = "token", .type = FIELD_TEXT, .target = &token, .required = true },
                                    { 0 } };
    if (api_check_origin(req, err) || request_fields(req, fields, err))
        return err->code;
    if (access->mode != ACCESS_TOKENS)
        return reply_caller(req, &req->caller);

    const char *secret = NULL;
    if (access_open_session(access, req->arena, token, &secret, &req->caller, err))
        return err->code;
    set_cookie(req, secret, SESSION_LIFETIME_S);
    return reply_caller(req, &req->caller);
}

static enum rc delete_session(struct request *req, struct err *err)
{
    const char *secret = request_cookie(req, SESSION_COOKIE);
    if (secret && access_close_session(req->context, req->arena, secret, err))
        return err->code;
    set_cookie(req, "", 0);
    return reply_empty(req, 204);
}

const struct route session_routes[] = {
    { .method = "GET",
      .path = "/v1/whoami",
      .scope = SCOPE_PUBLIC,
      .handle = get_whoami,
      .summary = "Who the server takes the caller for, and what they may do",
      .returns = "200:Caller" },
    { .method = "POST",
      .path = "/v1/session",
      .scope = SCOPE_PUBLIC,
      .body = BODY_BUFFERED,
      .max_body_bytes = 4 * KIB,
      .handle = post_session,
      .summary = "Trade a token for a browser's session cookie",
      .takes = "SignIn",
      .returns = "200:Caller" },
    { .method = "DELETE",
      .path = "/v1/session",
      .scope = SCOPE_PUBLIC,
      .handle = delete_session,
      .summary = "End the cookie's session",
      .returns = "204" },
    { 0 },
};
