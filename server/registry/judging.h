/* The verdict on a draft that is about to complete: on its files, and on how it compares with the run's last sound
 * checkpoint. Inside run_write. */
#pragma once

#include "server/layouts/layouts.h"
#include "server/registry/registry.h"

/* The files need their reports. RC_INCOMPLETE_CHECKPOINT, with `out` set even then. */
MUST_CHECK enum rc judge_files(struct arena *arena, const struct files *files, struct layout_set *out, struct err *err);

/* Sets the draft's `nan`, `found`, `doubts` and `shape`, stores the last two, and may change the doubts of the run's
 * other checkpoints. `base` is what an append adds to, or NULL. */
MUST_CHECK enum rc judge_draft(struct call *call, const struct run *run, struct checkpoint *draft,
                               const struct files *files, const struct checkpoint *base, struct err *err);
