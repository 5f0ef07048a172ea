/* Making, listing, testing and deleting webhooks. An admin of some projects sees and touches only those that cover no
 * more than its own. A webhook ends with the token that made it. */
#pragma once

#include "common/caller.h"
#include "server/events/post.h"

/* One admin's request. Results live in `sql.arena`. */
struct webhook_call {
    const struct webhook_service *service;
    struct sql sql;
    const struct caller *admin;
};

/* What is NULL gets its default. */
struct webhook_order {
    const char *url;
    const struct strings *projects; /* globs */
    const struct strings *actions;
    const char *format;
    const char *base_url; /* by which the admin reached the server */
};

MUST_CHECK enum rc webhook_create(struct webhook_call *call, const struct webhook_order *order, struct webhook *out,
                                  struct err *err);
/* Those past the one with that `number`, oldest first. */
MUST_CHECK enum rc webhooks_list(struct webhook_call *call, int64_t after_number, struct webhooks *out,
                                 struct err *err);
MUST_CHECK enum rc webhook_get(struct webhook_call *call, const char *id, struct webhook *out, struct err *err);
/* Deleting a deleted one succeeds. */
MUST_CHECK enum rc webhook_delete(struct webhook_call *call, const char *id, struct err *err);
/* Sends a test message now, once. That the receiver refuses it is no error: `out` says so. */
MUST_CHECK enum rc webhook_test(struct webhook_call *call, const char *id, struct delivery *out, struct err *err);
/* Newest first. `before_number` 0 is from the start, and a NULL `state` is any. */
MUST_CHECK enum rc webhook_deliveries(struct webhook_call *call, const char *id, const char *state,
                                      int64_t before_number, int64_t limit, struct deliveries *out, struct err *err);
