#include "server/db/tokens.h"

#include "server/db/query.h"

#define USE_IS_STALE "(last_used_at IS NULL OR last_used_at < now() - interval '10 minutes')"
#define TOKEN_COLUMNS                                                                                                  \
    "id, number, name, role, projects, gated, created_by, created_at, expires_at, last_used_at, "                      \
    "expires_at <= now(), revoked_at IS NOT NULL, " USE_IS_STALE ", person_id, "                                       \
    "(SELECT p.name FROM people p WHERE p.id = person_id), also_reads"

static struct token read_token(struct rows *rows)
{
    struct token token = { 0 };
    token.id = row_text(rows);
    token.number = row_int(rows);
    token.name = row_text(rows);
    token.role = scope_from_name(row_text(rows));
    token.projects = row_strings(rows);
    token.gated = row_bool(rows);
    token.created_by = row_text(rows);
    token.created_at_us = row_time_us(rows);
    token.expires_at_us = row_time_us(rows);
    token.last_used_at_us = row_time_us(rows);
    token.expired = row_bool(rows);
    token.revoked = row_bool(rows);
    token.use_is_stale = row_bool(rows);
    token.person_id = row_text(rows);
    token.person_name = row_text(rows);
    token.also_reads = row_strings(rows);
    return token;
}

static enum rc query_token(struct sql *sql, const char *text, struct args args, struct token *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, text, args, &rows, err))
        return err->code;
    *out = rows_next(&rows) ? read_token(&rows) : (struct token){ 0 };
    return RC_OK;
}

enum rc db_token_insert(struct sql *sql, struct token *token, const struct digest *secret, int64_t lifetime_s,
                        bool is_first, struct err *err)
{
    return query_token(sql,
                       "INSERT INTO tokens (id, secret_sha256, name, role, projects, gated, created_by, is_first, "
                       "                    expires_at, person_id, also_reads) "
                       "VALUES ($1, $2::bytea, $3, $4, $5::text[], $6, $7, $8, now() + $9::int8 * interval '1 second', "
                       "$10, $11::text[]) "
                       "ON CONFLICT (is_first) WHERE is_first DO NOTHING RETURNING " TOKEN_COLUMNS,
                       ARGS(token->id, secret, token->name, scope_name(token->role),
                            arg_texts(token->projects.items, token->projects.count), token->gated, token->created_by,
                            is_first, arg_id(lifetime_s), token->person_id,
                            arg_texts(token->also_reads.items, token->also_reads.count)),
                       token, err);
}

enum rc db_token_by_id(struct sql *sql, const char *id, struct token *out, struct err *err)
{
    return query_token(sql, "SELECT " TOKEN_COLUMNS " FROM tokens WHERE id = $1", ARGS(id), out, err);
}

enum rc db_token_by_secret(struct sql *sql, const struct digest *secret, struct token *out, struct err *err)
{
    return query_token(sql, "SELECT " TOKEN_COLUMNS " FROM tokens WHERE secret_sha256 = $1::bytea", ARGS(secret), out,
                       err);
}

enum rc db_token_by_session(struct sql *sql, const struct digest *secret, struct token *out, struct err *err)
{
    return query_token(sql,
                       "SELECT " TOKEN_COLUMNS " FROM tokens WHERE id = "
                       "(SELECT token_id FROM sessions s WHERE s.secret_sha256 = $1::bytea AND s.expires_at > now())",
                       ARGS(secret), out, err);
}

enum rc db_tokens_after(struct sql *sql, int64_t number, int64_t limit, struct tokens *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT " TOKEN_COLUMNS " FROM tokens WHERE number > $1 AND revoked_at IS NULL "
                  "ORDER BY number LIMIT $2",
                  ARGS(number, limit), &rows, err))
        return err->code;
    *out = (struct tokens){ .items = ARENA_NEW(sql->arena, struct token, rows.count) };
    while (rows_next(&rows))
        out->items[out->count++] = read_token(&rows);
    return RC_OK;
}

enum rc db_token_mark_used(struct sql *sql, const char *id, struct err *err)
{
    return sql_run(sql, "UPDATE tokens SET last_used_at = now() WHERE id = $1 AND " USE_IS_STALE, ARGS(id), err);
}

enum rc db_token_revoke(struct sql *sql, const char *id, struct err *err)
{
    return sql_run(sql, "UPDATE tokens SET revoked_at = now() WHERE id = $1 AND revoked_at IS NULL", ARGS(id), err);
}

enum rc db_session_insert(struct sql *sql, const struct digest *secret, const char *token_id, const char *person_id,
                          int64_t lifetime_s, struct err *err)
{
    return sql_run(sql,
                   "WITH swept AS (DELETE FROM sessions WHERE expires_at <= now()) "
                   "INSERT INTO sessions (secret_sha256, token_id, person_id, expires_at) "
                   "VALUES ($1::bytea, $2, $3, now() + $4::int8 * interval '1 second')",
                   ARGS(secret, token_id, person_id, lifetime_s), err);
}

enum rc db_session_delete(struct sql *sql, const struct digest *secret, struct err *err)
{
    return sql_run(sql, "DELETE FROM sessions WHERE secret_sha256 = $1::bytea", ARGS(secret), err);
}
