/* The rules of a run's curves: which attempt's points are live, and how curves and checkpoints stay in step.
 * server/metrics/ stores and reads the points, and curve_logs.h takes those that a job logs.
 *
 * A run's points at a checkpoint's step and attempt become that checkpoint's metrics, whichever comes first. In the
 * other direction, the scores of the checkpoint that holds a step show on the curves, and stay when it is removed.
 * A score hides the point at its step but never becomes one, so it cannot pass to other weights saved there.
 *
 * Lightning logs a score at step N-1 and saves those weights as step N. Such an early point is the weakest source of a
 * metric, and counts only if nothing suggests that it is about other weights: the curve has no point at N or at N-2,
 * the run never saved step N-1, and it did not save both N-2 and N-3, as one that saves every step does. */
#pragma once

#include "server/metrics/curve_reader.h"
#include "server/registry/registry.h"

struct curve_change;

/* Which of a run's points to read. */
struct curve_window {
    const char *attempt; /* NULL: the curve as it stands, each attempt up to where a later one replaces it */
    int64_t from;
    int64_t to;
    bool names_only; /* no point is to be read */
};

#define WHOLE_CURVE ((struct curve_window){ .to = INT64_MAX })

/* RC_NOT_FOUND for an attempt that the run does not have. */
MUST_CHECK enum rc curve_view_open(struct call *call, const struct run *run, struct curve_window window,
                                   struct curve_view *out, struct err *err);

/* Each attempt that has points, with the first step from which any of its curves is replaced. */
MUST_CHECK enum rc curves_spans(struct call *call, const struct run *run, struct spans *out, struct err *err);
/* Inside run_write: makes the curves agree with the run's attempts (descent.h). */
MUST_CHECK enum rc curves_follow_descent(struct call *call, const struct run *run, struct attempts attempts,
                                         struct err *err);

/* Inside run_write: stores a change to one attempt's points. */
MUST_CHECK enum rc curves_apply(struct call *call, const struct curve_change *change, bool may_stay_loose,
                                struct err *err);

/* Both run inside run_write, once the checkpoint's row and its own metrics are written. They read only its pk,
 * run_id, attempt_id and step. The first includes the second, and may add to its metrics: load it again afterwards. */
MUST_CHECK enum rc curves_checkpoint_completed(struct call *call, const struct run *run,
                                               const struct checkpoint *checkpoint, struct err *err);
/* Also after it is restored. Trashing a checkpoint leaves the curves as they are. */
MUST_CHECK enum rc curves_scores_changed(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                                         struct err *err);
/* For the draft of an append, once it has its base's metrics: lets what its files say outrank an early point. */
MUST_CHECK enum rc curves_draft_inherited(struct call *call, const struct checkpoint *draft, struct err *err);
