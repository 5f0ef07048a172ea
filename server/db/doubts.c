#include "server/db/doubts.h"

#include "server/db/query.h"
#include "server/db/standing.h"

#define SELECT_JUDGED "SELECT c.pk, c.attempt_id, c.step, c.doubts, c.shape FROM checkpoints c"

static enum rc query_list(struct sql *sql, const char *text, struct args args, struct judged_list *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, text, args, &rows, err))
        return err->code;
    *out = (struct judged_list){ ARENA_NEW(sql->arena, struct judged, rows.count + 1), rows.count };
    for (struct judged *judged = out->items; rows_next(&rows); judged++) {
        judged->pk = row_int(&rows);
        judged->attempt_id = row_int(&rows);
        judged->step = row_int(&rows);
        judged->doubts = row_json(&rows);
        judged->shape = row_json(&rows);
    }
    return RC_OK;
}

static enum rc query_first(struct sql *sql, const char *text, struct args args, struct judged *out, struct err *err)
{
    struct judged_list list;
    if (query_list(sql, text, args, &list, err))
        return err->code;
    *out = list.items[0];
    return RC_OK;
}

#define CANDIDATES                                                                                                     \
    SELECT_JUDGED " WHERE c.run_id = $1 AND (c.attempt_id, c.step) <= ($2, $3) AND " SQL_FOR_BEST " AND " SQL_HEALTHY  \
                  " AND NOT " CHECKPOINT_IS_PASSED_OVER

/* A loss that is not finite raises the level, as in checkpoint_standing. The index holds the stored level, so the
 * usual case is asked first, and alone. */
enum rc db_least_doubted(struct sql *sql, int64_t run_id, int64_t attempt_id, int64_t step, struct judged *out,
                         struct err *err)
{
    struct args args = ARGS(run_id, attempt_id, step, (int64_t)DOUBT_BAD_LOSS);
    if (query_first(sql,
                    CANDIDATES " AND c.doubt_level < $4::int8 AND NOT " LOSS_IS_NOT_FINITE
                               " ORDER BY c.doubt_level, " CHECKPOINT_ORDER_DESC " LIMIT 1",
                    args, out, err))
        return err->code;
    if (out->pk)
        return RC_OK;
    return query_first(sql, CANDIDATES " ORDER BY greatest(c.doubt_level, $4::int8), " CHECKPOINT_ORDER_DESC " LIMIT 1",
                       args, out, err);
}

enum rc db_judged_by_id(struct sql *sql, int64_t run_id, const char *id, struct judged *out, struct err *err)
{
    return query_first(sql, SELECT_JUDGED " WHERE c.id = $2 AND c.run_id = $1", ARGS(run_id, id), out, err);
}

enum rc db_judged_in_doubt(struct sql *sql, int64_t run_id, struct judged_list *out, struct err *err)
{
    return query_list(sql, SELECT_JUDGED " WHERE c.run_id = $1 AND c.state = 'complete' AND c.doubt_level > 0",
                      ARGS(run_id), out, err);
}

enum rc db_judged_after(struct sql *sql, int64_t attempt_id, int64_t step, struct judged_list *out, struct err *err)
{
    return query_list(sql,
                      SELECT_JUDGED " WHERE c.attempt_id = $1 AND c.step > $2 AND c.state = 'complete'"
                                    " AND c.kind <> 'extra'",
                      ARGS(attempt_id, step), out, err);
}

enum rc db_checkpoint_set_doubts(struct sql *sql, int64_t pk, const json_t *doubts, enum doubt_level level,
                                 struct err *err)
{
    return sql_run(sql, "UPDATE checkpoints SET doubts = $2, doubt_level = $3::int8 WHERE pk = $1",
                   ARGS(pk, json_array_size(doubts) ? doubts : NULL, (int64_t)level), err);
}

enum rc db_draft_set_judged(struct sql *sql, const struct checkpoint *draft, struct err *err)
{
    return sql_run(sql, "UPDATE checkpoints SET doubts = $2, doubt_level = $3::int8, shape = $4 WHERE pk = $1",
                   ARGS(draft->pk, draft->doubts, (int64_t)draft->doubt_level, draft->shape), err);
}

enum rc db_next_nan_to_recheck(struct sql *sql, int64_t after_pk, int64_t *out_pk, struct err *err)
{
    return sql_int(sql, "SELECT coalesce(min(pk), 0) FROM checkpoints WHERE nan AND shape IS NULL AND pk > $1",
                   ARGS(after_pk), out_pk, err);
}

enum rc db_checkpoint_set_rechecked(struct sql *sql, int64_t pk, bool nan, const json_t *shape, struct err *err)
{
    return sql_run(sql, "UPDATE checkpoints SET nan = $2, shape = $3 WHERE pk = $1 AND shape IS NULL",
                   ARGS(pk, nan, shape), err);
}
