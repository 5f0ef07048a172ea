/* Queries on what webhooks are owed, and on what became of it. */
#pragma once

#include "server/db/db.h"
#include "server/model/webhooks.h"

/* The events up to this one have been made into deliveries. */
MUST_CHECK enum rc db_deliveries_cursor(struct sql *sql, int64_t *out_seq, struct err *err);

struct delivery_batch {
    int64_t from_seq; /* the cursor as it was read */
    int64_t to_seq;
    struct strings webhook_ids;
    int64_t *event_seqs; /* one for each of those */
};

/* Adds the deliveries and moves the cursor, or does neither if another server has moved it. One statement, so a server
 * that freezes holds no lock. */
MUST_CHECK enum rc db_deliveries_add(struct sql *sql, const struct delivery_batch *batch, bool *out_added,
                                     struct err *err);
/* The pending one that has been due for longest. */
MUST_CHECK enum rc db_delivery_next(struct sql *sql, const char *webhook_id, struct delivery *out, struct err *err);
/* After a failure it is due again in `retry_in_s`. */
MUST_CHECK enum rc db_delivery_record(struct sql *sql, int64_t number, const struct receipt *receipt,
                                      int64_t retry_in_s, struct err *err);
MUST_CHECK enum rc db_delivery_record_test(struct sql *sql, const char *webhook_id, const char *id,
                                           const struct receipt *receipt, struct delivery *out, struct err *err);
/* Newest first. `before_number` 0 is from the start, and a NULL `state` is any. */
MUST_CHECK enum rc db_deliveries_page(struct sql *sql, const char *webhook_id, const char *state, int64_t before_number,
                                      int64_t limit, struct deliveries *out, struct err *err);

/* Fails the pending deliveries that were tried and are older than `age_s`, and those of webhooks that are not active.
 */
MUST_CHECK enum rc db_deliveries_give_up(struct sql *sql, int64_t age_s, int64_t *out_count, struct err *err);
/* Removes the deliveries older than `age_s`, and the webhooks that were deleted that long ago. */
MUST_CHECK enum rc db_deliveries_forget(struct sql *sql, int64_t age_s, struct err *err);

struct backlog {
    int64_t disabled_webhooks;
    int64_t pending;
    int64_t oldest_s;
};

MUST_CHECK enum rc db_deliveries_backlog(struct sql *sql, struct backlog *out, struct err *err);
