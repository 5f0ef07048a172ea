#include "server/db/files.h"

#include "server/db/query.h"

/* OFFSET 0 makes each file one index lookup, however few blobs there were when the statement was planned. */
#define SELECT_FILES(report)                                                                                           \
    "SELECT f.path, f.blob_id, b.sha256, b.size, f.checked, b.damaged_at IS NOT NULL, " report " FROM "
#define WITH_BLOB ", LATERAL (SELECT * FROM blobs WHERE id = f.blob_id OFFSET 0) b"

enum rc db_query_files(struct sql *sql, const char *text, struct args args, struct files *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, text, args, &rows, err))
        return err->code;
    *out = (struct files){ ARENA_NEW(sql->arena, struct file, rows.count), rows.count };
    for (struct file *file = out->items; rows_next(&rows); file++) {
        file->path = row_text(&rows);
        file->blob_id = row_int(&rows);
        file->digest = row_digest(&rows);
        file->size = (uint64_t)row_int(&rows);
        file->checked = row_bool(&rows);
        file->damaged = row_bool(&rows);
        file->report = row_text(&rows);
    }
    return RC_OK;
}

struct file_columns db_file_columns(struct arena *arena, const struct files *files)
{
    const struct file_columns columns = { ARENA_NEW(arena, const char *, files->count),
                                          ARENA_NEW(arena, int64_t, files->count), ARENA_NEW(arena, bool, files->count),
                                          files->count };
    for (size_t i = 0; i < files->count; i++) {
        columns.paths[i] = files->items[i].path;
        columns.blob_ids[i] = files->items[i].blob_id;
        columns.checked[i] = files->items[i].checked;
    }
    return columns;
}

enum rc db_files_all(struct sql *sql, int64_t pk, bool with_reports, struct files *out, struct err *err)
{
    return db_query_files(sql,
                          SELECT_FILES("CASE WHEN f.checked AND $2 THEN b.report END") "files f" WITH_BLOB
                                                                                       " WHERE f.checkpoint_pk = $1"
                                                                                       " ORDER BY f.path",
                          ARGS(pk, with_reports), out, err);
}

enum rc db_files_at(struct sql *sql, int64_t pk, const struct strings *paths, struct files *out, struct err *err)
{
    return db_query_files(sql,
                          SELECT_FILES("CASE WHEN f.checked THEN b.report END") //
                          "(SELECT DISTINCT unnest((SELECT $2::text[])) AS path) wanted, LATERAL (SELECT * FROM files"
                          " WHERE checkpoint_pk = $1 AND path = wanted.path OFFSET 0) f" WITH_BLOB " ORDER BY f.path",
                          ARGS(pk, arg_texts(paths->items, paths->count)), out, err);
}

enum rc db_file_below(struct sql *sql, int64_t pk, const struct strings *paths, const char **out, struct err *err)
{
    struct rows rows;
    /* '0' follows '/' in byte order. */
    if (sql_query(sql,
                  "SELECT f.path FROM unnest((SELECT $2::text[])) folder(path), LATERAL (SELECT path FROM files"
                  " WHERE checkpoint_pk = $1 AND path > folder.path || '/' AND path < folder.path || '0'"
                  " ORDER BY path LIMIT 1) f LIMIT 1",
                  ARGS(pk, arg_texts(paths->items, paths->count)), &rows, err))
        return err->code;
    *out = rows_next(&rows) ? row_text(&rows) : NULL;
    return RC_OK;
}

enum rc db_files_add(struct sql *sql, int64_t pk, const char *owner, const struct files *files, struct err *err)
{
    const struct file_columns columns = db_file_columns(sql->arena, files);
    struct rows rows;
    if (sql_query(sql,
                  "INSERT INTO files (checkpoint_pk, owner, path, blob_id, checked)"
                  " SELECT $1, $2::text, f.*"
                  " FROM unnest((SELECT $3::text[]), $4::int8[], $5::bool[]) f(path, blob_id, checked),"
                  " LATERAL (SELECT FROM blob_owners WHERE owner = $2::text AND blob_id = f.blob_id FOR KEY SHARE) o",
                  ARGS(pk, owner, arg_texts(columns.paths, files->count), arg_ints(columns.blob_ids, files->count),
                       arg_bools(columns.checked, files->count)),
                  &rows, err))
        return err->code;
    if (rows.affected == files->count)
        return RC_OK;
    err_set(err, RC_BUSY, "stored bytes of this checkpoint were collected before it could refer to them");
    return err_hint(err, "send the same request again");
}
