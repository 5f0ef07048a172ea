#include "server/access/people.h"

#include <string.h>

#include "common/json.h"
#include "common/log.h"

enum {
    PERSON_ID_DIGITS = 32,
    MARK_DIGITS = 8,
    NAME_MAX_BYTES = 254,
    BATCH = 500,
};

static bool is_fit_name(const char *name)
{
    return name && *name && strlen(name) <= NAME_MAX_BYTES && !text_has_control(name, strlen(name));
}

void people_identify(struct arena *arena, struct person *person, const char *email, const char *handle)
{
    const char *key = arena_printf(arena, "%s %s", person->issuer, person->subject);
    struct digest digest = digest_of(key, strlen(key));
    person->id = arena_strndup(arena, DIGEST_HEX(&digest), PERSON_ID_DIGITS);
    if (is_fit_name(email) && strchr(email, '@'))
        person->name = email;
    else
        person->name = arena_printf(arena, "%s#%.*s", is_fit_name(handle) ? handle : "person", MARK_DIGITS, person->id);
}

enum rc people_admit(struct sql *sql, const struct group_rules *rules, struct person *person, const char **out_session,
                     struct err *err)
{
    rights_grant(sql->arena, rules, person);
    if (db_person_record(sql, person, err))
        return err->code;
    if (person->rights.count == 0) {
        err_set(err, RC_FORBIDDEN, "%s is in no group that has a role here; the provider named %.600s", person->name,
                person->groups.count ? strings_join(sql->arena, &person->groups, ", ") : "no groups");
        return err_hint(err, "Ask an admin to add you to one, or to check --oidc-roles and --oidc-groups-claim.");
    }
    struct digest digest;
    *out_session = access_new_secret(sql->arena, "", &digest);
    if (db_session_insert(sql, &digest, NULL, person->id, PERSON_SESSION_LIFETIME_S, err))
        return err->code;
    log_event(LOG_LEVEL_INFO, "signed in",
              json_pack("{s:s, s:o}", "person_id", person->id, "name", json_from_text(person->name)));
    return RC_OK;
}

enum rc people_apply_rules(struct db *db, const char *issuer, const struct group_rules *rules, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = db_sql(db, arena);
    struct people batch = { 0 };
    size_t changed_count = 0;
    do {
        if (db_people_after(&sql, batch.count ? batch.items[batch.count - 1].id : "", BATCH, &batch, err))
            return err->code;
        for (size_t i = 0; i < batch.count; i++) {
            if (!text_equal(batch.items[i].issuer, issuer))
                continue;
            bool changed = false;
            rights_grant(arena, rules, &batch.items[i]);
            if (db_person_set_rights(&sql, &batch.items[i], &changed, err))
                return err->code;
            changed_count += changed;
        }
    } while (batch.count == BATCH);
    if (changed_count)
        log_warn("--oidc-roles and --oidc-gated have changed the rights of %zu people, on every server", changed_count);
    return RC_OK;
}

enum rc people_list(const struct access *access, struct arena *arena, const char *after_id, int64_t limit,
                    struct people *out, struct err *err)
{
    struct sql sql = db_sql(access->db, arena);
    return db_people_after(&sql, after_id, limit, out, err);
}

struct ending {
    const char *id;
    struct ended *ended;
};

static enum rc end_work(struct sql *sql, void *context, struct err *err)
{
    struct ending *ending = context;
    return db_person_end(sql, ending->id, &ending->ended->tokens, &ending->ended->sessions, err);
}

enum rc people_end(const struct access *access, struct arena *arena, const struct caller *admin, const char *id,
                   struct ended *out, struct err *err)
{
    struct sql sql = db_sql(access->db, arena);
    struct person person = { 0 };
    if (text_is_hex(id, PERSON_ID_DIGITS) && db_person_by_id(&sql, id, &person, err))
        return err->code;
    if (!person.id) {
        err_set(err, RC_NOT_FOUND, "no person has that id");
        return err_hint(err, "Ids are %d hex digits; GET /v1/admin/people shows them.", PERSON_ID_DIGITS);
    }
    if (db_transact(&sql, end_work, &(struct ending){ .id = id, .ended = out }, err))
        return err->code;
    log_event(LOG_LEVEL_INFO, "person's tokens ended",
              json_pack("{s:s, s:o, s:I, s:o}", "person_id", id, "name", json_from_text(person.name), "tokens",
                        (json_int_t)out->tokens, "caller", json_from_text(admin->name)));
    return RC_OK;
}
