/* Pins: sets of mirrored files that are prefetched and never evicted. */
#include "server/db/mirror.h"
#include "server/db/query.h"

#define PIN_FILE_IS_CACHED                                                                                             \
    "EXISTS (SELECT FROM mirror_files f JOIN blobs b ON b.id = f.blob_id"                                              \
    " WHERE f.repo_id = w.repo_id AND f.etag = w.etag AND b.damaged_at IS NULL)"

enum rc db_mirror_pin_put(struct sql *sql, int64_t commit_id, const struct strings *paths, struct mirror_pin *pin,
                          struct err *err)
{
    /* The lock on the repo keeps an eviction from missing this pin. */
    if (sql_int(sql,
                "INSERT INTO mirror_pins (commit_id, revision, include, selection, created_by)"
                " SELECT c.id, $2::text, $3::text[], sha256(convert_to($3::text[]::text, 'UTF8')), $4::text"
                " FROM mirror_commits c JOIN mirror_repos r ON r.id = c.repo_id WHERE c.id = $1 FOR KEY SHARE"
                " ON CONFLICT (commit_id, selection) DO UPDATE SET error = NULL RETURNING id",
                ARGS(commit_id, pin->revision, arg_texts(pin->include.items, pin->include.count), pin->created_by),
                &pin->id, err))
        return err->code;
    return sql_run(sql,
                   "INSERT INTO mirror_pin_files (pin_id, path, repo_id, etag, size)"
                   " SELECT $1::int8, e.path, c.repo_id, e.etag, e.size FROM mirror_commits c"
                   " JOIN mirror_entries e ON e.commit_id = c.id JOIN unnest($3::text[]) AS w (path) ON w.path = e.path"
                   " WHERE c.id = $2 ON CONFLICT DO NOTHING",
                   ARGS(pin->id, commit_id, arg_texts(paths->items, paths->count)), err);
}

enum rc db_mirror_pins(struct sql *sql, bool with_gated, int64_t first_id, int64_t limit, struct mirror_pins *out,
                       struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT p.id, r.name, p.revision, c.sha, p.include, p.error, s.*, p.created_by, p.created_at,"
                  " ARRAY(SELECT DISTINCT name FROM mirror_pin_holders WHERE pin_id = p.id AND NOT released ORDER BY 1)"
                  " FROM mirror_pins p JOIN mirror_commits c ON c.id = p.commit_id"
                  " JOIN mirror_repos r ON r.id = c.repo_id,"
                  " LATERAL (SELECT count(*) AS files, count(*) FILTER (WHERE cached) AS cached_files,"
                  "  sum(size)::int8 AS size, (sum(size) FILTER (WHERE cached))::int8 AS cached_size"
                  "  FROM (SELECT size, " PIN_FILE_IS_CACHED " AS cached FROM mirror_pin_files w"
                  "   WHERE pin_id = p.id OFFSET 0) x) s"
                  " WHERE ($1 OR r.public) AND p.id >= $2 ORDER BY p.id LIMIT $3",
                  ARGS(with_gated, first_id, limit), &rows, err))
        return err->code;
    *out = (struct mirror_pins){ ARENA_NEW(sql->arena, struct mirror_pin, rows.count), rows.count };
    for (struct mirror_pin *pin = out->items; rows_next(&rows); pin++) {
        pin->id = row_int(&rows);
        pin->repo = row_text(&rows);
        pin->revision = row_text(&rows);
        pin->commit = row_text(&rows);
        pin->include = row_strings(&rows);
        pin->error = row_text(&rows);
        pin->files = row_int(&rows);
        pin->cached_files = row_int(&rows);
        pin->size = row_int(&rows);
        pin->cached_size = row_int(&rows);
        pin->created_by = row_text(&rows);
        pin->created_us = row_time_us(&rows);
        pin->holders = row_strings(&rows);
    }
    return RC_OK;
}

enum rc db_mirror_pins_add_arrivals(struct sql *sql, struct mirror_pins pins, const struct mirror_arrivals *arrivals,
                                    struct err *err)
{
    size_t count = arrivals->etags.count;
    for (struct mirror_pin *pin = pins.items; count && pin < pins.items + pins.count; pin++)
        if (pin->cached_files < pin->files &&
            sql_int(sql,
                    "SELECT sum(least(a.bytes, w.size))::int8 FROM mirror_pin_files w"
                    " JOIN unnest($2::int8[], $3::text[], $4::int8[]) a (repo_id, etag, bytes) USING (repo_id, etag)"
                    " WHERE w.pin_id = $1 AND NOT " PIN_FILE_IS_CACHED,
                    ARGS(pin->id, arg_ints(arrivals->repo_ids, count), arg_texts(arrivals->etags.items, count),
                         arg_ints(arrivals->bytes, count)),
                    &pin->received_size, err))
            return err->code;
    return RC_OK;
}

enum rc db_mirror_pin_wants(struct sql *sql, int64_t pin_id, const char *after, int64_t limit,
                            struct mirror_entries *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT path, etag, size FROM mirror_pin_files w"
                  " WHERE pin_id = $1 AND path > $2 AND NOT " PIN_FILE_IS_CACHED " ORDER BY path LIMIT $3",
                  ARGS(pin_id, after, limit), &rows, err))
        return err->code;
    *out = (struct mirror_entries){ ARENA_NEW(sql->arena, struct mirror_entry, rows.count), rows.count };
    for (struct mirror_entry *entry = out->items; rows_next(&rows); entry++) {
        entry->path = row_text(&rows);
        entry->etag = row_text(&rows);
        entry->size = (uint64_t)row_int(&rows);
    }
    return RC_OK;
}

enum rc db_mirror_pin_set_error(struct sql *sql, int64_t pin_id, const char *error, struct err *err)
{
    return sql_run(sql, "UPDATE mirror_pins SET error = $2 WHERE id = $1", ARGS(pin_id, error), err);
}

enum rc db_mirror_pin_delete(struct sql *sql, int64_t pin_id, struct err *err)
{
    return sql_run(sql, "DELETE FROM mirror_pins WHERE id = $1", ARGS(pin_id), err);
}

enum rc db_mirror_holder_put(struct sql *sql, int64_t pin_id, const struct mirror_holder *holder, struct err *err)
{
    return sql_run(sql,
                   "WITH renewed AS (UPDATE mirror_pin_holders SET released = false"
                   "  WHERE pin_id = $1 AND name = $2 AND projects = $3::text[] RETURNING id)"
                   " INSERT INTO mirror_pin_holders (pin_id, name, projects)"
                   " SELECT id, $2, $3 FROM mirror_pins WHERE id = $1 AND NOT EXISTS (SELECT FROM renewed)",
                   ARGS(pin_id, holder->name, arg_texts(holder->projects.items, holder->projects.count)), err);
}

enum rc db_mirror_holders_lock(struct sql *sql, int64_t pin_id, struct mirror_holders *out, struct err *err)
{
    struct rows rows;
    if (sql_run(sql, "SELECT FROM mirror_pins WHERE id = $1 FOR UPDATE", ARGS(pin_id), err) ||
        sql_query(sql, "SELECT id, name, projects, released FROM mirror_pin_holders WHERE pin_id = $1 ORDER BY id",
                  ARGS(pin_id), &rows, err))
        return err->code;
    *out = (struct mirror_holders){ ARENA_NEW(sql->arena, struct mirror_holder, rows.count), rows.count };
    for (struct mirror_holder *holder = out->items; rows_next(&rows); holder++) {
        holder->id = row_int(&rows);
        holder->name = row_text(&rows);
        holder->projects = row_strings(&rows);
        holder->released = row_bool(&rows);
    }
    return RC_OK;
}

enum rc db_mirror_holder_release(struct sql *sql, int64_t holder_id, struct err *err)
{
    return sql_run(sql, "UPDATE mirror_pin_holders SET released = true WHERE id = $1", ARGS(holder_id), err);
}
