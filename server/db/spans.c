#include "server/db/spans.h"

#include "server/db/query.h"

#define SHOWING_COLUMNS "coalesce(s.hidden_from, -1), s.tier, s.takes_names, s.spare"

static void read_showing(struct rows *rows, struct showing *out)
{
    out->hidden_from = row_int(rows);
    out->tier = (enum span_tier)row_int(rows);
    out->takes_names = row_bool(rows);
    out->spare = row_bool(rows);
}

enum rc db_spans(struct sql *sql, int64_t run_id, struct spans *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT s.attempt_id, (SELECT name FROM attempts WHERE id = s.attempt_id), s.first_step, "
                  "s.last_step, " SHOWING_COLUMNS " FROM curve_spans s WHERE s.run_id = $1 ORDER BY s.attempt_id",
                  ARGS(run_id), &rows, err))
        return err->code;
    *out = (struct spans){ ARENA_NEW(sql->arena, struct span, rows.count), rows.count };
    for (struct span *span = out->items; rows_next(&rows); span++) {
        span->attempt_id = row_int(&rows);
        span->attempt = row_text(&rows);
        span->first_step = row_int(&rows);
        span->last_step = row_int(&rows);
        read_showing(&rows, &span->showing);
    }
    return RC_OK;
}

enum rc db_spans_add_taken_names(struct sql *sql, int64_t run_id, struct spans spans, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT attempt_id, min(hidden_from) FROM curve_layers WHERE run_id = $1 AND NOT spare"
                  " AND hidden_from <= last_step GROUP BY 1 ORDER BY 1",
                  ARGS(run_id), &rows, err))
        return err->code;
    for (struct span *span = spans.items; rows_next(&rows);) {
        int64_t attempt_id = row_int(&rows);
        while (span < spans.items + spans.count && span->attempt_id < attempt_id)
            span++;
        if (span < spans.items + spans.count && span->attempt_id == attempt_id)
            span->showing.hidden_from = row_int(&rows);
    }
    return RC_OK;
}

enum rc db_span_show(struct sql *sql, int64_t attempt_id, struct showing showing, struct err *err)
{
    return sql_run(sql,
                   "UPDATE curve_spans SET hidden_from = nullif($2::int8, -1), tier = $3::int8, takes_names = $4,"
                   " spare = $5 WHERE attempt_id = $1",
                   ARGS(attempt_id, showing.hidden_from, (int64_t)showing.tier, showing.takes_names, showing.spare),
                   err);
}

/* Where all points are one attempt's and live, its span answers, however many curves there are. */
enum rc db_spans_last_steps(struct sql *sql, const int64_t *run_ids, size_t run_count, const int64_t **out,
                            struct err *err)
{
    size_t count = 0;
    return sql_ints(sql,
                    "SELECT coalesce((SELECT CASE WHEN count(*) = 1 AND count(hidden_from) = 0 THEN max(last_step) END"
                    " FROM (SELECT * FROM curve_spans WHERE run_id = r.id LIMIT 2) s),"
                    " (SELECT max(last_step) FROM curves WHERE run_id = r.id), -1)"
                    " FROM unnest($1::int8[]) WITH ORDINALITY r (id, place) ORDER BY r.place",
                    ARGS(arg_ints(run_ids, run_count)), out, &count, err);
}

/* clang-format off */
#define OTHER_SPAN(condition) "EXISTS (SELECT FROM curve_spans o WHERE o.run_id = $2 AND o.attempt_id <> $1 AND " condition ")"
#define BEARS_ON_IT "(o.first_step <= $4 AND o.last_step >= $3 OR o.takes_names AND o.attempt_id > $1)"

/* A subquery in RETURNING sees the table as it was before the statement. */
static const char WIDEN[] =
    "INSERT INTO curve_spans AS s (attempt_id, run_id, first_step, last_step) VALUES ($1, $2, $3, $4)"
    " ON CONFLICT (attempt_id) DO UPDATE SET first_step = least(s.first_step, $3),"
    " last_step = greatest(s.last_step, $4) RETURNING " SHOWING_COLUMNS ", s.first_step,"
    " s.first_step IS DISTINCT FROM (SELECT first_step FROM curve_spans WHERE attempt_id = $1),"
    " s.takes_names OR s.spare OR " OTHER_SPAN("o.spare") " OR " OTHER_SPAN("o.hidden_from IS NULL AND " BEARS_ON_IT)
    " OR " OTHER_SPAN("o.hidden_from > $3 AND " BEARS_ON_IT);
/* clang-format on */

enum rc db_span_widen(struct sql *sql, int64_t run_id, struct stretch stretch, struct widened *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, WIDEN, ARGS(stretch.attempt_id, run_id, stretch.from, stretch.to), &rows, err))
        return err->code;
    rows_next(&rows);
    read_showing(&rows, &out->showing);
    out->first_step = row_int(&rows);
    out->moved = row_bool(&rows);
    out->crowded = row_bool(&rows);
    return RC_OK;
}

/* As the view curve_layers has them, less the spans that bear on nothing from step $3 on. */
static const char LAYERS[] =
    "WITH s AS MATERIALIZED (SELECT * FROM curve_spans WHERE run_id = $1"
    "  AND (last_step >= $3 AND coalesce(hidden_from > $3, true) OR takes_names OR spare))"
    " SELECT v.id, s.attempt_id, lowest.first_step, highest.last_step,"
    "  CASE s.tier WHEN 0 THEN -s.attempt_id WHEN 1 THEN s.attempt_id ELSE s.attempt_id + (1::int8 << 62) END,"
    "  coalesce(least(s.hidden_from, min(s.first_step) FILTER (WHERE s.takes_names) OVER newer,"
    "   CASE WHEN rivals.count > 0 THEN 0 END), -1), s.spare AND rivals.count < 2"
    " FROM unnest((SELECT $2::int8[])) WITH ORDINALITY v (id, place), s,"
    " LATERAL (SELECT first_step FROM curve_chunks WHERE curve_id = v.id AND attempt_id = s.attempt_id"
    "  ORDER BY first_step LIMIT 1) lowest,"
    " LATERAL (SELECT last_step FROM curve_chunks WHERE curve_id = v.id AND attempt_id = s.attempt_id"
    "  ORDER BY first_step DESC LIMIT 1) highest,"
    " LATERAL (SELECT count(*) FROM (SELECT FROM curve_spans o WHERE s.spare AND o.run_id = $1 AND NOT o.spare"
    "  AND EXISTS (SELECT FROM curve_chunks WHERE curve_id = v.id AND attempt_id = o.attempt_id OFFSET 0) LIMIT 2) o) "
    "rivals"
    " WINDOW newer AS (PARTITION BY v.place ORDER BY s.attempt_id DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 "
    "PRECEDING)"
    " ORDER BY v.place, lowest.first_step";

enum rc db_layers(struct sql *sql, int64_t run_id, const int64_t *curve_ids, size_t count, int64_t from,
                  struct layers *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, LAYERS, ARGS(run_id, arg_ints(curve_ids, count), from), &rows, err))
        return err->code;
    *out = (struct layers){ ARENA_NEW(sql->arena, struct layer, rows.count), rows.count };
    for (struct layer *layer = out->items; rows_next(&rows); layer++) {
        layer->curve_id = row_int(&rows);
        layer->points.attempt_id = row_int(&rows);
        layer->points.from = row_int(&rows);
        layer->points.to = row_int(&rows);
        layer->points.rank = row_int(&rows);
        layer->hidden_from = row_int(&rows);
        layer->may_flip = row_bool(&rows);
    }
    return RC_OK;
}
