/* The events that tell of a run's ordinary progress. Inside the transaction that makes the change. */
#pragma once

#include "server/model/curves.h"
#include "server/registry/registry.h"

/* For a write that gave metrics to the checkpoints in `touched`: reports `best` if it has moved to one of them. */
MUST_CHECK enum rc news_best(struct call *call, const struct run *run, struct stretch touched, struct err *err);
/* `checkpoint` is as it was before the scores. A repeat is no news. */
MUST_CHECK enum rc news_scored(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                               const struct metrics *scores, struct err *err);
MUST_CHECK enum rc news_promoted(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                                 struct err *err);
/* A run with no name stands for its project. `changed` names the settings that differ. */
MUST_CHECK enum rc news_settings(struct call *call, const struct run *run, const struct run_settings *after,
                                 struct strings changed, struct err *err);
