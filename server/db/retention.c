#include "server/db/retention.h"

#include "server/db/query.h"
#include "server/db/standing.h"

enum rc db_retention_note_settings(struct sql *sql, int64_t run_id, const char *settings, bool *out_new,
                                   struct err *err)
{
    return sql_bool(
        sql, "UPDATE runs SET judged_under = $2 WHERE id = $1 AND judged_under IS DISTINCT FROM $2 RETURNING true",
        ARGS(run_id, settings), out_new, err);
}

enum rc db_retention_set_lasting(struct sql *sql, const int64_t *pks, const int64_t *lastings, size_t count,
                                 struct err *err)
{
    return sql_run(sql,
                   "UPDATE checkpoints c SET lasts = u.lasts FROM unnest((SELECT $1::int8[]), $2::int8[]) u (pk, lasts)"
                   " WHERE c.pk = u.pk AND u.lasts <> (SELECT lasts FROM checkpoints WHERE pk = u.pk)",
                   ARGS(arg_ints(pks, count), arg_ints(lastings, count)), err);
}

enum rc db_retention_held_before(struct sql *sql, int64_t run_id, int64_t attempt_id, int64_t step, bool *out,
                                 struct err *err)
{
    return sql_bool(
        sql, "SELECT true FROM checkpoints WHERE run_id = $1 AND lasts = 3 AND (attempt_id, step) < ($2, $3) LIMIT 1",
        ARGS(run_id, attempt_id, step), out, err);
}

/* clang-format off */
#define LAST_THAT(condition, limit) \
    "(SELECT c.pk FROM checkpoints c WHERE c.run_id = $1 AND " condition " AND " SQL_FOR_BEST " AND " SQL_HEALTHY \
    " ORDER BY " CHECKPOINT_ORDER_DESC " LIMIT " limit ")"

/* Visitors have slots of their own, and may also be the best of all. */
#define CONTENDERS(direction) \
    "SELECT c.pk FROM checkpoints open, LATERAL (SELECT pk FROM checkpoints WHERE run_id = $1 AND step = open.step" \
    "  AND state || '' = 'complete' OFFSET 0) c WHERE open.run_id = $1 AND open.state = 'complete' AND open.lasts = 0" \
    " UNION SELECT c.pk FROM unnest((SELECT $2::int8[]), $3::int8[]) w (steps, count), unnest('{f,t}'::bool[]) visiting," \
    "  LATERAL " LAST_THAT("c.lasts > 0 AND c.visitor = visiting AND c.step % w.steps = 0", "w.count") " c" \
    " UNION " LAST_THAT("c.lasts = 2 AND NOT " CHECKPOINT_IS_PASSED_OVER, "1") \
    " UNION SELECT c.pk FROM unnest((SELECT $4::text[])) metric, unnest('{f,t}'::bool[]) of_all, LATERAL (SELECT c.pk" \
    "  FROM " SCORED_CHECKPOINTS " AND m.run_id = $1 AND m.name = metric AND (of_all OR NOT c.visitor) AND " SQL_HEALTHY \
    "  ORDER BY m.value " direction ", m.at_attempt_id DESC, m.at_step DESC LIMIT (SELECT $5::int8)) c"
/* clang-format on */

enum rc db_retention_contenders(struct sql *sql, int64_t run_id, const struct rivals *rivals, const int64_t **out,
                                size_t *out_count, struct err *err)
{
    return sql_ints(sql, rivals->highest ? CONTENDERS("DESC") : CONTENDERS("ASC"),
                    ARGS(run_id, arg_ints(rivals->steps, rivals->count), arg_ints(rivals->counts, rivals->count),
                         arg_texts(rivals->metrics.items, rivals->metrics.count), rivals->best_count),
                    out, out_count, err);
}

enum rc db_retention_uses(struct sql *sql, const int64_t *pks, size_t count, const struct checkpoint_use **out,
                          struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT EXISTS (SELECT FROM leases WHERE checkpoint_pk = w.pk AND expires_at > now() OFFSET 0),"
                  " EXISTS (SELECT FROM checkpoints c WHERE c.pk = w.pk AND " CHECKPOINT_IS_AN_INIT " OFFSET 0)"
                  " FROM unnest((SELECT $1::int8[])) WITH ORDINALITY w (pk, place) ORDER BY place",
                  ARGS(arg_ints(pks, count)), &rows, err))
        return err->code;
    struct checkpoint_use *uses = ARENA_NEW(sql->arena, struct checkpoint_use, count);
    for (struct checkpoint_use *use = uses; rows_next(&rows); use++) {
        use->leased = row_bool(&rows);
        use->init = row_bool(&rows);
    }
    *out = uses;
    return RC_OK;
}

enum rc db_retention_find_init(struct sql *sql, int64_t run_id, int64_t pk, const char **out_id, struct err *err)
{
    struct strings ids;
    if (sql_texts(sql,
                  "SELECT c.id FROM checkpoints c WHERE c.run_id = $1 AND $2::int8 IN (0, c.pk)"
                  " AND c.trash_cause IS DISTINCT FROM 'deleted' AND " CHECKPOINT_IS_AN_INIT " LIMIT 1",
                  ARGS(run_id, pk), &ids, err))
        return err->code;
    *out_id = ids.count ? ids.items[0] : NULL;
    return RC_OK;
}

enum rc db_retention_has_pruned(struct sql *sql, int64_t run_id, const struct strings *ids, bool *out, struct err *err)
{
    return sql_bool(
        sql,
        "SELECT NOT EXISTS (SELECT FROM unnest((SELECT $2::text[])) w (id) WHERE NOT EXISTS (SELECT"
        " FROM checkpoints c WHERE c.id = w.id AND c.run_id = $1 AND c.trash_cause = 'retention' OFFSET 0))",
        ARGS(run_id, arg_texts(ids->items, ids->count)), out, err);
}
