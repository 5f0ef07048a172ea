/* Asking who one is, and signing a browser in and out. */
#include "server/api/access.h"
#include "server/api/identify.h"
#include "server/api/views.h"
#include "server/http/reply.h"

static enum rc reply_caller(struct request *req, const struct caller *caller)
{
    const struct access *access = req->context;
    struct strings projects = caller_projects(req->arena, caller, caller->role);
    json_t *body =
        json_pack("{s:o, s:s?, s:o, s:b, s:b, s:b}", "name", json_from_text(caller->name), "role",
                  caller->role >= SCOPE_READ ? scope_name(caller->role) : NULL, "projects", strings_to_json(&projects),
                  "gated", caller->gated, "anonymous", caller->anonymous, "auth", access->mode == ACCESS_TOKENS);
    if (caller->token_id)
        json_object_set_new(body, "token_id", json_string(caller->token_id));
    if (access->sign_on)
        json_object_set_new(body, "sign_on",
                            json_pack("{s:o, s:I}", "url",
                                      json_from_text(arena_printf(req->arena, "%s" SIGN_ON_PATH, req->base_url)),
                                      "token_ttl_s", (json_int_t)(access->personal_ttl_ms / 1000)));
    if (caller_is_person(caller))
        json_object_set_new(
            body, "person",
            json_pack("{s:s, s:o}", "id", caller->person_id, "rights", rights_to_json(req->arena, caller)));
    return reply_json(req, 200, body);
}

static enum rc get_whoami(struct request *req, struct err *err)
{
    (void)err;
    return reply_caller(req, &req->caller);
}

void api_set_cookie(struct request *req, const struct cookie *cookie, const char *value, int lifetime_s)
{
    bool secure = text_starts(req->base_url, "https:") || text_equal(request_header(req, "X-Forwarded-Proto"), "https");
    reply_header(req, "Set-Cookie", "%s=%s; Path=%s; Max-Age=%d; HttpOnly; SameSite=%s%s", cookie->name, value,
                 cookie->path, lifetime_s, cookie->same_site, secure ? "; Secure" : "");
}

void api_set_session(struct request *req, const char *secret, int lifetime_s)
{
    api_set_cookie(req, &(struct cookie){ .name = SESSION_COOKIE, .path = "/", .same_site = "Strict" }, secret,
                   lifetime_s);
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
    api_set_session(req, secret, SESSION_LIFETIME_S);
    return reply_caller(req, &req->caller);
}

static enum rc delete_session(struct request *req, struct err *err)
{
    const char *secret = request_cookie(req, SESSION_COOKIE);
    if (secret && access_close_session(req->context, req->arena, secret, err))
        return err->code;
    api_set_session(req, "", 0);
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
