#include "server/db/versions.h"

#include "server/db/query.h"
#include "server/db/standing.h"

enum rc db_run_past(struct sql *sql, int64_t run_id, struct run_past *out, struct err *err)
{
    struct rows rows;
    if (sql_query(
            sql,
            "SELECT NOT EXISTS (SELECT FROM attempts WHERE run_id = $1),"
            " (SELECT name FROM attempts a WHERE run_id = $1 AND (declared"
            "  OR EXISTS (SELECT FROM heartbeats WHERE attempt_id = a.id)"
            "  OR EXISTS (SELECT FROM checkpoints WHERE attempt_id = a.id AND state = 'draft')) LIMIT 1),"
            " coalesce((SELECT c.step FROM checkpoints c WHERE c.run_id = $1 AND " SQL_CURRENT
            "  GROUP BY c.step HAVING count(*) > 1 LIMIT 1), -1),"
            " (SELECT last_version > versions_from FROM runs WHERE id = $1)"
            " OR EXISTS (SELECT FROM branches WHERE run_id = $1) OR EXISTS (SELECT FROM pushes WHERE run_id = $1)",
            ARGS(run_id), &rows, err))
        return err->code;
    rows_next(&rows);
    out->is_empty = row_bool(&rows);
    out->job = row_text(&rows);
    out->shared_step = row_int(&rows);
    out->gave_versions = row_bool(&rows);
    return RC_OK;
}

/* The events know the steps whose checkpoints have left the trash. */
enum rc db_run_set_versioned(struct sql *sql, int64_t run_id, bool versioned, struct err *err)
{
    return sql_run(sql,
                   "UPDATE runs r SET (last_version, versions_from) = (SELECT step, step FROM (SELECT greatest(0,"
                   " (SELECT max(step) FROM checkpoints WHERE run_id = $1), (SELECT max(e.step) FROM events e"
                   "  WHERE e.project = (SELECT name FROM projects WHERE id = r.project_id) AND e.run = r.name"
                   "  AND e.action = 'saved' AND e.at >= r.created_at)) AS step) highest WHERE $2) WHERE id = $1",
                   ARGS(run_id, versioned), err);
}

enum rc db_run_take_version(struct sql *sql, int64_t run_id, int64_t *out, struct err *err)
{
    if (sql_int(sql,
                "UPDATE runs SET last_version = last_version + 1 WHERE id = $1 AND last_version < $2"
                " RETURNING last_version",
                ARGS(run_id, INT64_MAX), out, err))
        return err->code;
    if (*out)
        return RC_OK;
    err_set(err, RC_CONFLICT, "the run has the highest step that there is, so no version can follow");
    return err_hint(err, "release into another run");
}
