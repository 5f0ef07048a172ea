/* Single sign-on: OpenID Connect's code flow with PKCE.
 *
 * Between its two halves the browser holds a ticket, from which the state, the nonce and the verifier are all derived.
 * So any server can finish what another began, and nothing is stored for somebody who has not proved who they are. */
#pragma once

#include "common/lines.h"
#include "server/access/people.h"
#include "server/access/provider.h"

enum {
    SIGN_ON_LIFETIME_S = 15 * 60
};

struct sign_on {
    struct provider_settings provider;
    struct strings scopes; /* besides `openid`; none: chosen by what the provider offers */
    const char *groups_claim;
    struct group_rules rules;
    struct lines *visits; /* keeps a provider that hangs from holding many requests */
};

struct sign_on_start {
    const char *state;
    const char *ticket; /* a secret, fit for a cookie */
    const char *url;    /* where the browser goes */
};

/* What the browser comes back with. Any but `redirect_url` may be NULL. */
struct sign_on_return {
    const char *redirect_url;
    const char *ticket;
    const char *state;
    const char *issuer;
    const char *code;
    const char *error;
    const char *error_description;
};

/* `page` is a path of the UI to end on, or NULL. Both refuse if single sign-on is off. */
MUST_CHECK enum rc sign_on_begin(const struct access *access, struct arena *arena, const char *redirect_url,
                                 const char *page, struct sign_on_start *out, struct err *err);
MUST_CHECK enum rc sign_on_finish(const struct access *access, struct arena *arena, const struct sign_on_return *back,
                                  const char **out_session, const char **out_page, struct err *err);
