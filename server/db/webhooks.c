#include "server/db/webhooks.h"

#include "server/db/query.h"

#define WEBHOOK_COLUMNS                                                                                                \
    "id, number, url, secret, host, projects, actions, format, base_url, since_seq, token_id, created_by,"             \
    " created_at, " WEBHOOK_DISABLED
#define FIRST_DUE "(SELECT min(due_at) FROM webhook_deliveries d WHERE d.webhook_id = w.id AND d.state = 'pending')"

static enum rc query_webhooks(struct sql *sql, const char *text, struct args args, struct webhooks *out,
                              struct err *err)
{
    struct rows rows;
    if (sql_query(sql, text, args, &rows, err))
        return err->code;
    *out = (struct webhooks){ ARENA_NEW(sql->arena, struct webhook, rows.count), rows.count };
    for (struct webhook *webhook = out->items; rows_next(&rows); webhook++) {
        webhook->id = row_text(&rows);
        webhook->number = row_int(&rows);
        webhook->url = row_text(&rows);
        webhook->secret = row_text(&rows);
        webhook->host = row_text(&rows);
        webhook->projects = row_strings(&rows);
        webhook->actions = row_strings(&rows);
        webhook->format = row_text(&rows);
        webhook->base_url = row_text(&rows);
        webhook->since_seq = row_int(&rows);
        webhook->token_id = row_text(&rows);
        webhook->created_by = row_text(&rows);
        webhook->created_us = row_time_us(&rows);
        webhook->disabled = row_text(&rows);
    }
    return RC_OK;
}

static enum rc query_webhook(struct sql *sql, const char *text, struct args args, struct webhook *out, struct err *err)
{
    struct webhooks found = { 0 };
    if (query_webhooks(sql, text, args, &found, err))
        return err->code;
    *out = found.count ? found.items[0] : (struct webhook){ 0 };
    return RC_OK;
}

enum rc db_webhook_insert(struct sql *sql, struct webhook *webhook, struct err *err)
{
    return query_webhook(
        sql,
        "INSERT INTO webhooks AS w (id, url, secret, host, projects, actions, format, base_url, token_id, created_by,"
        " person_id, person_endings, person_rights, since_seq)"
        " VALUES ($1, $2, $3, $4, $5::text[], $6::text[], $7, $8, $9, $10, $11, $12,"
        " array(SELECT r FROM people p, unnest(p.rights) r WHERE p.id = $11 AND r LIKE 'admin:%'),"
        " (SELECT coalesce(max(id), 0) FROM events)) RETURNING " WEBHOOK_COLUMNS,
        ARGS(webhook->id, webhook->url, webhook->secret, webhook->host,
             arg_texts(webhook->projects.items, webhook->projects.count),
             arg_texts(webhook->actions.items, webhook->actions.count), webhook->format, webhook->base_url,
             webhook->token_id, webhook->created_by, webhook->person_id, webhook->person_endings),
        webhook, err);
}

enum rc db_webhook_find(struct sql *sql, const char *id, struct webhook *out, struct err *err)
{
    return query_webhook(sql, "SELECT " WEBHOOK_COLUMNS " FROM webhooks w WHERE id = $1", ARGS(id), out, err);
}

enum rc db_webhooks_all(struct sql *sql, struct webhooks *out, struct err *err)
{
    return query_webhooks(sql, "SELECT " WEBHOOK_COLUMNS " FROM webhooks w WHERE deleted_at IS NULL ORDER BY number",
                          NO_ARGS, out, err);
}

enum rc db_webhook_delete(struct sql *sql, const char *id, struct err *err)
{
    return sql_run(
        sql, "UPDATE webhooks SET deleted_at = now(), url = NULL, secret = NULL WHERE id = $1 AND deleted_at IS NULL",
        ARGS(id), err);
}

enum rc db_webhook_mark_gone(struct sql *sql, const char *id, struct err *err)
{
    return sql_run(sql, "UPDATE webhooks SET gone = true WHERE id = $1", ARGS(id), err);
}

enum rc db_webhooks_hold(struct sql *sql, const char *holder, int64_t duration_ms, struct strings *out, struct err *err)
{
    return sql_texts(sql,
                     "UPDATE webhooks w SET held_by = $1, held_until = now() + $2::int8 * interval '1 ms'"
                     " WHERE held_until <= now() AND " FIRST_DUE " <= now() AND " WEBHOOK_IS_ACTIVE " RETURNING id",
                     ARGS(holder, duration_ms), out, err);
}

enum rc db_webhook_renew(struct sql *sql, const char *id, const char *holder, int64_t duration_ms, struct webhook *out,
                         struct err *err)
{
    return query_webhook(sql,
                         "UPDATE webhooks w SET held_until = now() + $3::int8 * interval '1 ms'"
                         " WHERE id = $1 AND held_by = $2 AND " WEBHOOK_IS_ACTIVE " RETURNING " WEBHOOK_COLUMNS,
                         ARGS(id, holder, duration_ms), out, err);
}

enum rc db_webhook_release(struct sql *sql, const char *id, const char *holder, int64_t pause_s, struct err *err)
{
    return sql_run(sql,
                   "UPDATE webhooks SET held_by = NULL, held_until = now() + $3::int8 * interval '1 s'"
                   " WHERE id = $1 AND held_by = $2",
                   ARGS(id, holder, pause_s), err);
}

enum rc db_webhooks_next_due(struct sql *sql, int64_t *out_in_ms, struct err *err)
{
    return sql_int(
        sql,
        "SELECT min(greatest(1, ceil(extract(epoch FROM greatest(due_at, held_until) - now()) * 1000)))::int8"
        " FROM (SELECT " FIRST_DUE " AS due_at, held_until FROM webhooks w WHERE " WEBHOOK_IS_ACTIVE
        ") active WHERE due_at IS NOT NULL",
        NO_ARGS, out_in_ms, err);
}
