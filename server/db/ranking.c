#include "server/db/ranking.h"

#include <math.h>

#include "server/db/query.h"
#include "server/db/run_filter.h"
#include "server/db/runs.h"

/* Both statements start with the parameters of RUN_IS_LISTED, then take the metric, the limit, where to start, and the
 * runs that pass the filter. */
#define TYPED "WITH typed AS (SELECT $1::bool, $2::int8[], $8::float8) "

static enum rc add_ranks(struct sql *sql, const char *text, const struct run_listing *listing, const char *metric,
                         int64_t after_id, double after_value, struct arg passing, struct ranks *ranks, struct err *err)
{
    struct rows rows;
    if (sql_query_once(sql, text,
                       ARGS(listing->all_projects, arg_ints(listing->project_ids, listing->project_count),
                            listing->trashed, listing->search, metric, listing->limit - (int64_t)ranks->count, after_id,
                            after_value, passing),
                       &rows, err))
        return err->code;
    while (rows_next(&rows)) {
        ranks->run_ids[ranks->count] = row_int(&rows);
        ranks->values[ranks->count++] = row_double(&rows);
    }
    return RC_OK;
}

/* Walks the curves' index in order, and looks up each one's run. */
static const char *ranked_text(struct arena *arena, const struct run_listing *listing)
{
    const char *column = listing->descending ? "v.max_value" : "v.min_value";
    const char *direction = listing->descending ? "DESC" : "ASC";
    return arena_printf(
        arena,
        TYPED "SELECT v.run_id, %s FROM curves v, LATERAL (SELECT FROM runs r WHERE r.id = v.run_id"
              " AND " RUN_HAS_LISTED_STATE " OFFSET 0) r WHERE ($4::text IS NULL OR v.run_id IN (" RUNS_FOUND "))"
              " AND " CURVE_PASSES_FILTER " AND v.name = $5 AND %s AND (%s, v.run_id) %c ($8, $7)"
              " ORDER BY %s %s, v.run_id %s LIMIT $6",
        column, db_in_listed_projects(listing), column, listing->descending ? '<' : '>', column, direction, direction);
}

static const char *unranked_text(struct arena *arena, const struct run_listing *listing)
{
    const char *projects = db_in_listed_projects(listing);
    return arena_printf(arena,
                        TYPED "SELECT r.id, NULL::float8 FROM runs r WHERE r.id > $7 AND %s AND " RUN_IS_LISTED
                              " AND " RUN_PASSES_FILTER
                              " AND NOT EXISTS (SELECT FROM curves v WHERE v.run_id = r.id AND v.name = $5 AND %s"
                              " AND v.min_value IS NOT NULL) ORDER BY r.id LIMIT $6",
                        projects, projects);
}

enum rc db_runs_rank(struct sql *sql, const struct run_listing *listing, const char *metric, double after_value,
                     struct ranks *out, struct err *err)
{
    struct arg passing;
    if (db_filter_runs(sql, listing, &passing, err))
        return err->code;
    *out = (struct ranks){
        .run_ids = ARENA_NEW(sql->arena, int64_t, (size_t)listing->limit),
        .values = ARENA_NEW(sql->arena, double, (size_t)listing->limit),
    };
    if (!listing->after_id)
        after_value = listing->descending ? INFINITY : -INFINITY;
    bool past_ranked = isnan(after_value);
    if (!past_ranked && add_ranks(sql, ranked_text(sql->arena, listing), listing, metric, listing->after_id,
                                  after_value, passing, out, err))
        return err->code;
    if ((int64_t)out->count == listing->limit)
        return RC_OK;
    return add_ranks(sql, unranked_text(sql->arena, listing), listing, metric, past_ranked ? listing->after_id : 0, NAN,
                     passing, out, err);
}
