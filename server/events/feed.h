/* Reading the event log forwards, in commit order. A position in it is the `seq` of the last event that was passed. */
#pragma once

#include "common/caller.h"
#include "server/db/db.h"
#include "server/model/events.h"

/* The position after everything that has committed so far. */
#define FEED_NOW INT64_C(-1)

struct feed_page {
    struct events events;
    int64_t next_seq; /* also past the events that were left out */
};

/* Checks the filter's names, and that the caller may read its project. */
MUST_CHECK enum rc feed_check(const struct caller *caller, const struct event_filter *filter, struct err *err);
/* Up to `limit` of the events after `after_seq` that match and that the caller may see. Fewer means that there are no
 * more. Does not wait. */
MUST_CHECK enum rc feed_read(struct sql *sql, const struct caller *caller, const struct event_filter *filter,
                             int64_t after_seq, int64_t limit, struct feed_page *out, struct err *err);
