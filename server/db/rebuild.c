/* Attempts and checkpoints get the numbers they had, which carry their order, unless another row has taken one. */
#include "server/db/rebuild.h"

#include "server/db/query.h"

#define SETTING_NAMES "config, notes, status, best, keep, allow_nan, stall_after_s"
#define SETTING_TYPES "config json, notes text, status text, best json, keep json, allow_nan bool, stall_after_s json"
#define NAMES "json_to_record($1::json) m (project text, run text, created_at timestamptz)"
#define NEXT(table, column) "nextval(pg_get_serial_sequence('" table "', '" column "'))"
/* Keeps a sequence ahead of the numbers that were given by hand. */
#define CATCH_UP(table, column)                                                                                        \
    "SELECT setval(pg_get_serial_sequence('" table "', '" column "'), max(" column ")) FROM " table                    \
    " HAVING max(" column ") > coalesce(pg_sequence_last_value(pg_get_serial_sequence('" table "', '" column "')), 0)"

enum rc db_rebuild_is_unfinished(struct sql *sql, bool *out, struct err *err)
{
    return sql_bool(sql, "SELECT EXISTS (SELECT FROM unfinished_rebuild)", NO_ARGS, out, err);
}

enum rc db_rebuild_set_unfinished(struct sql *sql, bool unfinished, struct err *err)
{
    return sql_run(sql,
                   unfinished ? "INSERT INTO unfinished_rebuild DEFAULT VALUES ON CONFLICT DO NOTHING"
                              : "DELETE FROM unfinished_rebuild",
                   NO_ARGS, err);
}

enum rc db_rebuild_begin(struct sql *sql, struct err *err)
{
    return sql_run(sql, "SELECT set_config('ckptd.rebuilding', 'on', true)", NO_ARGS, err);
}

/* A manifest that has no ceiling at all was written before there was one, and is read as migration 0010 reads its row.
 */
enum rc db_rebuild_project(struct sql *sql, const char *text, struct err *err)
{
    return sql_run(
        sql,
        "INSERT INTO projects (name, " SETTING_NAMES
        ", quota_bytes, created_at, deleted_at, protected_tags, quota_ceiling_bytes)"
        " SELECT *, ARRAY(SELECT json_array_elements_text($1::json -> 'protected_tags')),"
        " (coalesce($1::json -> 'quota_ceiling_bytes', $1::json -> 'quota_bytes') #>> '{}')::int8 FROM"
        " json_to_record($1::json) m (project text, " SETTING_TYPES
        ", quota_bytes int8, created_at timestamptz, deleted_at timestamptz)"
        " ON CONFLICT (name) DO UPDATE SET config = excluded.config, notes = excluded.notes,"
        " status = excluded.status, best = excluded.best, keep = excluded.keep, allow_nan = excluded.allow_nan,"
        " quota_bytes = excluded.quota_bytes, quota_ceiling_bytes = excluded.quota_ceiling_bytes,"
        " stall_after_s = excluded.stall_after_s, created_at = excluded.created_at,"
        " protected_tags = excluded.protected_tags, deleted_at = excluded.deleted_at",
        ARGS(text), err);
}

/* Makes the project and the run that a manifest names, if their own manifests have not, and locks the run. The name may
 * be a former one. */
static enum rc ensure_run(struct sql *sql, const char *text, struct run *out, struct err *err)
{
    struct rows rows;
    if (sql_run(sql,
                "INSERT INTO projects (name, created_at) SELECT project, created_at FROM " NAMES
                " ON CONFLICT DO NOTHING",
                ARGS(text), err) ||
        sql_query(
            sql,
            "INSERT INTO runs AS r (project_id, name, created_at, updated_at)"
            " SELECT p.id, coalesce((SELECT renamed.name FROM former_names f JOIN runs renamed ON renamed.id = f.run_id"
            "  WHERE f.project_id = p.id AND f.name = m.run), m.run),"
            " m.created_at, m.created_at FROM " NAMES " JOIN projects p ON p.name = m.project"
            " ON CONFLICT (project_id, name) DO UPDATE SET updated_at = greatest(r.updated_at, excluded.updated_at)"
            " RETURNING r.id, r.project_id",
            ARGS(text), &rows, err))
        return err->code;
    rows_next(&rows);
    out->id = row_int(&rows);
    out->project.id = row_int(&rows);
    return RC_OK;
}

/* A run's attempts come in order, so one that would sort before another of them needs a new number too. */
static const char ADD_ATTEMPT[] =
    "INSERT INTO attempts (id, run_id, name) SELECT CASE WHEN EXISTS (SELECT FROM attempts WHERE id = m.number)"
    " OR EXISTS (SELECT FROM attempts WHERE run_id = $2 AND id > m.number) THEN " NEXT(
        "attempts", "id") " ELSE m.number END, $2, m.name FROM json_to_record($1::json) m (name text, number int8)"
                          " WHERE NOT EXISTS (SELECT FROM attempts WHERE run_id = $2 AND name = m.name)";

static const char UPDATE_ATTEMPT[] =
    "UPDATE attempts a SET declared = m.declared, resume_ref = m.resume_ref, resume_id = m.resume_id,"
    " resume_attempt_id = (SELECT id FROM attempts WHERE run_id = $2 AND name = m.resume_attempt),"
    " resume_step = m.resume_step, saved = a.saved OR m.saved, opened_at = m.opened_at"
    " FROM json_to_record($1::json) m (name text, declared bool, resume_ref text, resume_id text, resume_attempt text,"
    " resume_step int8, saved bool, opened_at timestamptz) WHERE a.run_id = $2 AND a.name = m.name";

static const char MARK_ATTEMPTS[] =
    "UPDATE attempts a SET weights_only = a.name IN (SELECT json_array_elements_text($1::json -> 'weights_only')),"
    " rewind = a.name IN (SELECT json_array_elements_text($1::json -> 'rewinds')),"
    " (aside, took_over, gave_back, ended, beside_id) = (SELECT coalesce(m.aside, false),"
    " coalesce(m.took_over, false), coalesce(m.gave_back, false), m.ended,"
    " (SELECT id FROM attempts WHERE run_id = $2 AND name = m.beside)) FROM attempts own"
    " LEFT JOIN json_to_recordset(coalesce($1::json -> 'attempt_marks', '[]'))"
    " m (name text, aside bool, took_over bool, gave_back bool, ended text, beside text) ON m.name = own.name"
    " WHERE own.run_id = $2 AND a.id = own.id";

static const char START_ATTEMPTS[] =
    "UPDATE attempts a SET init = m.init, context = m.context FROM json_to_recordset($1::json -> 'attempt_starts')"
    " m (name text, init json, context json) WHERE a.run_id = $2 AND a.name = m.name";

static const char SET_BRANCHES[] =
    "WITH m AS (SELECT * FROM json_to_recordset($1::json -> 'branches') m (name text, head_id text)),"
    " gone AS (DELETE FROM branches WHERE run_id = $2 AND name NOT IN (SELECT name FROM m))"
    " INSERT INTO branches SELECT $2, * FROM m ON CONFLICT (run_id, name) DO UPDATE SET head_id = excluded.head_id";

/* Whatever it is called, a run keeps the time of its making. */
#define SAME_RUN                                                                                                       \
    "json_to_record($1::json) m (project text, run text, created_at timestamptz, renamed_at timestamptz), projects p"  \
    " WHERE p.name = m.project AND r.project_id = p.id AND r.created_at = m.created_at"
#define RENAMED(t) "coalesce(" t ".renamed_at, '-infinity')"

static const char WAS_RENAMED_SINCE[] = "SELECT true FROM runs r, " SAME_RUN " AND " RENAMED("r") " > " RENAMED(
    "m") " AND EXISTS (SELECT FROM former_names WHERE run_id = r.id AND name = m.run)";
/* The manifest under the old name may still be in the store. */
static const char FOLLOW_RENAME[] =
    "WITH renamed AS (UPDATE runs r SET name = m.run FROM runs old, " SAME_RUN " AND old.id = r.id"
    " AND r.name IN (SELECT json_array_elements_text($1::json -> 'former_names'))"
    " AND NOT EXISTS (SELECT FROM runs WHERE project_id = p.id AND name = m.run) RETURNING p.name || '/' || old.name)"
    " INSERT INTO stale_manifests (kind, name) SELECT 'run', * FROM renamed ON CONFLICT DO NOTHING";
/* A database from a backup may still keep the name for a run that has been purged since. */
static const char FREE_NAME[] = "DELETE FROM former_names f USING " NAMES ", projects p"
                                " WHERE p.name = m.project AND f.project_id = p.id AND f.name = m.run";
static const char KEEP_FORMER_NAMES[] =
    "INSERT INTO former_names SELECT $3, former, $2 FROM json_array_elements_text($1::json -> 'former_names') former"
    " WHERE NOT EXISTS (SELECT FROM runs WHERE project_id = $3 AND name = former) ON CONFLICT DO NOTHING";

static const char SET_RUN[] =
    "UPDATE runs SET (" SETTING_NAMES ", created_at, trashed_at, renamed_at, last_version, versions_from, parent,"
    " ancestors) = (SELECT * FROM json_to_record($1::json) m (" SETTING_TYPES ", created_at timestamptz,"
    " trashed_at timestamptz, renamed_at timestamptz, last_version int8, versions_from int8, parent json,"
    " ancestors json)) WHERE id = $2";

enum rc db_rebuild_run(struct sql *sql, const char *text, bool *out_outdated, struct err *err)
{
    struct run run = { 0 };
    struct rows attempts;
    if (sql_bool(sql, WAS_RENAMED_SINCE, ARGS(text), out_outdated, err) || *out_outdated)
        return err->code;
    if (sql_run(sql, FOLLOW_RENAME, ARGS(text), err) || sql_run(sql, FREE_NAME, ARGS(text), err) ||
        ensure_run(sql, text, &run, err) || sql_run(sql, SET_RUN, ARGS(text, run.id), err) ||
        sql_run(sql, KEEP_FORMER_NAMES, ARGS(text, run.id, run.project.id), err) ||
        sql_query(sql, "SELECT json_array_elements($1::json -> 'attempts')", ARGS(text), &attempts, err))
        return err->code;
    while (rows_next(&attempts)) {
        const char *attempt = row_text(&attempts);
        if (sql_run(sql, ADD_ATTEMPT, ARGS(attempt, run.id), err) ||
            sql_run(sql, CATCH_UP("attempts", "id"), NO_ARGS, err) ||
            sql_run(sql, UPDATE_ATTEMPT, ARGS(attempt, run.id), err))
            return err->code;
    }
    if (sql_run(sql, MARK_ATTEMPTS, ARGS(text, run.id), err) || sql_run(sql, START_ATTEMPTS, ARGS(text, run.id), err) ||
        sql_run(sql, SET_BRANCHES, ARGS(text, run.id), err))
        return err->code;
    return sql_run(sql, "INSERT INTO unsettled_runs VALUES ($1) ON CONFLICT DO NOTHING", ARGS(run.id), err);
}

#define FILES "json_to_recordset($1::json -> 'files') f (path text, size int8, sha256 text, checked bool)"
#define FILES_WITH_BLOBS FILES " JOIN blobs b ON b.sha256 = decode(f.sha256, 'hex')"
#define OWNER "'project:' || (SELECT name FROM projects WHERE id = $2)"

/* Its manifest outlived it by a moment. */
static const char WAS_PURGED[] = "SELECT $1::json ->> 'state' = 'trashed' AND EXISTS (SELECT FROM " FILES
                                 " WHERE NOT EXISTS (SELECT FROM blobs WHERE sha256 = decode(f.sha256, 'hex')))";

/* For an attempt that is newer than its run's manifest. */
static const char ENSURE_ATTEMPT[] =
    "INSERT INTO attempts AS a (id, run_id, name, saved, opened_at) SELECT coalesce("
    " (SELECT id FROM attempts WHERE run_id = $2 AND name = m.attempt), CASE WHEN EXISTS"
    " (SELECT FROM attempts WHERE id = m.attempt_number) THEN " NEXT(
        "attempts", "id") " ELSE m.attempt_number END),"
                          " $2, m.attempt, true, m.created_at"
                          " FROM json_to_record($1::json) m (attempt text, attempt_number int8, created_at timestamptz)"
                          " ON CONFLICT (id) DO UPDATE SET saved = true RETURNING a.id";

/* It comes in without a place, which TAKE_PLACE then gives it. */
static const char ADD_CHECKPOINT[] =
    "WITH m AS (SELECT *, EXISTS (SELECT FROM checkpoints WHERE pk = number) AS renumbered"
    " FROM json_to_record($1::json) m (id text, step int8, number int8, root_number int8, kind text, expected_files "
    "int8,"
    " world_size int8, replaces bool, saved_by text, created_at timestamptz))"
    " INSERT INTO checkpoints (pk, id, project_id, run_id, attempt_id, step, state, kind, placed, size, file_count,"
    " expected_files, world_size, replaces, root_pk, saved_by, created_at, touched_at) OVERRIDING SYSTEM VALUE"
    " SELECT CASE WHEN renumbered THEN " NEXT(
        "checkpoints", "pk") " ELSE number END, id, $2, $3, $4, step, 'complete', kind,"
                             " false, total.size, total.count, expected_files, world_size, replaces,"
                             " CASE WHEN NOT EXISTS (SELECT FROM checkpoints WHERE pk = root_number AND (attempt_id, "
                             "step) <> ($4, m.step))"
                             " THEN root_number END, saved_by, created_at, created_at"
                             " FROM m, (SELECT coalesce(sum(size), 0) AS size, count(*) FROM " FILES
                             ") total RETURNING pk";

/* A database from a backup may still have it as a draft. */
static const char DROP_DRAFT[] =
    "DELETE FROM checkpoints WHERE state = 'draft' AND attempt_id = $2"
    " AND (step, pk) = (SELECT * FROM json_to_record($1::json) m (step int8, number int8))";

/* The key is one that no object has; sending the bytes again heals the blob as usual. */
static const char ADD_LOST_BLOBS[] =
    "INSERT INTO blobs (sha256, size, key, format, damaged_at, damage)"
    " SELECT decode(f.sha256, 'hex'), f.size, 'v1/00/' || replace(gen_random_uuid()::text, '-', ''), 1, now(),"
    " 'the store had no such bytes when the database was rebuilt' FROM " FILES
    " WHERE NOT EXISTS (SELECT FROM blobs WHERE sha256 = decode(f.sha256, 'hex')) ON CONFLICT DO NOTHING";

static const char ADD_OWNERS[] =
    "INSERT INTO blob_owners (owner, blob_id) SELECT " OWNER ", b.id FROM " FILES_WITH_BLOBS " ON CONFLICT DO NOTHING";

static const char ADD_FILES[] = "INSERT INTO files (checkpoint_pk, path, owner, blob_id, checked)"
                                " SELECT $3, f.path, " OWNER ", b.id, f.checked FROM " FILES_WITH_BLOBS;

static enum rc add_checkpoint(struct sql *sql, const char *text, struct rebuilt_checkpoint *out, struct err *err)
{
    int64_t project_id = out->run.project.id;
    struct checkpoint *checkpoint = &out->checkpoint;
    if (sql_int(sql, ENSURE_ATTEMPT, ARGS(text, out->run.id), &checkpoint->attempt_id, err) ||
        sql_run(sql, CATCH_UP("attempts", "id"), NO_ARGS, err) ||
        sql_run(sql, DROP_DRAFT, ARGS(text, checkpoint->attempt_id), err) ||
        sql_int(sql, ADD_CHECKPOINT, ARGS(text, project_id, out->run.id, checkpoint->attempt_id), &checkpoint->pk,
                err) ||
        sql_run(sql, CATCH_UP("checkpoints", "pk"), NO_ARGS, err) || sql_run(sql, ADD_LOST_BLOBS, ARGS(text), err) ||
        sql_run(sql, ADD_OWNERS, ARGS(text, project_id), err))
        return err->code;
    return sql_run(sql, ADD_FILES, ARGS(text, project_id, checkpoint->pk), err);
}

#define STATE_NAMES "state, abandoned, restored, nan, sent_tags, meta, found, trashed_at, trash_cause"
static const char SET_STATE[] =
    "UPDATE checkpoints SET placed = false, (" STATE_NAMES ") = (SELECT * FROM json_to_record($1::json) m (state text,"
    " abandoned bool, restored bool, nan bool, sent_tags text[], meta json, found json, trashed_at timestamptz,"
    " trash_cause text)), (doubts, doubt_level, shape) = (SELECT doubts, coalesce(doubt_level, 0), shape"
    " FROM json_to_record(coalesce($1::json -> 'judged', '{}')) j (doubts json, doubt_level int2, shape json)),"
    " slimming = $1::json -> 'slimming', slimmed_from = $1::json ->> 'slimmed_from',"
    " source = $1::json -> 'source', ancestors = $1::json -> 'ancestors',"
    " visitor = $1::json -> 'visitor' IS NOT NULL WHERE pk = $2 RETURNING attempt_id, step";

/* A version's manifest is written before its run's. */
static const char COUNT_VERSION[] =
    "UPDATE runs SET versions_from = m.versions_from, last_version = greatest(last_version, m.step)"
    " FROM json_to_record($1::json) m (versions_from int8, step int8) WHERE id = $2 AND m.versions_from IS NOT NULL";

static const char SET_METRICS[] =
    "INSERT INTO checkpoint_metrics (checkpoint_pk, name, value, origin, project_id, run_id)"
    " SELECT c.pk, m.name, m.value, m.origin, c.project_id, c.run_id FROM checkpoints c,"
    " json_to_recordset($1::json -> 'metrics') m (name text, value float8, origin int2) WHERE c.pk = $2"
    " ON CONFLICT (checkpoint_pk, name) DO UPDATE SET value = excluded.value, origin = excluded.origin";

#define IN_THE_WAY                                                                                                     \
    "other.attempt_id = c.attempt_id AND other.step = c.step AND other.state = 'complete' AND other.placed"            \
    " AND c.state = 'complete' AND 'extra' NOT IN (c.kind, other.kind)"
#define IS_OLDER "(other.created_at, other.pk) < (c.created_at, c.pk)"
#define WANTS_PLACE "c.pk = $2 AND ($1::json ->> 'placed')::bool"
#define WANTED_TAGS "json_array_elements_text($1::json -> 'tags')"

static const char CLEAR_PLACE[] = "UPDATE checkpoints other SET placed = false FROM checkpoints c WHERE " WANTS_PLACE
                                  " AND " IN_THE_WAY " AND " IS_OLDER;
static const char CLEAR_TAGS[] =
    "DELETE FROM tags t USING checkpoints c, checkpoints other WHERE c.pk = $2 AND t.run_id = c.run_id"
    " AND t.name IN (SELECT " WANTED_TAGS ") AND other.pk = t.checkpoint_pk AND " IS_OLDER;
static const char TAKE_PLACE[] =
    "UPDATE checkpoints c SET placed = NOT EXISTS (SELECT FROM checkpoints other WHERE " IN_THE_WAY
    ") WHERE " WANTS_PLACE " RETURNING NOT c.placed";
static const char TAKE_TAGS[] =
    "WITH taken AS (INSERT INTO tags (run_id, name, checkpoint_pk) SELECT run_id, " WANTED_TAGS ", pk FROM checkpoints"
    " WHERE pk = $2 ON CONFLICT DO NOTHING RETURNING name)"
    " SELECT count(*) < json_array_length($1::json -> 'tags') FROM taken";

static enum rc set_state(struct sql *sql, const char *text, bool settle_contests, struct rebuilt_checkpoint *out,
                         struct err *err)
{
    int64_t pk = out->checkpoint.pk;
    int64_t place_taken = 0;
    int64_t tag_taken = 0;
    struct rows rows;
    if (sql_query(sql, SET_STATE, ARGS(text, pk), &rows, err) || sql_run(sql, SET_METRICS, ARGS(text, pk), err) ||
        sql_run(sql, "DELETE FROM tags WHERE checkpoint_pk = $1", ARGS(pk), err) ||
        (settle_contests &&
         (sql_run(sql, CLEAR_PLACE, ARGS(text, pk), err) || sql_run(sql, CLEAR_TAGS, ARGS(text, pk), err))) ||
        sql_int(sql, TAKE_PLACE, ARGS(text, pk), &place_taken, err) ||
        sql_int(sql, TAKE_TAGS, ARGS(text, pk), &tag_taken, err))
        return err->code;
    rows_next(&rows);
    out->checkpoint.attempt_id = row_int(&rows);
    out->checkpoint.step = row_int(&rows);
    out->contested = place_taken || tag_taken;
    return RC_OK;
}

enum rc db_rebuild_checkpoint(struct sql *sql, const char *text, bool settle_contests, struct rebuilt_checkpoint *out,
                              struct err *err)
{
    *out = (struct rebuilt_checkpoint){ 0 };
    int64_t purged = 0;
    if (sql_int(sql, "SELECT pk FROM checkpoints WHERE id = $1::json ->> 'id'", ARGS(text), &out->checkpoint.pk, err) ||
        (!out->checkpoint.pk && sql_int(sql, WAS_PURGED, ARGS(text), &purged, err)))
        return err->code;
    if (purged)
        return RC_OK;
    out->added = !out->checkpoint.pk;
    if (ensure_run(sql, text, &out->run, err) || (out->added && add_checkpoint(sql, text, out, err)) ||
        sql_run(sql, COUNT_VERSION, ARGS(text, out->run.id), err))
        return err->code;
    return set_state(sql, text, settle_contests, out, err);
}

enum rc db_rebuild_trash_slimmed(struct sql *sql, struct err *err)
{
    return sql_run(sql,
                   "UPDATE checkpoints c SET state = 'trashed', trashed_at = now(), trash_cause = 'superseded'"
                   " WHERE c.state = 'complete' AND NOT c.placed AND NOT c.restored AND c.id IN"
                   " (SELECT slimmed_from FROM checkpoints WHERE state = 'complete' AND placed)",
                   NO_ARGS, err);
}
