#include "server/db/trash.h"

#include "server/db/query.h"
#include "server/db/standing.h"

/* $1 is the trash TTL, $2 the draft TTL and $3 whether space is short. */
#define AGO(ttl) "clock_timestamp() - " ttl "::int8 * interval '1 millisecond'"
#define RUN_EXPIRED "r.trashed_at <= " AGO("$1")
#define DRAFT_EXPIRED "c.state = 'draft' AND c.touched_at <= " AGO("$2")
#define TRASH_IS_OLD "c.trashed_at <= " AGO("$1")
/* Retention and replacement never put a checkpoint in use out of reach: only a person's delete does. */
#define TRASH_EXPIRED                                                                                                  \
    "c.state = 'trashed' AND (" TRASH_IS_OLD " OR ($3 AND c.trash_cause = 'retention'"                                 \
    "  AND coalesce(c.read_at < now() - interval '1 hour', true)))"                                                    \
    " AND (c.trash_cause = 'deleted' OR (NOT EXISTS (SELECT FROM leases l JOIN checkpoints held"                       \
    "   ON held.pk = l.checkpoint_pk WHERE held.attempt_id = c.attempt_id AND held.step = c.step"                      \
    "   AND l.expires_at > now())"                                                                                     \
    "  AND NOT " CHECKPOINT_IS_BEING_READ " AND c.id IS DISTINCT FROM " AWAITED_RESUME_ID("c.run_id") "))"
#define RUN_IS_LIVE "(SELECT trashed_at IS NULL FROM runs WHERE id = c.run_id)"

enum rc db_checkpoints_trash(struct sql *sql, const int64_t *pks, size_t count, const char *cause, struct err *err)
{
    return sql_run(sql,
                   "UPDATE checkpoints SET state = 'trashed', trashed_at = now(), trash_cause = $2"
                   " WHERE pk = ANY ((SELECT $1::int8[])::int8[])",
                   ARGS(arg_ints(pks, count), cause), err);
}

enum rc db_checkpoint_restore(struct sql *sql, int64_t pk, struct err *err)
{
    return sql_run(sql,
                   "UPDATE checkpoints SET state = 'complete', trashed_at = NULL, trash_cause = NULL, placed = true,"
                   " restored = true WHERE pk = $1",
                   ARGS(pk), err);
}

enum rc db_run_set_trashed(struct sql *sql, int64_t run_id, bool trashed, struct err *err)
{
    return sql_run(sql, "UPDATE runs SET trashed_at = CASE WHEN $2 THEN now() END WHERE id = $1", ARGS(run_id, trashed),
                   err);
}

enum rc db_expiring_runs(struct sql *sql, const struct expiry *expiry, struct strings *out_projects,
                         struct strings *out_runs, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT array_agg(p.name), array_agg(r.name) FROM runs r JOIN projects p ON p.id = r.project_id"
                  " WHERE r.id IN (SELECT id FROM runs r WHERE " RUN_EXPIRED
                  " UNION SELECT run_id FROM checkpoints c WHERE " DRAFT_EXPIRED
                  " UNION SELECT run_id FROM checkpoints c WHERE " TRASH_EXPIRED " AND " RUN_IS_LIVE ")",
                  ARGS(expiry->trash_ttl_ms, expiry->draft_ttl_ms, expiry->early), &rows, err))
        return err->code;
    rows_next(&rows);
    *out_projects = row_strings(&rows);
    *out_runs = row_strings(&rows);
    return RC_OK;
}

enum rc db_run_expire(struct sql *sql, int64_t run_id, const struct expiry *expiry, bool dry_run, struct expired *out,
                      struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "WITH run AS (SELECT id FROM runs r WHERE id = $4 AND " RUN_EXPIRED "),"
                  " doomed AS (SELECT pk, state, attempt_id, step FROM checkpoints c WHERE run_id = $4"
                  "  AND (EXISTS (SELECT FROM run) OR (" DRAFT_EXPIRED ") OR (" TRASH_EXPIRED " AND " RUN_IS_LIVE "))),"
                  " lost AS (INSERT INTO lost_drafts SELECT attempt_id, step FROM doomed"
                  "  WHERE state = 'draft' AND NOT $5 AND NOT EXISTS (SELECT FROM run) ON CONFLICT DO NOTHING),"
                  " removed AS (DELETE FROM checkpoints WHERE pk IN (SELECT pk FROM doomed) AND NOT $5)"
                  " SELECT (SELECT count(*) FROM run), count(*) FILTER (WHERE state <> 'draft'),"
                  "  count(*) FILTER (WHERE state = 'draft') FROM doomed",
                  ARGS(expiry->trash_ttl_ms, expiry->draft_ttl_ms, expiry->early, run_id, dry_run), &rows, err))
        return err->code;
    rows_next(&rows);
    out->runs = row_int(&rows);
    out->checkpoints = row_int(&rows);
    out->drafts = row_int(&rows);
    if (!out->runs || dry_run)
        return RC_OK;
    return sql_run(sql,
                   "WITH gone AS (DELETE FROM runs WHERE id = $1 RETURNING project_id, name) DELETE FROM alerts"
                   " WHERE (project, run) = (SELECT p.name, gone.name FROM gone JOIN projects p ON p.id = project_id)",
                   ARGS(run_id), err);
}
