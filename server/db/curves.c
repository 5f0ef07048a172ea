#include "server/db/curves.h"

#include "server/db/query.h"
#include "server/db/standing.h"

#define CURVE_COLUMNS                                                                                                  \
    "v.id, v.run_id, v.name, v.count, coalesce(v.last_step, -1), v.last_value, v.min_value, v.max_value, v.base_step"

static void read_summary(struct rows *rows, struct curve_summary *out)
{
    out->count = row_int(rows);
    out->last_step = row_int(rows);
    out->last = row_double(rows);
    out->min = row_double(rows);
    out->max = row_double(rows);
}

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
        read_summary(&rows, &curve->summary);
        curve->base_step = row_int(&rows);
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

/* `text` takes the ids, the base steps, and then each member of the summaries or of the bases. */
static enum rc save(struct sql *sql, const char *text, struct curves curves, bool bases, struct err *err)
{
    size_t count = curves.count;
    if (count == 0)
        return RC_OK;
    int64_t *ids = ARENA_NEW(sql->arena, int64_t, count);
    int64_t *base_steps = ARENA_NEW(sql->arena, int64_t, count);
    int64_t *counts = ARENA_NEW(sql->arena, int64_t, count);
    int64_t *last_steps = ARENA_NEW(sql->arena, int64_t, count);
    double *lasts = ARENA_NEW(sql->arena, double, count);
    double *mins = ARENA_NEW(sql->arena, double, count);
    double *maxes = ARENA_NEW(sql->arena, double, count);
    for (size_t i = 0; i < count; i++) {
        const struct curve_summary *summary = bases ? &curves.items[i].base : &curves.items[i].summary;
        ids[i] = curves.items[i].id;
        base_steps[i] = curves.items[i].base_step;
        counts[i] = summary->count;
        last_steps[i] = summary->last_step;
        lasts[i] = summary->last;
        mins[i] = summary->min;
        maxes[i] = summary->max;
    }
    return sql_run(sql, text,
                   ARGS(arg_ints(ids, count), arg_ints(base_steps, count), arg_ints(counts, count),
                        arg_ints(last_steps, count), arg_doubles(lasts, count), arg_doubles(mins, count),
                        arg_doubles(maxes, count)),
                   err);
}

#define SAVE(columns, more)                                                                                            \
    "UPDATE curves v SET (base_step, " columns ") = (u.base_step, u.count, nullif(u.last_step, -1),"                   \
    " CASE WHEN u.count > 0 THEN u.last END, nullif(u.min, 'NaN'), nullif(u.max, 'NaN'))" more                         \
    " FROM unnest($1::int8[], $2::int8[], $3::int8[], $4::int8[], $5::float8[], $6::float8[], $7::float8[])"           \
    " u (id, base_step, count, last_step, last, min, max) WHERE v.id = u.id"

#define NOTE_DIVERGENCE                                                                                                \
    ", diverged_at = CASE WHEN u.count > 0 AND " IS_BAD_LOSS(                                                          \
        "v.name", "u.last") " THEN coalesce(v.diverged_at, clock_timestamp()) END"

enum rc db_curves_save_summaries(struct sql *sql, struct curves curves, struct err *err)
{
    return save(sql, SAVE("count, last_step, last_value, min_value, max_value", NOTE_DIVERGENCE), curves, false, err);
}

enum rc db_curves_save_bases(struct sql *sql, struct curves curves, struct err *err)
{
    return save(sql, SAVE("base_count, base_last_step, base_last_value, base_min_value, base_max_value", ""), curves,
                true, err);
}

enum rc db_curves_load_bases(struct sql *sql, struct curves curves, struct err *err)
{
    int64_t *ids = ARENA_NEW(sql->arena, int64_t, curves.count);
    for (size_t i = 0; i < curves.count; i++)
        ids[i] = curves.items[i].id;
    struct rows rows;
    if (sql_query(sql,
                  "SELECT base_count, coalesce(base_last_step, -1), base_last_value, base_min_value, base_max_value"
                  " FROM unnest((SELECT $1::int8[])) WITH ORDINALITY w (id, place),"
                  " LATERAL (SELECT * FROM curves WHERE id = w.id LIMIT 1) v ORDER BY w.place",
                  ARGS(arg_ints(ids, curves.count)), &rows, err))
        return err->code;
    for (struct curve *curve = curves.items; rows_next(&rows); curve++)
        read_summary(&rows, &curve->base);
    return RC_OK;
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

enum rc db_curves_reaching(struct sql *sql, int64_t run_id, struct stretches stretches, struct curves *out,
                           struct err *err)
{
    int64_t *attempts = ARENA_NEW(sql->arena, int64_t, stretches.count);
    int64_t *froms = ARENA_NEW(sql->arena, int64_t, stretches.count);
    for (size_t i = 0; i < stretches.count; i++) {
        attempts[i] = stretches.items[i].attempt_id;
        froms[i] = stretches.items[i].from;
    }
    return query_curves(sql,
                        "SELECT " CURVE_COLUMNS " FROM curves v WHERE v.run_id = $1 AND EXISTS (SELECT"
                        " FROM unnest($2::int8[], $3::int8[]) s (attempt, low) WHERE s.low <= (SELECT last_step"
                        " FROM curve_chunks WHERE curve_id = v.id AND attempt_id = s.attempt"
                        " ORDER BY first_step DESC LIMIT 1) OFFSET 0)",
                        ARGS(run_id, arg_ints(attempts, stretches.count), arg_ints(froms, stretches.count)), out, err);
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
