/* Tickets: a Hub client sends its files' bytes without its token, to an address that it was given. A ticket stands for
 * that token there, and ends with it. */
#pragma once

#include "server/model/pushes.h"
#include "server/registry/registry.h"

enum {
    TICKET_LIFETIME_S = 24 * 60 * 60
};

/* For a run that could be pushed to. RC_NO_RUN if no preupload has made it. */
MUST_CHECK enum rc ticket_issue(struct call *call, struct run_name name, const char **out_secret, struct err *err);
/* Replaces `caller` by the token that the ticket stands for. One that was given out without a token gives no right. */
MUST_CHECK enum rc ticket_redeem(struct sql *sql, const char *secret, struct push_ticket *out, struct caller *caller,
                                 struct err *err);
/* Keeps the caller's open pushes from counting as quiet. */
MUST_CHECK enum rc ticket_note_work(struct call *call, const struct push_ticket *ticket, struct err *err);
