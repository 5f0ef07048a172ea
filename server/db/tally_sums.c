#include "server/db/tally_sums.h"

#include "server/db/query.h"
#include "server/db/tally.h"

enum rc db_tally_owners(struct sql *sql, const struct usage_view *view, struct owner_sums *out, struct err *err)
{
    struct rows rows;
    if (sql_query_once(sql,
                       "SELECT sharing, coalesce(p.place - 1, cardinality($2::text[])), hold, between_runs, size,"
                       " weights, optimizer, saving FROM usage_totals"
                       " LEFT JOIN unnest($2::text[]) WITH ORDINALITY p (name, place) ON p.name = owner"
                       " WHERE run_id = 0 AND " OWNER_IS_IN_VIEW
                       " ORDER BY sharing, hold DESC, weights > 0 DESC, optimizer > 0 DESC, owner DESC",
                       ARGS(VIEW_ARGS(view)), &rows, err))
        return err->code;
    *out = (struct owner_sums){ ARENA_NEW(sql->arena, struct owner_sum, rows.count), rows.count };
    for (struct owner_sum *sum = out->items; rows_next(&rows); sum++) {
        sum->sharing = row_digest(&rows);
        sum->project = (size_t)row_int(&rows);
        sum->hold = (enum hold)row_int(&rows);
        sum->between_runs = row_bool(&rows);
        sum->size = row_int(&rows);
        sum->weights = row_int(&rows);
        sum->optimizer = row_int(&rows);
        sum->saving = row_int(&rows);
    }
    return RC_OK;
}

enum rc db_tally_used_bytes(struct sql *sql, const struct usage_view *view, const int64_t **out, struct err *err)
{
    size_t count = 0;
    return sql_ints(sql,
                    "SELECT (SELECT coalesce(sum(bytes), 0)::int8 FROM project_bytes WHERE owner = p.name)"
                    " FROM unnest($1::text[]) WITH ORDINALITY p (name, place) ORDER BY place",
                    ARGS(arg_texts(view->projects.items, view->projects.count)), out, &count, err);
}

enum rc db_tally_backlog(struct sql *sql, const struct usage_view *view, int64_t *out, struct err *err)
{
    return sql_int(sql,
                   "SELECT count(*) FROM (SELECT owner FROM usage_changes"
                   " UNION ALL SELECT owner FROM usage_readings WHERE due_at IS NOT NULL) w WHERE " OWNER_IS_IN_VIEW,
                   ARGS(VIEW_ARGS(view)), out, err);
}

static const char RUN_SUMS[] =
    "SELECT r.*, s.* FROM (SELECT run_id, sum(size)::int8 AS stored, sum(weights)::int8, sum(optimizer)::int8,"
    "  (sum(size) FILTER (WHERE hold = 1))::int8, (sum(size) FILTER (WHERE between_runs))::int8,"
    "  (sum(size) FILTER (WHERE sharing IN (SELECT unnest($3::bytea[]))))::int8, sum(saving)::int8"
    "  FROM usage_totals WHERE CASE WHEN $2::int8 = 0 THEN run_id > 0 ELSE run_id = $2 END"
    "  AND owner IN (SELECT unnest($1::text[])) GROUP BY run_id"
    "  HAVING $5::int8 = 0 OR (-sum(size), run_id) > (-$4::int8, $5) ORDER BY stored DESC, run_id) s,"
    " LATERAL (SELECT (SELECT name FROM projects WHERE id = project_id), name, trashed_at IS NOT NULL FROM runs"
    "  WHERE id = s.run_id OFFSET 0) r ORDER BY stored DESC, run_id LIMIT $6";

enum rc db_tally_runs(struct sql *sql, const struct run_sums_query *query, struct run_usage **out, size_t *out_count,
                      struct err *err)
{
    struct rows rows;
    if (sql_query_once(sql, RUN_SUMS,
                       ARGS(arg_texts(query->owners.items, query->owners.count), query->run_id,
                            arg_digests(query->shared, query->shared_count), query->page.after_stored,
                            query->page.after_id, query->page.limit),
                       &rows, err))
        return err->code;
    *out = ARENA_NEW(sql->arena, struct run_usage, rows.count);
    *out_count = rows.count;
    for (struct run_usage *run = *out; rows_next(&rows); run++) {
        struct usage_figures *figures = &run->figures;
        run->name.project = row_text(&rows);
        run->name.run = row_text(&rows);
        run->trashed = row_bool(&rows);
        run->id = row_int(&rows);
        figures->stored = row_int(&rows);
        figures->weights = row_int(&rows);
        figures->optimizer = row_int(&rows);
        figures->trash = row_int(&rows);
        figures->shared_between_runs = row_int(&rows);
        figures->shared_between_projects = row_int(&rows);
        figures->slimming_saves = row_int(&rows);
        figures->other = figures->stored - figures->weights - figures->optimizer - figures->trash;
    }
    return RC_OK;
}
