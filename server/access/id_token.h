/* Checks an OpenID Connect ID token: cjose verifies the signature, and the claims are checked here. Pure.
 *
 *     signature       RSA or ECDSA, by a key that the provider publishes. Unsigned and encrypted tokens, and those
 *                     signed with the client's secret, are refused
 *     iss             the issuer
 *     aud, azp        the client's id, with no other audience; azp may be absent
 *     exp, nbf, iat   valid now, and issued during this sign-in; clocks may differ by a minute
 *     nonce           that of this sign-in, which also has a state and PKCE (sign_on.h)
 *     sub             text on one line, which decides who the person is */
#pragma once

#include "common/json.h"

struct id_token_demands {
    const json_t *keys; /* the provider's JWK set */
    const char *issuer;
    const char *client_id;
    const char *nonce;
    int64_t began_s; /* when the sign-on did */
    int64_t now_s;
};

/* RC_FORBIDDEN names the check that failed. The arena owns the claims, whose `sub` is text on one line. */
MUST_CHECK enum rc id_token_check(struct arena *arena, const char *token, const struct id_token_demands *demands,
                                  json_t **out_claims, struct err *err);
