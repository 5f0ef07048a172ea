#include "server/db/alerts.h"

#include "server/db/query.h"
#include "server/db/runs.h"
#include "server/db/standing.h"

enum rc db_alert_raise(struct sql *sql, const struct run *run, const char *topic, const char *subject, bool *out_new,
                       struct err *err)
{
    return sql_bool(sql,
                    "INSERT INTO alerts AS a (project, run, topic, subject) VALUES ($1, coalesce($2::text, ''), $3, $4)"
                    " ON CONFLICT (project, run, topic) DO UPDATE SET subject = $4, told_at = clock_timestamp()"
                    " WHERE a.subject <> $4 RETURNING true",
                    ARGS(run->project.name, run->name, topic, subject), out_new, err);
}

enum rc db_alerts_clear(struct sql *sql, const struct run *run, const struct strings *starts, struct err *err)
{
    return sql_run(sql,
                   "DELETE FROM alerts WHERE project = $1 AND run IN ($2, '')"
                   " AND (run <> '' OR told_at < now() - interval '1 hour') AND topic ^@ ANY ($3::text[])",
                   ARGS(run->project.name, run->name, arg_texts(starts->items, starts->count)), err);
}

enum rc db_damage_mark(struct sql *sql, int64_t *out, struct err *err)
{
    return sql_int(sql, "SELECT sum(hashtext(damaged_at::text))::int8 FROM blobs WHERE damaged_at IS NOT NULL", NO_ARGS,
                   out, err);
}

#define NEWLY_DAMAGED                                                                                                  \
    " FROM blobs b JOIN files f ON f.blob_id = b.id JOIN checkpoints c ON c.pk = f.checkpoint_pk"                      \
    " JOIN runs r ON r.id = c.run_id JOIN projects p ON p.id = r.project_id"                                           \
    " WHERE b.damaged_at IS NOT NULL AND c.state = 'complete' AND r.trashed_at IS NULL AND NOT EXISTS (SELECT"         \
    " FROM alerts a WHERE (a.project, a.run, a.topic) = (p.name, r.name, 'damaged') AND a.told_at >= b.damaged_at)"

enum rc db_runs_newly_damaged(struct sql *sql, struct run_names *out, struct err *err)
{
    return db_run_names(sql, "SELECT DISTINCT p.name, r.name" NEWLY_DAMAGED, NO_ARGS, out, err);
}

enum rc db_damage_take(struct sql *sql, const struct run *run, const int64_t **out, size_t *out_count, struct err *err)
{
    return sql_ints(
        sql,
        "WITH found AS (SELECT c.pk, c.attempt_id, c.step, max(b.damaged_at) AS at" NEWLY_DAMAGED
        " AND c.run_id = $1 GROUP BY c.pk), noted AS (INSERT INTO alerts (project, run, topic, subject, told_at)"
        " SELECT $2, $3, 'damaged', '', max(at) FROM found HAVING count(*) > 0"
        " ON CONFLICT (project, run, topic) DO UPDATE SET told_at = excluded.told_at)"
        " SELECT pk FROM found c ORDER BY " CHECKPOINT_ORDER_DESC,
        ARGS(run->id, run->project.name, run->name), out, out_count, err);
}
