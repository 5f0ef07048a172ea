#include "server/access/access.h"

#include <string.h>

#include "common/log.h"
#include "common/random.h"
#include "server/access/rights.h"

enum {
    SECRET_DIGITS = 48
};

const struct caller access_local_caller = { .name = "local", .role = SCOPE_ADMIN, .all_projects = true, .gated = true };

struct caller access_anonymous_caller(const struct access *access)
{
    return (struct caller){
        .name = "anonymous",
        .role = access->anonymous_read ? SCOPE_READ : SCOPE_PUBLIC,
        .all_projects = access->anonymous_read,
        .anonymous = true,
    };
}

static struct digest digest_of_secret(const char *secret)
{
    return digest_of(secret, strlen(secret));
}

const char *access_new_secret(struct arena *arena, const char *prefix, struct digest *out_digest)
{
    char digits[SECRET_DIGITS + 1];
    const char *secret = arena_printf(arena, "%s%s", prefix, random_hex(digits, SECRET_DIGITS));
    *out_digest = digest_of_secret(secret);
    return secret;
}

/* A database that is full must still let readers in, and the admin who would free some space. */
static void note_use(struct sql *sql, const struct token *token)
{
    AUTO_ERR struct err err = { 0 };
    if (token->use_is_stale && db_token_mark_used(sql, token->id, &err))
        log_debug("cannot record the use of token %s: %s", token->id, err.message);
}

bool access_includes(const struct caller *caller, const struct token *token)
{
    return caller_covers(caller, token->role, &token->projects) &&
           caller_covers(caller, SCOPE_READ, &token->also_reads) && (caller->gated || !token->gated);
}

/* A token that reaches too far is refused and not revoked, so it works again once a slip in the groups is mended. */
static enum rc add_owner(struct sql *sql, const struct token *token, struct caller *caller, struct err *err)
{
    struct person person;
    if (db_person_by_id(sql, token->person_id, &person, err))
        return err->code;
    struct caller owner = rights_caller(sql->arena, &person);
    if (!access_includes(&owner, token)) {
        err_set(err, RC_UNAUTHORIZED, "the token may do more than the groups of %s now allow", person.name);
        return err_hint(err, "Sign in to the web UI, which reads your groups again, and make a token within them.");
    }
    caller->name = arena_printf(sql->arena, "%s (%s)", person.name, token->name);
    caller->person_id = person.id;
    caller->person_endings = person.endings;
    return RC_OK;
}

static enum rc admit(struct sql *sql, const struct token *token, struct caller *out, struct err *err)
{
    if (!token->id) {
        err_set(err, RC_UNAUTHORIZED, "this registry does not know the token");
        return err_hint(err, "Its tokens start with " TOKEN_PREFIX ": check that all of it was sent, or ask an admin "
                             "for one (`ckptd token create`).");
    }
    if (token->revoked || token->expired) {
        err_set(err, RC_UNAUTHORIZED, "the token %s", token->revoked ? "was revoked" : "has expired");
        return err_hint(err, token->person_id ? "Sign in to the web UI, and make a new one under Tokens."
                                              : "Ask an admin for a new one (`ckptd token create`).");
    }
    struct caller caller = {
        .name = token->name,
        .token_id = token->id,
        .role = token->role,
        .all_projects = strings_contain(&token->projects, "*"),
        .projects = token->projects,
        .lesser[SCOPE_READ] = token->also_reads,
        .gated = token->gated,
    };
    if (token->person_id && add_owner(sql, token, &caller, err))
        return err->code;
    note_use(sql, token);
    *out = caller;
    return RC_OK;
}

const char *access_token_digits(const char *secret)
{
    if (text_starts(secret, TOKEN_PREFIX))
        return secret + strlen(TOKEN_PREFIX);
    bool is_ours =
        text_starts(secret, HUB_TOKEN_PREFIX) && text_is_hex(secret + strlen(HUB_TOKEN_PREFIX), SECRET_DIGITS);
    return is_ours ? secret + strlen(HUB_TOKEN_PREFIX) : NULL;
}

static enum rc find_token(struct sql *sql, const char *secret, struct token *out, struct err *err)
{
    const char *digits = access_token_digits(secret);
    /* Somebody's token for the Hub goes no further, not even as a digest. */
    if (!digits)
        return RC_OK;
    struct digest digest = digest_of_secret(arena_printf(sql->arena, TOKEN_PREFIX "%s", digits));
    return db_token_by_secret(sql, &digest, out, err);
}

enum rc access_by_token(const struct access *access, struct arena *arena, const char *secret, struct caller *out,
                        struct err *err)
{
    struct sql sql = db_sql(access->db, arena);
    struct token token = { 0 };
    if (find_token(&sql, secret, &token, err))
        return err->code;
    return admit(&sql, &token, out, err);
}

enum rc access_by_session(const struct access *access, struct arena *arena, const char *secret, struct caller *out,
                          struct err *err)
{
    struct sql sql = db_sql(access->db, arena);
    struct digest digest = digest_of_secret(secret);
    struct token token;
    struct person person = { 0 };
    if (db_token_by_session(&sql, &digest, &token, err) ||
        (!token.id && access->sign_on && db_person_by_session(&sql, &digest, &person, err)))
        return err->code;
    if (person.rights.count == 0)
        return admit(&sql, &token, out, err);
    *out = rights_caller(arena, &person);
    return RC_OK;
}

enum rc access_by_token_id(struct sql *sql, const char *id, struct caller *out, struct err *err)
{
    struct token token;
    return db_token_by_id(sql, id, &token, err) ? err->code : admit(sql, &token, out, err);
}

enum rc access_open_session(const struct access *access, struct arena *arena, const char *token_secret,
                            const char **out_secret, struct caller *out_caller, struct err *err)
{
    struct sql sql = db_sql(access->db, arena);
    struct token token = { 0 };
    struct digest digest;
    const char *secret = access_new_secret(arena, "", &digest);
    if (find_token(&sql, token_secret, &token, err) || admit(&sql, &token, out_caller, err) ||
        db_session_insert(&sql, &digest, token.id, NULL, SESSION_LIFETIME_S, err))
        return err->code;
    *out_secret = secret;
    return RC_OK;
}

enum rc access_close_session(const struct access *access, struct arena *arena, const char *secret, struct err *err)
{
    struct sql sql = db_sql(access->db, arena);
    struct digest digest = digest_of_secret(secret);
    return db_session_delete(&sql, &digest, err);
}
