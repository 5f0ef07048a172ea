#include "server/db/chunks.h"

#include "server/db/query.h"

#define HEAD_COLUMNS                                                                                                   \
    "curve_id, attempt_id, count, first_step, first_value, last_step, last_value, min_step, min_value, max_step,"      \
    " max_value, odd_step, odd_value"

static struct point read_point(struct rows *rows)
{
    bool absent = row_is_null(rows);
    struct point point = { .step = row_int(rows) };
    point.value = row_double(rows);
    if (absent)
        point.step = NO_STEP;
    return point;
}

static enum rc query_heads(struct sql *sql, const char *text, struct args args, struct chunks *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, text, args, &rows, err))
        return err->code;
    *out = (struct chunks){ ARENA_NEW(sql->arena, struct chunk, rows.count), rows.count };
    for (struct chunk *chunk = out->items; rows_next(&rows); chunk++) {
        chunk->curve_id = row_int(&rows);
        chunk->attempt_id = row_int(&rows);
        chunk->count = (size_t)row_int(&rows);
        chunk->first = read_point(&rows);
        chunk->last = read_point(&rows);
        chunk->min = read_point(&rows);
        chunk->max = read_point(&rows);
        chunk->odd = read_point(&rows);
        chunk->stretch = (size_t)row_int(&rows);
    }
    return RC_OK;
}

enum rc db_chunks_within(struct sql *sql, int64_t curve_id, struct stretches stretches, int64_t limit,
                         struct chunks *out, struct err *err)
{
    size_t count = stretches.count;
    int64_t *attempts = ARENA_NEW(sql->arena, int64_t, count);
    int64_t *froms = ARENA_NEW(sql->arena, int64_t, count);
    int64_t *tos = ARENA_NEW(sql->arena, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        attempts[i] = stretches.items[i].attempt_id;
        froms[i] = stretches.items[i].from;
        tos[i] = stretches.items[i].to;
    }
    return query_heads(sql,
                       "SELECT k.*, s.place - 1 FROM unnest($2::int8[], $3::int8[], $4::int8[]) WITH ORDINALITY"
                       " s (attempt, low, high, place) CROSS JOIN LATERAL (SELECT " HEAD_COLUMNS " FROM curve_chunks"
                       " WHERE curve_id = $1 AND attempt_id = s.attempt AND last_step >= s.low"
                       " AND first_step BETWEEN coalesce((SELECT max(first_step) FROM curve_chunks"
                       " WHERE curve_id = $1 AND attempt_id = s.attempt AND first_step <= s.low), 0) AND s.high"
                       " ORDER BY first_step LIMIT $5) k ORDER BY greatest(k.first_step, s.low) LIMIT $5",
                       ARGS(curve_id, arg_ints(attempts, count), arg_ints(froms, count), arg_ints(tos, count), limit),
                       out, err);
}

#define HEADS_OF_RANGE "SELECT " HEAD_COLUMNS " FROM curve_chunks WHERE curve_id = r.curve AND attempt_id = $1"

enum rc db_chunks_around(struct sql *sql, int64_t attempt_id, const struct curve_range *ranges, size_t count,
                         struct chunks *out, struct err *err)
{
    int64_t *curves = ARENA_NEW(sql->arena, int64_t, count);
    int64_t *froms = ARENA_NEW(sql->arena, int64_t, count);
    int64_t *tos = ARENA_NEW(sql->arena, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        curves[i] = ranges[i].curve_id;
        froms[i] = ranges[i].from;
        tos[i] = ranges[i].to;
    }
    /* clang-format off */
    return query_heads(sql,
        "SELECT k.*, r.place - 1 FROM unnest((SELECT $2::int8[]), $3::int8[], $4::int8[])"
        " WITH ORDINALITY r (curve, low, high, place) CROSS JOIN LATERAL ("
        "  (" HEADS_OF_RANGE " AND first_step <= r.low ORDER BY first_step DESC LIMIT 2) UNION ALL"
        "  (" HEADS_OF_RANGE " AND first_step > r.low AND first_step <= r.high OFFSET 0) UNION ALL"
        "  (" HEADS_OF_RANGE " AND first_step > r.high ORDER BY first_step LIMIT 1)"
        " ) k ORDER BY r.place, k.first_step",
        ARGS(attempt_id, arg_ints(curves, count), arg_ints(froms, count), arg_ints(tos, count)), out, err);
    /* clang-format on */
}

/* Runs a statement whose first three parameters are the chunks' keys, as arrays. */
static enum rc query_by_keys(struct sql *sql, const char *text, struct chunk *const *chunks, size_t count,
                             struct rows *out, struct err *err)
{
    int64_t *curves = ARENA_NEW(sql->arena, int64_t, count);
    int64_t *attempts = ARENA_NEW(sql->arena, int64_t, count);
    int64_t *steps = ARENA_NEW(sql->arena, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        curves[i] = chunks[i]->curve_id;
        attempts[i] = chunks[i]->attempt_id;
        steps[i] = chunks[i]->first.step;
    }
    return sql_query(sql, text, ARGS(arg_ints(curves, count), arg_ints(attempts, count), arg_ints(steps, count)), out,
                     err);
}

#define BY_KEYS(columns)                                                                                               \
    "SELECT k.* FROM unnest((SELECT $1::int8[]), $2::int8[], $3::int8[])"                                              \
    " WITH ORDINALITY w (curve, attempt, step, place) CROSS JOIN LATERAL (SELECT " columns " FROM curve_chunks"        \
    " WHERE curve_id = w.curve AND attempt_id = w.attempt AND first_step = w.step LIMIT 1) k ORDER BY w.place"

/* Steps that follow one another need not be read. */
#define STEPS_WITH_GAPS "CASE WHEN last_step - first_step >= count THEN steps END"

enum rc db_chunks_load(struct sql *sql, struct chunk *const *chunks, size_t count, bool with_times, struct err *err)
{
    if (count == 0)
        return RC_OK;
    struct rows rows;
    const char *text =
        with_times ? BY_KEYS(STEPS_WITH_GAPS ", vals, times_us") : BY_KEYS(STEPS_WITH_GAPS ", vals, NULL::int8[]");
    if (query_by_keys(sql, text, chunks, count, &rows, err))
        return err->code;
    if (rows.count != count)
        return err_set(err, RC_INTERNAL, "%zu of a curve's chunks vanished while being read", count - rows.count);

    for (size_t i = 0; rows_next(&rows); i++) {
        struct chunk *chunk = chunks[i];
        size_t step_count = 0;
        size_t value_count = 0;
        size_t time_count = 0;
        const int64_t *steps = row_ints(&rows, &step_count);
        const double *values = row_doubles(&rows, &value_count);
        const int64_t *times_us = row_ints(&rows, &time_count);
        bool has_gaps = (uint64_t)(chunk->last.step - chunk->first.step) >= chunk->count;
        if (step_count != (has_gaps ? chunk->count : 0) || value_count != chunk->count)
            return err_set(err, RC_INTERNAL, "a curve's chunk does not hold as many points as it says");
        chunk->points = ARENA_NEW(sql->arena, struct point, chunk->count);
        for (size_t at = 0; at < chunk->count; at++) {
            int64_t step = has_gaps ? steps[at] : chunk->first.step + (int64_t)at;
            chunk->points[at] = (struct point){ step, values[at], at < time_count ? times_us[at] : 0 };
        }
    }
    return RC_OK;
}

enum rc db_chunks_delete(struct sql *sql, struct chunk *const *chunks, size_t count, struct err *err)
{
    if (count == 0)
        return RC_OK;
    struct rows rows;
    return query_by_keys(sql, "DELETE FROM curve_chunks WHERE ctid = ANY (ARRAY(" BY_KEYS("ctid AS row") "))", chunks,
                         count, &rows, err);
}

/* All chunks' points travel in three flat arrays. Each chunk names its slice and its extremes by position, from 1;
 * position 0 is out of bounds and so reads as NULL. */
static const char PUT_CHUNKS[] =
    "INSERT INTO curve_chunks (" HEAD_COLUMNS ", steps, vals, times_us)"
    " SELECT curve, $1, z - a + 1, ($2::int8[])[a], ($3::float8[])[a], $2[z], $3[z], $2[low], $3[low], $2[high],"
    " $3[high], $2[odd], $3[odd], $2[a:z], $3[a:z], ($4::int8[])[a:z]"
    " FROM unnest($5::int8[], $6::int8[], $7::int8[], $8::int8[], $9::int8[], $10::int8[])"
    " u (curve, a, z, low, high, odd) ON CONFLICT (curve_id, attempt_id, first_step) DO UPDATE SET"
    " count = excluded.count, first_value = excluded.first_value, last_step = excluded.last_step,"
    " last_value = excluded.last_value, min_step = excluded.min_step, min_value = excluded.min_value,"
    " max_step = excluded.max_step, max_value = excluded.max_value, odd_step = excluded.odd_step,"
    " odd_value = excluded.odd_value, steps = excluded.steps, vals = excluded.vals, times_us = excluded.times_us";

static enum rc put_some(struct sql *sql, const struct chunk *chunks, size_t count, struct err *err)
{
    AUTO_ARENA struct arena *scratch = arena_new();
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += chunks[i].count;
    int64_t *steps = ARENA_NEW(scratch, int64_t, total);
    double *values = ARENA_NEW(scratch, double, total);
    int64_t *times_us = ARENA_NEW(scratch, int64_t, total);
    int64_t *curves = ARENA_NEW(scratch, int64_t, count);
    int64_t *firsts = ARENA_NEW(scratch, int64_t, count);
    int64_t *lasts = ARENA_NEW(scratch, int64_t, count);
    int64_t *mins = ARENA_NEW(scratch, int64_t, count);
    int64_t *maxes = ARENA_NEW(scratch, int64_t, count);
    int64_t *odds = ARENA_NEW(scratch, int64_t, count);

    int64_t position = 0;
    for (size_t i = 0; i < count; i++) {
        const struct chunk *chunk = &chunks[i];
        curves[i] = chunk->curve_id;
        firsts[i] = position + 1;
        for (const struct point *point = chunk->points; point < chunk->points + chunk->count; point++) {
            steps[position] = point->step;
            values[position] = point->value;
            times_us[position++] = point->time_us;
            mins[i] = point->step == chunk->min.step ? position : mins[i];
            maxes[i] = point->step == chunk->max.step ? position : maxes[i];
            odds[i] = point->step == chunk->odd.step ? position : odds[i];
        }
        lasts[i] = position;
    }
    return sql_run(sql, PUT_CHUNKS,
                   ARGS(chunks[0].attempt_id, arg_ints(steps, total), arg_doubles(values, total),
                        arg_ints(times_us, total), arg_ints(curves, count), arg_ints(firsts, count),
                        arg_ints(lasts, count), arg_ints(mins, count), arg_ints(maxes, count), arg_ints(odds, count)),
                   err);
}

enum rc db_chunks_put(struct sql *sql, struct chunks chunks, struct err *err)
{
    enum {
        AT_ONCE = 256
    };
    for (size_t done = 0; done < chunks.count; done += AT_ONCE)
        if (put_some(sql, chunks.items + done, min_u64(AT_ONCE, chunks.count - done), err))
            return err->code;
    return RC_OK;
}
