/* The heartbeats of `watch`: for each run, those of the attempt that its saves go to.
 *
 * They have a thread of their own, so that no upload delays them. The calls are for one other thread. A failure is a
 * notice, and never an error. */
#pragma once

#include "clients/cli/target.h"

struct heartbeats;

/* `api` must outlive them. */
MUST_CHECK enum rc heartbeats_start(const struct api *api, struct heartbeats **out, struct err *err);
/* From now on the run's heartbeats are this attempt's, which is revived if it had ended; with NULL it has none.
 * `target` must outlive them. */
void heartbeats_follow(struct heartbeats *heartbeats, const struct target *target, const char *attempt);
/* Ends the attempt that the run's heartbeats are for, if there is one. `status` is "finished" or "failed". */
void heartbeats_end(struct heartbeats *heartbeats, const struct target *target, const char *status);
/* Ends every attempt and the thread, and frees them. */
void heartbeats_finish(struct heartbeats *heartbeats, const char *status);
