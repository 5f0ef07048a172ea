/* Writing curves, and keeping them in step with checkpoints. curve_reader.h reads them.
 *
 * A run's points at a checkpoint's step and attempt become that checkpoint's metrics, whichever comes first. In the
 * other direction, the scores of the checkpoint that holds a step show on the curves, and stay when it is removed.
 * A score hides the point at its step but never becomes one, so it cannot pass to other weights saved there. */
#pragma once

#include "server/registry/registry.h"

struct point_batch;

/* Stores the points, creating the run and the attempt (NULL: the newest) if need be. */
MUST_CHECK enum rc curves_log(struct call *call, struct run_name name, const char *attempt,
                              const struct point_batch *batch, const char **out_attempt, struct err *err);

/* Both run inside run_write, once the checkpoint's row and its own metrics are written. They read only its pk,
 * attempt_id and step. The first includes the second, and may add to its metrics: load it again afterwards. */
MUST_CHECK enum rc curves_checkpoint_completed(struct call *call, const struct run *run,
                                               const struct checkpoint *checkpoint, struct err *err);
/* Also after it is restored. Trashing or abandoning a checkpoint leaves the curves as they are. */
MUST_CHECK enum rc curves_scores_changed(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                                         struct err *err);
