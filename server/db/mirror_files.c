/* The mirror's cached files, their use and eviction, and the fills that were streamed but never verified. */
#include "server/db/mirror.h"
#include "server/db/query.h"

enum rc db_mirror_file_blob(struct sql *sql, int64_t repo_id, const struct mirror_entry *entry, int64_t *out_blob_id,
                            struct err *err)
{
    return sql_int(sql,
                   "SELECT b.id FROM mirror_files f JOIN blobs b ON b.id = f.blob_id"
                   " WHERE f.repo_id = $1 AND f.etag = $2 AND f.size = $3 AND b.damaged_at IS NULL",
                   ARGS(repo_id, entry->etag, entry->size), out_blob_id, err);
}

enum rc db_mirror_file_put(struct sql *sql, int64_t repo_id, const struct mirror_entry *entry, const char *owner,
                           int64_t blob_id, struct err *err)
{
    return sql_run(sql,
                   "INSERT INTO mirror_files (repo_id, etag, size, owner, blob_id)"
                   " SELECT id, $2::text, $3::int8, $4::text, $5::int8 FROM mirror_repos WHERE id = $1 FOR KEY SHARE"
                   " ON CONFLICT (repo_id, etag) DO UPDATE SET blob_id = excluded.blob_id, used_at = now()",
                   ARGS(repo_id, entry->etag, entry->size, owner, blob_id), err);
}

enum rc db_mirror_add_uses(struct sql *sql, const struct mirror_use *uses, size_t count, struct err *err)
{
    enum {
        REPO,
        AGE,
        HITS,
        MISSES,
        SERVED,
        FETCHED,
        COLUMNS
    };
    int64_t *columns[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++)
        columns[i] = ARENA_NEW(sql->arena, int64_t, count);
    const char **etags = ARENA_NEW(sql->arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        etags[i] = uses[i].etag;
        columns[REPO][i] = uses[i].repo_id;
        columns[AGE][i] = uses[i].age_ms;
        columns[HITS][i] = uses[i].counters.hits;
        columns[MISSES][i] = uses[i].counters.misses;
        columns[SERVED][i] = uses[i].counters.bytes_served;
        columns[FETCHED][i] = uses[i].counters.bytes_fetched;
    }
    return sql_run(sql,
                   "WITH u AS (SELECT * FROM unnest($1::text[], $2::int8[], $3::int8[], $4::int8[], $5::int8[],"
                   "  $6::int8[], $7::int8[]) AS u (etag, repo_id, age, hits, misses, served, fetched)),"
                   " touched AS (UPDATE mirror_files f SET used_at = greatest(f.used_at, now() - age * interval '1 ms')"
                   "  FROM u WHERE f.repo_id = u.repo_id AND f.etag = u.etag)"
                   " UPDATE mirror_repos r SET hits = r.hits + s.hits, misses = r.misses + s.misses,"
                   " bytes_served = bytes_served + s.served, bytes_fetched = bytes_fetched + s.fetched, used_at = now()"
                   " FROM (SELECT repo_id, sum(hits) AS hits, sum(misses) AS misses, sum(served) AS served,"
                   "  sum(fetched) AS fetched FROM u GROUP BY repo_id) s WHERE r.id = s.repo_id",
                   ARGS(arg_texts(etags, count), arg_ints(columns[REPO], count), arg_ints(columns[AGE], count),
                        arg_ints(columns[HITS], count), arg_ints(columns[MISSES], count),
                        arg_ints(columns[SERVED], count), arg_ints(columns[FETCHED], count)),
                   err);
}

enum rc db_mirror_evict(struct sql *sql, const struct mirror_trim *trim, int64_t *out_files, struct err *err)
{
    return sql_int(sql,
                   "WITH excess AS (SELECT sum(size) - $1::int8 AS bytes FROM mirror_files),"
                   " loose AS (SELECT repo_id, etag, sum(size) OVER () AS total,"
                   "  sum(size) OVER (ORDER BY used_at, repo_id, etag) - size AS before FROM mirror_files f"
                   "  WHERE ((SELECT bytes FROM excess) > 0 OR $2::int8 > 0) AND etag IS DISTINCT FROM $3::text"
                   "  AND NOT EXISTS (SELECT FROM mirror_pin_files p WHERE p.repo_id = f.repo_id AND p.etag = f.etag)),"
                   " chosen AS (SELECT repo_id, etag FROM loose"
                   "  WHERE before < (SELECT bytes FROM excess) OR (before < $2 AND total >= $2)),"
                   " gone AS (DELETE FROM mirror_files f USING chosen c"
                   "  WHERE f.repo_id = c.repo_id AND f.etag = c.etag AND NOT $4)"
                   " SELECT count(*) FROM chosen",
                   ARGS(trim->limit_bytes, trim->short_bytes, trim->spared_etag, trim->dry_run), out_files, err);
}

enum rc db_mirror_exposure_add(struct sql *sql, const struct mirror_entry *entry, int64_t *out_id, struct err *err)
{
    return sql_int(sql,
                   "INSERT INTO mirror_exposures (etag, bytes, expires_at) VALUES ($1, $2, now() + interval '7 days')"
                   " RETURNING id",
                   ARGS(entry->etag, entry->size), out_id, err);
}

enum rc db_mirror_exposure_delete(struct sql *sql, int64_t id, struct err *err)
{
    return sql_run(sql, "DELETE FROM mirror_exposures WHERE id = $1", ARGS(id), err);
}

enum rc db_mirror_exposure_settle(struct sql *sql, int64_t id, uint64_t bytes, bool wrong, struct err *err)
{
    return sql_run(sql,
                   "UPDATE mirror_exposures SET bytes = $2,"
                   " expires_at = CASE WHEN $3 THEN 'infinity' ELSE now() + interval '7 days' END WHERE id = $1",
                   ARGS(id, bytes, wrong), err);
}

enum rc db_mirror_exposure(struct sql *sql, const char *etag, uint64_t offset, int64_t except_id, int64_t *out_id,
                           struct err *err)
{
    return sql_int(sql, "SELECT max(id) FROM mirror_exposures WHERE etag = $1 AND bytes >= $2 AND id <> $3",
                   ARGS(etag, offset, except_id), out_id, err);
}

enum rc db_mirror_exposures_expire(struct sql *sql, struct err *err)
{
    return sql_run(sql, "DELETE FROM mirror_exposures WHERE expires_at < now()", NO_ARGS, err);
}
