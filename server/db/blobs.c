#include "server/db/blobs.h"

#include "server/db/query.h"

#define BLOB_COLUMNS "b.id, b.sha256, b.size, b.key, b.format, b.damaged_at IS NOT NULL"

static struct blob_row read_blob(struct rows *rows)
{
    struct blob_row row = { 0 };
    row.id = row_int(rows);
    row.digest = row_digest(rows);
    row.size = (uint64_t)row_int(rows);
    row.key = row_text(rows);
    row.format = row_int(rows);
    row.damaged = row_bool(rows);
    return row;
}

enum rc db_blob_get(struct sql *sql, int64_t id, struct blob_row *out, struct sums_page *page, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT " BLOB_COLUMNS ", b.damage, s.sums FROM blobs b"
                  " LEFT JOIN block_sums s ON s.key = b.key AND s.page = $2 WHERE b.id = $1",
                  ARGS(id, page->number), &rows, err))
        return err->code;
    *out = (struct blob_row){ 0 };
    *page = (struct sums_page){ .number = page->number };
    if (rows_next(&rows)) {
        *out = read_blob(&rows);
        out->damage = row_text(&rows);
        page->bytes = row_bytes(&rows, &page->size);
    }
    return RC_OK;
}

enum rc db_blob_twin(struct sql *sql, const struct digest *digest, int64_t *out_id, struct err *err)
{
    return sql_int(sql, "SELECT id FROM blobs WHERE sha256 = $1::bytea AND damaged_at IS NULL", ARGS(digest), out_id,
                   err);
}

/* The lateral joins here keep to the indexes, whatever the planner believed when it prepared the statement. */
#define WANTED_BLOBS                                                                                                   \
    "SELECT w.place, b.* FROM unnest((SELECT $2::bytea[])) WITH ORDINALITY w (sha256, place),"                         \
    " LATERAL (SELECT * FROM blobs WHERE sha256 = w.sha256 AND damaged_at IS NULL LIMIT 1) b"

static const char lookup_sql[] = "SELECT b.place, " BLOB_COLUMNS ", b.report FROM (" WANTED_BLOBS ") b,"
                                 " LATERAL (SELECT FROM blob_owners WHERE owner = $1 AND blob_id = b.id LIMIT 1) o";

/* Rows are locked in order of id, so that two lookups cannot deadlock. */
static const char touch_sql[] =
    "WITH wanted AS MATERIALIZED (" WANTED_BLOBS "), locked AS MATERIALIZED ("
    "  SELECT o.blob_id FROM (SELECT DISTINCT id FROM wanted ORDER BY id) w,"
    "  LATERAL (SELECT blob_id FROM blob_owners WHERE owner = $1 AND blob_id = w.id FOR NO KEY UPDATE) o"
    "), touched AS ("
    "  INSERT INTO blob_owners (owner, blob_id) SELECT $1, blob_id FROM locked"
    "  ON CONFLICT (owner, blob_id) DO UPDATE SET touched_at = now(), promised_at = CASE WHEN $3 THEN now() END"
    ") SELECT b.place, " BLOB_COLUMNS ", b.report FROM wanted b WHERE b.id IN (SELECT blob_id FROM locked)";

static enum rc query_wanted(struct sql *sql, const char *text, struct args args, size_t count, struct blob_row *out,
                            struct err *err)
{
    struct rows rows;
    if (sql_query(sql, text, args, &rows, err))
        return err->code;
    for (size_t i = 0; i < count; i++)
        out[i] = (struct blob_row){ 0 };
    while (rows_next(&rows)) {
        struct blob_row *row = &out[row_int(&rows) - 1];
        *row = read_blob(&rows);
        row->report = row_text(&rows);
    }
    return RC_OK;
}

enum rc db_blobs_lookup(struct sql *sql, const char *owner, const struct digest *digests, size_t count,
                        struct blob_row *out, struct err *err)
{
    return query_wanted(sql, lookup_sql, ARGS(owner, arg_digests(digests, count)), count, out, err);
}

enum rc db_blobs_touch(struct sql *sql, const char *owner, const struct digest *digests, size_t count, bool promise,
                       struct blob_row *out, struct err *err)
{
    return query_wanted(sql, touch_sql, ARGS(owner, arg_digests(digests, count), promise), count, out, err);
}

enum rc db_blob_is_owned(struct sql *sql, const char *owner, const struct digest *digest, bool *out, struct err *err)
{
    return sql_bool(
        sql,
        "SELECT true FROM blob_owners WHERE owner = $1 AND blob_id = (SELECT id FROM blobs WHERE sha256 = $2::bytea)",
        ARGS(owner, digest), out, err);
}

enum rc db_blobs_usage(struct sql *sql, const char *owner, int64_t *out_bytes, struct err *err)
{
    return sql_int(sql, "SELECT sum(bytes)::int8 FROM project_bytes WHERE owner = $1", ARGS(owner), out_bytes, err);
}

enum rc db_blobs_count_damaged(struct sql *sql, int64_t *out, struct err *err)
{
    return sql_int(sql, "SELECT count(*) FROM blobs WHERE damaged_at IS NOT NULL", NO_ARGS, out, err);
}

enum rc db_blob_report(struct sql *sql, int64_t id, const char **out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, "SELECT report FROM blobs WHERE id = $1", ARGS(id), &rows, err))
        return err->code;
    *out = rows_next(&rows) ? row_text(&rows) : NULL;
    return RC_OK;
}

enum rc db_blob_set_report(struct sql *sql, int64_t id, const char *report, struct err *err)
{
    return sql_run(sql, "UPDATE blobs SET report = $2::json WHERE id = $1", ARGS(id, report), err);
}

enum rc db_blob_set_damage(struct sql *sql, int64_t id, const char *key, const char *damage, bool *out_changed,
                           struct err *err)
{
    return sql_changes(sql,
                       "UPDATE blobs SET damage = $3::text, damaged_at = CASE WHEN $3::text IS NOT NULL THEN now() END"
                       " WHERE id = $1 AND key = $2 AND (damaged_at IS NULL) = ($3::text IS NOT NULL)",
                       ARGS(id, key, damage), out_changed, err);
}

enum rc db_blob_upsert(struct sql *sql, const struct blob_row *row, struct blob_row *out, bool *out_inserted,
                       struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "INSERT INTO blobs AS b (sha256, size, key, format, report) VALUES ($1::bytea, $2, $3, $4, $5::json)"
                  " ON CONFLICT (sha256) DO UPDATE SET report = coalesce(excluded.report, b.report)"
                  " RETURNING " BLOB_COLUMNS ", CASE WHEN $5::json IS NULL THEN b.report END, b.xmax = 0",
                  ARGS(&row->digest, row->size, row->key, row->format, row->report), &rows, err))
        return err->code;
    if (!rows_next(&rows))
        return err_set(err, RC_INTERNAL, "recording a blob returned no row");
    *out = read_blob(&rows);
    const char *earlier_report = row_text(&rows);
    out->report = row->report ? row->report : earlier_report;
    *out_inserted = row_bool(&rows);
    return RC_OK;
}

enum rc db_blob_heal(struct sql *sql, const struct blob_row *old, const char *key, int64_t format, struct err *err)
{
    return sql_run(sql,
                   "WITH retired AS (INSERT INTO loose_keys (key, size) VALUES ($2, $3))"
                   " UPDATE blobs SET key = $4, format = $5, damaged_at = NULL, damage = NULL WHERE id = $1",
                   ARGS(old->id, old->key, old->size, key, format), err);
}

/* Rows are locked in order of id, as in touch_sql. */
enum rc db_blobs_add_owner(struct sql *sql, const char *owner, const int64_t *ids, size_t count, bool promise,
                           struct err *err)
{
    return sql_run(
        sql,
        "INSERT INTO blob_owners AS o (owner, blob_id, promised_at) SELECT $1, b.id, CASE WHEN $3 THEN now() END"
        " FROM (SELECT DISTINCT unnest((SELECT $2::int8[])) AS id ORDER BY id) w,"
        " LATERAL (SELECT id FROM blobs WHERE id = w.id FOR KEY SHARE) b ON CONFLICT (owner, blob_id)"
        " DO UPDATE SET touched_at = now(), promised_at = coalesce(excluded.promised_at, o.promised_at)",
        ARGS(owner, arg_ints(ids, count), promise), err);
}

enum rc db_blob_hold(struct sql *sql, int64_t id, int64_t hold, int64_t lease, const char *owner, bool *out_is_new,
                     struct err *err)
{
    return sql_bool(
        sql,
        "WITH held AS (INSERT INTO blob_holds (blob_id, hold, lease_id) VALUES ($1, $2, $3)"
        " ON CONFLICT DO NOTHING RETURNING hold, blob_id),"
        " owned AS (INSERT INTO blob_owners (owner, blob_id) SELECT " HOLD_OWNER(
            "hold") ", blob_id FROM held"
                    " ON CONFLICT DO NOTHING)"
                    " SELECT NOT EXISTS (SELECT FROM blob_owners WHERE owner = $4 AND blob_id = $1) FROM held",
        ARGS(id, hold, lease, owner), out_is_new, err);
}
