#include "server/db/trash_contents.h"

#include "server/db/query.h"
#include "server/db/runs.h"
#include "server/db/trash_rules.h"

/* The selection is $1 to $6 (SELECTION_ARGS). An item's key is its checkpoint's pk, or its run's id made negative. */
#define RUN_IS_SELECTED "($1 OR r.project_id = ANY ($2::int8[])) AND ($3::text IS NULL OR r.name = $3)"
#define IS_BEFORE(time) "($4::int8 = 0 OR " time " < " TIME_OF("$4") ")"
/* clang-format off */
#define WITH_ITEMS                                                                                                     \
    "WITH items AS (SELECT -r.id AS key, r.id AS run_id, r.trashed_at FROM runs r"                                     \
    "  WHERE r.trashed_at IS NOT NULL AND " RUN_IS_SELECTED " AND " IS_BEFORE("r.trashed_at") " AND $5"                \
    " UNION ALL SELECT c.pk, r.id, c.trashed_at FROM checkpoints c JOIN runs r ON r.id = c.run_id"                     \
    "  WHERE c.state = 'trashed' AND r.trashed_at IS NULL AND " RUN_IS_SELECTED " AND " IS_BEFORE("c.trashed_at")      \
    "  AND ($5 AND $6 OR (" TRASH_IN_USE " IS NULL) = $5))"
#define SELECTION_ARGS(s)                                                                                              \
    (s)->all_projects, arg_ints((s)->project_ids, (s)->project_count), (s)->run, (s)->before_us,                       \
    arg_bool((s)->use != TRASH_USED), arg_bool((s)->use != TRASH_UNUSED)

/* The checkpoints of the items in `source`. Those with the same `lot` are taken to go together. */
#define GOING(source, lot)                                                                                             \
    ", going AS MATERIALIZED (SELECT " lot " AS lot, 0 AS place, c.pk, c.state, c.size FROM " source " i, LATERAL ("   \
    "  SELECT pk, state, size FROM checkpoints WHERE pk = i.key"                                                       \
    "  UNION ALL SELECT pk, state, size FROM checkpoints WHERE run_id = -i.key) c)"
/* From `going`: how often a lot refers to each blob, and the last place at which it does. */
#define USES                                                                                                           \
    "SELECT g.lot, f.owner, f.blob_id, count(*) AS count, max(g.place) AS place FROM going g,"                         \
    " LATERAL (SELECT owner, blob_id FROM files WHERE checkpoint_pk = g.pk OFFSET 0) f GROUP BY 1, 2, 3"
/* The OFFSET asks whether there are more references than the lot's own, without counting all those of a popular file. */
#define RELEASED(uses, promise_ttl)                                                                                    \
    ", released AS MATERIALIZED (SELECT u.*, (SELECT size FROM blobs WHERE id = u.blob_id) FROM (" uses ") u"          \
    "  WHERE NOT EXISTS (SELECT FROM blob_references r WHERE r.blob_id = u.blob_id AND r.owner = u.owner"              \
    "   OFFSET u.count)"                                                                                               \
    "  AND NOT EXISTS (SELECT FROM blob_owners o WHERE o.owner = u.owner AND o.blob_id = u.blob_id"                    \
    "   AND o.promised_at > " AGO(promise_ttl) " OFFSET 0)"                                                            \
    "  AND NOT EXISTS (SELECT FROM blob_holds h WHERE h.blob_id = u.blob_id))"
#define FREED                                                                                                          \
    ", freed AS (SELECT lot, sum(size * owners)::int8 AS quota_bytes, (sum(size) FILTER (WHERE NOT EXISTS ("           \
    "   SELECT FROM blob_owners o WHERE o.blob_id = b.blob_id OFFSET b.owners)))::int8 AS store_bytes"                 \
    "  FROM (SELECT lot, blob_id, size, count(*) AS owners FROM released GROUP BY 1, 2, 3) b GROUP BY lot)"

static const char page_sql[] =
    WITH_ITEMS
    ", page AS MATERIALIZED (SELECT * FROM items WHERE (trashed_at, key) > (" TIME_OF("$8") ", $9::int8)"
    "  ORDER BY trashed_at, key LIMIT $10)"
    GOING("page", "i.key") RELEASED(USES, "$7") FREED
    " SELECT i.key, p.name, r.name, c.id, (SELECT name FROM attempts WHERE id = c.attempt_id), c.step,"
    "  coalesce(c.trash_cause, 'deleted'), " TRASH_IN_USE ", g.count, g.size, i.trashed_at,"
    "  f.quota_bytes, f.store_bytes"
    " FROM page i JOIN runs r ON r.id = i.run_id JOIN projects p ON p.id = r.project_id"
    " LEFT JOIN checkpoints c ON c.pk = i.key LEFT JOIN freed f ON f.lot = i.key"
    " LEFT JOIN (SELECT lot, count(*) FILTER (WHERE state <> 'draft'), sum(size)::int8 AS size FROM going"
    "  GROUP BY lot) g ON g.lot = i.key"
    " ORDER BY i.trashed_at, i.key";

#define IS_UNREFERENCED "NOT EXISTS (SELECT FROM blob_references r WHERE r.blob_id = o.blob_id AND r.owner = o.owner)"
#define USES_AND_UNUSED                                                                                                \
    USES " UNION ALL SELECT 0, o.owner, o.blob_id, 0, 0 FROM projects p"                                               \
    " JOIN blob_owners o ON o.owner = 'project:' || p.name WHERE $8 AND ($1 OR p.id = ANY ($2::int8[]))"               \
    " AND " IS_UNREFERENCED

static const char totals_sql[] =
    WITH_ITEMS GOING("items", "0") RELEASED(USES_AND_UNUSED, "$7") FREED
    " SELECT count(*) FILTER (WHERE key < 0), (SELECT count(*) FROM going WHERE state <> 'draft'),"
    "  min(trashed_at), max(trashed_at), (SELECT quota_bytes FROM freed), (SELECT store_bytes FROM freed) FROM items";

/* The oldest $3 that may make way in project $1, with the promises' TTL as $2. A blob is freed at the place of the last
 * checkpoint that has it. */
#define WITH_SPARE                                                                                                     \
    "WITH going AS MATERIALIZED (SELECT 0 AS lot, row_number() OVER (ORDER BY trashed_at, pk) AS place, pk, run_id"    \
    "  FROM (SELECT * FROM (SELECT * FROM checkpoints c WHERE c.project_id = $1 AND c.state = 'trashed'"               \
    "   AND " TRASH_GIVES_WAY " ORDER BY c.trashed_at, c.pk OFFSET 0) c"                                               \
    "  WHERE " TRASH_IS_UNUSED " AND " RUN_IS_LIVE " ORDER BY c.trashed_at, c.pk LIMIT $3) c)"                         \
    RELEASED(USES, "$2")

static const char victims_sql[] =
    WITH_SPARE
    ", enough AS (SELECT min(place) AS place FROM (SELECT place, sum(size) OVER (ORDER BY place) FROM released) r"
    "  WHERE sum >= $4::int8)"
    ", needed AS MATERIALIZED (SELECT DISTINCT f.checkpoint_pk AS pk FROM released b,"
    "  LATERAL (SELECT checkpoint_pk FROM files WHERE blob_id = b.blob_id AND owner = b.owner OFFSET 0) f"
    "  WHERE b.size > 0 AND b.place <= (SELECT place FROM enough))"
    " SELECT (SELECT name FROM runs WHERE id = run_id), array_agg(pk) FROM going WHERE pk IN (SELECT pk FROM needed)"
    " GROUP BY run_id ORDER BY min(place)";
/* clang-format on */

enum rc db_trash_clock(struct sql *sql, int64_t *out_us, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, "SELECT clock_timestamp()", NO_ARGS, &rows, err))
        return err->code;
    rows_next(&rows);
    *out_us = row_time_us(&rows);
    return RC_OK;
}

static struct freed read_freed(struct rows *rows)
{
    struct freed freed = { .quota_bytes = (uint64_t)row_int(rows) };
    freed.store_bytes = (uint64_t)row_int(rows);
    return freed;
}

enum rc db_trash_page(struct sql *sql, const struct trash_selection *selection, int64_t promise_ttl_ms,
                      const struct trash_page *page, struct trash_items *out, struct err *err)
{
    struct rows rows;
    if (sql_query_once(sql, page_sql,
                       ARGS(SELECTION_ARGS(selection), promise_ttl_ms, page->after_us, page->after_key, page->limit),
                       &rows, err))
        return err->code;
    *out = (struct trash_items){ ARENA_NEW(sql->arena, struct trash_item, rows.count), rows.count };
    for (struct trash_item *item = out->items; rows_next(&rows); item++) {
        item->key = row_int(&rows);
        item->project = row_text(&rows);
        item->run = row_text(&rows);
        item->id = row_text(&rows);
        item->attempt = row_text(&rows);
        item->step = row_int(&rows);
        item->cause = row_text(&rows);
        item->in_use = row_text(&rows);
        item->checkpoints = row_int(&rows);
        item->size = (uint64_t)row_int(&rows);
        item->trashed_us = row_time_us(&rows);
        item->frees = read_freed(&rows);
    }
    return RC_OK;
}

enum rc db_trash_count(struct sql *sql, const struct trash_selection *selection, int64_t *out, struct err *err)
{
    return sql_int_once(sql, WITH_ITEMS " SELECT count(*) FROM items", ARGS(SELECTION_ARGS(selection)), out, err);
}

enum rc db_trash_totals(struct sql *sql, const struct trash_selection *selection, int64_t promise_ttl_ms,
                        bool with_unused, struct trash_totals *out, struct err *err)
{
    struct rows rows;
    if (sql_query_once(sql, totals_sql, ARGS(SELECTION_ARGS(selection), promise_ttl_ms, with_unused), &rows, err))
        return err->code;
    rows_next(&rows);
    out->runs = row_int(&rows);
    out->checkpoints = row_int(&rows);
    out->first_trashed_us = row_time_us(&rows);
    out->last_trashed_us = row_time_us(&rows);
    out->frees = read_freed(&rows);
    return RC_OK;
}

enum rc db_trash_runs(struct sql *sql, const struct trash_selection *selection, struct run_names *out, struct err *err)
{
    return db_run_names(sql, WITH_ITEMS " " NAMES_OF_RUNS("SELECT run_id FROM items"), ARGS(SELECTION_ARGS(selection)),
                        out, err);
}

enum rc db_trash_unused_blobs(struct sql *sql, const char *owner, const int64_t **out, size_t *out_count,
                              struct err *err)
{
    return sql_ints_once(sql, "SELECT blob_id FROM blob_owners o WHERE owner = $1 AND " IS_UNREFERENCED, ARGS(owner),
                         out, out_count, err);
}

struct spare {
    int64_t oldest; /* how many checkpoints were looked at */
    uint64_t bytes;
};

/* A project that stays at its quota asks this for every file, and its oldest few checkpoints are nearly always enough.
 */
static enum rc find_spare(struct sql *sql, int64_t project_id, int64_t promise_ttl_ms, uint64_t enough_bytes,
                          struct spare *out, struct err *err)
{
    for (int64_t limit = 8;; limit *= 16) {
        struct rows rows;
        if (sql_query_once(sql, WITH_SPARE " SELECT (SELECT count(*) FROM going), sum(size)::int8 FROM released",
                           ARGS(project_id, promise_ttl_ms, limit), &rows, err))
            return err->code;
        rows_next(&rows);
        out->oldest = row_int(&rows);
        out->bytes = (uint64_t)row_int(&rows);
        if (out->bytes >= enough_bytes || out->oldest < limit)
            return RC_OK;
    }
}

enum rc db_trash_spare_bytes(struct sql *sql, int64_t project_id, int64_t promise_ttl_ms, uint64_t enough_bytes,
                             uint64_t *out, struct err *err)
{
    struct spare spare = { 0 };
    if (find_spare(sql, project_id, promise_ttl_ms, enough_bytes, &spare, err))
        return err->code;
    *out = spare.bytes;
    return RC_OK;
}

enum rc db_trash_victims(struct sql *sql, int64_t project_id, int64_t promise_ttl_ms, uint64_t bytes,
                         struct trash_victims **out, size_t *out_count, struct err *err)
{
    struct spare spare = { 0 };
    struct rows rows;
    *out_count = 0;
    if (find_spare(sql, project_id, promise_ttl_ms, bytes, &spare, err))
        return err->code;
    if (spare.bytes < bytes)
        return RC_OK;
    if (sql_query_once(sql, victims_sql, ARGS(project_id, promise_ttl_ms, spare.oldest, bytes), &rows, err))
        return err->code;
    *out = ARENA_NEW(sql->arena, struct trash_victims, rows.count);
    *out_count = rows.count;
    for (struct trash_victims *victims = *out; rows_next(&rows); victims++) {
        victims->run = row_text(&rows);
        victims->pks = row_ints(&rows, &victims->count);
    }
    return RC_OK;
}
