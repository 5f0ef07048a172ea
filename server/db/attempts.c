#include "server/db/attempts.h"

#include "server/db/query.h"

#define ATTEMPT_COLUMNS "id, name, declared, resume_ref, resume_id, resume_step, saved, opened_at"
#define SELECT_ATTEMPTS "SELECT " ATTEMPT_COLUMNS " FROM attempts WHERE run_id = $1"

static void read_attempt(struct rows *rows, struct attempt *out)
{
    out->id = row_int(rows);
    out->name = row_text(rows);
    out->declared = row_bool(rows);
    out->resume_ref = row_text(rows);
    out->resume_id = row_text(rows);
    out->resume_step = row_int(rows);
    out->saved = row_bool(rows);
    out->opened_us = row_time_us(rows);
}

static enum rc query_attempt(struct sql *sql, const char *text, struct args args, struct attempt *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, text, args, &rows, err))
        return err->code;
    *out = (struct attempt){ 0 };
    if (rows_next(&rows))
        read_attempt(&rows, out);
    return RC_OK;
}

enum rc db_attempt_find(struct sql *sql, int64_t run_id, const char *name, struct attempt *out, struct err *err)
{
    if (name)
        return query_attempt(sql, SELECT_ATTEMPTS " AND name = $2", ARGS(run_id, name), out, err);
    return query_attempt(sql, SELECT_ATTEMPTS " ORDER BY run_id DESC, id DESC LIMIT 1", ARGS(run_id), out, err);
}

enum rc db_attempt_saved_after(struct sql *sql, int64_t run_id, int64_t attempt_id, struct attempt *out,
                               struct err *err)
{
    return query_attempt(sql, SELECT_ATTEMPTS " AND id > $2 AND saved ORDER BY id DESC LIMIT 1",
                         ARGS(run_id, attempt_id), out, err);
}

enum rc db_attempts_began_afresh(struct sql *sql, int64_t run_id, bool *out, struct err *err)
{
    return sql_bool(sql,
                    "SELECT (SELECT resume_id IS NULL FROM attempts WHERE run_id = $1 AND declared"
                    "  ORDER BY id DESC LIMIT 1) AND NOT EXISTS (SELECT FROM checkpoints"
                    "  WHERE run_id = $1 AND state = 'complete' AND (restored OR NOT placed))",
                    ARGS(run_id), out, err);
}

enum rc db_attempts_all(struct sql *sql, int64_t run_id, struct attempt **out, size_t *out_count, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, SELECT_ATTEMPTS " ORDER BY id", ARGS(run_id), &rows, err))
        return err->code;
    *out = ARENA_NEW(sql->arena, struct attempt, rows.count);
    *out_count = rows.count;
    for (struct attempt *attempt = *out; rows_next(&rows); attempt++)
        read_attempt(&rows, attempt);
    return RC_OK;
}

enum rc db_attempt_draw_id(struct sql *sql, int64_t *out, struct err *err)
{
    return sql_int(sql, "SELECT nextval('attempts_id_seq')", NO_ARGS, out, err);
}

enum rc db_attempt_create(struct sql *sql, int64_t run_id, int64_t id, const char *name, struct attempt *out,
                          struct err *err)
{
    return query_attempt(sql, "INSERT INTO attempts (run_id, id, name) VALUES ($1, $2, $3) RETURNING " ATTEMPT_COLUMNS,
                         ARGS(run_id, id, name), out, err);
}

enum rc db_attempt_declare(struct sql *sql, int64_t attempt_id, const char *from, const struct checkpoint *resume,
                           struct err *err)
{
    return sql_run(sql,
                   "UPDATE attempts SET declared = true, resume_ref = $2, resume_id = $3, resume_attempt_id = $4,"
                   " resume_step = $5 WHERE id = $1",
                   ARGS(attempt_id, from, resume->id, arg_id(resume->attempt_id), resume->pk ? resume->step : -1), err);
}

enum rc db_attempt_mark_saved(struct sql *sql, int64_t attempt_id, struct err *err)
{
    return sql_run(sql, "UPDATE attempts SET saved = true WHERE id = $1 AND NOT saved", ARGS(attempt_id), err);
}

enum rc db_attempt_has_draft(struct sql *sql, int64_t attempt_id, bool *out, struct err *err)
{
    return sql_bool(sql, "SELECT EXISTS (SELECT FROM checkpoints WHERE attempt_id = $1 AND state = 'draft')",
                    ARGS(attempt_id), out, err);
}

enum rc db_place_is_abandoned(struct sql *sql, int64_t run_id, int64_t attempt_id, int64_t step, bool *out,
                              struct err *err)
{
    return sql_bool(sql,
                    "SELECT EXISTS (SELECT FROM attempts WHERE run_id = $1 AND id > $2 AND declared"
                    " AND (resume_step < $3 OR resume_attempt_id < $2))",
                    ARGS(run_id, attempt_id, step), out, err);
}
