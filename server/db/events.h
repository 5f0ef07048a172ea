/* Queries on the record of who did what. */
#pragma once

#include "common/caller.h"
#include "server/db/db.h"
#include "server/model/registry.h"

MUST_CHECK enum rc db_event_add(struct sql *sql, const struct event *event, struct err *err);
MUST_CHECK enum rc db_events_page(struct sql *sql, const struct permit *permit, const struct event_listing *listing,
                                  struct event **out, size_t *out_count, struct err *err);

struct log_end {
    int64_t newest_seq; /* every event up to this one has committed; 0 if there is none */
    int64_t clock_seq;  /* no event from now on gets a lower number */
};

MUST_CHECK enum rc db_events_end(struct sql *sql, struct log_end *out, struct err *err);

struct event_range {
    int64_t after_seq;
    int64_t last_seq;
    struct event_filter filter;
    struct strings hidden_projects;
    int64_t limit;
};

/* Oldest first, and of any project: the caller decides who may see which. */
MUST_CHECK enum rc db_events_between(struct sql *sql, const struct event_range *range, struct events *out,
                                     struct err *err);
/* `out->id` is 0 if there is none. */
MUST_CHECK enum rc db_event_find(struct sql *sql, int64_t seq, struct event *out, struct err *err);
