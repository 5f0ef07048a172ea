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
