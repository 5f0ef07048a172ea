/* The `if` of a PATCH: what its sender has seen, and acts on. It is checked under the lock, in the change's
 * transaction.
 *
 * It binds only a request that would change something. So the retry of one that succeeded passes, though what it saw is
 * no longer so. */
#pragma once

#include "server/registry/prune.h"

struct preconditions {
    json_t *settings; /* NULL if there is no `if` */
    /* These three are sets: objects whose keys are the ids of checkpoints. The first two are NULL if not sent. */
    json_t *prunes;
    json_t *slims;
    json_t *stay_whole; /* keep.full asks to slim them, and a preview finds that their files do not allow it */
};

/* `sent` may be NULL. Only a run has `prunes` and `slims`. */
MUST_CHECK enum rc preconditions_read(struct arena *arena, json_t *sent, bool of_run, struct preconditions *out,
                                      struct err *err);
/* Sets `stay_whole`. It may read files, so it comes before the lock. */
MUST_CHECK enum rc preconditions_preview(struct call *call, struct run_name name, const json_t *changes,
                                         struct preconditions *conditions, struct err *err);

/* RC_PRECONDITION_FAILED unless they hold. `shown` has the settings from before the change, and `verdicts` are those
 * under the new ones; they may be NULL without `prunes` and `slims`. */
MUST_CHECK enum rc preconditions_check(struct arena *arena, const struct preconditions *conditions, const json_t *shown,
                                       const struct verdicts *verdicts, struct err *err);
/* Takes `to_slim` off those that stay whole, as the preview does. */
void preconditions_spare(const struct preconditions *conditions, const struct verdicts *verdicts);
/* Inside run_write: whether retention has nothing left to do for this request. */
MUST_CHECK enum rc preconditions_are_met_already(struct call *call, const struct run *run,
                                                 const struct preconditions *conditions,
                                                 const struct verdicts *verdicts, bool *out, struct err *err);
