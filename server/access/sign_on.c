#include "server/access/sign_on.h"

#include <cjose/cjose.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/random.h"
#include "server/access/id_token.h"

#define HOME_PAGE "/ui/"

enum {
    TICKET_DIGITS = 64,
    PAGE_MAX_BYTES = 2000,
    MOST_GROUPS = 2000,
};

static int64_t now_s(void)
{
    return clock_unix_us() / 1000000;
}

static const char *base64url(struct arena *arena, const void *bytes, size_t size)
{
    AUTO_FREE char *text = NULL;
    size_t length = 0;
    if (!cjose_base64url_encode(bytes, size, &text, &length, NULL))
        abort();
    return arena_strndup(arena, text, length);
}

static const char *hash_of(struct arena *arena, const char *text)
{
    struct digest digest = digest_of(text, strlen(text));
    return base64url(arena, digest.bytes, sizeof digest.bytes);
}

/* None of these tells anything of the ticket, or of the others. */
static const char *derive(struct arena *arena, const char *ticket, const char *purpose)
{
    return hash_of(arena, arena_printf(arena, "%s %s", purpose, ticket));
}

/* A link to the sign-on must not be able to send somebody to another site afterwards. */
static const char *page_or_home(const char *page)
{
    return page && text_starts(page, HOME_PAGE) && !text_has_control(page, strlen(page)) ? page : HOME_PAGE;
}

static const char *new_ticket(struct arena *arena, const char *page)
{
    char digits[TICKET_DIGITS + 1];
    const char *encoded = percent_encode(arena, page_or_home(page), true);
    return arena_printf(arena, "%s:%" PRId64 ":%s", random_hex(digits, TICKET_DIGITS), now_s(),
                        strlen(encoded) <= PAGE_MAX_BYTES ? encoded : HOME_PAGE);
}

static enum rc read_ticket(struct arena *arena, const struct sign_on_return *back, int64_t *out_began_s,
                           const char **out_page, struct err *err)
{
    struct strings parts = strings_split(arena, back->ticket ? back->ticket : "", ':');
    if (parts.count != 3 || !text_equal(derive(arena, back->ticket, "state"), back->state) ||
        !parse_i64(parts.items[1], out_began_s) || *out_began_s < now_s() - SIGN_ON_LIFETIME_S) {
        err_set(err, RC_BAD_REQUEST, "this browser has not begun this sign-in, or did so over %d minutes ago (state)",
                SIGN_ON_LIFETIME_S / 60);
        return err_hint(err, "Sign in again, with cookies allowed.");
    }
    *out_page = page_or_home(percent_decode(arena, parts.items[2], strlen(parts.items[2])));
    return RC_OK;
}

static enum rc check_on(const struct access *access, struct err *err)
{
    if (access->sign_on)
        return RC_OK;
    err_set(err, RC_NOT_FOUND, "this server has no single sign-on");
    return err_hint(err, "Sign in with a token, or start ckptd with --oidc-issuer.");
}

static void end_visit(struct line **visit)
{
    line_leave(*visit);
}

#define AUTO_VISIT __attribute__((cleanup(end_visit)))

static enum rc visit_provider(const struct sign_on *sign_on, struct arena *arena, struct line **out_visit,
                              struct provider *out, struct err *err)
{
    *out_visit = lines_enter(sign_on->visits, "", 0);
    if (*out_visit)
        return provider_discover(arena, &sign_on->provider, out, err);
    err_set(err, RC_BUSY, "too many sign-ins are waiting for the provider");
    return err_hint(err, "Try again in a moment.");
}

/* Some providers name groups only for the scope `groups`, and others refuse a scope that they do not know. */
static const char *scopes_for(const struct sign_on *sign_on, const struct provider *provider)
{
    if (sign_on->scopes.count)
        return arena_printf(provider->arena, "%s%s", strings_contain(&sign_on->scopes, "openid") ? "" : "openid ",
                            strings_join(provider->arena, &sign_on->scopes, " "));
    return arena_printf(provider->arena, "openid email%s%s",
                        provider_lists(provider, "scopes_supported", "profile") ? " profile" : "",
                        provider_lists(provider, "scopes_supported", "groups") ? " groups" : "");
}

enum rc sign_on_begin(const struct access *access, struct arena *arena, const char *redirect_url, const char *page,
                      struct sign_on_start *out, struct err *err)
{
    AUTO_VISIT struct line *visit = NULL;
    struct provider provider = { 0 };
    if (check_on(access, err) || visit_provider(access->sign_on, arena, &visit, &provider, err))
        return err->code;
    out->ticket = new_ticket(arena, page);
    out->state = derive(arena, out->ticket, "state");
    out->url = arena_printf(
        arena,
        "%s%cresponse_type=code&client_id=%s&redirect_uri=%s&scope=%s&state=%s&nonce=%s"
        "&code_challenge_method=S256&code_challenge=%s",
        provider.authorization_url, strchr(provider.authorization_url, '?') ? '&' : '?',
        percent_encode(arena, provider.settings->client_id, false), percent_encode(arena, redirect_url, false),
        percent_encode(arena, scopes_for(access->sign_on, &provider), false), out->state,
        derive(arena, out->ticket, "nonce"), hash_of(arena, derive(arena, out->ticket, "verifier")));
    return RC_OK;
}

static enum rc check_return(const struct sign_on *sign_on, const struct sign_on_return *back, struct err *err)
{
    if (back->issuer && !text_equal(back->issuer, sign_on->provider.issuer))
        err_set(err, RC_BAD_REQUEST, "the answer comes from another provider (iss)");
    else if (back->error || !back->code)
        err_set(err, RC_FORBIDDEN, "the provider did not sign you in: %.100s (%.300s)",
                back->error ? back->error : "it sent no code",
                back->error_description ? back->error_description : "no reason given");
    else
        return RC_OK;
    return err_hint(err, "Sign in again, or ask whoever runs the provider whether you may use this application.");
}

/* Many providers keep the ID token small, and tell the rest only when asked. To go on without the groups would take the
 * person's rights away, so that fails the sign-in. The address can be done without. */
static enum rc add_userinfo(const struct sign_on *sign_on, const struct provider *provider, const char *access_token,
                            json_t *claims, struct err *err)
{
    bool has_email = json_object_get(claims, "email") && json_object_get(claims, "email_verified");
    bool has_groups = json_object_get(claims, sign_on->groups_claim) != NULL;
    if (!provider->userinfo_url || !access_token || (has_email && has_groups))
        return RC_OK;
    json_t *more = NULL;
    if (provider_userinfo(provider, access_token, &more, err))
        return has_groups ? RC_OK : err->code;
    if (!text_equal(json_member_text(more, "sub"), json_member_text(claims, "sub"))) {
        err_set(err, RC_FORBIDDEN, "the provider's userinfo is about somebody else (sub)");
        return err_hint(err, "Sign in again, or tell an admin.");
    }
    /* An address and the word that it is verified must come from the same place. */
    if (!has_email) {
        json_object_del(claims, "email");
        json_object_del(claims, "email_verified");
    }
    json_object_update_missing(claims, more);
    return RC_OK;
}

static enum rc read_groups(struct arena *arena, const json_t *claims, const char *name, struct strings *out,
                           struct err *err)
{
    const json_t *groups = json_object_get(claims, name);
    /* Entra ID does this to somebody who is in more than 200. */
    bool is_elsewhere = !groups && json_object_get(json_object_get(claims, "_claim_names"), name);
    bool is_list = !groups || json_is_null(groups) || json_is_string(groups) || json_is_array(groups);
    if (json_is_string(groups))
        strings_add(arena, out, json_string_value(groups));
    for (size_t i = 0; is_list && i < json_array_size(groups); i++) {
        is_list = json_is_string(json_array_get(groups, i));
        strings_add(arena, out, json_string_value(json_array_get(groups, i)));
    }
    if (is_elsewhere || out->count > MOST_GROUPS)
        err_set(err, RC_FORBIDDEN, "you are in too many groups for the provider to name them");
    else if (!is_list)
        err_set(err, RC_FORBIDDEN, "the provider's claim '%s' is not a list of names", name);
    else
        return RC_OK;
    return err_hint(err, "Ask an admin to have the provider send the names of just the groups that matter here.");
}

static enum rc fetch_claims(const struct sign_on *sign_on, struct arena *arena, const struct sign_on_return *back,
                            int64_t began_s, json_t **out, struct err *err)
{
    AUTO_VISIT struct line *visit = NULL;
    struct provider provider = { 0 };
    struct provider_tokens tokens;
    json_t *keys = NULL;
    if (visit_provider(sign_on, arena, &visit, &provider, err) ||
        provider_redeem(&provider, back->code, derive(arena, back->ticket, "verifier"), back->redirect_url, &tokens,
                        err) ||
        provider_keys(&provider, &keys, err))
        return err->code;
    const struct id_token_demands demands = { .keys = keys,
                                              .issuer = sign_on->provider.issuer,
                                              .client_id = sign_on->provider.client_id,
                                              .nonce = derive(arena, back->ticket, "nonce"),
                                              .began_s = began_s,
                                              .now_s = now_s() };
    if (id_token_check(arena, tokens.id_token, &demands, out, err))
        return err->code;
    return add_userinfo(sign_on, &provider, tokens.access_token, *out, err);
}

static enum rc person_of(const struct sign_on *sign_on, struct arena *arena, const json_t *claims, struct person *out,
                         struct err *err)
{
    /* Amazon Cognito's userinfo has it as text. */
    bool is_verified = json_is_true(json_object_get(claims, "email_verified")) ||
                       text_equal(json_member_text(claims, "email_verified"), "true");
    const char *email = json_member_text(claims, "email");
    const char *handle = json_member_text(claims, "preferred_username");
    *out = (struct person){ .issuer = sign_on->provider.issuer, .subject = json_member_text(claims, "sub") };
    people_identify(arena, out, is_verified ? email : NULL, handle ? handle : email);
    return read_groups(arena, claims, sign_on->groups_claim, &out->groups, err);
}

enum rc sign_on_finish(const struct access *access, struct arena *arena, const struct sign_on_return *back,
                       const char **out_session, const char **out_page, struct err *err)
{
    const struct sign_on *sign_on = access->sign_on;
    struct sql sql = db_sql(access->db, arena);
    int64_t began_s = 0;
    json_t *claims = NULL;
    struct person person;
    bool is_new = false;
    if (check_on(access, err) || read_ticket(arena, back, &began_s, out_page, err) ||
        check_return(sign_on, back, err) || fetch_claims(sign_on, arena, back, began_s, &claims, err) ||
        person_of(sign_on, arena, claims, &person, err) ||
        db_sign_on_spend(&sql, back->state, (int64_t)2 * SIGN_ON_LIFETIME_S, &is_new, err))
        return err->code;
    if (!is_new) {
        err_set(err, RC_BAD_REQUEST, "this sign-in has been used already");
        return err_hint(err, "Sign in again.");
    }
    return people_admit(&sql, &sign_on->rules, &person, out_session, err);
}
