/* The events that tell a run's owner that something went wrong. Each says what a restart would load. One fault makes
 * one event: it is reported again only after it had passed. Those that take a `struct run` run inside run_write. */
#pragma once

#include "server/model/pushes.h"
#include "server/registry/prune.h"

/* For a job that is lost, has stalled or has ended. */
MUST_CHECK enum rc alert_activity(struct call *call, const struct run *run, const struct job *job, struct err *err);
MUST_CHECK enum rc alert_taken_over(struct call *call, const struct run *run, const char *attempt,
                                    struct supersession superseded, struct err *err);
/* For a checkpoint that has just been completed. A good one ends the faults that earlier ones had. */
MUST_CHECK enum rc alert_saved(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                               struct err *err);
/* For one that has just got metrics, which may show that it diverged. */
MUST_CHECK enum rc alert_doubts(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                                struct err *err);
/* For verdicts that have been carried out: some may stay only for want of evidence. */
MUST_CHECK enum rc alert_retention(struct call *call, const struct run *run, const struct verdicts *verdicts,
                                   struct err *err);
/* For a checkpoint that keep.full could not slim. With NULL, one was slimmed, which ends the fault. */
MUST_CHECK enum rc alert_stays_whole(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                                     const char *why, struct err *err);
/* `kept` has what was acknowledged of it; its pk is 0 if that was no file. */
MUST_CHECK enum rc alert_push_unfinished(struct call *call, const struct run *run, const struct push *push,
                                         const struct checkpoint *kept, struct err *err);

/* For a save that failed, if that was for its content, a quota or space. `name.run` may be NULL, and `step` -1.
 * It cannot fail the request any further, so its own failure is only logged. */
void alert_refused(struct call *call, struct run_name name, int64_t step, const struct err *refusal);
/* The same for any other write that found no space, if its run exists. */
void alert_write_refused(struct call *call, struct run_name name, const struct err *refusal);
/* The same for any lasting refusal of a Hub upload, which the Trainer does not show. */
void alert_push_refused(struct call *call, struct run_name name, const struct err *refusal);
/* Reports the runs whose checkpoints have newly been found damaged. `mark` starts as 0, and is kept between calls. */
MUST_CHECK enum rc alerts_watch_damage(struct registry *registry, struct arena *arena, int64_t *mark, struct err *err);
