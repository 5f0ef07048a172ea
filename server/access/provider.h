/* Requests to an OpenID Connect provider. Nothing is cached: sign-ins are rare, and so always meet its present keys.
 * Whatever goes wrong at the provider is RC_UPSTREAM. Results live in the arena. */
#pragma once

#include "common/json.h"
#include "common/text.h"

struct provider_settings {
    const char *issuer;
    const char *client_id;
    const char *client_secret; /* NULL for a public client */
    bool allows_http;          /* the provider is on this machine */
};

struct provider {
    struct arena *arena;
    const struct provider_settings *settings;
    const json_t *about; /* its discovery document */
    const char *authorization_url;
    const char *token_url;
    const char *keys_url;
    const char *userinfo_url; /* NULL if it has none */
};

struct provider_tokens {
    const char *id_token;
    const char *access_token; /* may be NULL */
};

MUST_CHECK enum rc provider_discover(struct arena *arena, const struct provider_settings *settings,
                                     struct provider *out, struct err *err);
/* Whether a list in its discovery document, such as `scopes_supported`, holds `item`. */
bool provider_lists(const struct provider *provider, const char *list, const char *item);
MUST_CHECK enum rc provider_redeem(const struct provider *provider, const char *code, const char *verifier,
                                   const char *redirect_url, struct provider_tokens *out, struct err *err);
/* Its JWK set. */
MUST_CHECK enum rc provider_keys(const struct provider *provider, json_t **out, struct err *err);
MUST_CHECK enum rc provider_userinfo(const struct provider *provider, const char *access_token, json_t **out,
                                     struct err *err);
