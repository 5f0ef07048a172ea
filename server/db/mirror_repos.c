/* Mirrored repos: their names, who may read them, and their counters. */
#include "server/db/mirror.h"
#include "server/db/query.h"

static enum repo_access row_access(struct rows *rows)
{
    bool unknown = row_is_null(rows);
    bool public = row_bool(rows);
    if (unknown)
        return REPO_ACCESS_UNKNOWN;
    return public ? REPO_PUBLIC : REPO_GATED;
}

static void row_counters(struct rows *rows, struct mirror_counters *out)
{
    out->hits = row_int(rows);
    out->misses = row_int(rows);
    out->bytes_served = row_int(rows);
    out->bytes_fetched = row_int(rows);
}

enum rc db_mirror_has_namespace(struct sql *sql, const char *name, bool *out, struct err *err)
{
    return sql_bool(sql,
                    "SELECT true FROM mirror_names"
                    " WHERE split_part(regexp_replace(name, '^(datasets|kernels)/', ''), '/', 1) = $1 LIMIT 1",
                    ARGS(name), out, err);
}

enum rc db_mirror_repo(struct sql *sql, const char *name, int64_t ttl_ms, struct mirror_repo *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT r.id, r.name, r.public, r.checked_at > now() - $2::int8 * interval '1 ms',"
                  " r.probe_commit, r.probe_path, r.probe_weight > 0"
                  " FROM mirror_names n JOIN mirror_repos r ON r.id = n.repo_id WHERE n.name = $1",
                  ARGS(name, ttl_ms), &rows, err))
        return err->code;
    *out = (struct mirror_repo){ 0 };
    if (rows_next(&rows)) {
        out->id = row_int(&rows);
        out->name = row_text(&rows);
        out->access = row_access(&rows);
        out->access_fresh = row_bool(&rows);
        out->probe_commit = row_text(&rows);
        out->probe_path = row_text(&rows);
        out->probe_is_telling = row_bool(&rows);
    }
    return RC_OK;
}

enum rc db_mirror_repo_put(struct sql *sql, const char *asked, const char *name, int64_t *out_id, struct err *err)
{
    /* A repo that upstream has renamed keeps its files and pins. */
    if (!text_equal(asked, name) &&
        sql_run(sql,
                "UPDATE mirror_repos SET name = $2"
                " WHERE name = $1 AND NOT EXISTS (SELECT FROM mirror_repos WHERE name = $2)",
                ARGS(asked, name), err))
        return err->code;
    if (sql_int(sql,
                "INSERT INTO mirror_repos (name) VALUES ($1)"
                " ON CONFLICT (name) DO UPDATE SET used_at = now() RETURNING id",
                ARGS(name), out_id, err))
        return err->code;
    return sql_run(sql,
                   "INSERT INTO mirror_names (name, repo_id)"
                   " SELECT DISTINCT unnest(ARRAY[$1::text, $2::text]), $3::int8"
                   " ON CONFLICT (name) DO UPDATE SET repo_id = $3 WHERE mirror_names.repo_id <> $3",
                   ARGS(asked, name, *out_id), err);
}

enum rc db_mirror_offer_probe(struct sql *sql, int64_t repo_id, const char *commit, const char *path, int64_t weight,
                              struct err *err)
{
    /* What a model card answered says little about the first real file, so that one is checked at once. Gating may
     * leave other small files open too, so no answer vouches for a larger file. */
    return sql_run(sql,
                   "WITH offered AS (UPDATE mirror_repos SET probe_commit = $2, probe_path = $3,"
                   "  probe_weight = $4::int8,"
                   "  checked_at = CASE WHEN probe_weight > 0 OR probe_weight = $4 THEN checked_at END"
                   "  WHERE id = $1 AND (probe_weight < $4 OR (probe_weight = $4 AND probe_commit <> $2)) RETURNING id)"
                   " UPDATE mirror_commits SET was_public = false WHERE repo_id = (SELECT id FROM offered)"
                   " AND was_public AND (SELECT probe_weight FROM mirror_repos WHERE id = $1) < $4",
                   ARGS(repo_id, commit, path, weight), err);
}

enum rc db_mirror_set_gated(struct sql *sql, int64_t repo_id, struct err *err)
{
    return sql_run(sql, "UPDATE mirror_repos SET public = false, checked_at = now() WHERE id = $1", ARGS(repo_id), err);
}

enum rc db_mirror_set_public(struct sql *sql, const struct mirror_repo *repo, const char *sha, bool *out_is_set,
                             struct err *err)
{
    return sql_bool(sql,
                    "WITH opened AS (UPDATE mirror_repos SET public = true, checked_at = now()"
                    "  WHERE id = $1 AND (probe_path = $2 OR ($3 AND probe_weight < $4 AND public IS NOT false))"
                    "  RETURNING id, probe_path),"
                    " vouched AS (UPDATE mirror_commits SET was_public = true"
                    "  WHERE repo_id = (SELECT id FROM opened WHERE probe_path = $2) AND sha = $5 AND $3"
                    "  AND NOT was_public)"
                    " SELECT true FROM opened",
                    ARGS(repo->id, repo->probe_path, repo->probe_is_telling, REFUSED_PROBE_WEIGHT, sha), out_is_set,
                    err);
}

enum rc db_mirror_probe_is_gone(struct sql *sql, const struct mirror_repo *repo, struct err *err)
{
    return sql_run(sql,
                   "UPDATE mirror_repos SET probe_weight = least(probe_weight, 1), checked_at = now()"
                   " WHERE id = $1 AND probe_path = $2",
                   ARGS(repo->id, repo->probe_path), err);
}

#define REPO_IS_PINNED                                                                                                 \
    "EXISTS (SELECT FROM mirror_pins p JOIN mirror_commits c ON c.id = p.commit_id WHERE c.repo_id = r.id)"
#define REPO_FILES "LATERAL (SELECT sum(size)::int8 AS size, count(*) AS count FROM mirror_files WHERE repo_id = r.id)"

enum rc db_mirror_summaries(struct sql *sql, bool with_gated, const char *after, int64_t limit,
                            struct mirror_summary **out, size_t *out_count, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT r.name, r.public, f.size, f.count, " REPO_IS_PINNED ","
                  " r.hits, r.misses, r.bytes_served, r.bytes_fetched,"
                  " (SELECT coalesce(json_object_agg(x.name, c.sha ORDER BY x.name), '{}') FROM mirror_refs x"
                  "  JOIN mirror_commits c ON c.id = x.commit_id WHERE x.repo_id = r.id), r.created_at, r.used_at"
                  " FROM mirror_repos r, " REPO_FILES " f"
                  " WHERE ($1 OR r.public) AND r.name > $2 ORDER BY r.name LIMIT $3",
                  ARGS(with_gated, after, limit), &rows, err))
        return err->code;
    *out = ARENA_NEW(sql->arena, struct mirror_summary, rows.count);
    *out_count = rows.count;
    for (struct mirror_summary *repo = *out; rows_next(&rows); repo++) {
        repo->name = row_text(&rows);
        repo->access = row_access(&rows);
        repo->size = row_int(&rows);
        repo->files = row_int(&rows);
        repo->pinned = row_bool(&rows);
        row_counters(&rows, &repo->counters);
        repo->refs = row_json(&rows);
        repo->created_us = row_time_us(&rows);
        repo->used_us = row_time_us(&rows);
    }
    return RC_OK;
}

enum rc db_mirror_totals(struct sql *sql, struct mirror_summary *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT * FROM (SELECT sum(size)::int8 AS size, count(*) FROM mirror_files) f,"
                  " (SELECT sum(hits)::int8 AS hits, sum(misses)::int8 AS misses, sum(bytes_served)::int8 AS served,"
                  "  sum(bytes_fetched)::int8 AS fetched FROM mirror_repos) r",
                  NO_ARGS, &rows, err))
        return err->code;
    *out = (struct mirror_summary){ 0 };
    if (rows_next(&rows)) {
        out->size = row_int(&rows);
        out->files = row_int(&rows);
        row_counters(&rows, &out->counters);
    }
    return RC_OK;
}

enum rc db_mirror_repo_holdings(struct sql *sql, int64_t repo_id, struct mirror_summary *out, struct err *err)
{
    struct rows rows;
    if (sql_run(sql, "SELECT FROM mirror_repos WHERE id = $1 FOR UPDATE", ARGS(repo_id), err) ||
        sql_query(sql,
                  "SELECT f.size, f.count, " REPO_IS_PINNED " FROM mirror_repos r, " REPO_FILES " f WHERE r.id = $1",
                  ARGS(repo_id), &rows, err))
        return err->code;
    if (rows_next(&rows)) {
        out->size = row_int(&rows);
        out->files = row_int(&rows);
        out->pinned = row_bool(&rows);
    }
    return RC_OK;
}

enum rc db_mirror_repo_delete(struct sql *sql, int64_t repo_id, struct err *err)
{
    return sql_run(sql, "DELETE FROM mirror_repos WHERE id = $1", ARGS(repo_id), err);
}
