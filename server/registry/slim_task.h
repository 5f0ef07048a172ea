/* The work of slimming one checkpoint.
 *
 * The new files are written, read back from the store and compared, all outside any lock. One transaction then checks
 * again that the checkpoint may be slimmed, and swaps the two. So a crash leaves the whole one or the slim one. */
#pragma once

#include "server/export/slim_plan.h"
#include "server/registry/registry.h"

/* Why not even a person may slim it, or NULL. `reasons` are retention's. */
MUST_CHECK enum rc slim_why_in_use(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                                   unsigned reasons, const char **out, struct err *err);
/* Not for use in a transaction. */
MUST_CHECK enum rc slim_make_plan(struct call *call, const struct checkpoint *checkpoint, struct files *files,
                                  struct slim_plan *plan, struct err *err);
/* Does nothing but set `*out_busy` if another thread or server is at work on it. `*out_why_whole` is NULL if it is slim
 * now. */
MUST_CHECK enum rc slim_try(struct call *caller, const struct checkpoint *checkpoint, bool by_policy, bool *out_busy,
                            const char **out_why_whole, struct err *err);
/* The background job: slims whatever is due. */
MUST_CHECK enum rc slimming_catch_up(struct registry *registry, struct err *err);
