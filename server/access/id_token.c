#include "server/access/id_token.h"

#include <cjose/cjose.h>
#include <string.h>

#include "common/text.h"

enum {
    CLOCK_SKEW_S = 60,
    SUBJECT_MAX_BYTES = 255,
};

static enum rc refuse(struct err *err, const char *reason)
{
    err_set(err, RC_FORBIDDEN, "the provider's ID token %s", reason);
    return err_hint(err,
                    "Sign in again. If this lasts, ask an admin to check the client's settings at the provider, and "
                    "the clocks of both machines.");
}

/* Only algorithms with a public key are here, so a token cannot choose `none`, or have that key used as a secret. */
static const char *key_type_of(const char *algorithm)
{
    static const struct {
        const char *algorithms, *key_type;
    } known[] = { { "[RP]S256", "RSA" }, { "[RP]S384", "RSA" }, { "[RP]S512", "RSA" },
                  { "ES256", "EC" },     { "ES384", "EC" },     { "ES512", "EC" } };
    for (size_t i = 0; algorithm && i < COUNT_OF(known); i++)
        if (text_glob(known[i].algorithms, algorithm))
            return known[i].key_type;
    return NULL;
}

static bool absent_or_equal(const json_t *object, const char *name, const char *value)
{
    return !json_object_get(object, name) || text_equal(json_member_text(object, name), value);
}

static bool key_suits(const json_t *key, const json_t *header)
{
    const char *algorithm = json_member_text(header, "alg");
    return text_equal(json_member_text(key, "kty"), key_type_of(algorithm)) && absent_or_equal(key, "use", "sig") &&
           absent_or_equal(key, "alg", algorithm) && absent_or_equal(header, "kid", json_member_text(key, "kid"));
}

static bool signed_by(struct arena *arena, cjose_jws_t *jws, const json_t *key)
{
    const char *text = json_text(arena, key);
    cjose_jwk_t *jwk = cjose_jwk_import(text, strlen(text), NULL);
    if (!jwk)
        return false;
    bool is_signed = cjose_jws_verify(jws, jwk, NULL);
    cjose_jwk_release(jwk);
    return is_signed;
}

static enum rc check_signature(struct arena *arena, cjose_jws_t *jws, const json_t *key_set, struct err *err)
{
    const json_t *header = cjose_jws_get_protected(jws);
    const json_t *keys = json_object_get(key_set, "keys");
    if (!key_type_of(json_member_text(header, "alg")))
        return refuse(err, "is not signed with an RSA or ECDSA key (alg)");
    if (json_object_get(header, "crit"))
        return refuse(err, "depends on an extension that ckptd does not know (crit)");
    for (size_t i = 0; i < json_array_size(keys); i++)
        if (key_suits(json_array_get(keys, i), header) && signed_by(arena, jws, json_array_get(keys, i)))
            return RC_OK;
    return refuse(err, "has no signature of a key that the provider publishes");
}

static void release_jws(cjose_jws_t **jws)
{
    if (*jws)
        cjose_jws_release(*jws);
}

static enum rc open_token(struct arena *arena, const char *token, const json_t *keys, json_t **out, struct err *err)
{
    __attribute__((cleanup(release_jws))) cjose_jws_t *jws = cjose_jws_import(token, strlen(token), NULL);
    if (!jws)
        return refuse(err, "is not a JWT with a signature");
    if (check_signature(arena, jws, keys, err))
        return err->code;
    uint8_t *payload = NULL;
    size_t length = 0;
    bool has_payload = cjose_jws_get_plaintext(jws, &payload, &length, NULL);
    *out = has_payload ? json_parse_stored(arena, arena_strndup(arena, (const char *)payload, length)) : NULL;
    return json_is_object(*out) ? RC_OK : refuse(err, "holds no claims");
}

/* Any further audience would be one that we do not trust. */
static bool is_only_audience(const json_t *audience, const char *client_id)
{
    if (json_array_size(audience) == 1)
        audience = json_array_get(audience, 0);
    return text_equal(json_string_value(audience), client_id);
}

/* The end of a sentence about the first check that fails, or NULL. A time that is missing reads as 0. */
static const char *fault_of(const json_t *claims, const struct id_token_demands *demands)
{
    const char *subject = json_member_text(claims, "sub");
    double now_s = (double)demands->now_s;
    double issued_s = json_number_value(json_object_get(claims, "iat"));
    if (!text_equal(json_member_text(claims, "iss"), demands->issuer))
        return "comes from another issuer (iss)";
    if (!is_only_audience(json_object_get(claims, "aud"), demands->client_id))
        return "is not meant for this client alone (aud)";
    if (!absent_or_equal(claims, "azp", demands->client_id))
        return "was issued to another client (azp)";
    if (json_number_value(json_object_get(claims, "exp")) < now_s - CLOCK_SKEW_S)
        return "has expired (exp)";
    if (json_number_value(json_object_get(claims, "nbf")) > now_s + CLOCK_SKEW_S)
        return "is not valid yet (nbf)";
    if (issued_s < (double)demands->began_s - CLOCK_SKEW_S || issued_s > now_s + CLOCK_SKEW_S)
        return "was not issued during this sign-in (iat)";
    if (!text_equal(json_member_text(claims, "nonce"), demands->nonce))
        return "belongs to another sign-in (nonce)";
    if (!subject || !*subject || strlen(subject) > SUBJECT_MAX_BYTES || text_has_control(subject, strlen(subject)))
        return "names nobody (sub)";
    return NULL;
}

enum rc id_token_check(struct arena *arena, const char *token, const struct id_token_demands *demands,
                       json_t **out_claims, struct err *err)
{
    if (open_token(arena, token, demands->keys, out_claims, err))
        return err->code;
    const char *fault = fault_of(*out_claims, demands);
    return fault ? refuse(err, fault) : RC_OK;
}
