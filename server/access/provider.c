#include "server/access/provider.h"

#include <string.h>

#include "common/fetch.h"
#include "common/url.h"

#define AWAY_HINT "Try again later, or tell an admin. Tokens and open sessions work without the provider."

enum {
    TIMEOUT_MS = 15000,
    REPLY_MAX_BYTES = 1 << 20,
};

/* `what` names the thing that is asked for. */
static enum rc ask(struct arena *arena, const char *what, struct fetch_request request, json_t **out, struct err *err)
{
    struct fetch_response response;
    request.max_body_bytes = REPLY_MAX_BYTES;
    request.total_timeout_ms = TIMEOUT_MS;
    strings_add(arena, &request.headers, "Accept: application/json");
    if (fetch(arena, &request, &response, err)) {
        err_set(err, RC_UPSTREAM, "cannot get %s from the sign-on provider: %s", what, err->message);
        return err_hint(err, AWAY_HINT);
    }
    *out = json_parse_stored(arena, response.body);
    if (response.status == 200 && json_is_object(*out))
        return RC_OK;

    const char *code = json_member_text(*out, "error");
    const char *reason = json_member_text(*out, "error_description");
    if (!code) {
        err_set(err, RC_UPSTREAM, "the sign-on provider answered %u, and not with %s", response.status, what);
        return err_hint(err, AWAY_HINT " If it has never worked, check --oidc-issuer.");
    }
    err_set(err, RC_UPSTREAM, "the sign-on provider refused to give %s: %.100s (%.300s)", what, code,
            reason ? reason : "no reason given");
    return err_hint(err, text_equal(code, "invalid_grant")
                             ? "Sign in again."
                             : "Ask an admin to check --oidc-client-id and --oidc-client-secret.");
}

static enum rc read_endpoint(const struct provider *provider, const char *name, const char **out, struct err *err)
{
    struct url url;
    *out = json_member_text(provider->about, name);
    if (*out && url_parse(provider->arena, NULL, *out, &url) &&
        (text_equal(url.scheme, "https") || provider->settings->allows_http))
        return RC_OK;
    err_set(err, RC_UPSTREAM, "the sign-on provider names no https address as its %s", name);
    return err_hint(err, "Check the provider's own setting of its public address.");
}

enum rc provider_discover(struct arena *arena, const struct provider_settings *settings, struct provider *out,
                          struct err *err)
{
    const char *url = arena_printf(arena, "%s%s.well-known/openid-configuration", settings->issuer,
                                   text_ends(settings->issuer, "/") ? "" : "/");
    json_t *about = NULL;
    if (ask(arena, "its configuration", (struct fetch_request){ .url = url }, &about, err))
        return err->code;
    const char *issuer = json_member_text(about, "issuer");
    if (!text_equal(issuer, settings->issuer)) {
        err_set(err, RC_UPSTREAM, "the sign-on provider calls itself '%.300s', not '%s'", issuer ? issuer : "",
                settings->issuer);
        return err_hint(err, "--oidc-issuer must be the provider's issuer exactly, to the last slash.");
    }
    *out = (struct provider){ .arena = arena, .settings = settings, .about = about };
    if (read_endpoint(out, "authorization_endpoint", &out->authorization_url, err) ||
        read_endpoint(out, "token_endpoint", &out->token_url, err) ||
        read_endpoint(out, "jwks_uri", &out->keys_url, err))
        return err->code;
    return json_member_text(about, "userinfo_endpoint")
               ? read_endpoint(out, "userinfo_endpoint", &out->userinfo_url, err)
               : RC_OK;
}

bool provider_lists(const struct provider *provider, const char *list, const char *item)
{
    const json_t *items = json_object_get(provider->about, list);
    for (size_t i = 0; i < json_array_size(items); i++)
        if (text_equal(json_string_value(json_array_get(items, i)), item))
            return true;
    return false;
}

/* Basic is what a provider takes unless it says otherwise. */
static void add_client(const struct provider *provider, struct buf *form, struct strings *headers)
{
    static const char methods[] = "token_endpoint_auth_methods_supported";
    struct arena *arena = provider->arena;
    const char *id = percent_encode(arena, provider->settings->client_id, false);
    if (!provider->settings->client_secret) {
        buf_printf(form, "&client_id=%s", id);
        return;
    }
    const char *secret = percent_encode(arena, provider->settings->client_secret, false);
    if (provider_lists(provider, methods, "client_secret_post") &&
        !provider_lists(provider, methods, "client_secret_basic")) {
        buf_printf(form, "&client_id=%s&client_secret=%s", id, secret);
        return;
    }
    AUTO_BUF struct buf encoded = { 0 };
    const char *pair = arena_printf(arena, "%s:%s", id, secret);
    base64_encode(&encoded, pair, strlen(pair));
    strings_add(arena, headers, arena_printf(arena, "Authorization: Basic %s", buf_text(&encoded)));
}

enum rc provider_redeem(const struct provider *provider, const char *code, const char *verifier,
                        const char *redirect_url, struct provider_tokens *out, struct err *err)
{
    struct arena *arena = provider->arena;
    struct fetch_request request = { .method = "POST", .url = provider->token_url };
    AUTO_BUF struct buf form = { 0 };
    buf_printf(&form, "grant_type=authorization_code&code=%s&redirect_uri=%s&code_verifier=%s",
               percent_encode(arena, code, false), percent_encode(arena, redirect_url, false), verifier);
    strings_add(arena, &request.headers, "Content-Type: application/x-www-form-urlencoded");
    add_client(provider, &form, &request.headers);
    request.body = buf_text(&form);
    request.body_length = strlen(request.body);

    json_t *reply = NULL;
    if (ask(arena, "an ID token", request, &reply, err))
        return err->code;
    *out = (struct provider_tokens){ .id_token = json_member_text(reply, "id_token"),
                                     .access_token = json_member_text(reply, "access_token") };
    if (out->id_token && !(out->access_token && text_has_control(out->access_token, strlen(out->access_token))))
        return RC_OK;
    err_set(err, RC_UPSTREAM, "the sign-on provider sent no usable ID token");
    return err_hint(err, "Ask an admin to check that the client is one for OpenID Connect, with the scope openid.");
}

enum rc provider_keys(const struct provider *provider, json_t **out, struct err *err)
{
    return ask(provider->arena, "its keys", (struct fetch_request){ .url = provider->keys_url }, out, err);
}

enum rc provider_userinfo(const struct provider *provider, const char *access_token, json_t **out, struct err *err)
{
    struct fetch_request request = { .url = provider->userinfo_url };
    strings_add(provider->arena, &request.headers,
                arena_printf(provider->arena, "Authorization: Bearer %s", access_token));
    return ask(provider->arena, "your details", request, out, err);
}
