#include "server/db/damage.h"

#include "server/db/query.h"

enum rc db_damage_exists(struct sql *sql, bool *out, struct err *err)
{
    return sql_bool(sql, "SELECT EXISTS (SELECT FROM blobs WHERE damaged_at IS NOT NULL)", NO_ARGS, out, err);
}

enum rc db_damage_in_checkpoint(struct sql *sql, int64_t checkpoint_pk, struct blob_ids *out, struct err *err)
{
    return sql_ints(sql,
                    "SELECT DISTINCT blob_id FROM files WHERE checkpoint_pk = $1"
                    " AND blob_id = ANY (ARRAY(SELECT id FROM blobs WHERE damaged_at IS NOT NULL)) ORDER BY 1",
                    ARGS(checkpoint_pk), &out->items, &out->count, err);
}

enum rc db_damage_due(struct sql *sql, int64_t since_ms, int64_t after_id, struct blob_ids *out, struct err *err)
{
    return sql_ints(sql,
                    "SELECT id FROM blobs, LATERAL (SELECT extract(epoch FROM now() - damaged_at)::float8 AS age) a,"
                    " LATERAL (SELECT 2 ^ least(12, floor(ln(greatest(age, 8)) / ln(2) - 0.999)) AS period) p"
                    " WHERE damaged_at IS NOT NULL AND id > $2"
                    " AND floor(age / period) > floor(greatest(0, age - $1::int8 / 1000.0) / period)"
                    " ORDER BY id LIMIT 256",
                    ARGS(since_ms, after_id), &out->items, &out->count, err);
}

enum rc db_damage_restate(struct sql *sql, int64_t id, const char *key, const char *damage, struct err *err)
{
    return sql_run(sql, "UPDATE blobs SET damage = $3 WHERE id = $1 AND key = $2 AND damage <> $3",
                   ARGS(id, key, damage), err);
}

#define DAMAGED_FILES                                                                                                  \
    " FROM blobs b, LATERAL (SELECT * FROM files WHERE blob_id = b.id OFFSET 0) f WHERE b.damaged_at IS NOT NULL"

enum rc db_damaged_files(struct sql *sql, const struct damaged_file *after, int64_t limit, struct damaged_files *out,
                         struct err *err)
{
    struct rows rows;
    if (sql_int(sql, "SELECT count(*)" DAMAGED_FILES, NO_ARGS, &out->total, err) ||
        sql_query(
            sql,
            "SELECT c.pk, d.path, p.name, r.name, c.step, c.id,"
            " CASE WHEN r.trashed_at IS NULL THEN c.state ELSE 'trashed' END, d.sha256, d.size, d.damage, d.damaged_at"
            " FROM (SELECT f.checkpoint_pk, f.path, b.sha256, b.size, b.damage, b.damaged_at" DAMAGED_FILES
            "  AND (f.checkpoint_pk, f.path) > ($1, $2) ORDER BY 1, 2 LIMIT $3) d"
            " JOIN checkpoints c ON c.pk = d.checkpoint_pk JOIN runs r ON r.id = c.run_id"
            " JOIN projects p ON p.id = r.project_id ORDER BY 1, 2",
            ARGS(after->checkpoint_pk, after->path ? after->path : "", limit), &rows, err))
        return err->code;
    out->items = ARENA_NEW(sql->arena, struct damaged_file, rows.count);
    out->count = rows.count;
    for (struct damaged_file *file = out->items; rows_next(&rows); file++) {
        file->checkpoint_pk = row_int(&rows);
        file->path = row_text(&rows);
        file->project = row_text(&rows);
        file->run = row_text(&rows);
        file->step = row_int(&rows);
        file->id = row_text(&rows);
        file->state = row_text(&rows);
        file->digest = row_digest(&rows);
        file->size = row_int(&rows);
        file->damage = row_text(&rows);
        file->damaged_us = row_time_us(&rows);
    }
    return RC_OK;
}
