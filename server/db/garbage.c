#include "server/db/garbage.h"

#include "server/db/query.h"

/* Of the owner `o`, with the rule as $1 and $2. The mirror's bytes can be fetched again, so they get no grace.
 * OFFSET 0 keeps a batch to index probes, where the planner would read the whole other table for each. */
#define OWNER_IS_GARBAGE                                                                                               \
    " coalesce(CASE WHEN $2 OR o.owner LIKE 'mirror:%' THEN o.promised_at ELSE o.touched_at END, '-infinity')"         \
    "   <= clock_timestamp() - $1::int8 * interval '1 ms'"                                                             \
    " AND NOT EXISTS (SELECT FROM blob_references r WHERE r.blob_id = o.blob_id AND r.owner = o.owner OFFSET 0)"       \
    " AND NOT EXISTS (SELECT FROM blob_holds h WHERE h.blob_id = o.blob_id)"
#define BLOB_IS_GARBAGE " NOT EXISTS (SELECT FROM blob_owners o WHERE o.blob_id = b.id OFFSET 0)"

struct drop {
    const struct garbage_rule *rule;
    int64_t after_id;
    int64_t last_id;
    int64_t removed;
};

/* Both drops lock first and judge again in a second statement, whose snapshot sees whatever committed before the lock
 * was had. */
static enum rc drop_owners(struct sql *sql, void *context, struct err *err)
{
    struct drop *drop = context;
    const struct garbage_rule *rule = drop->rule;
    struct rows rows;
    if (sql_query_once(sql,
                       "SELECT array_agg(owner), array_agg(blob_id) FROM (SELECT owner, blob_id FROM blob_owners o"
                       " WHERE o.blob_id > $3 AND o.blob_id <= $4 AND" OWNER_IS_GARBAGE " FOR UPDATE SKIP LOCKED) l",
                       ARGS(rule->ttl_ms, rule->space_short, drop->after_id, drop->last_id), &rows, err))
        return err->code;
    drop->removed = 0;
    if (!rows_next(&rows) || row_is_null(&rows))
        return RC_OK;
    struct strings owners = row_strings(&rows);
    size_t count = 0;
    const int64_t *ids = row_ints(&rows, &count);
    if (sql_query_once(sql,
                       "DELETE FROM blob_owners o USING unnest($3::text[], $4::int8[]) l (owner, blob_id)"
                       " WHERE o.owner = l.owner AND o.blob_id = l.blob_id AND" OWNER_IS_GARBAGE,
                       ARGS(rule->ttl_ms, rule->space_short, arg_texts(owners.items, count), arg_ints(ids, count)),
                       &rows, err))
        return err->code;
    drop->removed = (int64_t)rows.affected;
    return RC_OK;
}

static enum rc drop_blobs(struct sql *sql, void *context, struct err *err)
{
    struct drop *drop = context;
    struct rows rows;
    if (sql_query_once(sql,
                       "SELECT array_agg(id) FROM (SELECT id FROM blobs b"
                       " WHERE id > $1 AND id <= $2 AND" BLOB_IS_GARBAGE " FOR UPDATE SKIP LOCKED) l",
                       ARGS(drop->after_id, drop->last_id), &rows, err))
        return err->code;
    drop->removed = 0;
    if (!rows_next(&rows) || row_is_null(&rows))
        return RC_OK;
    size_t count = 0;
    const int64_t *ids = row_ints(&rows, &count);
    if (sql_query_once(sql,
                       "WITH gone AS (DELETE FROM blobs b WHERE id = ANY ($1::int8[]) AND" BLOB_IS_GARBAGE
                       " RETURNING key, size) INSERT INTO loose_keys (key, size) SELECT key, size FROM gone",
                       ARGS(arg_ints(ids, count)), &rows, err))
        return err->code;
    drop->removed = (int64_t)rows.affected;
    return RC_OK;
}

static enum rc drop_batch(struct sql *sql, db_work_fn *work, const struct garbage_rule *rule,
                          struct garbage_batch *batch, struct err *err)
{
    struct drop drop = { .rule = rule, .after_id = batch->after_id };
    if (sql_int(sql, "SELECT max(id) FROM (SELECT id FROM blobs WHERE id > $1 ORDER BY id LIMIT 5000) b",
                ARGS(batch->after_id), &drop.last_id, err))
        return err->code;
    if (drop.last_id && db_transact(sql, work, &drop, err))
        return err->code;
    *batch = (struct garbage_batch){ .after_id = drop.last_id, .removed = drop.removed, .done = drop.last_id == 0 };
    return RC_OK;
}

enum rc db_garbage_drop_owners(struct sql *sql, const struct garbage_rule *rule, struct garbage_batch *batch,
                               struct err *err)
{
    return drop_batch(sql, drop_owners, rule, batch, err);
}

enum rc db_garbage_drop_blobs(struct sql *sql, struct garbage_batch *batch, struct err *err)
{
    return drop_batch(sql, drop_blobs, NULL, batch, err);
}

/* The same two drops, for some blobs of one owner. */
static enum rc release_owner(struct sql *sql, const struct garbage_release *release, const int64_t **out_ids,
                             size_t *out_count, uint64_t *out_bytes, struct err *err)
{
    struct rows rows;
    if (sql_query_once(
            sql,
            "SELECT ARRAY(SELECT blob_id FROM blob_owners o WHERE owner = $3"
            " AND blob_id = ANY ($4::int8[]) AND" OWNER_IS_GARBAGE " FOR UPDATE SKIP LOCKED)",
            ARGS(release->ttl_ms, arg_bool(true), release->owner, arg_ints(release->blob_ids, release->blob_count)),
            &rows, err))
        return err->code;
    rows_next(&rows);
    size_t count = 0;
    const int64_t *locked = row_ints(&rows, &count);
    if (sql_query_once(sql,
                       "WITH gone AS (DELETE FROM blob_owners o WHERE owner = $3 AND blob_id = ANY ($4::int8[])"
                       " AND" OWNER_IS_GARBAGE " RETURNING blob_id) SELECT array_agg(blob_id),"
                       " sum((SELECT size FROM blobs WHERE id = blob_id))::int8 FROM gone",
                       ARGS(release->ttl_ms, arg_bool(true), release->owner, arg_ints(locked, count)), &rows, err))
        return err->code;
    rows_next(&rows);
    *out_ids = row_ints(&rows, out_count);
    *out_bytes = (uint64_t)row_int(&rows);
    return RC_OK;
}

enum rc db_garbage_release(struct sql *sql, struct garbage_release *release, struct err *err)
{
    struct rows rows;
    const int64_t *ids = NULL;
    size_t count = 0;
    if (release_owner(sql, release, &ids, &count, &release->owned_bytes, err) ||
        sql_ints_once(
            sql, "SELECT id FROM blobs b WHERE id = ANY ($1::int8[]) AND" BLOB_IS_GARBAGE " FOR UPDATE SKIP LOCKED",
            ARGS(arg_ints(ids, count)), &ids, &count, err))
        return err->code;
    if (sql_query_once(sql,
                       "WITH gone AS (DELETE FROM blobs b WHERE id = ANY ($1::int8[]) AND" BLOB_IS_GARBAGE
                       " RETURNING key, size), dead AS (INSERT INTO loose_keys (key, size) SELECT key, size FROM gone)"
                       " SELECT array_agg(key), sum(size)::int8 FROM gone",
                       ARGS(arg_ints(ids, count)), &rows, err))
        return err->code;
    rows_next(&rows);
    release->keys = row_strings(&rows);
    release->stored_bytes = (uint64_t)row_int(&rows);
    return RC_OK;
}

enum rc db_garbage_is_paused(struct sql *sql, bool *out, struct err *err)
{
    return sql_bool(sql, "SELECT EXISTS (SELECT FROM writer_leases WHERE pauses_removal)", NO_ARGS, out, err);
}

enum rc db_garbage_dead_keys(struct sql *sql, const struct strings *only, const char *after, struct dead_key **out,
                             size_t *out_count, struct err *err)
{
    struct rows rows;
    struct strings among = only ? *only : (struct strings){ 0 };
    if (sql_query_once(sql,
                       "SELECT key, size, size IS NOT NULL FROM loose_keys WHERE lease_id IS NULL AND key > $1"
                       " AND ($2 OR key = ANY ($3::text[]))"
                       " AND NOT EXISTS (SELECT FROM writer_leases WHERE pauses_removal) ORDER BY key LIMIT 256",
                       ARGS(after, arg_bool(!only), arg_texts(among.items, among.count)), &rows, err))
        return err->code;
    struct dead_key *keys = ARENA_NEW(sql->arena, struct dead_key, rows.count);
    for (struct dead_key *key = keys; rows_next(&rows); key++) {
        key->key = row_text(&rows);
        key->size = (uint64_t)row_int(&rows);
        key->published = row_bool(&rows);
    }
    *out = keys;
    *out_count = rows.count;
    return RC_OK;
}

enum rc db_garbage_watched_keys(struct sql *sql, int64_t age_ms, const char *after, struct strings *out,
                                struct err *err)
{
    return sql_texts(sql,
                     "SELECT key FROM watched_keys WHERE key > $2 AND removed_at < now() - $1::int8 * interval '1 ms'"
                     " AND NOT EXISTS (SELECT FROM blobs b WHERE b.key = watched_keys.key)"
                     " AND NOT EXISTS (SELECT FROM writer_leases WHERE pauses_removal) ORDER BY key LIMIT 256",
                     ARGS(age_ms, after), out, err);
}

static const char preview_sql[] =
    "WITH doomed AS MATERIALIZED (SELECT owner, blob_id FROM blob_owners o WHERE" OWNER_IS_GARBAGE "),"
    " kept AS (SELECT owner, blob_id FROM blob_owners EXCEPT SELECT owner, blob_id FROM doomed),"
    " going AS MATERIALIZED (SELECT size FROM blobs b WHERE NOT EXISTS (SELECT FROM kept WHERE blob_id = b.id)),"
    " dead AS (SELECT size FROM going UNION ALL SELECT size FROM loose_keys WHERE lease_id IS NULL)"
    " SELECT (SELECT count(*) FROM doomed), (SELECT count(*) FROM going), count(*), sum(size)::int8 FROM dead";

enum rc db_garbage_preview(struct sql *sql, const struct garbage_rule *rule, struct garbage_counts *out,
                           struct err *err)
{
    struct rows rows;
    if (sql_query_once(sql, preview_sql, ARGS(rule->ttl_ms, rule->space_short), &rows, err))
        return err->code;
    *out = (struct garbage_counts){ 0 };
    if (rows_next(&rows)) {
        out->owners = row_int(&rows);
        out->blobs = row_int(&rows);
        out->keys = row_int(&rows);
        out->bytes = row_int(&rows);
    }
    return RC_OK;
}

enum rc db_garbage_unknown(struct sql *sql, const struct strings *keys, const int64_t **out_places, size_t *out_count,
                           struct err *err)
{
    struct rows rows;
    if (sql_query_once(sql,
                       "SELECT array_agg(place - 1) FROM unnest($1::text[]) WITH ORDINALITY s (key, place)"
                       " WHERE NOT EXISTS (SELECT FROM blobs WHERE key = s.key OFFSET 0)"
                       " AND NOT EXISTS (SELECT FROM loose_keys WHERE key = s.key)"
                       " AND NOT EXISTS (SELECT FROM watched_keys WHERE key = s.key)",
                       ARGS(arg_texts(keys->items, keys->count)), &rows, err))
        return err->code;
    *out_count = 0;
    *out_places = rows_next(&rows) ? row_ints(&rows, out_count) : NULL;
    return RC_OK;
}
