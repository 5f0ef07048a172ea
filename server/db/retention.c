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

enum rc db_retention_leased(struct sql *sql, const int64_t *pks, size_t count, const bool **out, struct err *err)
{
    const int64_t *places = NULL;
    size_t found = 0;
    if (sql_ints(sql,
                 "SELECT place - 1 FROM unnest((SELECT $1::int8[])) WITH ORDINALITY w (pk, place)"
                 " WHERE EXISTS (SELECT FROM leases WHERE checkpoint_pk = w.pk AND expires_at > now() OFFSET 0)",
                 ARGS(arg_ints(pks, count)), &places, &found, err))
        return err->code;
    bool *leased = ARENA_NEW(sql->arena, bool, count);
    for (size_t i = 0; i < found; i++)
        leased[places[i]] = true;
    *out = leased;
    return RC_OK;
}
