/* Slimming as a request sees it: a preview, or the wait for its end. slim_task.h does the work. */
#pragma once

#include "server/registry/prune.h"
#include "server/registry/refs.h"

/* What slimming does, or would do. */
struct slim_outcome {
    struct checkpoint checkpoint; /* the slim one, once there is one */
    const char *why_whole;        /* NULL if it is or can be slimmed */
    struct strings dropped;
    struct strings made;
    uint64_t saving;
};

/* Answers when it is done. RC_CANNOT_SLIM, unless it is a dry run, which gives the reason instead. */
MUST_CHECK enum rc checkpoint_slim(struct call *call, struct run_name name, const struct ref *ref, bool dry_run,
                                   struct slim_outcome *out, struct err *err);

/* `(*out)[i]` is for the i-th verdict, and is all zero unless keep.full asks to slim that one. With `wait` they are
 * slimmed first. */
MUST_CHECK enum rc slimming_follow_verdicts(struct call *call, const struct verdicts *verdicts, bool wait,
                                            struct slim_outcome **out, struct err *err);
