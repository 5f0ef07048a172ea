/* Which attempt of a run has taken over from which, and what that leaves live. Whatever writes here does so inside
 * run_write. */
#pragma once

#include "server/registry/registry.h"

/* Makes the run's checkpoints and curves agree with its attempts (descent.h). */
MUST_CHECK enum rc succession_settle(struct call *call, const struct run *run, struct err *err);
/* The same for every run that an earlier release or a rebuild left. */
MUST_CHECK enum rc succession_settle_stored(struct registry *registry, struct err *err);
/* Has the looks that are over give back what they held. `restarting`: a resume point is about to be chosen. */
MUST_CHECK enum rc succession_give_back(struct call *call, const struct run *run, bool restarting, struct err *err);

/* Needs no lock. */
MUST_CHECK enum rc succession_superseded(struct call *call, const struct run *run, const struct attempt *attempt,
                                         struct supersession *out, struct err *err);

/* Before an attempt's points are stored: notes whether it writes beside a running job. */
MUST_CHECK enum rc succession_log_begins(struct call *call, const struct run *run, struct attempt *attempt,
                                         struct err *err);
/* Before a draft is judged: sets its `visitor` and `abandoned`, and notes that its attempt has saved. `replaced` is the
 * checkpoint whose place it takes, or NULL. */
MUST_CHECK enum rc succession_place_draft(struct call *call, const struct run *run, struct checkpoint *draft,
                                          const struct checkpoint *replaced, struct err *err);
