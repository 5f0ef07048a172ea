#include "server/db/early_points.h"

#include "server/db/curve_scores.h"
#include "server/db/query.h"

/* clang-format off */

/* What an attempt logged on the curve `p.curve` at a step, or NULL. A score on the curve is not a logged point. */
#define LOGGED(attempt, at)                                                                                            \
    "(SELECT CASE WHEN s.origin IS NULL THEN k.vals[array_position(k.steps, " at ")] ELSE s.hidden_value END"          \
    " FROM (SELECT last_step, steps, vals FROM curve_chunks WHERE curve_id = p.curve AND attempt_id = " attempt        \
    " AND first_step <= " at " ORDER BY first_step DESC LIMIT 1) k LEFT JOIN curve_scores s"                           \
    " ON s.attempt_id = " attempt " AND s.step = " at " AND s.curve_id = p.curve WHERE k.last_step >= " at ")"

/* Of `pairs`, which gives a curve and a checkpoint, those with a point just before the checkpoint and none at it. */
#define WITH_EARLY(pairs)                                                                                              \
    "WITH p AS MATERIALIZED (SELECT p.*, " LOGGED("p.attempt_id", "p.step - 1") " AS value FROM (" pairs ") p),"       \
    " early AS MATERIALIZED (SELECT p.*, (SELECT name FROM curves WHERE id = p.curve) FROM p"                          \
    " WHERE CASE WHEN value IS NOT NULL THEN " LOGGED("p.attempt_id", "p.step") " IS NULL END)"

#define PAIR_COLUMNS "v.id AS curve, c.pk, c.step, c.attempt_id, c.run_id, c.project_id"

/* By any attempt, since one that resumes may evaluate what it loaded. */
#define HAS_CHECKPOINT(at) "EXISTS (SELECT FROM checkpoints WHERE run_id = p.run_id AND step = " at " OFFSET 0)"

/* The events remember the checkpoints whose rows have been collected. */
#define WAS_ONCE_SAVED(at)                                                                                             \
    "EXISTS (SELECT FROM runs r JOIN projects j ON j.id = r.project_id, LATERAL (SELECT FROM events e"                 \
    " WHERE e.project = j.name AND e.run = r.name AND e.action = 'saved' AND e.step = " at                             \
    " AND e.at >= r.created_at LIMIT 1) e WHERE r.id = p.run_id OFFSET 0)"

/* Before step 2 there can be no sign that a curve is sparse, so there the point after must show it. */
#define BELONGS                                                                                                        \
    "CASE WHEN p.step < 2 THEN false"                                                                                  \
    " WHEN EXISTS (SELECT FROM curve_spans a WHERE a.run_id = p.run_id AND a.attempt_id <= p.attempt_id"              \
    "  AND p.step - 2 BETWEEN a.first_step AND a.last_step"                                                            \
    "  AND " LOGGED("a.attempt_id", "p.step - 2") " IS NOT NULL) THEN false"                                           \
    " WHEN p.step = 2 AND " LOGGED("p.attempt_id", "3::int8") " IS NULL THEN false"                                    \
    " WHEN " HAS_CHECKPOINT("p.step - 1") " THEN false"                                                                \
    " WHEN " HAS_CHECKPOINT("p.step - 2") " AND " HAS_CHECKPOINT("p.step - 3") " THEN false"                           \
    " ELSE NOT " WAS_ONCE_SAVED("p.step - 1") " END"

#define TAKE_BACK(rows)                                                                                                \
    "DELETE FROM checkpoint_metrics m USING " rows " p WHERE m.checkpoint_pk = p.pk AND m.name = p.name"               \
    " AND m.origin = 1"

/* An early point overwrites only another. Like any point, it ends a claim for its metric. */
#define SETTLE(pairs)                                                                                                  \
    WITH_EARLY(pairs) ", judged AS MATERIALIZED (SELECT p.*, " BELONGS " AS belongs FROM early p),"                    \
    " denied AS (" TAKE_BACK("judged") " AND NOT p.belongs),"                                                          \
    " given AS (INSERT INTO checkpoint_metrics AS m (checkpoint_pk, name, value, origin, project_id, run_id)"          \
    " SELECT pk, name, value, 1, project_id, run_id FROM judged WHERE belongs ON CONFLICT (checkpoint_pk, name)"       \
    " DO UPDATE SET value = excluded.value WHERE m.origin = 1 AND m.value <> excluded.value"                           \
    " RETURNING checkpoint_pk, name)"                                                                                  \
    " DELETE FROM leases l USING given WHERE l.checkpoint_pk = given.checkpoint_pk AND l.metric = given.name"

static const char SETTLE_PAIRS[] = SETTLE(
    "SELECT " PAIR_COLUMNS " FROM unnest((SELECT $2::int8[]), $3::int8[]) v (id, step) CROSS JOIN LATERAL"
    " (SELECT * FROM checkpoints c WHERE c.attempt_id = $1 AND c.step = v.step AND " HOLDS_ITS_STEP " OFFSET 0) c");

static const char SETTLE_AROUND[] = SETTLE(
    "SELECT " PAIR_COLUMNS " FROM (SELECT * FROM checkpoints c WHERE c.run_id = $2 AND c.step BETWEEN $3 AND $4"
    " AND (c.attempt_id = $1 OR c.step > $3) AND " HOLDS_ITS_STEP " OFFSET 0) c JOIN curves v ON v.run_id = $2");

static const char TAKE_ALL_BACK[] = WITH_EARLY(
    "SELECT " PAIR_COLUMNS " FROM checkpoints c JOIN curves v ON v.run_id = c.run_id WHERE c.pk = $1")
    " " TAKE_BACK("early");

/* clang-format on */

enum rc db_early_points_settle(struct sql *sql, int64_t attempt_id, struct curve_steps pairs, struct err *err)
{
    if (pairs.count == 0)
        return RC_OK;
    return sql_run(sql, SETTLE_PAIRS,
                   ARGS(attempt_id, arg_ints(pairs.curve_ids, pairs.count), arg_ints(pairs.steps, pairs.count)), err);
}

enum rc db_early_points_settle_around(struct sql *sql, const struct checkpoint *checkpoint, struct err *err)
{
    int64_t last = checkpoint->step + (int64_t)min_u64(3, (uint64_t)(INT64_MAX - checkpoint->step));
    return sql_run(sql, SETTLE_AROUND, ARGS(checkpoint->attempt_id, checkpoint->run_id, checkpoint->step, last), err);
}

enum rc db_early_points_take_back(struct sql *sql, int64_t checkpoint_pk, struct err *err)
{
    return sql_run(sql, TAKE_ALL_BACK, ARGS(checkpoint_pk), err);
}
