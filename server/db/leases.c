#include "server/db/leases.h"

#include "server/db/query.h"
#include "server/db/standing.h"

/* Expiry goes by clock_timestamp(), since now() predates any wait for the run's lock.
 * leases.expiries counts the leases before the row's own. */

#define LACKS_METRIC "NOT EXISTS (SELECT FROM checkpoint_metrics m WHERE m.checkpoint_pk = c.pk AND m.name = $2)"

#define WAITING(condition, order)                                                                                      \
    "SELECT c.pk, c.run FROM unscored u, LATERAL (SELECT c.pk, r.name AS run FROM checkpoints c"                       \
    " JOIN runs r ON r.id = c.run_id WHERE c.pk = u.checkpoint_pk AND r.trashed_at IS NULL AND " SQL_FOR_CLAIMS        \
    " AND " LACKS_METRIC " AND NOT EXISTS (SELECT FROM leases l WHERE l.checkpoint_pk = c.pk AND l.metric = $2"        \
    " AND (l.expires_at > clock_timestamp() OR l.expiries + 1 >= $3)) AND " SQL_HEALTHY " OFFSET 0) c"                 \
    " WHERE u.queue_id = $1 AND " condition " ORDER BY " order " LIMIT 1"

static const char HELD[] =
    "SELECT c.pk, r.name FROM leases l JOIN checkpoints c ON c.pk = l.checkpoint_pk JOIN runs r ON r.id = c.run_id"
    " WHERE l.worker = $1 AND l.metric = $2 AND l.expires_at > clock_timestamp() AND c.project_id = $3"
    " AND $4::int8 IN (0, c.run_id) AND r.trashed_at IS NULL AND c.state = 'complete' AND " LACKS_METRIC
    " ORDER BY c.pk DESC LIMIT 1";

enum rc db_lease_open_queue(struct sql *sql, struct lease_search *search, struct err *err)
{
    return sql_int(sql, "SELECT claim_queue($1, $2, $3)", ARGS(search->project_id, search->run_id, search->metric),
                   &search->queue_id, err);
}

enum rc db_lease_find_target(struct sql *sql, const struct lease_search *search, struct lease_target *out,
                             struct err *err)
{
    const char *waiting = search->run_id ? WAITING("u.run_id = $4", "u.attempt_id DESC, u.step DESC")
                                         : WAITING("$4::int8 = 0", "u.checkpoint_pk DESC");
    struct rows rows;
    if (sql_query(sql, HELD, ARGS(search->worker, search->metric, search->project_id, search->run_id), &rows, err) ||
        (rows.count == 0 &&
         sql_query(sql, waiting, ARGS(search->queue_id, search->metric, LEASE_MOST_EXPIRIES, search->run_id), &rows,
                   err)))
        return err->code;
    *out = (struct lease_target){ 0 };
    if (rows_next(&rows)) {
        out->checkpoint_pk = row_int(&rows);
        out->run = row_text(&rows);
    }
    return RC_OK;
}

/* One that has run out since the search counts too, or its checkpoint would be overlooked. */
static const char NEXT_EXPIRY[] =
    "SELECT greatest(1, ceil(extract(epoch FROM l.expires_at - clock_timestamp()) * 1000))::int8 FROM unscored u,"
    " LATERAL (SELECT l.expires_at FROM leases l JOIN checkpoints c ON c.pk = l.checkpoint_pk"
    " JOIN runs r ON r.id = c.run_id WHERE l.checkpoint_pk = u.checkpoint_pk AND l.metric = $2 AND l.expiries + 1 < $3"
    " AND r.trashed_at IS NULL AND " SQL_FOR_CLAIMS " AND " LACKS_METRIC " AND " SQL_HEALTHY " OFFSET 0) l"
    " WHERE u.queue_id = $1 ORDER BY l.expires_at LIMIT 1";

enum rc db_lease_next_expiry(struct sql *sql, const struct lease_search *search, int64_t *out_in_ms, struct err *err)
{
    return sql_int(sql, NEXT_EXPIRY, ARGS(search->queue_id, search->metric, LEASE_MOST_EXPIRIES), out_in_ms, err);
}

enum rc db_lease_take(struct sql *sql, int64_t checkpoint_pk, const struct lease_search *search, double duration_s,
                      int64_t *out_expires_us, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "INSERT INTO leases AS l (checkpoint_pk, metric, worker, expires_at)"
                  " VALUES ($1, $2, $3, clock_timestamp() + make_interval(secs => $4))"
                  " ON CONFLICT (checkpoint_pk, metric) DO UPDATE SET worker = excluded.worker,"
                  " expires_at = excluded.expires_at, expiries = l.expiries + (l.expires_at <= clock_timestamp())::int"
                  " RETURNING l.expires_at",
                  ARGS(checkpoint_pk, search->metric, search->worker, duration_s), &rows, err))
        return err->code;
    rows_next(&rows);
    *out_expires_us = row_time_us(&rows);
    return RC_OK;
}

enum rc db_lease_release(struct sql *sql, int64_t checkpoint_pk, const char *metric, const char *worker,
                         struct err *err)
{
    return sql_run(sql, "DELETE FROM leases WHERE checkpoint_pk = $1 AND metric = $2 AND worker = coalesce($3, worker)",
                   ARGS(checkpoint_pk, metric, worker), err);
}

enum rc db_leases_page(struct sql *sql, int64_t run_id, int64_t after_pk, const char *after_metric, int64_t limit,
                       struct lease **out, size_t *out_count, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT c.pk, c.id, c.step, l.metric, l.worker, l.expires_at, l.expires_at > now(), l.expiries"
                  " FROM leases l JOIN checkpoints c ON c.pk = l.checkpoint_pk WHERE c.run_id = $1"
                  " AND c.state = 'complete' AND (c.pk, l.metric) > ($2, $3) ORDER BY c.pk, l.metric LIMIT $4",
                  ARGS(run_id, after_pk, after_metric ? after_metric : "", limit), &rows, err))
        return err->code;
    *out = ARENA_NEW(sql->arena, struct lease, rows.count);
    *out_count = rows.count;
    for (struct lease *lease = *out; rows_next(&rows); lease++) {
        lease->checkpoint_pk = row_int(&rows);
        lease->checkpoint_id = row_text(&rows);
        lease->step = row_int(&rows);
        lease->metric = row_text(&rows);
        lease->worker = row_text(&rows);
        lease->expires_us = row_time_us(&rows);
        lease->is_live = row_bool(&rows);
        lease->expiries = row_int(&rows) + !lease->is_live;
    }
    return RC_OK;
}
