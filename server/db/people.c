#include "server/db/people.h"

#include "server/db/query.h"

#define PERSON_COLUMNS "id, issuer, subject, name, groups, rights, gated, signed_in_at, endings"
#define IS_LIVE "revoked_at IS NULL AND expires_at > now()"

static struct person read_person(struct rows *rows)
{
    struct person person = { 0 };
    person.id = row_text(rows);
    person.issuer = row_text(rows);
    person.subject = row_text(rows);
    person.name = row_text(rows);
    person.groups = row_strings(rows);
    person.rights = row_strings(rows);
    person.gated = row_bool(rows);
    person.signed_in_at_us = row_time_us(rows);
    person.endings = row_int(rows);
    return person;
}

static enum rc query_person(struct sql *sql, const char *text, struct args args, struct person *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, text, args, &rows, err))
        return err->code;
    *out = rows_next(&rows) ? read_person(&rows) : (struct person){ 0 };
    return RC_OK;
}

enum rc db_person_record(struct sql *sql, const struct person *person, struct err *err)
{
    return sql_run(sql,
                   "INSERT INTO people (id, issuer, subject, name, groups, rights, gated, signed_in_at) "
                   "SELECT $1::text, $2::text, $3::text, $4::text, $5::text[], $6::text[], $7::bool, now() "
                   "WHERE cardinality($6::text[]) > 0 OR EXISTS (SELECT FROM people WHERE id = $1::text) "
                   "ON CONFLICT (id) DO UPDATE SET name = excluded.name, groups = excluded.groups, "
                   "rights = excluded.rights, gated = excluded.gated, signed_in_at = excluded.signed_in_at",
                   ARGS(person->id, person->issuer, person->subject, person->name,
                        arg_texts(person->groups.items, person->groups.count),
                        arg_texts(person->rights.items, person->rights.count), person->gated),
                   err);
}

enum rc db_person_by_id(struct sql *sql, const char *id, struct person *out, struct err *err)
{
    return query_person(sql, "SELECT " PERSON_COLUMNS " FROM people WHERE id = $1", ARGS(id), out, err);
}

enum rc db_person_lock(struct sql *sql, const char *id, struct person *out, struct err *err)
{
    return query_person(sql, "SELECT " PERSON_COLUMNS " FROM people WHERE id = $1 FOR SHARE", ARGS(id), out, err);
}

enum rc db_person_by_session(struct sql *sql, const struct digest *secret, struct person *out, struct err *err)
{
    return query_person(sql,
                        "SELECT " PERSON_COLUMNS " FROM people WHERE id = "
                        "(SELECT person_id FROM sessions s WHERE s.secret_sha256 = $1::bytea AND s.expires_at > now())",
                        ARGS(secret), out, err);
}

enum rc db_people_after(struct sql *sql, const char *id, int64_t limit, struct people *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT " PERSON_COLUMNS ", (SELECT count(*) FROM tokens WHERE person_id = p.id AND " IS_LIVE ") "
                  "FROM people p WHERE id > $1 ORDER BY id LIMIT $2",
                  ARGS(id, limit), &rows, err))
        return err->code;
    *out = (struct people){ .items = ARENA_NEW(sql->arena, struct person, rows.count) };
    while (rows_next(&rows)) {
        struct person *person = &out->items[out->count++];
        *person = read_person(&rows);
        person->live_tokens = row_int(&rows);
    }
    return RC_OK;
}

enum rc db_person_set_rights(struct sql *sql, const struct person *person, bool *out_changed, struct err *err)
{
    return sql_bool(
        sql,
        "UPDATE people SET rights = $3::text[], gated = $4::bool "
        "WHERE id = $1 AND groups = $2::text[] AND (rights <> $3::text[] OR gated <> $4::bool) RETURNING true",
        ARGS(person->id, arg_texts(person->groups.items, person->groups.count),
             arg_texts(person->rights.items, person->rights.count), person->gated),
        out_changed, err);
}

/* The first statement waits for whoever is making a token, so that the second sees it. */
enum rc db_person_end(struct sql *sql, const char *id, int64_t *out_tokens, int64_t *out_sessions, struct err *err)
{
    if (sql_run(sql, "UPDATE people SET endings = endings + 1 WHERE id = $1", ARGS(id), err) ||
        sql_int(sql,
                "WITH ended AS (UPDATE tokens SET revoked_at = now() WHERE person_id = $1 AND revoked_at IS NULL "
                "RETURNING expires_at) SELECT count(*) FROM ended WHERE expires_at > now()",
                ARGS(id), out_tokens, err))
        return err->code;
    return sql_int(sql,
                   "WITH ended AS (DELETE FROM sessions WHERE person_id = $1 RETURNING expires_at) "
                   "SELECT count(*) FROM ended WHERE expires_at > now()",
                   ARGS(id), out_sessions, err);
}

enum rc db_sign_on_spend(struct sql *sql, const char *state, int64_t remember_s, bool *out_is_new, struct err *err)
{
    return sql_bool(sql,
                    "WITH swept AS (DELETE FROM spent_sign_ons WHERE expires_at <= now()) "
                    "INSERT INTO spent_sign_ons VALUES ($1, now() + $2::int8 * interval '1 second') "
                    "ON CONFLICT DO NOTHING RETURNING true",
                    ARGS(state, remember_s), out_is_new, err);
}
