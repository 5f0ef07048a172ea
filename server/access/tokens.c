#include "server/access/tokens.h"

#include <inttypes.h>
#include <string.h>

#include "common/failpoint.h"
#include "common/files.h"
#include "common/json.h"
#include "common/log.h"
#include "common/random.h"
#include "server/db/people.h"

enum {
    TOKEN_ID_DIGITS = 16,
    TOKEN_NAME_MAX_BYTES = 128,
    LIST_BATCH = 500,
    DAY_S = 24 * 60 * 60,
    SECRET_FILE_MODE = 0600,
};

static enum rc check_name(const char *name, struct err *err)
{
    size_t length = strlen(name);
    if (length == 0 || length > TOKEN_NAME_MAX_BYTES || !text_is_utf8(name, length) || text_has_control(name, length))
        err_set(err, RC_BAD_NAME, "a token's name is 1 to %d bytes of text on one line", TOKEN_NAME_MAX_BYTES);
    else if (text_equal(name, "local") || text_equal(name, "anonymous"))
        err_set(err, RC_BAD_NAME, "'%s' is what the records call somebody without a token", name);
    else
        return RC_OK;
    return err_hint(err, "Name it after who will use it, such as 'alice' or 'eval-cluster'.");
}

static bool administers(const struct caller *caller, const struct token *token)
{
    return caller_may_everywhere(caller, SCOPE_ADMIN) ||
           (caller_covers(caller, SCOPE_ADMIN, &token->projects) && access_includes(caller, token));
}

static bool manages(const struct caller *caller, const struct token *token)
{
    return administers(caller, token) || (caller_is_person(caller) && text_equal(caller->person_id, token->person_id));
}

static enum rc settle_personal(const struct access *access, const struct caller *caller, struct token_order *order,
                               struct err *err)
{
    int64_t most_s = access->personal_ttl_ms / 1000;
    if (!caller->person_id) {
        err_set(err, RC_BAD_REQUEST, "only a person who has signed in can make a personal token");
        return err_hint(err, "Leave `personal` out.");
    }
    if (order->lifetime_s > most_s) {
        err_set(err, RC_BAD_REQUEST, "a personal token lasts at most %" PRId64 " seconds (%.4g days)", most_s,
                (double)most_s / DAY_S);
        return err_hint(err, "Choose a shorter time, or ask an admin for a token that belongs to no person.");
    }
    if (order->lifetime_s == 0)
        order->lifetime_s = most_s;
    return RC_OK;
}

/* For a token that belongs to nobody. */
static enum rc check_impersonal(const struct access *access, const struct caller *caller, const char *name,
                                struct err *err)
{
    /* Or a token that has leaked would outlast both its expiry and the ending of its person. */
    if (caller->person_id && !caller_is_person(caller)) {
        err_set(err, RC_FORBIDDEN, "a personal token can make only personal tokens");
        return err_hint(err, "Sign in to the web UI, and make it on the Admin page.");
    }
    if (access->sign_on && strpbrk(name, "@#")) {
        err_set(err, RC_BAD_NAME, "the records would take a token with @ or # in its name for a person");
        return err_hint(err, "Name it after the service that will use it. People make their own tokens.");
    }
    return RC_OK;
}

/* Checks the order, and fills in what it leaves open. */
static enum rc settle_order(const struct access *access, struct arena *arena, const struct caller *caller,
                            struct token_order *order, struct err *err)
{
    enum scope role = scope_from_name(order->role);
    if (role < SCOPE_READ) {
        err_set(err, RC_BAD_REQUEST, "'%.100s' is not a role", order->role);
        return err_hint(err, "Choose read, eval, write or admin.");
    }
    if (check_name(order->name, err) || caller_require(caller, role, NULL, err) ||
        (order->personal ? settle_personal(access, caller, order, err)
                         : check_impersonal(access, caller, order->name, err)))
        return err->code;
    if (order->wherever_allowed)
        order->projects = caller_projects(arena, order->personal ? caller : &access_local_caller, role);
    if (role == SCOPE_READ && order->also_reads.count) {
        err_set(err, RC_BAD_REQUEST, "`also_reads` is for a token that may do more than read");
        return err_hint(err, "Put those globs in `projects`.");
    }
    if (project_globs_check(&order->projects, "token", err))
        return err->code;
    return order->also_reads.count ? project_globs_check(&order->also_reads, "token", err) : RC_OK;
}

static struct issued_token draw_up(struct arena *arena, const struct caller *caller, const struct token_order *order,
                                   struct digest *out_digest)
{
    return (struct issued_token){
        .token = {
            .id = random_hex(ARENA_NEW(arena, char, TOKEN_ID_DIGITS + 1), TOKEN_ID_DIGITS),
            .name = order->name,
            .role = scope_from_name(order->role),
            .projects = order->projects,
            .also_reads = order->also_reads,
            .gated = order->gated,
            .created_by = caller->name,
            .person_id = order->personal ? caller->person_id : NULL,
        },
        .secret = access_new_secret(arena, TOKEN_PREFIX, out_digest),
    };
}

static void log_change(const char *what, const struct caller *caller, const struct token *token)
{
    log_event(LOG_LEVEL_INFO, what,
              json_pack("{s:s, s:o, s:s, s:o}", "token_id", token->id, "name", json_from_text(token->name), "role",
                        scope_name(token->role), "caller", json_from_text(caller->name)));
}

struct making {
    const struct caller *caller;
    struct token_order order;
    struct issued_token issued;
};

static enum rc make(struct sql *sql, void *context, struct err *err)
{
    struct making *making = context;
    const struct caller *caller = making->caller;
    struct digest digest;
    struct person person = { 0 };
    making->issued = draw_up(sql->arena, caller, &making->order, &digest);
    struct token *token = &making->issued.token;
    if (token->person_id ? !access_includes(caller, token) : !administers(caller, token)) {
        err_set(err, RC_FORBIDDEN, "the new token could do more than %s",
                caller_is_person(caller) ? "you may hand out" : "yours");
        return err_hint(err, "Keep `projects`, `also_reads` and `gated` within what GET /v1/whoami shows.%s",
                        caller_is_person(caller) && !token->person_id
                            ? " Only their admins make tokens that belong to no person."
                            : "");
    }
    if (caller->person_id && db_person_lock(sql, caller->person_id, &person, err))
        return err->code;
    if (person.endings != caller->person_endings) {
        err_set(err, RC_UNAUTHORIZED, "an admin has just ended your sessions and tokens");
        return err_hint(err, "Sign in again.");
    }
    return db_token_insert(sql, token, &digest, making->order.lifetime_s, false, err);
}

enum rc tokens_create(const struct access *access, struct arena *arena, const struct caller *caller,
                      const struct token_order *order, struct issued_token *out, struct err *err)
{
    struct sql sql = db_sql(access->db, arena);
    struct making making = { .caller = caller, .order = *order };
    if (settle_order(access, arena, caller, &making.order, err) || failpoint("access.before_token", err) ||
        db_transact(&sql, make, &making, err))
        return err->code;
    log_change("token created", caller, &making.issued.token);
    *out = making.issued;
    return RC_OK;
}

enum rc tokens_list(const struct access *access, struct arena *arena, const struct caller *caller, int64_t after_number,
                    size_t limit, struct tokens *out, struct err *err)
{
    struct sql sql = db_sql(access->db, arena);
    struct tokens found = { 0 };
    struct tokens batch = { 0 };
    do {
        if (db_tokens_after(&sql, after_number, LIST_BATCH, &batch, err))
            return err->code;
        for (size_t i = 0; i < batch.count && found.count < limit; i++) {
            after_number = batch.items[i].number;
            if (!manages(caller, &batch.items[i]))
                continue;
            found.items = arena_grow(arena, found.items, found.count, sizeof *found.items);
            found.items[found.count++] = batch.items[i];
        }
    } while (batch.count == LIST_BATCH && found.count < limit);
    *out = found;
    return RC_OK;
}

enum rc tokens_revoke(const struct access *access, struct arena *arena, const struct caller *caller, const char *id,
                      struct err *err)
{
    struct sql sql = db_sql(access->db, arena);
    struct token token = { 0 };
    if (text_is_hex(id, TOKEN_ID_DIGITS) && db_token_by_id(&sql, id, &token, err))
        return err->code;
    /* The message leaves the id out, since it may be a secret given by mistake. */
    if (!token.id) {
        err_set(err, RC_NOT_FOUND, "no token has that id");
        return err_hint(err, "Ids are %d hex digits; GET /v1/tokens and `ckptd token list` show them.",
                        TOKEN_ID_DIGITS);
    }
    if (!manages(caller, &token)) {
        err_set(err, RC_FORBIDDEN,
                caller_is_person(caller) ? "that token is not yours" : "that token may do more than yours");
        return err_hint(err, "Ask an admin of every project to revoke it.");
    }
    if (db_token_revoke(&sql, id, err))
        return err->code;
    log_change("token revoked", caller, &token);
    return RC_OK;
}

struct first_token {
    const char *path;
    bool made;
};

/* The file comes before the commit: a crash between them leaves a dead token, which the next start replaces, and never
 * a live one that nobody knows. */
static enum rc make_first(struct sql *sql, void *context, struct err *err)
{
    struct first_token *first = context;
    struct token_order order = { .name = "admin", .role = "admin", .gated = true };
    strings_add(sql->arena, &order.projects, "*");
    struct digest digest;
    struct issued_token issued = draw_up(sql->arena, &access_local_caller, &order, &digest);
    if (db_token_insert(sql, &issued.token, &digest, 0, true, err))
        return err->code;
    first->made = issued.token.id != NULL;
    if (!first->made)
        return RC_OK;

    const char *line = arena_printf(sql->arena, "%s\n", issued.secret);
    if (file_replace(first->path, line, strlen(line), SECRET_FILE_MODE, err))
        return err->code;
    return failpoint("access.first_token_written", err);
}

enum rc tokens_make_first(const struct access *access, struct arena *arena, const char *path, bool *out_made,
                          struct err *err)
{
    struct sql sql = db_sql(access->db, arena);
    struct first_token first = { .path = path };
    if (db_transact(&sql, make_first, &first, err))
        return err->code;
    *out_made = first.made;
    return RC_OK;
}
