/* What upstream has said about a mirrored repo: commits, refs, file entries and API answers. */
#include "server/db/mirror.h"
#include "server/db/query.h"

enum rc db_mirror_commit(struct sql *sql, int64_t repo_id, const char *revision, int64_t ttl_ms,
                         struct mirror_commit *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT id, sha, listed, was_public, true FROM mirror_commits WHERE repo_id = $1 AND sha = $2"
                  " UNION ALL SELECT c.id, c.sha, c.listed, c.was_public,"
                  " r.checked_at > now() - $3::int8 * interval '1 ms'"
                  " FROM mirror_refs r JOIN mirror_commits c ON c.id = r.commit_id"
                  " WHERE r.repo_id = $1 AND r.name = $2",
                  ARGS(repo_id, revision, ttl_ms), &rows, err))
        return err->code;
    *out = (struct mirror_commit){ 0 };
    if (rows_next(&rows)) {
        out->id = row_int(&rows);
        out->sha = row_text(&rows);
        out->listed = row_bool(&rows);
        out->was_public = row_bool(&rows);
        out->fresh = row_bool(&rows);
    }
    return RC_OK;
}

enum rc db_mirror_commit_put(struct sql *sql, int64_t repo_id, const char *sha, int64_t *out_id, bool *out_is_new,
                             struct err *err)
{
    if (sql_int(sql, "INSERT INTO mirror_commits (repo_id, sha) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING id",
                ARGS(repo_id, sha), out_id, err))
        return err->code;
    *out_is_new = *out_id != 0;
    if (*out_is_new)
        return RC_OK;
    return sql_int(sql, "SELECT id FROM mirror_commits WHERE repo_id = $1 AND sha = $2", ARGS(repo_id, sha), out_id,
                   err);
}

enum rc db_mirror_commit_set_listed(struct sql *sql, int64_t commit_id, struct err *err)
{
    return sql_run(sql, "UPDATE mirror_commits SET listed = true WHERE id = $1", ARGS(commit_id), err);
}

enum rc db_mirror_ref_put(struct sql *sql, int64_t repo_id, const char *name, int64_t commit_id, struct err *err)
{
    return sql_run(sql,
                   "INSERT INTO mirror_refs (repo_id, name, commit_id) VALUES ($1, $2, $3)"
                   " ON CONFLICT (repo_id, name) DO UPDATE SET commit_id = $3, checked_at = now()",
                   ARGS(repo_id, name, commit_id), err);
}

enum rc db_mirror_ref_delete(struct sql *sql, int64_t repo_id, const char *name, struct err *err)
{
    return sql_run(sql, "DELETE FROM mirror_refs WHERE repo_id = $1 AND name = $2", ARGS(repo_id, name), err);
}

static void row_entry(struct rows *rows, struct mirror_entry *out)
{
    out->path = row_text(rows);
    out->etag = row_text(rows);
    out->size = (uint64_t)row_int(rows);
    out->git_oid = row_text(rows);
    out->pointer_size = row_int(rows);
}

enum rc db_mirror_entry(struct sql *sql, int64_t commit_id, const char *path, struct mirror_entry *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT path, etag, size, git_oid, pointer_size FROM mirror_entries"
                  " WHERE commit_id = $1 AND path = $2",
                  ARGS(commit_id, path), &rows, err))
        return err->code;
    *out = (struct mirror_entry){ 0 };
    if (rows_next(&rows))
        row_entry(&rows, out);
    return RC_OK;
}

enum rc db_mirror_entries(struct sql *sql, int64_t commit_id, const char *prefix, struct mirror_entries *out,
                          struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT path, etag, size, git_oid, pointer_size FROM mirror_entries"
                  " WHERE commit_id = $1 AND path >= $2 AND path < $2 || chr(1114111) AND git_oid IS NOT NULL"
                  " ORDER BY path",
                  ARGS(commit_id, prefix), &rows, err))
        return err->code;
    out->items = ARENA_NEW(sql->arena, struct mirror_entry, rows.count);
    for (out->count = 0; rows_next(&rows); out->count++)
        row_entry(&rows, &out->items[out->count]);
    return RC_OK;
}

enum rc db_mirror_entries_put(struct sql *sql, int64_t commit_id, const struct mirror_entries *entries, struct err *err)
{
    size_t count = entries->count;
    const char **paths = ARENA_NEW(sql->arena, const char *, count);
    const char **etags = ARENA_NEW(sql->arena, const char *, count);
    const char **oids = ARENA_NEW(sql->arena, const char *, count);
    int64_t *sizes = ARENA_NEW(sql->arena, int64_t, count);
    int64_t *pointer_sizes = ARENA_NEW(sql->arena, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        paths[i] = entries->items[i].path;
        etags[i] = entries->items[i].etag;
        oids[i] = entries->items[i].git_oid;
        sizes[i] = (int64_t)entries->items[i].size;
        pointer_sizes[i] = entries->items[i].pointer_size;
    }
    return sql_run(sql,
                   "INSERT INTO mirror_entries (commit_id, path, etag, size, git_oid, pointer_size)"
                   " SELECT DISTINCT ON (e.path) $1::int8, e.*"
                   " FROM unnest($2::text[], $3::text[], $4::int8[], $5::text[], $6::int8[]) AS e (path)"
                   " ON CONFLICT (commit_id, path) DO UPDATE SET etag = excluded.etag, size = excluded.size,"
                   " git_oid = excluded.git_oid, pointer_size = excluded.pointer_size"
                   " WHERE mirror_entries.git_oid IS NULL",
                   ARGS(commit_id, arg_texts(paths, count), arg_texts(etags, count), arg_ints(sizes, count),
                        arg_texts(oids, count), arg_ints(pointer_sizes, count)),
                   err);
}

enum rc db_mirror_document(struct sql *sql, int64_t repo_id, const char *name, int64_t ttl_ms, json_t **out,
                           bool *out_fresh, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT body, checked_at > now() - $3::int8 * interval '1 ms' FROM mirror_documents"
                  " WHERE repo_id = $1 AND name = $2",
                  ARGS(repo_id, name, ttl_ms), &rows, err))
        return err->code;
    bool found = rows_next(&rows);
    *out = found ? row_json(&rows) : NULL;
    *out_fresh = found && row_bool(&rows);
    return RC_OK;
}

enum rc db_mirror_document_put(struct sql *sql, int64_t repo_id, const char *name, const json_t *body, struct err *err)
{
    return sql_run(sql,
                   "INSERT INTO mirror_documents (repo_id, name, body) VALUES ($1, $2, $3)"
                   " ON CONFLICT (repo_id, name) DO UPDATE SET body = excluded.body, checked_at = now()",
                   ARGS(repo_id, name, body), err);
}
