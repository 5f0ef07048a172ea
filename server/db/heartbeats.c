#include "server/db/heartbeats.h"

#include "server/db/query.h"
#include "server/db/runs.h"

#define FROM_NOW(ms) "clock_timestamp() + " ms "::int8 * interval '1 millisecond'"
#define IS_WATCHED "noted IN ('running', 'stalled')"

/* A heartbeat that a crash of the database loses is made up for by the next. */
enum rc db_heartbeat_renew(struct sql *sql, int64_t attempt_id, int64_t lost_after_ms, bool *out_known, struct err *err)
{
    /* clang-format off */
    return sql_bool(sql,
        "UPDATE heartbeats SET beat_at = clock_timestamp(), lost_at = " FROM_NOW("$2") ","
        " noted = CASE noted WHEN 'lost' THEN 'running' ELSE noted END WHERE attempt_id = $1 AND noted <> 'ended'"
        " RETURNING true, set_config('synchronous_commit', 'off', true)",
        ARGS(attempt_id, lost_after_ms), out_known, err);
    /* clang-format on */
}

/* A row that is locked belongs to a job that is writing. */
enum rc db_heartbeats_extend(struct sql *sql, int64_t lost_after_ms, struct err *err)
{
    /* clang-format off */
    return sql_run(sql,
        "UPDATE heartbeats SET lost_at = greatest(lost_at, " FROM_NOW("$1") "), stepped_at = CASE noted"
        " WHEN 'running' THEN stepped_at + (clock_timestamp() - greatest(beat_at, stepped_at)) ELSE stepped_at END"
        " WHERE attempt_id IN (SELECT attempt_id FROM heartbeats WHERE " IS_WATCHED " FOR UPDATE SKIP LOCKED)",
        ARGS(lost_after_ms), err);
    /* clang-format on */
}

enum rc db_heartbeat_put(struct sql *sql, int64_t run_id, const struct attempt *attempt, int64_t lost_after_ms,
                         struct err *err)
{
    /* clang-format off */
    return sql_run(sql,
        "INSERT INTO heartbeats AS h (attempt_id, run_id, beat_at, lost_at, step, stepped_at, noted)"
        " VALUES ($1, $2, clock_timestamp(), " FROM_NOW("$3") ", greatest(-1,"
        "  (SELECT last_step FROM curve_spans WHERE attempt_id = $1), (SELECT max(step) FROM checkpoints"
        "  WHERE attempt_id = $1 AND state <> 'draft')), clock_timestamp(), $4)"
        " ON CONFLICT (attempt_id) DO UPDATE SET beat_at = excluded.beat_at, lost_at = excluded.lost_at,"
        " noted = excluded.noted, stepped_at = CASE h.noted WHEN 'ended' THEN excluded.stepped_at ELSE h.stepped_at END",
        ARGS(attempt->id, run_id, lost_after_ms, attempt->ended ? "ended" : "running"), err);
    /* clang-format on */
}

enum rc db_heartbeat_note_step(struct sql *sql, int64_t attempt_id, int64_t step, struct err *err)
{
    return sql_run(
        sql,
        "UPDATE heartbeats SET step = $2, stepped_at = clock_timestamp(),"
        " noted = CASE noted WHEN 'stalled' THEN 'running' ELSE noted END WHERE attempt_id = $1 AND step < $2",
        ARGS(attempt_id, step), err);
}

enum rc db_heartbeats_drop_before(struct sql *sql, int64_t run_id, int64_t attempt_id, struct err *err)
{
    return sql_run(sql, "DELETE FROM heartbeats WHERE run_id = $1 AND attempt_id < $2", ARGS(run_id, attempt_id), err);
}

/* The rows are locked first, so that a heartbeat cannot land between the verdict and its record. */
enum rc db_heartbeats_note(struct sql *sql, int64_t run_id, const int64_t **out, size_t *out_count, struct err *err)
{
    if (sql_run(sql, "SELECT FROM heartbeats WHERE run_id = $1 AND " IS_WATCHED " FOR UPDATE", ARGS(run_id), err))
        return err->code;
    return sql_ints(
        sql,
        "UPDATE heartbeats h SET noted = now.activity FROM activities now WHERE h.run_id = $1 AND h." IS_WATCHED
        " AND now.attempt_id = h.attempt_id AND now.activity <> h.noted RETURNING h.attempt_id",
        ARGS(run_id), out, out_count, err);
}

enum rc db_runs_with_news(struct sql *sql, struct run_names *out, struct err *err)
{
    return db_run_names(sql, NAMES_OF_RUNS("SELECT run_id FROM activities WHERE " IS_WATCHED " AND activity <> noted"),
                        NO_ARGS, out, err);
}

static void read_job(struct rows *rows, struct job *out)
{
    out->attempt_id = row_int(rows);
    out->attempt = row_text(rows);
    out->ended = row_text(rows);
    out->activity = row_text(rows);
    out->beat_us = row_time_us(rows);
    out->step = row_int(rows);
    out->stepped_us = row_time_us(rows);
}

enum rc db_job_of_run(struct sql *sql, int64_t run_id, struct job *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT attempt_id, name, ended, activity, beat_at, step, stepped_at FROM run_jobs WHERE run_id = $1",
                  ARGS(run_id), &rows, err))
        return err->code;
    *out = (struct job){ 0 };
    if (rows_next(&rows))
        read_job(&rows, out);
    return RC_OK;
}

enum rc db_jobs_alive(struct sql *sql, int64_t run_id, int64_t attempt_id, const struct launch *launch,
                      struct live_jobs *out, struct err *err)
{
    struct rows rows;
    if (sql_query(
            sql,
            "SELECT a.id, a.name, a.ended, h.activity, h.beat_at, h.step, h.stepped_at, a.declared, h.step >= 0,"
            " a.job = $3 AND a.restarts < $4::int8[], extract(epoch FROM h.lost_at - statement_timestamp())::float8"
            " FROM activities h JOIN attempts a ON a.id = h.attempt_id"
            " WHERE h.run_id = $1 AND h.attempt_id <> $2 AND h.alive ORDER BY a.id DESC",
            ARGS(run_id, attempt_id, launch->job, arg_ints(launch->restarts, launch->restart_count)), &rows, err))
        return err->code;
    *out = (struct live_jobs){ ARENA_NEW(sql->arena, struct live_job, rows.count), rows.count };
    for (struct live_job *live = out->items; rows_next(&rows); live++) {
        read_job(&rows, &live->job);
        live->declared = row_bool(&rows);
        live->has_worked = row_bool(&rows);
        live->is_earlier_start = row_bool(&rows);
        live->lost_in_s = row_double(&rows);
    }
    return RC_OK;
}

enum rc db_runs_count_activity(struct sql *sql, const struct strings *activities, const int64_t **out, struct err *err)
{
    size_t count = 0;
    return sql_ints(
        sql,
        "SELECT coalesce(runs, 0) FROM unnest($1::text[]) WITH ORDINALITY wanted (activity, place)"
        " LEFT JOIN (SELECT activity, count(*) AS runs FROM run_jobs WHERE run_id NOT IN"
        " (SELECT id FROM runs WHERE trashed_at IS NOT NULL) GROUP BY 1) found USING (activity) ORDER BY place",
        ARGS(arg_texts(activities->items, activities->count)), out, &count, err);
}
