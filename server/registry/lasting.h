/* Keeps the cost of retention from growing with the number of checkpoints that a run keeps.
 *
 * A checkpoint lasts if nothing that is saved later can take its reason to stay: a milestone, or one with a tag. After
 * a write, retention judges only those that do not last, beside the few that could be their rivals for a slot. */
#pragma once

#include "server/registry/prune.h"

/* The run's settings, as retention reads them. */
struct pruning_rules {
    struct keep_policy policy;
    struct best_rule best;
};

/* Leaves `out->items` NULL if the settings are new, so that all must be judged. */
MUST_CHECK enum rc lasting_find_contenders(struct call *call, const struct run *run, const struct pruning_rules *rules,
                                           struct checkpoints *out, struct err *err);
/* Whether verdicts on the contenders alone may keep one that the others would let go. */
bool lasting_needs_all(const struct verdicts *verdicts);
/* Whether these verdicts end the wait of any that keep.full left whole for want of sound ones. */
MUST_CHECK enum rc lasting_wake_held(struct call *call, const struct run *run, const struct verdicts *verdicts,
                                     bool *out, struct err *err);
/* The verdicts are on all checkpoints, or on the contenders. */
MUST_CHECK enum rc lasting_record(struct call *call, const struct run *run, const struct keep_policy *policy,
                                  const struct verdicts *verdicts, struct err *err);
