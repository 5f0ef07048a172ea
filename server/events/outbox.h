/* The deliveries that wait in the database. They are made from the event log after the fact, so a save does no work
 * for webhooks. Any number of servers may call these at once. */
#pragma once

#include "server/db/db.h"

enum outbox_state {
    OUTBOX_UNUSED, /* no webhook is active */
    OUTBOX_CURRENT,
    OUTBOX_BEHIND, /* call again */
};

/* Makes deliveries of the next batch of events. */
MUST_CHECK enum rc outbox_fill(struct sql *sql, enum outbox_state *out, struct err *err);
/* Gives up on deliveries that have failed for days or whose webhook has ended, and removes old ones. */
MUST_CHECK enum rc outbox_tidy(struct sql *sql, struct err *err);
/* Sets the gauges of /metrics. */
MUST_CHECK enum rc outbox_measure(struct sql *sql, struct err *err);
