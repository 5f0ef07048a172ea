/* These tables grow from nothing within one pass, so the statements of a batch are planned at each call. */
#include "server/db/tally.h"

#include "server/db/query.h"
#include "server/db/standing.h"

#define NOTE_CHECKPOINTS "INSERT INTO usage_changes (owner, run_id, checkpoint_pk, files)"

static struct ids row_ids(struct rows *rows)
{
    struct ids ids = { 0 };
    ids.items = row_ints(rows, &ids.count);
    return ids;
}

static struct arg arg_all(struct ids ids)
{
    return arg_ints(ids.items, ids.count);
}

enum rc db_tally_newest_change(struct sql *sql, int64_t *out, struct err *err)
{
    return sql_int(sql, "SELECT max(id) FROM usage_changes", NO_ARGS, out, err);
}

enum rc db_tally_is_near(struct sql *sql, const struct usage_view *view, int64_t most_files, bool *out, struct err *err)
{
    return sql_bool(sql,
                    "SELECT sum(files) <= $4::int8 FROM (SELECT greatest(max(files), 1) AS files FROM"
                    " (SELECT * FROM usage_changes WHERE " OWNER_IS_IN_VIEW " LIMIT $4::int8 + 1) c"
                    " GROUP BY coalesce(checkpoint_pk, -id)) each",
                    ARGS(VIEW_ARGS(view), most_files), out, err);
}

enum rc db_tally_lock(struct sql *sql, bool *out_locked, struct err *err)
{
    return sql_bool(sql, "SELECT lock_usage()", NO_ARGS, out_locked, err);
}

/* What the changes name is read by later statements, so whatever those miss has left a change of its own. */
static const char TAKE_CHANGES[] =
    "WITH batch AS (SELECT * FROM (SELECT id, checkpoint_pk, sum(files) OVER (ORDER BY id) - files AS before FROM"
    "  (SELECT * FROM usage_changes WHERE " OWNER_IS_IN_VIEW " ORDER BY id LIMIT $4::int8) c) c"
    "  WHERE before < $4::int8),"
    " taken AS (DELETE FROM usage_changes WHERE id = ANY (ARRAY(SELECT id FROM batch) || ARRAY(SELECT same.id"
    "  FROM (SELECT DISTINCT checkpoint_pk FROM batch) b,"
    "  LATERAL (SELECT id FROM usage_changes WHERE checkpoint_pk = b.checkpoint_pk OFFSET 0) same)) RETURNING *)"
    " SELECT (SELECT max(id) FROM batch), ARRAY(SELECT DISTINCT run_id FROM taken WHERE run_id IS NOT NULL),"
    " ARRAY(SELECT DISTINCT checkpoint_pk FROM taken WHERE checkpoint_pk IS NOT NULL),"
    " ARRAY(SELECT DISTINCT unnest(blob_ids) FROM taken)";

/* $1 are the runs, $2 the checkpoints, and $3 the default of keep.full. */
static const char LOAD_CHANGED[] =
    "WITH recent AS MATERIALIZED (SELECT c.pk FROM unnest($1::int8[]) b (id), LATERAL ("
    "  SELECT coalesce((coalesce(r.keep, CASE WHEN r.last_version IS NULL THEN p.keep END) ->> 'full')::int8, $3) AS "
    "whole"
    "  FROM runs r JOIN projects p ON p.id = r.project_id WHERE r.id = b.id OFFSET 0) r, LATERAL ("
    "  SELECT pk FROM checkpoints c WHERE c.run_id = b.id AND " SQL_FOR_BEST " ORDER BY " CHECKPOINT_ORDER_DESC
    "  LIMIT r.whole) c),"
    " counted AS MATERIALIZED (SELECT pk FROM usage_checkpoints WHERE recent AND run_id = ANY ($1::int8[])),"
    " moved AS (((TABLE recent EXCEPT TABLE counted) UNION ALL (TABLE counted EXCEPT TABLE recent))"
    "  EXCEPT SELECT unnest($2::int8[])),"
    " noted AS (" NOTE_CHECKPOINTS " SELECT u.* FROM moved m, LATERAL (SELECT owner, run_id, pk, cardinality(blob_ids)"
    "  FROM usage_checkpoints WHERE pk = m.pk OFFSET 0) u"
    "  WHERE NOT EXISTS (SELECT FROM usage_changes WHERE checkpoint_pk = m.pk OFFSET 0))"
    " SELECT b.pk, c.*, b.pk IN (TABLE recent) FROM unnest($2::int8[]) b (pk) LEFT JOIN LATERAL ("
    "  SELECT 'project:' || (SELECT name FROM projects WHERE id = c.project_id), c.run_id,"
    "  c.state = 'trashed' OR (SELECT trashed_at IS NOT NULL FROM runs WHERE id = c.run_id), c.state = 'draft',"
    "  c.kind <> 'regular' OR EXISTS (SELECT FROM tags WHERE checkpoint_pk = c.pk OFFSET 0)"
    "  FROM checkpoints c WHERE c.pk = b.pk OFFSET 0) c ON true";

enum rc db_tally_take(struct sql *sql, const struct usage_view *view, int64_t most_files, int64_t default_full,
                      struct tally_batch *out, struct err *err)
{
    struct rows rows;
    if (sql_query_once(sql, TAKE_CHANGES, ARGS(VIEW_ARGS(view), most_files), &rows, err))
        return err->code;
    rows_next(&rows);
    *out = (struct tally_batch){ .last_change = row_int(&rows) };
    struct ids runs = row_ids(&rows);
    struct ids checkpoints = row_ids(&rows);
    out->blobs = row_ids(&rows);
    if (!runs.count)
        return RC_OK;

    if (sql_query_once(sql, LOAD_CHANGED, ARGS(arg_all(runs), arg_all(checkpoints), default_full), &rows, err))
        return err->code;
    out->checkpoints = ARENA_NEW(sql->arena, struct tallied, rows.count);
    out->count = rows.count;
    for (struct tallied *checkpoint = out->checkpoints; rows_next(&rows); checkpoint++) {
        checkpoint->pk = row_int(&rows);
        checkpoint->owner = row_text(&rows);
        checkpoint->run_id = row_int(&rows);
        checkpoint->hold = row_bool(&rows) ? HOLD_TRASHED : HOLD_IN_USE;
        checkpoint->draft = row_bool(&rows);
        checkpoint->stays_whole = row_bool(&rows);
        checkpoint->recent = row_bool(&rows);
    }
    return RC_OK;
}

enum rc db_tally_files(struct sql *sql, const struct tallied *checkpoint, struct files *out, struct err *err)
{
    struct rows rows;
    bool with_reports = !checkpoint->draft && checkpoint->hold == HOLD_IN_USE;
    if (sql_query(sql,
                  "SELECT f.path, f.blob_id, b.size, CASE WHEN f.checked AND $2 THEN coalesce("
                  " (SELECT report FROM usage_readings WHERE owner = f.owner AND blob_id = f.blob_id), b.report) END"
                  " FROM files f, LATERAL (SELECT size, report FROM blobs WHERE id = f.blob_id OFFSET 0) b"
                  " WHERE f.checkpoint_pk = $1 ORDER BY f.path",
                  ARGS(checkpoint->pk, with_reports), &rows, err))
        return err->code;
    *out = (struct files){ ARENA_NEW(sql->arena, struct file, rows.count), rows.count };
    for (struct file *file = out->items; rows_next(&rows); file++) {
        file->path = row_text(&rows);
        file->blob_id = row_int(&rows);
        file->size = (uint64_t)row_int(&rows);
        file->report = row_text(&rows);
    }
    return RC_OK;
}

#define HOLDING "blob_id, run_id, hold, weights, optimizer, saving, owner"

/* Gives the difference to usage_holdings as arrays, and last the blobs for which it makes or removes a row there. A
 * blob that many runs share is in most saves, and only these need to be summed again. */
static const char REPLACE_CHECKPOINTS[] =
    "WITH fresh AS MATERIALIZED (SELECT pk, owner, run_id, recent, hold, ($8::int8[])[first:last] AS blob_ids,"
    "  ($9::int8[])[first:last] AS sizes, ($10::int8[])[first:last] AS weights,"
    "  ($11::int8[])[first:last] AS optimizers, ($12::int8[])[first:last] AS savings"
    "  FROM unnest($1::int8[], $2::text[], $3::int8[], $4::bool[], $5::int8[], $6::int8[], $7::int8[])"
    "  c (pk, owner, run_id, recent, hold, first, last)),"
    " removed AS (DELETE FROM usage_checkpoints WHERE pk = ANY (ARRAY(SELECT pk FROM fresh WHERE owner IS NULL))),"
    " stored AS (INSERT INTO usage_checkpoints SELECT * FROM fresh WHERE owner IS NOT NULL ON CONFLICT (pk) DO UPDATE"
    "  SET (owner, run_id, recent, hold, blob_ids, sizes, weights, optimizers, savings) = (excluded.owner,"
    "  excluded.run_id, excluded.recent, excluded.hold, excluded.blob_ids, excluded.sizes, excluded.weights,"
    "  excluded.optimizers, excluded.savings)),"
    " difference AS (SELECT blob_id, run_id, hold, f.weights, optimizer, saving, owner, size, sum(sign) AS files FROM"
    "  (SELECT *, 1 AS sign FROM fresh UNION ALL SELECT *, -1 FROM usage_checkpoints WHERE pk = ANY ($1::int8[])) c,"
    "  unnest(blob_ids, sizes, c.weights, optimizers, savings) f (blob_id, size, weights, optimizer, saving)"
    "  GROUP BY 1, 2, 3, 4, 5, 6, 7, 8 HAVING sum(sign) <> 0)"
    " SELECT array_agg(blob_id), array_agg(run_id), array_agg(hold), array_agg(weights), array_agg(optimizer),"
    " array_agg(saving), array_agg(owner), array_agg(size), array_agg(files),"
    " array_agg(blob_id) FILTER (WHERE coalesce((SELECT h.files + d.files FROM usage_holdings h WHERE (" HOLDING ") ="
    "  (d.blob_id, d.run_id, d.hold, d.weights, d.optimizer, d.saving, d.owner)), 0) = 0) FROM difference d";

static enum rc replace_checkpoints(struct sql *sql, const struct tally_batch *batch, struct rows *out, struct err *err)
{
    struct arena *arena = sql->arena;
    size_t count = batch->count;
    size_t file_count = 0;
    for (size_t i = 0; i < count; i++)
        file_count += batch->checkpoints[i].file_count;
    int64_t *pks = ARENA_NEW(arena, int64_t, count);
    const char **owners = ARENA_NEW(arena, const char *, count);
    int64_t *runs = ARENA_NEW(arena, int64_t, count);
    bool *recent = ARENA_NEW(arena, bool, count);
    int64_t *holds = ARENA_NEW(arena, int64_t, count);
    int64_t *firsts = ARENA_NEW(arena, int64_t, count);
    int64_t *lasts = ARENA_NEW(arena, int64_t, count);
    int64_t *blobs = ARENA_NEW(arena, int64_t, file_count);
    int64_t *sizes = ARENA_NEW(arena, int64_t, file_count);
    int64_t *weights = ARENA_NEW(arena, int64_t, file_count);
    int64_t *optimizers = ARENA_NEW(arena, int64_t, file_count);
    int64_t *savings = ARENA_NEW(arena, int64_t, file_count);
    int64_t at = 0;
    for (size_t i = 0; i < count; i++) {
        const struct tallied *checkpoint = &batch->checkpoints[i];
        pks[i] = checkpoint->pk;
        owners[i] = checkpoint->owner;
        runs[i] = checkpoint->run_id;
        recent[i] = checkpoint->recent;
        holds[i] = checkpoint->hold;
        firsts[i] = at + 1;
        for (size_t j = 0; j < checkpoint->file_count; j++, at++) {
            const struct tallied_file *file = &checkpoint->files[j];
            blobs[at] = file->blob_id;
            sizes[at] = file->size;
            weights[at] = file->weights;
            optimizers[at] = file->optimizer;
            savings[at] = file->saving;
        }
        lasts[i] = at;
    }
    return sql_query_once(sql, REPLACE_CHECKPOINTS,
                          ARGS(arg_ints(pks, count), arg_texts(owners, count), arg_ints(runs, count),
                               arg_bools(recent, count), arg_ints(holds, count), arg_ints(firsts, count),
                               arg_ints(lasts, count), arg_ints(blobs, file_count), arg_ints(sizes, file_count),
                               arg_ints(weights, file_count), arg_ints(optimizers, file_count),
                               arg_ints(savings, file_count)),
                          out, err);
}

/* The blobs to be summed again are $1 and $2. */
#define TOUCHED "(SELECT DISTINCT unnest($1::int8[] || $2::int8[]) AS id) touched"
#define HOLDINGS_OF_TOUCHED                                                                                            \
    TOUCHED ", LATERAL (SELECT ctid, * FROM usage_holdings WHERE blob_id = touched.id OFFSET 0) h"

static const char ADD_HOLDINGS[] =
    "INSERT INTO usage_holdings AS h (" HOLDING ", size, files, batch) SELECT *, $10::int8 FROM unnest($1::int8[],"
    " $2::int8[], $3::int8[], $4::int8[], $5::int8[], $6::int8[], $7::text[], $8::int8[], $9::int8[])"
    " ON CONFLICT (" HOLDING ") DO UPDATE SET files = h.files + excluded.files";

static const char EMPTY_UNREFERENCED[] =
    "UPDATE usage_holdings SET files = 0 WHERE ctid = ANY (ARRAY(SELECT h.ctid FROM " TOUCHED ","
    " LATERAL (SELECT ctid FROM usage_holdings WHERE blob_id = touched.id AND run_id = 0 OFFSET 0) h))";

static const char ADD_UNREFERENCED[] =
    "INSERT INTO usage_holdings (" HOLDING ", size, files, batch) SELECT touched.id, 0, 0, 0, 0, 0, o.owner,"
    " (SELECT size FROM blobs WHERE id = touched.id), 1, $3::int8 FROM " TOUCHED ","
    " LATERAL (SELECT owner FROM blob_owners WHERE blob_id = touched.id"
    "  EXCEPT SELECT owner FROM usage_holdings WHERE blob_id = touched.id AND files > 0) o"
    " WHERE o.owner LIKE 'project:%' OR o.owner LIKE 'mirror:%' ON CONFLICT (" HOLDING ") DO UPDATE SET files = 1";

/* What a group of holdings of one blob comes to. Slimming frees it only by taking it from every file in use. */
#define HELD                                                                                                           \
    "max(hold) AS hold, max(size) AS size, max(weights) AS weights,"                                                   \
    " least(max(optimizer), max(size) - max(weights)) AS optimizer,"                                                   \
    " coalesce(min(saving) FILTER (WHERE hold = 2), 0) AS saving, min(run_id) < max(run_id) AS between_runs,"          \
    " min(run_id) FILTER (WHERE hold = 2) < max(run_id) FILTER (WHERE hold = 2) AS used_by_runs"

/* Takes away what the holdings came to before the batch $3, and adds what they come to now. A run's sums are left
 * alone unless its own holding or the blob's sharing has changed: thousands of runs may have one tokenizer. Windows
 * stand in for joins, which the planner could get badly wrong here. */
static const char UPDATE_TOTALS[] =
    "WITH sides AS MATERIALIZED (SELECT sign, " HOLDING ", size, batch = $3::int8 OR files = 0 AS changed"
    "  FROM " HOLDINGS_OF_TOUCHED ", (VALUES (-1), (1)) s (sign)"
    "  WHERE CASE sign WHEN 1 THEN files > 0 ELSE batch <> $3 END),"
    " by_owner AS MATERIALIZED (SELECT *, encode(sha256(convert_to(string_agg(concat(owner, ' ', hold, between_runs,"
    "  used_by_runs, weights > 0, optimizer > 0, saving > 0), ',') OVER (PARTITION BY sign, blob_id ORDER BY owner"
    "  ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING), 'UTF8')), 'hex') COLLATE \"C\" AS sharing"
    "  FROM (SELECT sign, blob_id, owner, 0::int8 AS run_id, " HELD " FROM sides GROUP BY 1, 2, 3) o),"
    " by_run AS (SELECT sign, blob_id, owner, run_id, " HELD ", NULL::text COLLATE \"C\" FROM sides WHERE run_id > 0"
    "  AND ((blob_id, run_id) IN (SELECT blob_id, run_id FROM sides WHERE changed)"
    "   OR blob_id IN (SELECT blob_id FROM by_owner GROUP BY 1 HAVING min(sharing) < max(sharing))) GROUP BY 1, 2, 3, "
    "4),"
    " placed AS (SELECT sign, run_id, owner, hold, size, weights, optimizer, max(sharing) OVER own AS sharing,"
    "  bool_or(between_runs) OVER own AS between_runs,"
    "  CASE WHEN run_id > 0 AND bool_or(used_by_runs) OVER own THEN 0 ELSE saving END AS saving"
    "  FROM (TABLE by_owner UNION ALL TABLE by_run) held WINDOW own AS (PARTITION BY sign, blob_id, owner))"
    " INSERT INTO usage_totals AS t (run_id, owner, sharing, hold, between_runs, size, weights, optimizer, saving)"
    " SELECT run_id, owner, decode(sharing, 'hex'), hold, between_runs, sum(sign * size), sum(sign * weights),"
    " sum(sign * optimizer), sum(sign * saving) FROM placed GROUP BY run_id, owner, sharing, hold, between_runs"
    " HAVING (sum(sign * size), sum(sign * weights), sum(sign * optimizer), sum(sign * saving)) <> (0, 0, 0, 0)"
    " ON CONFLICT (run_id, owner, sharing, hold) DO UPDATE SET size = t.size + excluded.size,"
    " weights = t.weights + excluded.weights, optimizer = t.optimizer + excluded.optimizer,"
    " saving = t.saving + excluded.saving";

static const char DROP_HOLDINGS[] =
    "DELETE FROM usage_holdings WHERE ctid = ANY (ARRAY(SELECT h.ctid FROM " HOLDINGS_OF_TOUCHED " WHERE files = 0))";

enum rc db_tally_record(struct sql *sql, const struct tally_batch *batch, struct err *err)
{
    enum {
        OWNER_COLUMN = 6,
        COLUMNS = 9
    };
    struct rows rows;
    if (replace_checkpoints(sql, batch, &rows, err))
        return err->code;
    rows_next(&rows);
    struct arg difference[COLUMNS + 1] = { [COLUMNS] = arg_int(batch->last_change) };
    for (size_t i = 0; i < COLUMNS; i++) {
        struct strings owners = i == OWNER_COLUMN ? row_strings(&rows) : (struct strings){ 0 };
        difference[i] = i == OWNER_COLUMN ? arg_texts(owners.items, owners.count) : arg_all(row_ids(&rows));
    }
    struct arg held = arg_all(row_ids(&rows));
    struct arg owned = arg_all(batch->blobs);
    if (sql_run_once(sql, ADD_HOLDINGS, (struct args){ difference, COUNT_OF(difference) }, err) ||
        sql_run_once(sql, EMPTY_UNREFERENCED, ARGS(held, owned), err) ||
        sql_run_once(sql, ADD_UNREFERENCED, ARGS(held, owned, batch->last_change), err) ||
        sql_run_once(sql, UPDATE_TOTALS, ARGS(held, owned, batch->last_change), err) ||
        sql_run_once(sql, DROP_HOLDINGS, ARGS(held, owned), err))
        return err->code;
    return sql_run(sql, "DELETE FROM usage_totals WHERE size = 0", NO_ARGS, err);
}

enum rc db_tally_ask_reading(struct sql *sql, struct tally_reading reading, struct err *err)
{
    return sql_run(sql,
                   "INSERT INTO usage_readings (owner, blob_id) SELECT owner, blob_id FROM blob_owners"
                   " WHERE owner = $1 AND blob_id = $2 FOR KEY SHARE ON CONFLICT DO NOTHING",
                   ARGS(reading.owner, reading.blob_id), err);
}

enum rc db_tally_next_reading(struct sql *sql, struct tally_reading *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "UPDATE usage_readings SET due_at = now() + interval '10 min' WHERE (owner, blob_id) ="
                  " (SELECT owner, blob_id FROM usage_readings WHERE due_at <= now() ORDER BY due_at LIMIT 1"
                  "  FOR UPDATE SKIP LOCKED) RETURNING owner, blob_id",
                  NO_ARGS, &rows, err))
        return err->code;
    *out = (struct tally_reading){ 0 };
    if (rows_next(&rows)) {
        out->owner = row_text(&rows);
        out->blob_id = row_int(&rows);
    }
    return RC_OK;
}

enum rc db_tally_finish_reading(struct sql *sql, struct tally_reading reading, const char *report, struct err *err)
{
    return sql_run(sql,
                   "WITH finished AS (UPDATE usage_readings SET due_at = NULL, report = $3::json"
                   " WHERE owner = $1 AND blob_id = $2) " NOTE_CHECKPOINTS " SELECT * FROM usage_subjects"
                   " WHERE pk = ANY (ARRAY(SELECT checkpoint_pk FROM files WHERE blob_id = $2 AND owner = $1))",
                   ARGS(reading.owner, reading.blob_id, report), err);
}
