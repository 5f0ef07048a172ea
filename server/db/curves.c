#include "server/db/curves.h"

#include "server/db/query.h"

#define CURVE_COLUMNS                                                                                                  \
    "v.id, v.run_id, v.name, v.count, coalesce(v.last_step, -1), v.last_value, v.min_value, v.max_value"

static enum rc query_curves(struct sql *sql, const char *text, struct args args, struct curves *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, text, args, &rows, err))
        return err->code;
    *out = (struct curves){ ARENA_NEW(sql->arena, struct curve, rows.count), rows.count };
    for (struct curve *curve = out->items; rows_next(&rows); curve++) {
        curve->id = row_int(&rows);
        curve->run_id = row_int(&rows);
        curve->name = row_text(&rows);
        curve->summary.count = row_int(&rows);
        curve->summary.last_step = row_int(&rows);
        curve->summary.last = row_double(&rows);
        curve->summary.min = row_double(&rows);
        curve->summary.max = row_double(&rows);
    }
    return RC_OK;
}

/* Here and below, a LATERAL subquery with a LIMIT pins the plan to one index lookup for each item, whatever the
 * statistics said when the statement was prepared. */
enum rc db_curves_by_name(struct sql *sql, int64_t run_id, const struct strings *names, struct curve **out,
                          struct err *err)
{
    struct curves curves;
    if (query_curves(sql,
                     "SELECT " CURVE_COLUMNS " FROM unnest((SELECT $2::text[]))"
                     " WITH ORDINALITY wanted (name, place) LEFT JOIN LATERAL"
                     " (SELECT * FROM curves WHERE run_id = $1 AND name = wanted.name LIMIT 1) v ON true"
                     " ORDER BY wanted.place",
                     ARGS(run_id, arg_texts(names->items, names->count)), &curves, err))
        return err->code;
    for (size_t i = 0; i < curves.count; i++)
        curves.items[i].name = names->items[i];
    *out = curves.items;
    return RC_OK;
}

enum rc db_curves_create(struct sql *sql, const struct run *run, struct curves curves, int64_t *out_total,
                         struct err *err)
{
    struct strings names = { 0 };
    for (size_t i = 0; i < curves.count; i++)
        if (!curves.items[i].id)
            strings_add(sql->arena, &names, curves.items[i].name);

    struct curve *created = NULL;
    if (sql_run(sql, "INSERT INTO curves (run_id, project_id, name) SELECT $1, $2, unnest($3::text[])",
                ARGS(run->id, run->project.id, arg_texts(names.items, names.count)), err) ||
        db_curves_by_name(sql, run->id, &names, &created, err))
        return err->code;
    for (size_t i = 0; i < curves.count; i++)
        if (!curves.items[i].id)
            curves.items[i] = *created++;
    return sql_int(sql, "SELECT count(*) FROM curves WHERE run_id = $1", ARGS(run->id), out_total, err);
}

enum rc db_curves_save_summaries(struct sql *sql, struct curves curves, struct err *err)
{
    size_t count = curves.count;
    int64_t *ids = ARENA_NEW(sql->arena, int64_t, count);
    int64_t *counts = ARENA_NEW(sql->arena, int64_t, count);
    int64_t *last_steps = ARENA_NEW(sql->arena, int64_t, count);
    double *lasts = ARENA_NEW(sql->arena, double, count);
    double *mins = ARENA_NEW(sql->arena, double, count);
    double *maxes = ARENA_NEW(sql->arena, double, count);
    for (size_t i = 0; i < count; i++) {
        const struct curve_summary *summary = &curves.items[i].summary;
        ids[i] = curves.items[i].id;
        counts[i] = summary->count;
        last_steps[i] = summary->last_step;
        lasts[i] = summary->last;
        mins[i] = summary->min;
        maxes[i] = summary->max;
    }
    return sql_run(sql,
                   "UPDATE curves v SET count = u.count, last_step = nullif(u.last_step, -1),"
                   " last_value = CASE WHEN u.count > 0 THEN u.last END,"
                   " min_value = nullif(u.min, 'NaN'), max_value = nullif(u.max, 'NaN')"
                   " FROM unnest($1::int8[], $2::int8[], $3::int8[], $4::float8[], $5::float8[], $6::float8[])"
                   " u (id, count, last_step, last, min, max) WHERE v.id = u.id",
                   ARGS(arg_ints(ids, count), arg_ints(counts, count), arg_ints(last_steps, count),
                        arg_doubles(lasts, count), arg_doubles(mins, count), arg_doubles(maxes, count)),
                   err);
}

enum rc db_curves_page(struct sql *sql, int64_t run_id, int64_t attempt_id, const char *after, int64_t limit,
                       struct curves *out, struct err *err)
{
    return query_curves(sql,
                        "SELECT " CURVE_COLUMNS " FROM curves v WHERE v.run_id = $1 AND v.name > $3"
                        " AND CASE WHEN $2::int8 = 0 THEN v.count > 0 ELSE (SELECT true FROM curve_chunks k"
                        " WHERE k.curve_id = v.id AND k.attempt_id = $2 LIMIT 1) END ORDER BY v.name LIMIT $4",
                        ARGS(run_id, attempt_id, after ? after : "", limit), out, err);
}

enum rc db_curves_reaching(struct sql *sql, int64_t run_id, int64_t step, struct curves *out, struct err *err)
{
    return query_curves(sql, "SELECT " CURVE_COLUMNS " FROM curves v WHERE v.run_id = $1 AND v.last_step >= $2",
                        ARGS(run_id, step), out, err);
}

#define CURVES_OF_RUNS(condition)                                                                                      \
    "SELECT " CURVE_COLUMNS " FROM unnest($1::int8[]) WITH ORDINALITY r (id, place) CROSS JOIN LATERAL"                \
    " (SELECT * FROM curves WHERE run_id = r.id AND count > 0" condition " ORDER BY name LIMIT $2) v"                  \
    " ORDER BY r.place, v.name"

enum rc db_curves_of_runs(struct sql *sql, const int64_t *run_ids, size_t run_count, const struct strings *names,
                          int64_t most_each, struct curves *out, struct err *err)
{
    if (!names)
        return query_curves(sql, CURVES_OF_RUNS(""), ARGS(arg_ints(run_ids, run_count), most_each), out, err);
    return query_curves(sql, CURVES_OF_RUNS(" AND name = ANY ($3::text[])"),
                        ARGS(arg_ints(run_ids, run_count), names->count, arg_texts(names->items, names->count)), out,
                        err);
}

enum rc db_spans(struct sql *sql, int64_t run_id, struct spans *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT s.attempt_id, (SELECT name FROM attempts WHERE id = s.attempt_id), s.first_step, s.last_step,"
                  " coalesce(s.hidden_from, -1) FROM curve_spans s WHERE s.run_id = $1 ORDER BY s.attempt_id",
                  ARGS(run_id), &rows, err))
        return err->code;
    *out = (struct spans){ ARENA_NEW(sql->arena, struct span, rows.count), rows.count };
    for (struct span *span = out->items; rows_next(&rows); span++) {
        span->attempt_id = row_int(&rows);
        span->attempt = row_text(&rows);
        span->first_step = row_int(&rows);
        span->last_step = row_int(&rows);
        span->hidden_from = row_int(&rows);
    }
    return RC_OK;
}

enum rc db_spans_last_steps(struct sql *sql, const int64_t *run_ids, size_t run_count, const int64_t **out,
                            struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT coalesce((SELECT last_step FROM curve_spans WHERE run_id = r.id ORDER BY attempt_id DESC"
                  " LIMIT 1), -1) FROM unnest($1::int8[]) WITH ORDINALITY r (id, place) ORDER BY r.place",
                  ARGS(arg_ints(run_ids, run_count)), &rows, err))
        return err->code;
    int64_t *steps = ARENA_NEW(sql->arena, int64_t, run_count);
    for (size_t i = 0; rows_next(&rows); i++)
        steps[i] = row_int(&rows);
    *out = steps;
    return RC_OK;
}

/* Brings hidden_from up to date after an attempt's first step moved. */
static enum rc settle_spans(struct sql *sql, int64_t run_id, int64_t attempt_id, struct widened *widened,
                            struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "UPDATE curve_spans s SET hidden_from = later.first_step FROM (SELECT attempt_id, min(first_step)"
                  " OVER (ORDER BY attempt_id DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS first_step"
                  " FROM curve_spans WHERE run_id = $1) later WHERE s.run_id = $1 AND s.attempt_id = later.attempt_id"
                  " AND s.hidden_from IS DISTINCT FROM later.first_step"
                  " RETURNING s.attempt_id, s.hidden_from, s.last_step",
                  ARGS(run_id), &rows, err))
        return err->code;
    while (rows_next(&rows)) {
        bool is_own = row_int(&rows) == attempt_id;
        int64_t hidden_from = row_int(&rows);
        int64_t last_step = row_int(&rows);
        if (is_own)
            widened->hidden_from = hidden_from;
        else if (hidden_from <= last_step)
            widened->rewound_to = hidden_from; /* the same for every older attempt: this one's first step */
    }
    return RC_OK;
}

enum rc db_span_widen(struct sql *sql, int64_t run_id, struct stretch stretch, struct widened *out, struct err *err)
{
    /* The subquery in RETURNING sees the row as it was before the statement. */
    struct rows rows;
    if (sql_query(sql,
                  "INSERT INTO curve_spans AS s (attempt_id, run_id, first_step, last_step) VALUES ($1, $2, $3, $4)"
                  " ON CONFLICT (attempt_id) DO UPDATE SET first_step = least(s.first_step, $3),"
                  " last_step = greatest(s.last_step, $4) RETURNING coalesce(s.hidden_from, -1),"
                  " s.first_step IS DISTINCT FROM (SELECT first_step FROM curve_spans WHERE attempt_id = $1)",
                  ARGS(stretch.attempt_id, run_id, stretch.from, stretch.to), &rows, err))
        return err->code;
    rows_next(&rows);
    *out = (struct widened){ .hidden_from = row_int(&rows), .rewound_to = NO_STEP };
    return row_bool(&rows) ? settle_spans(sql, run_id, stretch.attempt_id, out, err) : RC_OK;
}
