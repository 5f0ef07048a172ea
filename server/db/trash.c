#include "server/db/trash.h"

#include "server/db/query.h"
#include "server/db/runs.h"
#include "server/db/trash_rules.h"

/* $1 is the trash TTL, $2 the draft TTL and $3 whether space is short. */
#define RUN_EXPIRED "r.trashed_at <= " AGO("$1")
#define DRAFT_EXPIRED "c.state = 'draft' AND c.touched_at <= " AGO("$2")
#define TRASH_IS_OLD "c.trashed_at <= " AGO("$1")
#define TRASH_EXPIRED TRASH_IS_UNUSED " AND (" TRASH_IS_OLD " OR ($3 AND " TRASH_GIVES_WAY "))"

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

enum rc db_expiring_runs(struct sql *sql, const struct expiry *expiry, struct run_names *out, struct err *err)
{
    return db_run_names(sql,
                        NAMES_OF_RUNS("SELECT id FROM runs r WHERE " RUN_EXPIRED
                                      " UNION SELECT run_id FROM checkpoints c WHERE " DRAFT_EXPIRED
                                      " UNION SELECT run_id FROM checkpoints c WHERE " TRASH_EXPIRED
                                      " AND " RUN_IS_LIVE),
                        ARGS(expiry->trash_ttl_ms, expiry->draft_ttl_ms, expiry->early), out, err);
}

static enum rc remove_run(struct sql *sql, int64_t run_id, struct err *err)
{
    return sql_run(sql,
                   "WITH gone AS (DELETE FROM runs WHERE id = $1 RETURNING project_id, name) DELETE FROM alerts"
                   " WHERE (project, run) = (SELECT p.name, gone.name FROM gone JOIN projects p ON p.id = project_id)",
                   ARGS(run_id), err);
}

/* The blobs of what expires have had their time, so `spent` ends the grace that their last upload gave them. */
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
                  " spent AS (UPDATE blob_owners o SET touched_at = coalesce(promised_at, 'epoch') FROM ("
                  "  SELECT l.* FROM doomed d, LATERAL (SELECT * FROM files WHERE checkpoint_pk = d.pk OFFSET 0) f,"
                  "  LATERAL (SELECT owner, blob_id FROM blob_owners WHERE owner = f.owner AND blob_id = f.blob_id"
                  "   FOR NO KEY UPDATE SKIP LOCKED) l WHERE NOT $5) l"
                  "  WHERE o.owner = l.owner AND o.blob_id = l.blob_id),"
                  " removed AS (DELETE FROM checkpoints WHERE pk IN (SELECT pk FROM doomed) AND NOT $5)"
                  " SELECT (SELECT count(*) FROM run), count(*) FILTER (WHERE state <> 'draft'),"
                  "  count(*) FILTER (WHERE state = 'draft') FROM doomed",
                  ARGS(expiry->trash_ttl_ms, expiry->draft_ttl_ms, expiry->early, run_id, dry_run), &rows, err))
        return err->code;
    rows_next(&rows);
    out->runs = row_int(&rows);
    out->checkpoints = row_int(&rows);
    out->drafts = row_int(&rows);
    return out->runs && !dry_run ? remove_run(sql, run_id, err) : RC_OK;
}

/* Removes the checkpoints of run $1 that meet `condition`, or all of them if `whole_run` holds. */
#define REMOVE(whole_run, condition)                                                                                   \
    "WITH run AS (SELECT FROM runs r WHERE id = $1 AND " whole_run "), gone AS (DELETE FROM checkpoints c"             \
    "  WHERE run_id = $1 AND (EXISTS (SELECT FROM run) OR (" condition " AND " TRASH_IS_UNUSED " AND " RUN_IS_LIVE     \
    ")) RETURNING pk, id) SELECT EXISTS (SELECT FROM run), (SELECT count(id) FROM gone),"                              \
    " ARRAY(SELECT id FROM gone WHERE id IS NOT NULL ORDER BY pk LIMIT 100), ARRAY(SELECT DISTINCT blob_id"            \
    "  FROM gone, LATERAL (SELECT blob_id FROM files WHERE checkpoint_pk = gone.pk OFFSET 0) f)"

static enum rc remove_checkpoints(struct sql *sql, const char *text, struct args args, struct trash_removal *out,
                                  struct err *err)
{
    struct rows rows;
    if (sql_query_once(sql, text, args, &rows, err))
        return err->code;
    rows_next(&rows);
    out->run = row_bool(&rows);
    out->checkpoints = row_int(&rows);
    out->ids = row_strings(&rows);
    out->blob_ids = row_ints(&rows, &out->blob_count);
    return RC_OK;
}

enum rc db_run_purge(struct sql *sql, int64_t run_id, int64_t before_us, struct trash_removal *out, struct err *err)
{
    if (remove_checkpoints(sql, REMOVE("r.trashed_at < " TIME_OF("$2"), "c.trashed_at < " TIME_OF("$2")),
                           ARGS(run_id, before_us), out, err))
        return err->code;
    return out->run ? remove_run(sql, run_id, err) : RC_OK;
}

enum rc db_run_give_way(struct sql *sql, int64_t run_id, const struct trash_victims *victims, struct trash_removal *out,
                        struct err *err)
{
    return remove_checkpoints(sql, REMOVE("false", "c.pk = ANY ($2::int8[]) AND " TRASH_GIVES_WAY),
                              ARGS(run_id, arg_ints(victims->pks, victims->count)), out, err);
}
