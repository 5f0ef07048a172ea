#include "server/db/events.h"

#include "server/db/query.h"

enum rc db_event_add(struct sql *sql, const struct event *event, struct err *err)
{
    return sql_run(sql,
                   "INSERT INTO events (project, run, actor, action, checkpoint_id, step, detail, data)"
                   " VALUES ($1, $2, $3, $4, $5, nullif($6::int8, -1), $7, $8)",
                   ARGS(event->project, event->run, event->actor, event->action, event->checkpoint_id, event->step,
                        event->detail, event->data),
                   err);
}

enum rc db_events_page(struct sql *sql, const struct permit *permit, const struct event_listing *listing,
                       struct event **out, size_t *out_count, struct err *err)
{
    struct rows rows;
    if (sql_query_once(sql,
                       "SELECT id, at, project, run, actor, action, checkpoint_id, coalesce(step, -1), detail"
                       " FROM events WHERE project = $1 AND ($2::text IS NULL OR run = $2) AND id < $3"
                       " AND ($5::text IS NULL OR action = $5) ORDER BY id DESC LIMIT $4",
                       ARGS(permit_project(permit), listing->run, listing->before_id ? listing->before_id : INT64_MAX,
                            listing->limit, listing->action),
                       &rows, err))
        return err->code;
    *out = ARENA_NEW(sql->arena, struct event, rows.count);
    *out_count = rows.count;
    for (struct event *event = *out; rows_next(&rows); event++) {
        event->id = row_int(&rows);
        event->at_us = row_time_us(&rows);
        event->project = row_text(&rows);
        event->run = row_text(&rows);
        event->actor = row_text(&rows);
        event->action = row_text(&rows);
        event->checkpoint_id = row_text(&rows);
        event->step = row_int(&rows);
        event->detail = row_text(&rows);
    }
    return RC_OK;
}
