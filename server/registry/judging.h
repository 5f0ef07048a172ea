/* The verdict on a draft that is about to complete: on its files, and on how it compares with the run's last sound
 * checkpoint. Inside run_write. */
#pragma once

#include "server/layouts/layouts.h"
#include "server/registry/registry.h"

/* The files need their reports. RC_INCOMPLETE_CHECKPOINT, with `out` set even then. */
MUST_CHECK enum rc judge_files(struct arena *arena, const struct files *files, struct layout_set *out, struct err *err);

/* What is known of a draft besides its files. Each may be NULL. */
struct circumstances {
    const struct checkpoint *base; /* what an append adds to */
    const json_t *progress;        /* its step, epoch and metrics, where older files beside the new would mislead */
    const char *unfinished;        /* why it may lack files. That is then a doubt, and never a refusal */
};

/* Sets the draft's `nan`, `found`, `doubts` and `shape`, stores the last two, and may change the doubts of the run's
 * other checkpoints. */
MUST_CHECK enum rc judge_draft(struct call *call, const struct run *run, struct checkpoint *draft,
                               const struct files *files, const struct circumstances *known, struct err *err);
