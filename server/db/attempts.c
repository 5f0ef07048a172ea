#include "server/db/attempts.h"

#include "server/db/query.h"
#include "server/db/standing.h"

#define ATTEMPT_COLUMNS                                                                                                \
    "a.id, a.name, a.declared, a.resume_ref, a.resume_id, a.resume_attempt_id, a.resume_step, a.saved, " ATTEMPT_LEADS \
    ", a.took_over, a.weights_only, a.rewind, a.gave_back, a.beside_id, a.ended,"                                      \
    " coalesce((SELECT first_step FROM curve_spans WHERE attempt_id = a.id), -1), a.opened_at"
#define SELECT_ATTEMPTS "SELECT " ATTEMPT_COLUMNS " FROM attempts a WHERE a.run_id = $1"
#define HAS_POINTS "EXISTS (SELECT FROM curve_spans WHERE attempt_id = a.id)"

/* An older attempt has sent a heartbeat since `a` was opened. Not one that is idle while `a` logs: that is a notebook
 * which was left open. */
#define IS_OUTLIVED(condition)                                                                                         \
    "EXISTS (SELECT FROM activities h WHERE h.run_id = a.run_id AND h.attempt_id < a.id"                               \
    " AND h.beat_at > a.opened_at AND (h.step >= 0 OR NOT " HAS_POINTS ") AND " condition ")"

/* Nobody opened `a`, it has not saved, and it logs none of the names that the job before it has: an evaluation. */
/* clang-format off */
#define EARLIER_ATTEMPTS "SELECT o.id FROM attempts o WHERE o.run_id = a.run_id AND o.id < a.id AND (o.declared OR o.saved)"
#define LOGS_OTHER_NAMES \
    "CASE WHEN a.declared OR a.saved THEN false ELSE " HAS_POINTS \
    " AND EXISTS (SELECT FROM curve_spans WHERE attempt_id IN (" EARLIER_ATTEMPTS "))" \
    " AND NOT EXISTS (SELECT FROM curves v WHERE v.run_id = a.run_id" \
    "  AND EXISTS (SELECT FROM curve_chunks WHERE curve_id = v.id AND attempt_id = a.id OFFSET 0)" \
    "  AND EXISTS (SELECT FROM curve_chunks WHERE curve_id = v.id AND attempt_id = ANY (ARRAY(" EARLIER_ATTEMPTS "))" \
    "   OFFSET 0)) END"
/* clang-format on */

static void read_attempt(struct rows *rows, struct attempt *out)
{
    out->id = row_int(rows);
    out->name = row_text(rows);
    out->declared = row_bool(rows);
    out->resume_ref = row_text(rows);
    out->resume_id = row_text(rows);
    out->resume_attempt_id = row_int(rows);
    out->resume_step = row_int(rows);
    out->saved = row_bool(rows);
    out->leads = row_bool(rows);
    out->took_over = row_bool(rows);
    out->weights_only = row_bool(rows);
    out->rewind = row_bool(rows);
    out->gave_back = row_bool(rows);
    out->beside_id = row_int(rows);
    out->ended = row_text(rows);
    out->first_step = row_int(rows);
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
    /* clang-format off */
    if (query_attempt(sql,
            SELECT_ATTEMPTS " AND NOT " ATTEMPT_IS_SIDE " AND CASE WHEN " ATTEMPT_IS_UNPROVEN
            " THEN NOT a.gave_back AND NOT " IS_OUTLIVED("h.alive") " ELSE NOT " LOGS_OTHER_NAMES " END"
            " ORDER BY run_id DESC, id DESC LIMIT 1",
            ARGS(run_id), out, err))
        return err->code;
    /* clang-format on */
    if (out->id)
        return RC_OK;
    /* A job may log and save an extra before its first regular save, and looks like a side process until then. */
    return query_attempt(sql, SELECT_ATTEMPTS " ORDER BY " HAS_POINTS " DESC, id DESC LIMIT 1", ARGS(run_id), out, err);
}

enum rc db_attempts_after(struct sql *sql, int64_t run_id, int64_t attempt_id, struct attempts *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, SELECT_ATTEMPTS " AND id > $2 ORDER BY id", ARGS(run_id, attempt_id), &rows, err))
        return err->code;
    *out = (struct attempts){ ARENA_NEW(sql->arena, struct attempt, rows.count), rows.count };
    for (struct attempt *attempt = out->items; rows_next(&rows); attempt++)
        read_attempt(&rows, attempt);
    return RC_OK;
}

enum rc db_attempts_began_afresh(struct sql *sql, int64_t run_id, bool *out, struct err *err)
{
    return sql_bool(sql,
                    "SELECT (SELECT resume_id IS NULL FROM attempts WHERE run_id = $1 AND declared"
                    "  ORDER BY id DESC LIMIT 1) AND NOT EXISTS (SELECT FROM checkpoints"
                    "  WHERE run_id = $1 AND state = 'complete' AND (restored OR NOT placed OR kind = 'extra'"
                    "  OR slimming IS NOT NULL))",
                    ARGS(run_id), out, err);
}

enum rc db_attempt_draw_id(struct sql *sql, int64_t *out, struct err *err)
{
    return sql_int(sql, "SELECT nextval('attempts_id_seq')", NO_ARGS, out, err);
}

enum rc db_attempt_create(struct sql *sql, int64_t run_id, int64_t id, const char *name, struct attempt *out,
                          struct err *err)
{
    return query_attempt(sql,
                         "INSERT INTO attempts AS a (run_id, id, name) VALUES ($1, $2, $3) RETURNING " ATTEMPT_COLUMNS,
                         ARGS(run_id, id, name), out, err);
}

/* The time is read under the run's lock, like that of a checkpoint, so the two tell which came first. */
enum rc db_attempt_declare(struct sql *sql, const struct attempt *attempt, const struct launch *launch,
                           const struct checkpoint *resume, struct err *err)
{
    return sql_run(sql,
                   "UPDATE attempts SET declared = true, resume_ref = $2, resume_id = $3, resume_attempt_id = $4,"
                   " resume_step = $5, took_over = $6, job = $7, restarts = $8::int8[], beside_id = NULL, ended = NULL,"
                   " weights_only = $9, rewind = $10, opened_at = clock_timestamp() WHERE id = $1",
                   ARGS(attempt->id, attempt->resume_ref, resume->id, arg_id(resume->attempt_id),
                        resume->pk ? resume->step : -1, attempt->took_over, launch->job,
                        arg_ints(launch->restarts, launch->restart_count), attempt->weights_only, attempt->rewind),
                   err);
}

enum rc db_attempt_update(struct sql *sql, const struct attempt *attempt, struct err *err)
{
    return sql_run(sql,
                   "UPDATE attempts SET saved = $2, aside = $2 AND NOT $3, beside_id = $4, ended = $5 WHERE id = $1",
                   ARGS(attempt->id, attempt->saved, attempt->leads, arg_id(attempt->beside_id), attempt->ended), err);
}

enum rc db_attempt_has_draft(struct sql *sql, int64_t attempt_id, bool *out, struct err *err)
{
    return sql_bool(sql, "SELECT EXISTS (SELECT FROM checkpoints WHERE attempt_id = $1 AND state = 'draft')",
                    ARGS(attempt_id), out, err);
}

/* clang-format off */
#define OWN_ACTIVITY "(SELECT activity FROM activities WHERE attempt_id = a.id)"
#define IS_OVER \
    "($2 OR a.ended IS NOT NULL OR coalesce(" OWN_ACTIVITY " = 'lost', EXISTS (SELECT FROM attempts later" \
    " WHERE later.run_id = $1 AND later.id > a.id AND later.declared)))"
#define LOST_A_SAVE_TO_IT \
    "EXISTS (SELECT FROM checkpoints c WHERE c.run_id = $1 AND c.state = 'complete' AND c.abandoned AND NOT c.visitor" \
    " AND c.attempt_id >= coalesce(a.resume_attempt_id, 0) AND c.attempt_id < a.id AND c.root_pk IS NULL" \
    " AND c.created_at > a.opened_at)"

/* What came before the last attempt that has proved itself is settled. */
static const char FIND_LOOKS[] =
    "SELECT a.id FROM attempts a WHERE a.run_id = $1 AND a.id > coalesce((SELECT a.id FROM attempts a"
    "  WHERE a.run_id = $1 AND a.declared AND NOT " ATTEMPT_IS_UNPROVEN " ORDER BY a.id DESC LIMIT 1), 0)"
    " AND CASE WHEN " ATTEMPT_IS_UNPROVEN " AND NOT a.gave_back THEN " IS_OVER
    " AND (" IS_OUTLIVED("true") " OR " LOST_A_SAVE_TO_IT ") END ORDER BY a.id";
/* clang-format on */

enum rc db_attempts_find_looks(struct sql *sql, int64_t run_id, bool restarting, const int64_t **out, size_t *out_count,
                               struct err *err)
{
    return sql_ints(sql, FIND_LOOKS, ARGS(run_id, restarting), out, out_count, err);
}

enum rc db_attempts_give_back(struct sql *sql, const int64_t *ids, size_t count, struct err *err)
{
    return sql_run(sql, "UPDATE attempts SET gave_back = true WHERE id = ANY ($1::int8[])", ARGS(arg_ints(ids, count)),
                   err);
}
