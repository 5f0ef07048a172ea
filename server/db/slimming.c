#include "server/db/slimming.h"

#include "server/db/query.h"

/* A claim only spares work, since the last step checks everything again. So one that was not renewed may be taken. */
#define IS_CLAIMED                                                                                                     \
    "(t.claimed_at > now() - interval '10 min'"                                                                        \
    " AND EXISTS (SELECT FROM writer_leases w WHERE w.id = t.lease_id AND w.expires_at > now()))"

enum rc db_slimming_get(struct sql *sql, int64_t pk, json_t **out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, "SELECT slimming FROM checkpoints WHERE pk = $1", ARGS(pk), &rows, err))
        return err->code;
    *out = rows_next(&rows) ? row_json(&rows) : NULL;
    return RC_OK;
}

enum rc db_slimming_set(struct sql *sql, int64_t pk, int64_t whole_pk, const json_t *record, struct err *err)
{
    return sql_run(sql,
                   "UPDATE checkpoints SET slimming = $3, (slimmed_from, created_at, doubts, doubt_level, shape) ="
                   " (SELECT id, created_at, doubts, doubt_level, shape FROM checkpoints WHERE pk = $2) WHERE pk = $1",
                   ARGS(pk, whole_pk, record), err);
}

enum rc db_slimming_copy(struct sql *sql, int64_t from_pk, int64_t to_pk, struct err *err)
{
    bool copied = false;
    if (sql_bool(sql,
                 "UPDATE checkpoints c SET slimming = (source.slimming::jsonb - 'files')::json FROM checkpoints source"
                 " WHERE source.pk = $1 AND c.pk = $2 RETURNING true",
                 ARGS(from_pk, to_pk), &copied, err))
        return err->code;
    return copied ? RC_OK : err_set(err, RC_NO_REF, "the checkpoint was removed while it was being promoted");
}

enum rc db_slimming_undo(struct sql *sql, const struct checkpoint *whole, int64_t slim_pk, struct err *err)
{
    if (sql_run(sql, "UPDATE checkpoints SET slimmed_from = NULL, placed = false WHERE slimmed_from = $1",
                ARGS(whole->id), err) ||
        sql_run(sql, "DELETE FROM checkpoint_metrics WHERE checkpoint_pk = $1", ARGS(whole->pk), err))
        return err->code;
    return sql_run(sql,
                   "UPDATE checkpoints SET (visitor, sent_tags, doubts, doubt_level) ="
                   " (SELECT visitor, sent_tags, doubts, doubt_level FROM checkpoints WHERE pk = $2) WHERE pk = $1",
                   ARGS(whole->pk, slim_pk), err);
}

enum rc db_slim_tasks_add(struct sql *sql, const int64_t *pks, size_t count, struct err *err)
{
    return sql_run(sql,
                   "INSERT INTO slim_tasks AS t (checkpoint_pk, due_at) SELECT unnest((SELECT $1::int8[])), now()"
                   " ON CONFLICT (checkpoint_pk) DO UPDATE SET due_at = now() WHERE t.due_at IS NULL",
                   ARGS(arg_ints(pks, count)), err);
}

enum rc db_slim_refusals(struct sql *sql, const int64_t *pks, size_t count, const char *const **out, struct err *err)
{
    struct strings refusals;
    if (sql_texts(sql,
                  "SELECT (SELECT refusal FROM slim_tasks WHERE checkpoint_pk = w.pk)"
                  " FROM unnest((SELECT $1::int8[])) WITH ORDINALITY w (pk, place) ORDER BY place",
                  ARGS(arg_ints(pks, count)), &refusals, err))
        return err->code;
    *out = refusals.items;
    return RC_OK;
}

enum rc db_slim_task_next(struct sql *sql, int64_t *out_pk, struct err *err)
{
    return sql_int(sql,
                   "SELECT checkpoint_pk FROM slim_tasks t WHERE due_at <= now() AND " IS_CLAIMED " IS NOT TRUE"
                   " ORDER BY due_at LIMIT 1",
                   NO_ARGS, out_pk, err);
}

enum rc db_slim_task_claim(struct sql *sql, int64_t pk, int64_t lease, bool *out_ours, struct err *err)
{
    return sql_bool(sql,
                    "INSERT INTO slim_tasks AS t (checkpoint_pk, lease_id, claimed_at)"
                    " SELECT pk, $2, now() FROM checkpoints WHERE pk = $1 FOR KEY SHARE"
                    " ON CONFLICT (checkpoint_pk) DO UPDATE SET lease_id = $2, claimed_at = now()"
                    " WHERE t.lease_id = $2 OR " IS_CLAIMED " IS NOT TRUE RETURNING true",
                    ARGS(pk, lease), out_ours, err);
}

enum rc db_slim_task_release(struct sql *sql, int64_t pk, int64_t lease, int64_t pause_ms, struct err *err)
{
    if (sql_run(sql,
                "UPDATE slim_tasks SET lease_id = NULL, claimed_at = NULL,"
                " due_at = CASE WHEN due_at IS NOT NULL THEN now() + $3::int8 * interval '1 ms' END"
                " WHERE checkpoint_pk = $1 AND lease_id = $2",
                ARGS(pk, lease, pause_ms), err))
        return err->code;
    return sql_run(sql,
                   "DELETE FROM slim_tasks WHERE checkpoint_pk = $1 AND num_nonnulls(due_at, refusal, lease_id) = 0",
                   ARGS(pk), err);
}

enum rc db_slim_task_end(struct sql *sql, int64_t pk, const char *refusal, struct err *err)
{
    return sql_run(sql,
                   "WITH ended AS (UPDATE slim_tasks SET due_at = NULL, refusal = $2 WHERE checkpoint_pk = $1)"
                   " UPDATE checkpoints SET lasts = 0 WHERE pk = $1 AND lasts > 0",
                   ARGS(pk, refusal), err);
}

enum rc db_slim_tasks_are_due(struct sql *sql, const struct strings *ids, bool *out, struct err *err)
{
    return sql_bool(
        sql,
        "SELECT NOT EXISTS (SELECT FROM unnest((SELECT $1::text[])) w (id) WHERE (SELECT due_at FROM slim_tasks"
        " WHERE checkpoint_pk = (SELECT pk FROM checkpoints c WHERE c.id = w.id)) IS NULL)",
        ARGS(arg_texts(ids->items, ids->count)), out, err);
}
