#include "server/db/curve_scores.h"

#include "server/db/query.h"

/* A point (origin 1) overwrites what was found in a file, but no score. It also ends any claim for that metric. */
#define TAKE_POINTS(points)                                                                                            \
    "WITH taken AS (INSERT INTO checkpoint_metrics AS m (checkpoint_pk, name, value, origin, project_id, "             \
    "run_id) " points " ON CONFLICT (checkpoint_pk, name) DO UPDATE SET value = excluded.value, origin = 1"            \
    " WHERE m.origin = 0 OR (m.origin = 1 AND m.value <> excluded.value) RETURNING checkpoint_pk, name)"               \
    " DELETE FROM leases l USING taken WHERE l.checkpoint_pk = taken.checkpoint_pk"                                    \
    " AND l.metric = taken.name"

enum rc db_steps_with_checkpoints(struct sql *sql, struct stretch stretch, const int64_t **out, size_t *out_count,
                                  struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT ARRAY(SELECT step FROM checkpoints WHERE attempt_id = $1 AND step BETWEEN $2 AND $3 UNION"
                  " SELECT step FROM curve_scores WHERE attempt_id = $1 AND step BETWEEN $2 AND $3 ORDER BY 1)",
                  ARGS(stretch.attempt_id, stretch.from, stretch.to), &rows, err))
        return err->code;
    rows_next(&rows);
    *out = row_ints(&rows, out_count);
    return RC_OK;
}

enum rc db_points_meet_checkpoints(struct sql *sql, int64_t attempt_id, struct edit *const *edits, size_t count,
                                   bool *out_hidden, struct err *err)
{
    int64_t *curves = ARENA_NEW(sql->arena, int64_t, count);
    const char **names = ARENA_NEW(sql->arena, const char *, count);
    int64_t *steps = ARENA_NEW(sql->arena, int64_t, count);
    double *values = ARENA_NEW(sql->arena, double, count);
    int64_t *times_us = ARENA_NEW(sql->arena, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        curves[i] = edits[i]->curve->id;
        names[i] = edits[i]->curve->name;
        steps[i] = edits[i]->point.step;
        values[i] = edits[i]->point.value;
        times_us[i] = edits[i]->point.time_us;
    }

    /* OFFSET 0 and the repeated ANY keep a plan for the average attempt from reading all of a long one. */
    struct rows hidden;
    if (sql_run(sql,
                TAKE_POINTS("SELECT c.pk, u.name, u.value, 1, c.project_id, c.run_id"
                            " FROM unnest($2::text[], $3::int8[], $4::float8[]) u (name, step, value)"
                            " CROSS JOIN LATERAL (SELECT * FROM checkpoints c"
                            " WHERE c.attempt_id = $1 AND c.step = u.step AND " HOLDS_ITS_STEP " OFFSET 0) c"),
                ARGS(attempt_id, arg_texts(names, count), arg_ints(steps, count), arg_doubles(values, count)), err) ||
        sql_query(sql,
                  "WITH u AS (SELECT * FROM unnest($2::int8[], $3::int8[], $4::float8[], $5::int8[])"
                  " WITH ORDINALITY u (curve, step, value, time_us, place)),"
                  " outranked AS (DELETE FROM curve_scores s USING u"
                  " WHERE s.attempt_id = $1 AND s.step = ANY ($3) AND s.step = u.step AND s.curve_id = u.curve"
                  " AND s.origin = 0)"
                  " UPDATE curve_scores s SET hidden_value = u.value, hidden_time_us = u.time_us FROM u"
                  " WHERE s.attempt_id = $1 AND s.step = ANY ($3) AND s.step = u.step AND s.curve_id = u.curve"
                  " AND s.origin = 2 RETURNING u.place",
                  ARGS(attempt_id, arg_ints(curves, count), arg_ints(steps, count), arg_doubles(values, count),
                       arg_ints(times_us, count)),
                  &hidden, err))
        return err->code;
    while (rows_next(&hidden))
        out_hidden[row_int(&hidden) - 1] = true;
    return RC_OK;
}

enum rc db_checkpoint_take_points(struct sql *sql, int64_t checkpoint_pk, struct err *err)
{
    return sql_run(sql,
                   TAKE_POINTS("SELECT * FROM (SELECT c.pk, v.name, CASE WHEN s.origin IS NULL"
                               " THEN k.vals[array_position(k.steps, c.step)] ELSE s.hidden_value END AS value,"
                               " 1, c.project_id, c.run_id FROM checkpoints c JOIN curves v ON v.run_id = c.run_id"
                               " JOIN LATERAL (SELECT last_step, steps, vals FROM curve_chunks WHERE curve_id = v.id"
                               " AND attempt_id = c.attempt_id AND first_step <= c.step"
                               " ORDER BY first_step DESC LIMIT 1) k ON k.last_step >= c.step"
                               " LEFT JOIN curve_scores s ON s.attempt_id = c.attempt_id AND s.step = c.step"
                               " AND s.curve_id = v.id WHERE c.pk = $1) logged WHERE value IS NOT NULL"),
                   ARGS(checkpoint_pk), err);
}

/* With no holder left, the scores that are shown stay: hence the EXISTS. */
static const char SCORE_PAIRS[] =
    "WITH holder AS (SELECT c.pk, c.created_at FROM checkpoints c WHERE c.attempt_id = $1 AND c.step = $2"
    " AND " HOLDS_ITS_STEP " ORDER BY c.state = 'complete' DESC, c.pk DESC LIMIT 1),"
    " wanted AS (SELECT m.name, m.origin, m.value, holder.created_at FROM holder"
    " JOIN checkpoint_metrics m ON m.checkpoint_pk = holder.pk AND m.origin <> 1),"
    " shown AS (SELECT (SELECT name FROM curves WHERE id = s.curve_id) AS name, s.hidden_value, s.hidden_time_us"
    " FROM curve_scores s WHERE s.attempt_id = $1 AND s.step = $2 AND EXISTS (SELECT FROM holder))"
    " SELECT name, wanted.name IS NOT NULL, wanted.origin, wanted.value, wanted.created_at, shown.name IS NOT NULL,"
    " shown.hidden_value, shown.hidden_time_us FROM wanted FULL JOIN shown USING (name)";

enum rc db_score_pairs(struct sql *sql, int64_t attempt_id, int64_t step, struct score_pair **out, size_t *out_count,
                       struct err *err)
{
    struct rows rows;
    if (sql_query(sql, SCORE_PAIRS, ARGS(attempt_id, step), &rows, err))
        return err->code;
    *out = ARENA_NEW(sql->arena, struct score_pair, rows.count);
    *out_count = rows.count;
    for (struct score_pair *pair = *out; rows_next(&rows); pair++) {
        pair->name = row_text(&rows);
        pair->wanted = row_bool(&rows);
        pair->origin = (enum metric_origin)row_int(&rows);
        pair->score.step = step;
        pair->score.value = row_double(&rows);
        pair->score.time_us = row_time_us(&rows);
        pair->shown = row_bool(&rows);
        pair->hidden.step = row_is_null(&rows) ? NO_STEP : step;
        pair->hidden.value = row_double(&rows);
        pair->hidden.time_us = row_int(&rows);
    }
    return RC_OK;
}

enum rc db_score_show(struct sql *sql, int64_t attempt_id, int64_t curve_id, const struct score_pair *pair,
                      struct err *err)
{
    bool hides = pair->hidden.step != NO_STEP;
    struct arg none = arg_text(NULL);
    return sql_run(sql,
                   "INSERT INTO curve_scores AS s (attempt_id, step, curve_id, origin, hidden_value, hidden_time_us)"
                   " VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (attempt_id, step, curve_id)"
                   " DO UPDATE SET origin = excluded.origin WHERE s.origin <> excluded.origin",
                   ARGS(attempt_id, pair->score.step, curve_id, arg_int(pair->origin),
                        hides ? arg_double(pair->hidden.value) : none, hides ? arg_int(pair->hidden.time_us) : none),
                   err);
}

enum rc db_score_withdraw(struct sql *sql, int64_t attempt_id, int64_t curve_id, int64_t step, struct err *err)
{
    return sql_run(sql, "DELETE FROM curve_scores WHERE attempt_id = $1 AND step = $2 AND curve_id = $3",
                   ARGS(attempt_id, step, curve_id), err);
}
