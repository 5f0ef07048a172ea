/* Applying retention to a run. */
#pragma once

#include "server/registry/registry.h"
#include "server/registry/retention.h"

/* `items[i]` is the verdict on `checkpoints.items[i]`. */
struct verdicts {
    struct checkpoints checkpoints;
    struct retention_item *items;
};

/* What would stay and go. `changes`, which may be NULL, are settings to try in place of the run's. */
MUST_CHECK enum rc prune_preview(struct call *call, struct run_name name, const json_t *changes, struct verdicts *out,
                                 struct err *err);
MUST_CHECK enum rc prune_now(struct call *call, struct run_name name, struct verdicts *out, struct err *err);
/* The two halves of that, for use inside run_write. */
MUST_CHECK enum rc prune_judge(struct call *call, const struct run *run, struct verdicts *out, struct err *err);
MUST_CHECK enum rc prune_carry_out(struct call *call, const struct run *run, const struct verdicts *verdicts,
                                   struct err *err);
/* Inside run_write, after a save or a score. After a crash save, only crash saves may go. */
MUST_CHECK enum rc prune_after_write(struct call *call, const struct run *run, bool crash_save, struct err *err);
/* Inside run_write: the verdict on one checkpoint, which is all zero if it is not complete. Removes nothing.
 * `by_policy`: only `to_slim` matters, which takes a look at fewer. */
MUST_CHECK enum rc prune_judge_one(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                                   bool by_policy, struct retention_item *out, struct err *err);
/* Inside run_write, for a promotion: exempts it from retention if it would go at once, and says so. */
MUST_CHECK enum rc prune_spare(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                               struct strings *warnings, struct err *err);
/* Tells whoever saved `checkpoint` if the run keeps its best by a metric that no checkpoint has. */
MUST_CHECK enum rc prune_warn(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                              struct strings *warnings, struct err *err);
