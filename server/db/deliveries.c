#include "server/db/deliveries.h"

#include "server/db/query.h"
#include "server/db/webhooks.h"

#define DELIVERY_COLUMNS                                                                                               \
    "d.number, d.id, d.event_seq, coalesce((SELECT action FROM events WHERE id = d.event_seq), 'test'), d.state,"      \
    " d.tries, d.created_at, d.tried_at, CASE WHEN d.state = 'pending' THEN d.due_at END, d.last_status, d.last_error"

static struct deliveries read_deliveries(struct rows *rows)
{
    struct deliveries deliveries = { ARENA_NEW(rows->arena, struct delivery, rows->count), rows->count };
    for (struct delivery *delivery = deliveries.items; rows_next(rows); delivery++) {
        delivery->number = row_int(rows);
        delivery->id = row_text(rows);
        delivery->event_seq = row_int(rows);
        delivery->action = row_text(rows);
        delivery->state = row_text(rows);
        delivery->tries = row_int(rows);
        delivery->created_us = row_time_us(rows);
        delivery->tried_us = row_time_us(rows);
        delivery->due_us = row_time_us(rows);
        delivery->last_status = row_int(rows);
        delivery->last_error = row_text(rows);
    }
    return deliveries;
}

static enum rc query_delivery(struct sql *sql, const char *text, struct args args, struct delivery *out,
                              struct err *err)
{
    struct rows rows;
    if (sql_query(sql, text, args, &rows, err))
        return err->code;
    *out = rows.count ? read_deliveries(&rows).items[0] : (struct delivery){ 0 };
    return RC_OK;
}

enum rc db_deliveries_cursor(struct sql *sql, int64_t *out_seq, struct err *err)
{
    return sql_int(sql, "SELECT after_seq FROM webhook_cursor", NO_ARGS, out_seq, err);
}

/* The id follows from the webhook and the event, so a receiver knows a repeat even after a restore. */
enum rc db_deliveries_add(struct sql *sql, const struct delivery_batch *batch, bool *out_added, struct err *err)
{
    size_t count = batch->webhook_ids.count;
    return sql_bool(sql,
                    "WITH moved AS (UPDATE webhook_cursor SET after_seq = $2 WHERE after_seq = $1 RETURNING true),"
                    " added AS (INSERT INTO webhook_deliveries (id, webhook_id, event_seq)"
                    " SELECT concat('msg_', webhook_id, '_', seq), webhook_id, seq"
                    " FROM unnest($3::text[], $4::int8[]) owed (webhook_id, seq) WHERE EXISTS (SELECT FROM moved)"
                    " ORDER BY seq) SELECT EXISTS (SELECT FROM moved)",
                    ARGS(batch->from_seq, batch->to_seq, arg_texts(batch->webhook_ids.items, count),
                         arg_ints(batch->event_seqs, count)),
                    out_added, err);
}

enum rc db_delivery_next(struct sql *sql, const char *webhook_id, struct delivery *out, struct err *err)
{
    return query_delivery(sql,
                          "SELECT " DELIVERY_COLUMNS " FROM webhook_deliveries d WHERE webhook_id = $1"
                          " AND state = 'pending' AND due_at <= now() ORDER BY d.due_at, number LIMIT 1",
                          ARGS(webhook_id), out, err);
}

enum rc db_delivery_record(struct sql *sql, int64_t number, const struct receipt *receipt, int64_t retry_in_s,
                           struct err *err)
{
    return sql_run(sql,
                   "UPDATE webhook_deliveries SET state = CASE WHEN $3::text IS NULL THEN 'delivered' ELSE state END,"
                   " tries = tries + 1, tried_at = now(), due_at = now() + $4::int8 * interval '1 s',"
                   " last_status = $2, last_error = $3 WHERE number = $1 AND state <> 'delivered'",
                   ARGS(number, arg_id(receipt->status), receipt->error, retry_in_s), err);
}

enum rc db_delivery_record_test(struct sql *sql, const char *webhook_id, const char *id, const struct receipt *receipt,
                                struct delivery *out, struct err *err)
{
    return query_delivery(
        sql,
        "INSERT INTO webhook_deliveries AS d (id, webhook_id, state, tries, tried_at, last_status,"
        " last_error) VALUES ($1, $2, $3, 1, now(), $4, $5) RETURNING " DELIVERY_COLUMNS,
        ARGS(id, webhook_id, receipt->error ? "failed" : "delivered", arg_id(receipt->status), receipt->error), out,
        err);
}

enum rc db_deliveries_page(struct sql *sql, const char *webhook_id, const char *state, int64_t before_number,
                           int64_t limit, struct deliveries *out, struct err *err)
{
    struct rows rows;
    if (sql_query_once(sql,
                       "SELECT " DELIVERY_COLUMNS " FROM webhook_deliveries d WHERE webhook_id = $1 AND number < $2"
                       " AND ($3::text IS NULL OR state = $3) ORDER BY number DESC LIMIT $4",
                       ARGS(webhook_id, before_number ? before_number : INT64_MAX, state, limit), &rows, err))
        return err->code;
    *out = read_deliveries(&rows);
    return RC_OK;
}

enum rc db_deliveries_give_up(struct sql *sql, int64_t age_s, int64_t *out_count, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "UPDATE webhook_deliveries d SET state = 'failed',"
                  " last_error = coalesce(last_error, 'the webhook was disabled first') FROM webhooks w"
                  " WHERE w.id = d.webhook_id AND d.state = 'pending' AND (NOT " WEBHOOK_IS_ACTIVE
                  " OR (d.tries > 0 AND d.created_at < now() - $1::int8 * interval '1 s'))",
                  ARGS(age_s), &rows, err))
        return err->code;
    *out_count = (int64_t)rows.affected;
    return RC_OK;
}

enum rc db_deliveries_forget(struct sql *sql, int64_t age_s, struct err *err)
{
    if (sql_run(sql, "DELETE FROM webhook_deliveries WHERE created_at < now() - $1::int8 * interval '1 s'", ARGS(age_s),
                err))
        return err->code;
    return sql_run(sql, "DELETE FROM webhooks WHERE deleted_at < now() - $1::int8 * interval '1 s'", ARGS(age_s), err);
}

enum rc db_deliveries_backlog(struct sql *sql, struct backlog *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT (SELECT count(*) FROM webhooks w WHERE deleted_at IS NULL AND NOT " WEBHOOK_IS_ACTIVE "),"
                  " count(*), extract(epoch FROM now() - min(d.created_at))::int8 FROM webhook_deliveries d"
                  " WHERE d.state = 'pending' AND d.webhook_id IN (SELECT id FROM webhooks w WHERE " WEBHOOK_IS_ACTIVE
                  ")",
                  NO_ARGS, &rows, err))
        return err->code;
    rows_next(&rows);
    out->disabled_webhooks = row_int(&rows);
    out->pending = row_int(&rows);
    out->oldest_s = row_int(&rows);
    return RC_OK;
}
