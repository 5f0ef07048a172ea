#include "server/db/keys.h"

#include "server/db/query.h"

enum rc db_writer_open(struct sql *sql, const char *registry_id, int64_t lease, const char *name, int64_t ttl_ms,
                       bool *out_opened, struct err *err)
{
    return sql_changes(sql,
                       "INSERT INTO writer_leases (id, node, expires_at)"
                       " SELECT $2::int8, $3::text, now() + $4::int8 * interval '1 ms' FROM registry WHERE id = $1",
                       ARGS(registry_id, lease, name, ttl_ms), out_opened, err);
}

enum rc db_writer_renew(struct sql *sql, int64_t lease, int64_t ttl_ms, bool *out_alive, struct err *err)
{
    return sql_changes(sql, "UPDATE writer_leases SET expires_at = now() + $2::int8 * interval '1 ms' WHERE id = $1",
                       ARGS(lease, ttl_ms), out_alive, err);
}

enum rc db_writer_pause_removal(struct sql *sql, int64_t lease, struct err *err)
{
    return sql_run(sql, "UPDATE writer_leases SET pauses_removal = true WHERE id = $1", ARGS(lease), err);
}

enum rc db_writer_end(struct sql *sql, int64_t lease, struct err *err)
{
    return sql_run(sql, "DELETE FROM writer_leases WHERE id = $1", ARGS(lease), err);
}

enum rc db_writers_end_named(struct sql *sql, const char *name, struct err *err)
{
    return sql_run(sql, "DELETE FROM writer_leases WHERE node = $1", ARGS(name), err);
}

enum rc db_writers_end_expired(struct sql *sql, int64_t spared, int64_t grace_ms, struct err *err)
{
    if (sql_run(sql,
                "DELETE FROM writer_leases WHERE expires_at < now() AND id <> $2"
                " AND pg_postmaster_start_time() < now() - $1::int8 * interval '1 ms'",
                ARGS(grace_ms, spared), err))
        return err->code;
    return sql_run(sql, "DELETE FROM blob_holds WHERE lease_id NOT IN (SELECT id FROM writer_leases)", NO_ARGS, err);
}

enum rc db_keys_reserve(struct sql *sql, int64_t lease, const struct strings *keys, bool *out_alive, struct err *err)
{
    return sql_changes(sql,
                       "INSERT INTO loose_keys (key, lease_id) SELECT key, l.id"
                       " FROM unnest($2::text[]) key, (SELECT id FROM writer_leases WHERE id = $1 FOR KEY SHARE) l"
                       " ON CONFLICT (key) DO UPDATE SET lease_id = excluded.lease_id",
                       ARGS(lease, arg_texts(keys->items, keys->count)), out_alive, err);
}

enum rc db_key_add_sums(struct sql *sql, const char *key, const struct sums_page *page, struct err *err)
{
    return sql_run(sql, "INSERT INTO block_sums (key, page, sums) VALUES ($1, $2, $3::bytea) ON CONFLICT DO NOTHING",
                   ARGS(key, page->number, arg_bytes(page->bytes, page->size)), err);
}

enum rc db_key_publish(struct sql *sql, const char *key, const struct sums_page *page, bool *out_taken, struct err *err)
{
    return sql_changes(sql,
                       "WITH taken AS (DELETE FROM loose_keys WHERE key = $1 AND lease_id IS NOT NULL RETURNING key)"
                       " INSERT INTO block_sums (key, page, sums) SELECT key, $2::int4, $3::bytea FROM taken"
                       " ON CONFLICT (key, page) DO UPDATE SET sums = excluded.sums",
                       ARGS(key, page->number, arg_bytes(page->bytes, page->size)), out_taken, err);
}

enum rc db_key_kill(struct sql *sql, const char *key, bool *out_killed, struct err *err)
{
    return sql_changes(sql, "UPDATE loose_keys SET lease_id = NULL WHERE key = $1", ARGS(key), out_killed, err);
}

enum rc db_keys_retire(struct sql *sql, const struct strings *keys, const struct strings *watched, struct err *err)
{
    struct rows rows;
    return sql_query_once(
        sql,
        "WITH gone AS (DELETE FROM loose_keys WHERE key = ANY ($1::text[])),"
        " watched AS (INSERT INTO watched_keys (key) SELECT unnest($2::text[]) ON CONFLICT DO NOTHING)"
        " DELETE FROM block_sums s WHERE key = ANY ($1::text[])"
        " AND NOT EXISTS (SELECT FROM blobs b WHERE b.key = s.key)",
        ARGS(arg_texts(keys->items, keys->count), arg_texts(watched->items, watched->count)), &rows, err);
}

enum rc db_keys_forget(struct sql *sql, const struct strings *keys, struct err *err)
{
    return db_keys_retire(sql, keys, &(struct strings){ 0 }, err);
}

enum rc db_keys_unwatch(struct sql *sql, const struct strings *keys, struct err *err)
{
    struct rows rows;
    return sql_query_once(sql, "DELETE FROM watched_keys WHERE key = ANY ($1::text[])",
                          ARGS(arg_texts(keys->items, keys->count)), &rows, err);
}

enum rc db_hold_end(struct sql *sql, int64_t hold, struct err *err)
{
    return sql_run(sql,
                   "WITH ended AS (DELETE FROM blob_holds WHERE hold = $1)"
                   " DELETE FROM blob_owners WHERE owner = " HOLD_OWNER("$1::int8"),
                   ARGS(hold), err);
}
