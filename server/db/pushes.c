#include "server/db/pushes.h"

#include "server/db/files.h"
#include "server/db/query.h"
#include "server/db/trash_rules.h"

/* Of the row `pushes p`. The first takes a push_line as $1 to $3. */
#define IN_LINE "p.run_id = $1 AND p.branch = $2 AND p.pusher = $3"
#define LAST_ID "coalesce(p.last_id, p.id)"
#define PENDING_PATHS "FROM push_paths WHERE push_id = p.id AND NOT committed"
#define IS_WAITING                                                                                                     \
    "(p.summary IS NOT NULL AND p.awaits_more AND NOT p.parked AND NOT EXISTS (SELECT " PENDING_PATHS "))"

enum rc db_push_add(struct sql *sql, struct push *push, struct strings paths, struct err *err)
{
    return sql_int(sql,
                   "WITH added AS (INSERT INTO pushes (run_id, branch, pusher, actor, commit_id, awaits_more, by_admin)"
                   "  VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id),"
                   " announced AS (INSERT INTO push_paths (push_id, path)"
                   "  SELECT DISTINCT id, path FROM added, unnest($8::text[]) path) SELECT id FROM added",
                   ARGS(push->line.run_id, push->line.branch, push->line.pusher, push->actor, push->commit_id,
                        push->awaits_more, push->by_admin, arg_texts(paths.items, paths.count)),
                   &push->id, err);
}

enum rc db_push_find(struct sql *sql, int64_t id, struct push *out, struct err *err)
{
    struct rows rows;
    if (sql_query(
            sql,
            "SELECT p.id, j.name, r.name, p.run_id, p.branch, p.pusher, p.actor, p.commit_id, p.summary,"
            " p.description, p.parent, p.by_admin, p.awaits_more, p.parked, (SELECT count(*) " PENDING_PATHS "),"
            " (extract(epoch FROM clock_timestamp() - p.touched_at) * 1000)::int8"
            " FROM pushes p JOIN runs r ON r.id = p.run_id JOIN projects j ON j.id = r.project_id WHERE p.id = $1",
            ARGS(id), &rows, err))
        return err->code;
    *out = (struct push){ 0 };
    if (!rows_next(&rows))
        return RC_OK;
    out->id = row_int(&rows);
    out->name.project = row_text(&rows);
    out->name.run = row_text(&rows);
    out->line.run_id = row_int(&rows);
    out->line.branch = row_text(&rows);
    out->line.pusher = row_text(&rows);
    out->actor = row_text(&rows);
    out->commit_id = row_text(&rows);
    out->header.summary = row_text(&rows);
    out->header.description = row_text(&rows);
    out->header.parent = row_text(&rows);
    out->by_admin = row_bool(&rows);
    out->awaits_more = row_bool(&rows);
    out->parked = row_bool(&rows);
    out->pending = row_int(&rows);
    out->quiet_ms = row_int(&rows);
    return RC_OK;
}

enum rc db_push_remove(struct sql *sql, int64_t id, struct err *err)
{
    return sql_run(sql, "DELETE FROM pushes WHERE id = $1", ARGS(id), err);
}

/* A path that is committed already belongs to that push only as a retry, which brings the same bytes. */
static const char PUSHES_OF_COMMIT[] =
    "WITH named AS MATERIALIZED (SELECT DISTINCT (SELECT p.id FROM push_paths f JOIN pushes p ON p.id = f.push_id"
    "  WHERE f.path = w.path AND " IN_LINE " AND (NOT f.committed OR f.blob_id = w.blob_id)"
    "  ORDER BY " LAST_ID " DESC LIMIT 1) AS id FROM unnest($4::text[], $5::int8[]) w (path, blob_id))"
    " SELECT ARRAY(SELECT p.id FROM pushes p WHERE " IN_LINE " AND (p.id IN (SELECT id FROM named) OR " IS_WAITING
    "  OR ($7::text IS NOT NULL AND NOT p.sealed AND coalesce(p.summary, $7) = $7)"
    "  OR p.id = (SELECT max(p.id) FROM pushes p WHERE " IN_LINE " AND p.summary = $6))),"
    " EXISTS (SELECT FROM named WHERE id IS NOT NULL),"
    " EXISTS (SELECT FROM named JOIN pushes USING (id) WHERE NOT outrun)";

enum rc db_pushes_of_commit(struct sql *sql, struct push_line line, struct push_clues clues, struct push_matches *out,
                            struct err *err)
{
    struct rows rows;
    const struct file_columns files = db_file_columns(sql->arena, clues.files);
    if (sql_query_once(sql, PUSHES_OF_COMMIT,
                       ARGS(line.run_id, line.branch, line.pusher, arg_texts(files.paths, files.count),
                            arg_ints(files.blob_ids, files.count), clues.continues, clues.gathers),
                       &rows, err))
        return err->code;
    rows_next(&rows);
    out->ids = row_ints(&rows, &out->count);
    out->announced = row_bool(&rows);
    out->expected = row_bool(&rows);
    return RC_OK;
}

/* The first is the one that stays: its commits have been answered with its id. */
static const char PUSHES_TO_MERGE[] =
    "SELECT p.id FROM pushes p WHERE " IN_LINE " AND (p.id = ANY ($4::int8[])"
    " OR (p.summary IS NULL AND p.id > (SELECT min(id) FROM unnest($4::int8[]) id))) ORDER BY p.summary IS NULL, p.id";

static const char MERGE[] =
    "WITH moved AS (INSERT INTO push_paths AS kept SELECT DISTINCT ON (path) $1, path, committed, owner, blob_id"
    "  FROM push_paths WHERE push_id = ANY ($2::int8[]) ORDER BY path, committed DESC, push_id DESC"
    "  ON CONFLICT (push_id, path) DO UPDATE SET committed = true, owner = excluded.owner, blob_id = excluded.blob_id"
    "  WHERE excluded.committed),"
    " gone AS (DELETE FROM pushes WHERE id = ANY ($2))"
    " UPDATE pushes SET (last_id, awaits_more) = (SELECT " LAST_ID ", awaits_more FROM pushes p"
    "  WHERE id = $1 OR id = ANY ($2) ORDER BY 1 DESC LIMIT 1) WHERE id = $1";

enum rc db_pushes_merge(struct sql *sql, struct push_line line, const int64_t *ids, size_t count, int64_t *out_id,
                        struct err *err)
{
    if (sql_ints(sql, PUSHES_TO_MERGE, ARGS(line.run_id, line.branch, line.pusher, arg_ints(ids, count)), &ids, &count,
                 err))
        return err->code;
    *out_id = count ? ids[0] : 0;
    return count > 1 ? sql_run(sql, MERGE, ARGS(ids[0], arg_ints(ids + 1, count - 1)), err) : RC_OK;
}

/* Deleting a path that is announced does not settle it, unless the same commit brought its file: that is still to come.
 * A parent that names the push itself is the reply to an earlier commit of it, and says nothing of the branch. */
enum rc db_push_commit(struct sql *sql, int64_t id, struct commit_header header, const char *owner,
                       const struct files *changes, const struct files *puts, struct err *err)
{
    const struct file_columns files = db_file_columns(sql->arena, changes);
    return sql_run(
        sql,
        "WITH changed AS (INSERT INTO push_paths SELECT $1, path, true, CASE WHEN blob_id <> 0 THEN $5 END,"
        "  nullif(blob_id, 0) FROM unnest($6::text[], $7::int8[]) w (path, blob_id) ON CONFLICT (push_id, path)"
        "  DO UPDATE SET committed = true, owner = excluded.owner, blob_id = excluded.blob_id"
        "  WHERE push_paths.committed OR excluded.blob_id IS NOT NULL OR excluded.path = ANY ($8::text[]))"
        " UPDATE pushes SET summary = coalesce(summary, $2), description = coalesce(description, $3),"
        " parent = coalesce(parent, CASE WHEN NOT starts_with(commit_id, lower($4::text)) THEN $4 END),"
        " sealed = false, parked = false, outrun = false, touched_at = clock_timestamp() WHERE id = $1",
        ARGS(id, header.summary, header.description, header.parent, owner, arg_texts(files.paths, files.count),
             arg_ints(files.blob_ids, files.count), arg_texts(db_file_columns(sql->arena, puts).paths, puts->count)),
        err);
}

enum rc db_push_changes(struct sql *sql, int64_t id, struct files *out, struct err *err)
{
    return db_query_files(
        sql,
        "SELECT f.path, f.blob_id, coalesce(b.sha256, sha256('')), b.size, true, b.damaged_at IS NOT NULL,"
        " b.report FROM push_paths f LEFT JOIN LATERAL (SELECT * FROM blobs WHERE id = f.blob_id"
        " OFFSET 0) b ON true WHERE f.push_id = $1 AND f.committed ORDER BY f.path",
        ARGS(id), out, err);
}

enum rc db_push_mark_parked(struct sql *sql, int64_t id, struct err *err)
{
    return sql_run(sql, "UPDATE pushes SET parked = true WHERE id = $1", ARGS(id), err);
}

enum rc db_pushes_overtake(struct sql *sql, const struct push *push, struct err *err)
{
    return sql_run(sql,
                   "UPDATE pushes p SET outrun = true, pusher = CASE WHEN p.summary IS NULL THEN p.pusher END"
                   " WHERE " IN_LINE " AND p.id < $4"
                   " AND EXISTS (SELECT FROM push_paths old JOIN push_paths new USING (path)"
                   " WHERE old.push_id = p.id AND new.push_id = $4)",
                   ARGS(push->line.run_id, push->line.branch, push->line.pusher, push->id), err);
}

enum rc db_pushes_seal(struct sql *sql, int64_t run_id, const char *pusher, struct err *err)
{
    return sql_run(sql, "UPDATE pushes SET sealed = true WHERE run_id = $1 AND pusher = $2 AND NOT sealed",
                   ARGS(run_id, pusher), err);
}

enum rc db_pushes_waiting(struct sql *sql, struct push_line line, struct strings paths, const int64_t **out,
                          size_t *out_count, struct err *err)
{
    return sql_ints(sql,
                    "SELECT p.id FROM pushes p WHERE " IN_LINE " AND " IS_WAITING
                    " AND EXISTS (SELECT FROM push_paths WHERE push_id = p.id AND path = ANY ($4::text[]))",
                    ARGS(line.run_id, line.branch, line.pusher, arg_texts(paths.items, paths.count)), out, out_count,
                    err);
}

enum rc db_push_bytes_perhaps_owned(struct sql *sql, const char *owner, const int64_t *sizes, size_t count,
                                    int64_t *out, struct err *err)
{
    return sql_int(sql,
                   "SELECT coalesce(sum(size * least(wanted.count, owned.count)), 0)::int8"
                   " FROM (SELECT size, count(*) FROM unnest($2::int8[]) size GROUP BY 1) wanted"
                   " JOIN (SELECT b.size, count(*) FROM blob_owners o JOIN blobs b ON b.id = o.blob_id"
                   "  WHERE o.owner = $1 GROUP BY 1) owned USING (size)",
                   ARGS(owner, arg_ints(sizes, count)), out, err);
}

enum rc db_pushes_waiting_in_run(struct sql *sql, int64_t run_id, const char *pusher, const int64_t **out,
                                 size_t *out_count, struct err *err)
{
    return sql_ints(sql,
                    "SELECT p.id FROM pushes p WHERE p.run_id = $1 AND p.pusher = $2 AND " IS_WAITING " ORDER BY p.id",
                    ARGS(run_id, pusher), out, out_count, err);
}

#define IS_DEAD "(p.pusher IS NULL OR p.touched_at <= " AGO("$2") ")"
#define IS_QUIET "(p.summary IS NOT NULL AND NOT p.parked AND p.touched_at <= " AGO("$1") ")"

enum rc db_pushes_due(struct sql *sql, int64_t quiet_ms, int64_t lifetime_ms, const int64_t **out, size_t *out_count,
                      struct err *err)
{
    return sql_ints(sql,
                    "SELECT p.id FROM pushes p WHERE (" IS_DEAD " OR " IS_QUIET ")"
                    " AND (SELECT trashed_at IS NULL FROM runs WHERE id = p.run_id) ORDER BY p.id",
                    ARGS(quiet_ms, lifetime_ms), out, out_count, err);
}

/* Whoever holds a row is about to touch it anyway. One with no commit yet needs it only to outlast a long upload. */
enum rc db_pushes_touch(struct sql *sql, int64_t run_id, const char *pusher, struct err *err)
{
    return sql_run(
        sql,
        "UPDATE pushes SET touched_at = clock_timestamp() WHERE id IN (SELECT id FROM pushes WHERE run_id = $1"
        " AND pusher = $2 AND NOT parked AND (summary IS NOT NULL OR id = (SELECT max(id) FROM pushes"
        " WHERE run_id = $1 AND pusher = $2)) FOR UPDATE SKIP LOCKED)",
        ARGS(run_id, pusher), err);
}

enum rc db_push_ticket_add(struct sql *sql, const struct digest *secret, int64_t run_id, const char *token_id,
                           int64_t lifetime_s, struct err *err)
{
    return sql_run(sql,
                   "WITH expired AS (DELETE FROM push_tickets WHERE secret IN (SELECT secret FROM push_tickets"
                   "  WHERE expires_at < now() FOR UPDATE SKIP LOCKED))"
                   " INSERT INTO push_tickets VALUES ($1::bytea, $2, $3, now() + $4::int8 * interval '1 s')",
                   ARGS(secret, run_id, token_id, lifetime_s), err);
}

enum rc db_push_ticket_find(struct sql *sql, const struct digest *secret, struct push_ticket *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT r.id, p.name, r.name, t.token_id FROM push_tickets t JOIN runs r ON r.id = t.run_id"
                  " JOIN projects p ON p.id = r.project_id WHERE t.secret = $1::bytea AND t.expires_at > now()",
                  ARGS(secret), &rows, err))
        return err->code;
    *out = (struct push_ticket){ 0 };
    if (!rows_next(&rows))
        return RC_OK;
    out->run_id = row_int(&rows);
    out->name.project = row_text(&rows);
    out->name.run = row_text(&rows);
    out->token_id = row_text(&rows);
    return RC_OK;
}
