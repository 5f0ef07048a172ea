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

#define EVENT_COLUMNS "id, at, project, run, actor, action, checkpoint_id, coalesce(step, -1), detail, data"

static struct events read_events(struct rows *rows)
{
    struct events events = { ARENA_NEW(rows->arena, struct event, rows->count), rows->count };
    for (struct event *event = events.items; rows_next(rows); event++) {
        event->id = row_int(rows);
        event->at_us = row_time_us(rows);
        event->project = row_text(rows);
        event->run = row_text(rows);
        event->actor = row_text(rows);
        event->action = row_text(rows);
        event->checkpoint_id = row_text(rows);
        event->step = row_int(rows);
        event->detail = row_text(rows);
        event->data = row_json(rows);
    }
    return events;
}

enum rc db_events_page(struct sql *sql, const struct permit *permit, const struct event_listing *listing,
                       struct event **out, size_t *out_count, struct err *err)
{
    struct rows rows;
    if (sql_query_once(sql,
                       "SELECT " EVENT_COLUMNS " FROM events WHERE project = $1 AND ($2::text IS NULL OR run = $2)"
                       " AND id < $3 AND (cardinality($5::text[]) = 0 OR action = ANY ($5))"
                       " ORDER BY id DESC LIMIT $4",
                       ARGS(permit_project(permit), listing->run, listing->before_id ? listing->before_id : INT64_MAX,
                            listing->limit, arg_texts(listing->actions.items, listing->actions.count)),
                       &rows, err))
        return err->code;
    *out = read_events(&rows).items;
    *out_count = rows.count;
    return RC_OK;
}

enum rc db_events_end(struct sql *sql, struct log_end *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, "SELECT max(id), event_clock() FROM events", NO_ARGS, &rows, err))
        return err->code;
    rows_next(&rows);
    out->newest_seq = row_int(&rows);
    out->clock_seq = row_int(&rows);
    return RC_OK;
}

enum rc db_events_between(struct sql *sql, const struct event_range *range, struct events *out, struct err *err)
{
    const struct event_filter *filter = &range->filter;
    struct rows rows;
    if (sql_query_once(sql,
                       "SELECT " EVENT_COLUMNS " FROM events WHERE id > $1 AND id <= $2"
                       " AND ($3::text IS NULL OR project = $3) AND ($4::text IS NULL OR run = $4)"
                       " AND (cardinality($5::text[]) = 0 OR action = ANY ($5)) AND project <> ALL ($6::text[])"
                       " ORDER BY id LIMIT $7",
                       ARGS(range->after_seq, range->last_seq, filter->project, filter->run,
                            arg_texts(filter->actions.items, filter->actions.count),
                            arg_texts(range->hidden_projects.items, range->hidden_projects.count), range->limit),
                       &rows, err))
        return err->code;
    *out = read_events(&rows);
    return RC_OK;
}

enum rc db_event_find(struct sql *sql, int64_t seq, struct event *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, "SELECT " EVENT_COLUMNS " FROM events WHERE id = $1", ARGS(seq), &rows, err))
        return err->code;
    *out = rows.count ? read_events(&rows).items[0] : (struct event){ 0 };
    return RC_OK;
}
