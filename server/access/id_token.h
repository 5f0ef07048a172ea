/* Checks an OpenID Connect ID token: cjose verifies the signature, and the claims are checked here. Pure. */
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
