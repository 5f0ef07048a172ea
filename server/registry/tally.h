/* Counts where the bytes go, behind the writes that move them.
 *
 * Triggers note each change to a checkpoint, a tag, a policy or a blob's owners, so no writer has to call anything.
 * Counting takes back what a checkpoint was counted as, and adds what it now is. It holds no run's lock. Any number of
 * threads and servers may call these, outside a transaction; they count one batch at a time. */
#pragma once

#include "server/model/usage.h"
#include "server/registry/registry.h"

/* For a request: counts the changes in its view, if that is quick. */
MUST_CHECK enum rc tally_catch_up(struct call *call, const struct usage_view *view, struct err *err);

typedef bool tally_pause_fn(void *context);

/* For a job: counts the changes that there are now, and reads for a while the files that earlier releases said too
 * little of. Asks `must_pause` before each step. */
MUST_CHECK enum rc tally_work(struct registry *registry, tally_pause_fn *must_pause, void *context, struct err *err);
