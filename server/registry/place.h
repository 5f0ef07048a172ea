/* A place is one step of one attempt; extras have a second one there. This decides what a save there means: new files,
 * a repeat, or a conflict. */
#pragma once

#include "server/registry/save.h"

struct place {
    struct checkpoints all; /* last first */
    const struct checkpoint *draft;
    const struct checkpoint *placed; /* the complete checkpoint that holds the place */
    /* What earlier saves here made: `placed`, or else what retention took. A retry of a save that was pruned at once
     * must find its first result. What a person deleted leaves the place free. */
    const struct checkpoint *result;
};

MUST_CHECK enum rc place_load(struct call *call, int64_t run_id, int64_t attempt_id, int64_t step, bool extra,
                              struct place *out, struct err *err);
/* The place of a save. Extras that come whole stand side by side, so one finds only the extra that it repeats. */
MUST_CHECK enum rc place_load_for(struct call *call, int64_t run_id, int64_t attempt_id,
                                  const struct save_request *request, const struct files *files, bool digests_known,
                                  struct place *out, struct err *err);
/* Whether the result, or what it was before late files were appended, had exactly `count` files. */
bool place_once_had(const struct place *place, size_t count);

struct plan {
    const struct checkpoint *repeats; /* the draft or checkpoint that has these files already, or NULL */
    struct files added;               /* otherwise: what goes into the place's draft, or a new one */
};

MUST_CHECK enum rc place_plan(struct call *call, const struct place *place, const struct save_request *request,
                              const struct files *files, bool digests_known, struct plan *out, struct err *err);

/* Sets RC_CONFLICT for a request that disagrees with how the draft completes. */
enum rc place_refuse_other_mode(struct call *call, const struct checkpoint *draft, struct err *err);
