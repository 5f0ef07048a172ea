#include "server/db/chores.h"

#include "server/db/query.h"

enum rc db_chore_report(struct sql *sql, const char *name, const json_t *report, struct err *err)
{
    return sql_run(sql, "UPDATE chores SET report = $2::json, finished_at = now() WHERE name = $1", ARGS(name, report),
                   err);
}

enum rc db_chore_get(struct sql *sql, const char *name, json_t **out_report, json_t **out_progress, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, "SELECT report, progress FROM chores WHERE name = $1", ARGS(name), &rows, err))
        return err->code;
    bool found = rows_next(&rows);
    *out_report = found ? row_json(&rows) : NULL;
    *out_progress = found ? row_json(&rows) : NULL;
    return RC_OK;
}

enum rc db_scrub_claim(struct sql *sql, int64_t lease, int64_t interval_ms, struct scrub_turn *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "UPDATE chores c SET lease_id = $1, progress = coalesce(progress, '{}') WHERE name = '" CHORE_SCRUB
                  "'"
                  " AND (progress IS NOT NULL OR $2::int8 > 0 AND finished_at <= now() - $2::int8 * interval '1 ms')"
                  " AND NOT EXISTS (SELECT FROM writer_leases l WHERE l.id = c.lease_id AND l.id <> $1"
                  "                 AND l.expires_at > now())"
                  " RETURNING cursor, progress",
                  ARGS(lease, interval_ms), &rows, err))
        return err->code;
    *out = (struct scrub_turn){ .granted = rows_next(&rows) };
    if (out->granted) {
        out->cursor = row_int(&rows);
        out->progress = row_json(&rows);
    }
    return RC_OK;
}

enum rc db_scrub_save(struct sql *sql, int64_t lease, int64_t cursor, const json_t *progress, bool *out_ours,
                      struct err *err)
{
    return sql_changes(sql,
                       "UPDATE chores SET cursor = $2, progress = $3::json,"
                       " lease_id = CASE WHEN $3::json IS NOT NULL THEN lease_id END"
                       " WHERE name = '" CHORE_SCRUB "' AND lease_id = $1",
                       ARGS(lease, cursor, progress), out_ours, err);
}

enum rc db_scrub_request(struct sql *sql, struct err *err)
{
    return sql_run(sql, "UPDATE chores SET progress = '{}' WHERE name = '" CHORE_SCRUB "' AND progress IS NULL",
                   NO_ARGS, err);
}

enum rc db_scrub_next(struct sql *sql, int64_t after_id, struct blob_row **out, size_t *out_count, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, "SELECT id, sha256, size FROM blobs WHERE id > $1 ORDER BY id LIMIT 256", ARGS(after_id), &rows,
                  err))
        return err->code;
    struct blob_row *items = ARENA_NEW(sql->arena, struct blob_row, rows.count);
    for (struct blob_row *item = items; rows_next(&rows); item++) {
        item->id = row_int(&rows);
        item->digest = row_digest(&rows);
        item->size = (uint64_t)row_int(&rows);
    }
    *out = items;
    *out_count = rows.count;
    return RC_OK;
}
