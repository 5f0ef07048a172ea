#include "server/db/manifests.h"

#include "server/db/query.h"

/* The fields below are the stored format: add, never rename. server/db/rebuild.c reads them. */

#define UTC(time) "to_char(" time " AT TIME ZONE 'UTC', 'YYYY-MM-DD\"T\"HH24:MI:SS.US\"Z\"')"
#define SETTINGS(t) t ".config, " t ".notes, " t ".status, " t ".best, " t ".keep, " t ".allow_nan"
#define AS_ARRAY(rows) "(SELECT coalesce(array_to_json(array_agg(item)), '[]') FROM (" rows ") item)"

/* A member that a later release added comes last, and only where it says something, so that the manifests of earlier
 * releases stay as they are. */
#define WITH_MORE(more, row) "SELECT left(row_to_json(manifest)::text, -1)" more " || '}' FROM (" row ") manifest"
#define MORE(name, value) " || coalesce(',\"" name "\":' || (" value "), '')"

#define PROJECT_ROW "FROM projects p WHERE p.name = $1"
#define RUN_ROW                                                                                                        \
    "FROM projects p JOIN runs r ON r.project_id = p.id"                                                               \
    " WHERE p.name = split_part($1, '/', 1) AND r.name = split_part($1, '/', 2)"

/* clang-format off */
static const char PROJECT_TEXT[] = WITH_MORE(
    MORE("stall_after_s", "SELECT p.stall_after_s " PROJECT_ROW)
    MORE("protected_tags", "SELECT array_to_json(nullif(p.protected_tags, '{}')) " PROJECT_ROW)
    MORE("deleted_at", "SELECT to_json(" UTC("p.deleted_at") ") " PROJECT_ROW),
    "SELECT p.name AS project, " SETTINGS("p") ", p.quota_bytes, p.quota_ceiling_bytes, "
    UTC("p.created_at") " AS created_at " PROJECT_ROW);

static const char RUN_TEXT[] = WITH_MORE(
    MORE("stall_after_s", "SELECT r.stall_after_s " RUN_ROW)
    MORE("attempt_marks", "SELECT array_to_json(array_agg(item)) FROM (SELECT a.name, a.aside, a.took_over, a.gave_back,"
         " a.ended, (SELECT name FROM attempts WHERE id = a.beside_id) AS beside FROM attempts a"
         " WHERE a.run_id = (SELECT r.id " RUN_ROW ") AND (a.aside OR a.took_over OR a.gave_back"
         " OR a.ended IS NOT NULL OR a.beside_id IS NOT NULL) ORDER BY a.id) item")
    MORE("weights_only", "SELECT array_to_json(array_agg(a.name ORDER BY a.id)) FROM attempts a"
         " WHERE a.run_id = (SELECT r.id " RUN_ROW ") AND a.weights_only")
    MORE("rewinds", "SELECT array_to_json(array_agg(a.name ORDER BY a.id)) FROM attempts a"
         " WHERE a.run_id = (SELECT r.id " RUN_ROW ") AND a.rewind")
    MORE("attempt_starts", "SELECT array_to_json(array_agg(item)) FROM (SELECT a.name, a.init::json,"
         " a.context::json FROM attempts a"
         " WHERE a.run_id = (SELECT r.id " RUN_ROW ") AND num_nonnulls(a.init, a.context) > 0 ORDER BY a.id) item")
    MORE("last_version", "SELECT to_json(r.last_version) " RUN_ROW)
    MORE("versions_from", "SELECT to_json(r.versions_from) " RUN_ROW)
    MORE("parent", "SELECT r.parent " RUN_ROW)
    MORE("ancestors", "SELECT r.ancestors " RUN_ROW)
    MORE("branches", "SELECT array_to_json(array_agg(item)) FROM (SELECT name, head_id FROM branches"
         " WHERE run_id = (SELECT r.id " RUN_ROW ") ORDER BY name) item")
    MORE("renamed_at", "SELECT to_json(" UTC("r.renamed_at") ") " RUN_ROW)
    MORE("former_names", "SELECT array_to_json(array_agg(name ORDER BY name)) FROM former_names"
         " WHERE run_id = (SELECT r.id " RUN_ROW ")"),
    "SELECT p.name AS project, r.name AS run, " SETTINGS("r") ", " UTC("r.created_at") " AS created_at, "
    UTC("r.trashed_at") " AS trashed_at, "
    AS_ARRAY("SELECT a.name, a.id AS number, a.declared, a.resume_ref, a.resume_id,"
             " (SELECT name FROM attempts WHERE id = a.resume_attempt_id) AS resume_attempt, a.resume_step, a.saved, "
             UTC("a.opened_at") " AS opened_at FROM attempts a WHERE a.run_id = r.id ORDER BY a.id") " AS attempts "
    RUN_ROW);

static const char CHECKPOINT_TEXT[] = WITH_MORE(
    MORE("judged", "SELECT row_to_json(judged) FROM (SELECT doubts, doubt_level, shape FROM checkpoints"
         " WHERE id = $1 AND shape IS NOT NULL) judged")
    MORE("visitor", "SELECT 'true'::text FROM checkpoints WHERE id = $1 AND visitor")
    MORE("slimming", "SELECT slimming FROM checkpoints WHERE id = $1")
    MORE("slimmed_from", "SELECT to_json(slimmed_from) FROM checkpoints WHERE id = $1")
    MORE("source", "SELECT source FROM checkpoints WHERE id = $1")
    MORE("ancestors", "SELECT ancestors FROM checkpoints WHERE id = $1")
    MORE("versions_from", "SELECT to_json(r.versions_from) FROM checkpoints c JOIN runs r ON r.id = c.run_id"
         " WHERE c.id = $1 AND c.step > r.versions_from"),
    "SELECT c.id, p.name AS project, r.name AS run, a.name AS attempt, a.id AS attempt_number, c.step,"
    " c.pk AS number, c.root_pk AS root_number, c.state, c.kind, c.placed, c.abandoned, c.restored, c.nan,"
    " c.expected_files, c.world_size, c.replaces, c.saved_by, " UTC("c.created_at") " AS created_at, "
    UTC("c.trashed_at") " AS trashed_at, c.trash_cause,"
    " ARRAY(SELECT name FROM tags WHERE checkpoint_pk = c.pk ORDER BY name) AS tags, c.sent_tags, c.meta, c.found, "
    AS_ARRAY("SELECT name, value, origin FROM checkpoint_metrics WHERE checkpoint_pk = c.pk ORDER BY name") " AS metrics, "
    AS_ARRAY("SELECT f.path, b.size, encode(b.sha256, 'hex') AS sha256, f.checked FROM files f"
             " JOIN blobs b ON b.id = f.blob_id WHERE f.checkpoint_pk = c.pk ORDER BY f.path") " AS files"
    " FROM checkpoints c JOIN attempts a ON a.id = c.attempt_id JOIN runs r ON r.id = c.run_id"
    " JOIN projects p ON p.id = r.project_id WHERE c.id = $1");
/* clang-format on */

#define ADOPTED "(SELECT gc_off_reason IS NULL FROM registry)"
#define IS_SUBJECT "s.kind = $1 AND s.name = $2"
/* A reply waits only so long for a writer that may have died. */
#define REPLY_PATIENCE "interval '3 s'"
#define CLAIMABLE                                                                                                      \
    "(s.claim IS NULL OR s.claimed_at < now() - CASE WHEN s.awaited_by IS NULL THEN interval '2 min' "                 \
    "ELSE " REPLY_PATIENCE " END)"
#define TAKE_CLAIM(claim)                                                                                              \
    "UPDATE stale_manifests s SET claim = " claim ", claimed_at = now(), changed = false,"                             \
    " doubted_at = CASE WHEN s.claim IS NULL THEN s.doubted_at ELSE now() END"
/* By then a write that was given up has landed, if it ever will. */
#define DOUBT_LASTS "interval '15 min'"
/* Losing one of these commits only means writing a manifest again, so none waits for the disk. */
#define NO_SYNC "set_config('synchronous_commit', 'off', true)"

enum rc db_manifest_text(struct sql *sql, const struct subject *subject, const char **out, struct err *err)
{
    const char *text = text_equal(subject->kind, "checkpoint") ? CHECKPOINT_TEXT
                       : text_equal(subject->kind, "run")      ? RUN_TEXT
                                                               : PROJECT_TEXT;
    struct rows rows;
    if (sql_query(sql, text, ARGS(subject->name), &rows, err))
        return err->code;
    *out = rows_next(&rows) ? row_text(&rows) : NULL;
    return RC_OK;
}

static enum rc query_subjects(struct sql *sql, const char *text, struct args args, struct subjects *out,
                              struct err *err)
{
    struct rows rows;
    if (sql_query(sql, text, args, &rows, err))
        return err->code;
    *out = (struct subjects){ ARENA_NEW(sql->arena, struct subject, rows.count + 1), rows.count };
    for (struct subject *subject = out->items; rows_next(&rows); subject++) {
        subject->kind = row_text(&rows);
        subject->name = row_text(&rows);
    }
    return RC_OK;
}

enum rc db_manifests_awaited(struct sql *sql, int64_t run_id, struct subjects *out, struct err *err)
{
    return query_subjects(
        sql, "SELECT kind, name FROM stale_manifests WHERE awaited_by = $1 AND " ADOPTED " ORDER BY due_at DESC",
        ARGS(run_id), out, err);
}

enum rc db_manifest_claim_awaited(struct sql *sql, const struct subject *subject, int64_t claim, bool *out_claimed,
                                  bool *out_busy, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "WITH taken AS (" TAKE_CLAIM("$3") " WHERE " IS_SUBJECT " AND s.awaited_by IS NOT NULL AND " CLAIMABLE
                                                     " RETURNING " NO_SYNC ")"
                                                     " SELECT EXISTS (SELECT FROM taken),"
                                                     " EXISTS (SELECT FROM stale_manifests s WHERE " IS_SUBJECT
                                                     " AND s.awaited_by IS NOT NULL)",
                  ARGS(subject->kind, subject->name, claim), &rows, err))
        return err->code;
    rows_next(&rows);
    *out_claimed = row_bool(&rows);
    *out_busy = row_bool(&rows) && !*out_claimed;
    return RC_OK;
}

/* A new checkpoint is left to its own request for a moment. */
enum rc db_manifest_claim_next(struct sql *sql, int64_t claim, struct subject *out, struct err *err)
{
    struct subjects taken;
    if (query_subjects(
            sql,
            TAKE_CLAIM("$1") " WHERE (s.kind, s.name) = (SELECT s.kind, s.name FROM stale_manifests s"
                             " WHERE s.due_at <= now() AND " CLAIMABLE " AND " ADOPTED
                             " AND (s.awaited_by IS NULL OR s.due_at < now() - interval '1 s')"
                             " ORDER BY s.due_at LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING s.kind, s.name, " NO_SYNC,
            ARGS(claim), &taken, err))
        return err->code;
    *out = taken.items[0];
    return RC_OK;
}

/* Whoever has lost the claim may have written over the new holder's text, so it counts as changed. */
static const char RELEASE_CLAIM[] =
    "INSERT INTO stale_manifests AS s (kind, name) VALUES ($1, $2) ON CONFLICT (kind, name) DO UPDATE SET"
    " claim = nullif(s.claim, $3),"
    " awaited_by = CASE WHEN s.claim <> $3 THEN s.awaited_by END,"
    " changed = s.changed OR NOT $4 OR s.claim IS DISTINCT FROM $3,"
    " doubted_at = CASE WHEN $4 THEN s.doubted_at ELSE now() END,"
    " due_at = CASE WHEN NOT $4 THEN now() + interval '2 s' WHEN s.changed OR s.claim IS DISTINCT FROM $3 THEN now()"
    " ELSE coalesce(s.doubted_at + " DOUBT_LASTS ", now()) END";

enum rc db_manifest_settle(struct sql *sql, const struct subject *subject, int64_t claim, bool written, struct err *err)
{
    int64_t done = 0;
    if (written && sql_int(sql,
                           "DELETE FROM stale_manifests s WHERE " IS_SUBJECT " AND s.claim = $3 AND NOT s.changed"
                           " AND (s.doubted_at IS NULL OR s.doubted_at + " DOUBT_LASTS " <= s.claimed_at)"
                           " RETURNING true, " NO_SYNC,
                           ARGS(subject->kind, subject->name, claim), &done, err))
        return err->code;
    return done ? RC_OK : sql_run(sql, RELEASE_CLAIM, ARGS(subject->kind, subject->name, claim, written), err);
}

#define UNWRITTEN "(s.changed OR s.claim IS NOT NULL)"

enum rc db_manifest_is_stale(struct sql *sql, const struct subject *subject, bool *out, struct err *err)
{
    return sql_bool(sql, "SELECT " UNWRITTEN " FROM stale_manifests s WHERE " IS_SUBJECT,
                    ARGS(subject->kind, subject->name), out, err);
}

enum rc db_manifests_count_stale(struct sql *sql, int64_t *out, struct err *err)
{
    return sql_int(sql, "SELECT count(*) FROM stale_manifests s WHERE " UNWRITTEN, NO_ARGS, out, err);
}

enum rc db_manifest_mark_stale(struct sql *sql, const struct subject *subject, struct err *err)
{
    return sql_run(sql, "SELECT mark_manifest_stale($1, $2)", ARGS(subject->kind, subject->name), err);
}

enum rc db_manifests_mark_all_stale(struct sql *sql, struct err *err)
{
    return sql_run(sql,
                   "INSERT INTO stale_manifests (kind, name) SELECT kind, name FROM manifest_subjects"
                   " ON CONFLICT (kind, name) DO UPDATE SET changed = true, due_at = now()",
                   NO_ARGS, err);
}

enum rc db_manifests_drop_claims(struct sql *sql, struct err *err)
{
    return sql_run(sql, "UPDATE stale_manifests SET claim = NULL, changed = true WHERE claim IS NOT NULL", NO_ARGS,
                   err);
}

enum rc db_manifest_subjects(struct sql *sql, struct subjects *out, struct err *err)
{
    return query_subjects(sql, "SELECT kind, name FROM manifest_subjects UNION SELECT kind, name FROM stale_manifests",
                          NO_ARGS, out, err);
}
