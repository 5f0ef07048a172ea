#include "server/db/identity.h"

#include "server/db/events.h"
#include "server/db/query.h"

enum rc db_identity_get(struct sql *sql, struct identity_row *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT id, marked, home <> present, present LIKE '%?', generation, gc_off_reason"
                  " FROM registry, database_home() present",
                  NO_ARGS, &rows, err))
        return err->code;
    *out = (struct identity_row){ 0 };
    if (rows_next(&rows)) {
        out->id = row_text(&rows);
        out->marked = row_bool(&rows);
        out->moved = row_bool(&rows);
        out->lacks_timeline = row_bool(&rows);
        out->generation = row_int(&rows);
        out->gc_off_reason = row_text(&rows);
    }
    return RC_OK;
}

enum rc db_identity_propose(struct sql *sql, const char *id, struct err *err)
{
    return sql_run(sql, "INSERT INTO registry (id, home) VALUES ($1, database_home()) ON CONFLICT DO NOTHING", ARGS(id),
                   err);
}

enum rc db_identity_withdraw(struct sql *sql, struct err *err)
{
    return sql_run(sql, "DELETE FROM registry WHERE NOT marked", NO_ARGS, err);
}

enum rc db_identity_set_marked(struct sql *sql, struct err *err)
{
    return sql_run(sql, "UPDATE registry SET marked = true", NO_ARGS, err);
}

enum rc db_identity_advance(struct sql *sql, int64_t *out_generation, struct err *err)
{
    return sql_int(sql,
                   "UPDATE registry SET generation = generation + 1 WHERE gc_off_reason IS NULL RETURNING generation",
                   NO_ARGS, out_generation, err);
}

static enum rc record_gc_off(struct sql *sql, const char *reason, struct err *err)
{
    const struct event event = {
        .project = EVENT_OF_REGISTRY, .actor = "ckptd", .action = "gc_off", .step = -1, .detail = reason
    };
    return db_event_add(sql, &event, err);
}

struct disowning {
    const char *reason;
    bool only_if_moved;
};

/* Of all the servers that notice, only one changes the row. */
static enum rc disown(struct sql *sql, void *context, struct err *err)
{
    const struct disowning *work = context;
    int64_t changed = 0;
    if (sql_int(sql,
                "UPDATE registry SET gc_off_reason = $1 WHERE gc_off_reason IS NULL"
                " AND (NOT $2::bool OR home <> database_home()) RETURNING true",
                ARGS(work->reason, work->only_if_moved), &changed, err))
        return err->code;
    if (!changed)
        return RC_OK;
    if (record_gc_off(sql, work->reason, err) ||
        sql_run(sql,
                "WITH gone AS (DELETE FROM loose_keys WHERE lease_id IS NOT NULL RETURNING key)"
                " DELETE FROM block_sums WHERE key IN (SELECT key FROM gone)",
                NO_ARGS, err))
        return err->code;
    return sql_run(sql, "DELETE FROM writer_leases", NO_ARGS, err);
}

enum rc db_identity_disown(struct sql *sql, const char *reason, struct err *err)
{
    return db_transact(sql, disown, &(struct disowning){ .reason = reason }, err);
}

enum rc db_identity_disown_moved(struct sql *sql, const char *reason, struct err *err)
{
    return db_transact(sql, disown, &(struct disowning){ .reason = reason, .only_if_moved = true }, err);
}

enum rc db_identity_adopt(struct sql *sql, int64_t generation, struct err *err)
{
    return sql_run(sql,
                   "UPDATE registry SET home = database_home(), gc_off_reason = NULL,"
                   " generation = greatest(generation, $1)",
                   ARGS(generation), err);
}
