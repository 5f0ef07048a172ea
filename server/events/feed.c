#include "server/events/feed.h"

#include "common/names.h"
#include "server/db/events.h"

enum rc feed_check(const struct caller *caller, const struct event_filter *filter, struct err *err)
{
    if (filter->run && !filter->project) {
        err_set(err, RC_BAD_REQUEST, "run needs a project");
        return err_hint(err, "Write project=PROJECT&run=RUN.");
    }
    if (caller_require(caller, SCOPE_READ, filter->project, err) ||
        (filter->project && name_check_project(filter->project, err)) ||
        (filter->run && name_check_run(filter->run, err)))
        return err->code;
    return RC_OK;
}

/* Globs are matched here, as everywhere. A project that proves hidden is left to the database from then on, so the
 * rounds are bounded by the number of projects, not of their events. */
static enum rc read_visible(struct sql *sql, const struct caller *caller, struct event_range range,
                            struct feed_page *out, struct err *err)
{
    struct events *page = &out->events;
    page->items = ARENA_NEW(sql->arena, struct event, (size_t)range.limit);
    for (;;) {
        struct events batch;
        if (db_events_between(sql, &range, &batch, err))
            return err->code;
        for (const struct event *event = batch.items; event < batch.items + batch.count; event++) {
            range.after_seq = event->id;
            if (caller_may(caller, SCOPE_READ, event->project))
                page->items[page->count++] = *event;
            else if (!strings_contain(&range.hidden_projects, event->project))
                strings_add(sql->arena, &range.hidden_projects, event->project);
            if (page->count == (size_t)range.limit) {
                out->next_seq = event->id;
                return RC_OK;
            }
        }
        if (batch.count < (size_t)range.limit) {
            out->next_seq = range.last_seq;
            return RC_OK;
        }
    }
}

enum rc feed_read(struct sql *sql, const struct caller *caller, const struct event_filter *filter, int64_t after_seq,
                  int64_t limit, struct feed_page *out, struct err *err)
{
    struct log_end end;
    if (db_events_end(sql, &end, err))
        return err->code;
    /* A position past the newest event is fine if it lies in the past: a restore has cut the log since. */
    if (after_seq > end.newest_seq && after_seq > end.clock_seq) {
        err_set(err, RC_BAD_REQUEST, "after is ahead of this registry's events and of its database's clock");
        return err_hint(err, "Pass the \"next\" of an earlier reply of this registry, or start again with after=now.");
    }
    *out = (struct feed_page){ .next_seq = after_seq == FEED_NOW ? end.newest_seq : after_seq };
    if (out->next_seq >= end.newest_seq)
        return RC_OK;
    const struct event_range range = {
        .after_seq = after_seq, .last_seq = end.newest_seq, .filter = *filter, .limit = limit
    };
    return read_visible(sql, caller, range, out, err);
}
