#include "server/db/attention.h"

#include "server/db/query.h"
#include "server/db/standing.h"

#define UNFORESEEN "unforeseen"

/* Each part starts from a small index of suspects, and gives (run_id, code, at, step, cause, metric, count). OFFSET 0
 * keeps the planner to that order, and a parameter in a subquery lets it keep one plan. */

/* clang-format off */
#define IS_LISTED \
    "r.trashed_at IS NULL AND ((SELECT $1::bool) OR r.project_id = ANY ((SELECT $2::int8[])::int8[]))" \
    " AND (SELECT $3::int8) IN (0, r.id)"
#define LISTED(suspects) \
    "(" suspects ") suspect (id) CROSS JOIN LATERAL (SELECT r.id, r.project_id, r.name, r.last_version FROM runs r" \
    " WHERE r.id = suspect.id AND " IS_LISTED " OFFSET 0) r"

/* A job that has stalled is found once the watch has noted it. */
#define OF_JOBS \
    "SELECT r.id, coalesce(j.ended, j.activity), CASE j.activity WHEN 'ended' THEN j.beat_at" \
    "  WHEN 'lost' THEN (SELECT lost_at FROM heartbeats WHERE attempt_id = j.attempt_id)" \
    "  ELSE j.stepped_at + interval '1 s' * (SELECT coalesce(own.stall_after_s, p.stall_after_s)::text::float8" \
    "   FROM runs own JOIN projects p ON p.id = own.project_id WHERE own.id = r.id) END, j.step, NULL, NULL, 0" \
    " FROM " LISTED("SELECT run_id FROM heartbeats WHERE noted = 'stalled' OR noted <> 'ended' AND lost_at < statement_timestamp()" \
    "  UNION SELECT h.run_id FROM attempts a," \
    "  LATERAL (SELECT run_id FROM heartbeats WHERE attempt_id = a.id OFFSET 0) h WHERE a.ended = 'failed'") \
    ", LATERAL (SELECT * FROM run_jobs WHERE run_id = r.id OFFSET 0) j" \
    " WHERE j.activity IN ('lost', 'stalled') OR j.ended = 'failed'"

#define OF_CURVES \
    "SELECT r.id, 'diverged', v.diverged_at, v.last_step, 'loss', v.name, 0" \
    " FROM (SELECT DISTINCT ON (run_id) run_id, diverged_at, last_step, name FROM curves WHERE diverged_at IS NOT NULL" \
    "  ORDER BY run_id, diverged_at DESC, name) v," \
    " LATERAL (SELECT r.id FROM runs r WHERE r.id = v.run_id AND r.last_version IS NULL AND " IS_LISTED " OFFSET 0) r"

#define FORESEEN_PK(column) "(SELECT " column " FROM foreseen WHERE run_id = r.id)"
#define SAVES \
    "SELECT r.id, (SELECT name FROM projects WHERE id = r.project_id) AS project, r.name," \
    " coalesce(nullif(" FORESEEN_PK("newest_pk") ", 0), (SELECT c.pk" LATEST_CONTENDERS("r.id", "true") " LIMIT 1)) AS newest_pk," \
    " coalesce(" FORESEEN_PK("loaded_pk") ", (SELECT c.pk" LATEST_CONTENDERS("r.id", SQL_HEALTHY) " LIMIT 1)) AS loaded_pk" \
    " FROM " LISTED("SELECT run_id FROM checkpoints WHERE state = 'complete' AND (nan OR doubt_level > 0)" \
    "  UNION SELECT run_id FROM checkpoint_metrics WHERE value IN " NOT_FINITE) " WHERE r.last_version IS NULL"
#define SAVE(pk) "LATERAL (SELECT * FROM checkpoints WHERE pk = s." pk " OFFSET 0) c"
/* An alert dates a fault from its first save, however many it has spoilt since. */
#define TOLD_AT(topic) \
    "coalesce((SELECT told_at FROM alerts WHERE project = s.project AND run = s.name AND topic = " topic "), c.created_at)"

/* In a later attempt it is a new fault, even with no sound save in between. */
#define OF_NEWEST_SAVES \
    "SELECT s.id, 'diverged', greatest(" TOLD_AT("CASE why.cause WHEN 'nan' THEN 'unhealthy' ELSE 'doubted diverged' END") "," \
    "  (SELECT opened_at FROM attempts WHERE id = c.attempt_id)), c.step, why.cause, NULL, 0" \
    " FROM saves s, " SAVE("newest_pk") ", LATERAL (SELECT CASE WHEN c.nan AND NOT " RUN_ALLOWS_NAN " THEN 'nan'" \
    "  WHEN c.doubts::jsonb @> '[{\"code\": \"diverged\"}]' OR " LOSS_IS_NOT_FINITE " THEN 'doubt' END AS cause OFFSET 0) why" \
    " WHERE why.cause IS NOT NULL"

#define OF_LOADED_SAVES \
    "SELECT s.id, 'doubted', d.at, c.step, d.code, NULL, 0 FROM saves s, " SAVE("loaded_pk") "," \
    " LATERAL (SELECT code, max(" TOLD_AT("'doubted ' || code") ") OVER () AS at" \
    "  FROM json_to_recordset(c.doubts) doubt (code text) WHERE code <> 'diverged' LIMIT 1) d"

/* An attempt that has not saved is a look, or a rewind to what `latest` would not choose. */
#define NEEDING_FORESIGHT \
    "SELECT s.id, '" UNFORESEEN "', NULL, NULL, NULL, NULL, 0 FROM saves s LEFT JOIN " SAVE("loaded_pk") " ON true" \
    " WHERE s.id NOT IN (SELECT run_id FROM foreseen) AND EXISTS (SELECT FROM attempts a WHERE a.run_id = s.id" \
    "  AND a.id > coalesce(c.attempt_id, 0) AND a.declared AND NOT a.gave_back AND NOT " ATTEMPT_LEADS \
    "  AND (a.resume_id IS DISTINCT FROM c.id OR EXISTS (SELECT FROM checkpoints later WHERE later.run_id = s.id" \
    "   AND later.state = 'complete' AND later.abandoned AND later.created_at > a.opened_at OFFSET 0)) OFFSET 0)"

#define OF_REFUSALS \
    "SELECT r.id, 'refused', a.told_at, NULL, split_part(a.topic, ' ', 2), NULL, 0" \
    " FROM (SELECT DISTINCT ON (project, run) * FROM alerts WHERE topic LIKE 'refused %'" \
    "  ORDER BY project, run, told_at DESC) a, LATERAL (SELECT r.id FROM runs r WHERE r.name = a.run" \
    "  AND r.project_id = (SELECT id FROM projects WHERE name = a.project) AND " IS_LISTED " OFFSET 0) r"

#define OF_DAMAGE \
    "SELECT r.id, 'damaged', d.at, d.step, NULL, NULL, d.count" \
    " FROM (SELECT c.run_id, max(b.damaged_at) AS at, max(c.step) AS step, count(DISTINCT c.pk) AS count FROM blobs b," \
    "  LATERAL (SELECT checkpoint_pk FROM files WHERE blob_id = b.id OFFSET 0) f," \
    "  LATERAL (SELECT pk, run_id, step FROM checkpoints WHERE pk = f.checkpoint_pk AND state = 'complete' OFFSET 0) c" \
    "  WHERE b.damaged_at IS NOT NULL GROUP BY c.run_id) d," \
    " LATERAL (SELECT r.id FROM runs r WHERE r.id = d.run_id AND " IS_LISTED " OFFSET 0) r"

/* Of several signs of divergence the newest counts, so that dismissing one does not hide those that follow. */
static const char TROUBLES[] =
    "WITH foreseen AS MATERIALIZED (SELECT * FROM unnest((SELECT $4::int8[]), (SELECT $5::int8[]), (SELECT $6::int8[]))"
    "  f (run_id, newest_pk, loaded_pk)),"
    " saves AS MATERIALIZED (" SAVES "),"
    " signs (run_id, code, at, step, cause, metric, count) AS (" OF_JOBS " UNION ALL " OF_CURVES
    "  UNION ALL " OF_NEWEST_SAVES " UNION ALL " OF_LOADED_SAVES " UNION ALL " NEEDING_FORESIGHT
    "  UNION ALL " OF_REFUSALS " UNION ALL " OF_DAMAGE ")"
    " SELECT t.run_id, (SELECT name FROM projects WHERE id = r.project_id), r.name, t.code, t.at, coalesce(t.step, -1),"
    "  t.cause, t.metric, t.count::int8"
    " FROM (SELECT DISTINCT ON (run_id, code) * FROM signs ORDER BY run_id, code, at DESC) t,"
    "  LATERAL (SELECT project_id, name FROM runs WHERE id = t.run_id OFFSET 0) r"
    " WHERE NOT EXISTS (SELECT FROM dismissals d WHERE d.run_id = t.run_id AND d.code = t.code AND d.up_to >= t.at)"
    " ORDER BY t.run_id, t.at DESC, t.code";
/* clang-format on */

enum rc db_troubles(struct sql *sql, const struct run_listing *listing, int64_t run_id, const struct foreseen *foreseen,
                    struct troubles *out, struct run_names *out_unforeseen, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, TROUBLES,
                  ARGS(listing->all_projects, arg_ints(listing->project_ids, listing->project_count), run_id,
                       arg_ints(foreseen->run_ids, foreseen->count), arg_ints(foreseen->newest_pks, foreseen->count),
                       arg_ints(foreseen->loaded_pks, foreseen->count)),
                  &rows, err))
        return err->code;
    *out = (struct troubles){ ARENA_NEW(sql->arena, struct trouble, rows.count), 0 };
    *out_unforeseen = (struct run_names){ ARENA_NEW(sql->arena, struct run_name, rows.count), 0 };
    while (rows_next(&rows)) {
        struct trouble trouble;
        trouble.run_id = row_int(&rows);
        trouble.name.project = row_text(&rows);
        trouble.name.run = row_text(&rows);
        trouble.code = row_text(&rows);
        trouble.at_us = row_time_us(&rows);
        trouble.step = row_int(&rows);
        trouble.cause = row_text(&rows);
        trouble.metric = row_text(&rows);
        trouble.count = row_int(&rows);
        if (text_equal(trouble.code, UNFORESEEN))
            out_unforeseen->items[out_unforeseen->count++] = trouble.name;
        else
            out->items[out->count++] = trouble;
    }
    return RC_OK;
}

enum rc db_trouble_dismiss(struct sql *sql, const struct trouble *trouble, struct err *err)
{
    return sql_run(sql,
                   "INSERT INTO dismissals VALUES ($1, $2, timestamptz 'epoch' + $3::int8 * interval '1 microsecond')"
                   " ON CONFLICT (run_id, code) DO UPDATE SET up_to = excluded.up_to",
                   ARGS(trouble->run_id, trouble->code, trouble->at_us), err);
}
