#include "server/db/loose_points.h"

#include "server/db/query.h"

enum rc db_loose_total(struct sql *sql, int64_t run_id, struct loose_total *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, "SELECT max(attempt_id), count(*), sum(count) FROM loose_points WHERE run_id = $1", ARGS(run_id),
                  &rows, err))
        return err->code;
    rows_next(&rows);
    out->attempt_id = row_int(&rows);
    out->batches = row_int(&rows);
    out->points = row_int(&rows);
    return RC_OK;
}

enum rc db_loose_add(struct sql *sql, int64_t run_id, int64_t attempt_id, const struct edit *edits, size_t count,
                     struct err *err)
{
    int64_t *curves = ARENA_NEW(sql->arena, int64_t, count);
    int64_t *steps = ARENA_NEW(sql->arena, int64_t, count);
    double *values = ARENA_NEW(sql->arena, double, count);
    int64_t *times_us = ARENA_NEW(sql->arena, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        curves[i] = edits[i].curve->id;
        steps[i] = edits[i].point.step;
        values[i] = edits[i].point.value;
        times_us[i] = edits[i].point.time_us;
    }
    return sql_run(sql,
                   "INSERT INTO loose_points (run_id, attempt_id, count, curve_ids, steps, vals, times_us)"
                   " VALUES ($1, $2, $3, $4::int8[], $5::int8[], $6::float8[], $7::int8[])",
                   ARGS(run_id, attempt_id, count, arg_ints(curves, count), arg_ints(steps, count),
                        arg_doubles(values, count), arg_ints(times_us, count)),
                   err);
}

enum rc db_loose_take(struct sql *sql, int64_t run_id, const struct loose_total *total, struct loose_point *out,
                      struct err *err)
{
    struct rows rows;
    if (sql_query(sql, "DELETE FROM loose_points WHERE run_id = $1 RETURNING curve_ids, steps, vals, times_us",
                  ARGS(run_id), &rows, err))
        return err->code;
    size_t left = (size_t)total->points;
    bool agrees = true;
    while (agrees && rows_next(&rows)) {
        size_t counts[4];
        const int64_t *curves = row_ints(&rows, &counts[0]);
        const int64_t *steps = row_ints(&rows, &counts[1]);
        const double *values = row_doubles(&rows, &counts[2]);
        const int64_t *times_us = row_ints(&rows, &counts[3]);
        agrees = counts[0] <= left && counts[1] == counts[0] && counts[2] == counts[0] && counts[3] == counts[0];
        for (size_t i = 0; agrees && i < counts[0]; i++, left--)
            *out++ = (struct loose_point){ curves[i], { steps[i], values[i], times_us[i] } };
    }
    return agrees && left == 0 ? RC_OK : err_set(err, RC_INTERNAL, "a run has not as many loose points as it says");
}
