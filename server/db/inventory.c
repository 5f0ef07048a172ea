#include "server/db/inventory.h"

#include "server/db/query.h"

#define WITH_NAMES " JOIN runs r ON r.id = c.run_id JOIN projects p ON p.id = r.project_id"

enum rc db_inventory(struct sql *sql, struct inventory *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, "SELECT id, key, size, sha256, damaged_at IS NOT NULL FROM blobs ORDER BY key", NO_ARGS, &rows,
                  err))
        return err->code;
    *out = (struct inventory){ ARENA_NEW(sql->arena, struct inventory_blob, rows.count), rows.count };
    for (struct inventory_blob *blob = out->items; rows_next(&rows); blob++) {
        blob->id = row_int(&rows);
        blob->key = row_text(&rows);
        blob->size = (uint64_t)row_int(&rows);
        blob->digest = row_digest(&rows);
        blob->damaged = row_bool(&rows);
    }
    return RC_OK;
}

enum rc db_damaged_checkpoints(struct sql *sql, struct strings *out, struct err *err)
{
    return sql_texts(
        sql,
        "SELECT format('%s/%s step %s (%s) is damaged: %s', p.name, r.name, c.step, c.id,"
        " min(f.path || ': ' || b.damage) || CASE WHEN count(*) > 1"
        " THEN format(', and %s more of its files', count(*) - 1) ELSE '' END)"
        " FROM blobs b JOIN files f ON f.blob_id = b.id JOIN checkpoints c ON c.pk = f.checkpoint_pk" WITH_NAMES
        " WHERE b.damaged_at IS NOT NULL AND c.state = 'complete' AND r.trashed_at IS NULL"
        " GROUP BY p.id, r.id, c.pk ORDER BY p.name, r.name, c.step",
        NO_ARGS, out, err);
}

enum rc db_wrong_totals(struct sql *sql, struct strings *out, struct err *err)
{
    return sql_texts(
        sql,
        "SELECT format('%s/%s step %s (%s) should have %s files of %s bytes, and has %s of %s', p.name, r.name, c.step,"
        " c.id, c.file_count, c.size, has.count, has.size) FROM checkpoints c" WITH_NAMES ","
        " LATERAL (SELECT count(*), coalesce(sum(b.size), 0) AS size FROM files f JOIN blobs b ON b.id = f.blob_id"
        " WHERE f.checkpoint_pk = c.pk) has WHERE c.state <> 'draft' AND (c.file_count, c.size) <> (has.count, "
        "has.size)"
        " UNION ALL"
        " SELECT format('%s/%s should have %s checkpoints of %s bytes, and has %s of %s', p.name, r.name, r.kept_count,"
        " r.kept_bytes, has.count, has.size) FROM runs r JOIN projects p ON p.id = r.project_id,"
        " LATERAL (SELECT count(*), coalesce(sum(size), 0) AS size FROM checkpoints"
        " WHERE run_id = r.id AND state = 'complete') has WHERE (r.kept_count, r.kept_bytes) <> (has.count, has.size)",
        NO_ARGS, out, err);
}

enum rc db_count_live_writers(struct sql *sql, int64_t *out, struct err *err)
{
    return sql_int(sql, "SELECT count(*) FROM writer_leases WHERE expires_at > now()", NO_ARGS, out, err);
}
