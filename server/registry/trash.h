/* The trash: putting checkpoints and runs there, bringing them back, and letting them expire. */
#pragma once

#include "server/registry/refs.h"

enum trash_cause {
    TRASH_DELETED,
    TRASH_RETENTION,
    TRASH_SUPERSEDED,
};

/* Inside run_write. */
MUST_CHECK enum rc checkpoints_trash(struct call *call, const struct run *run, const struct checkpoints *checkpoints,
                                     enum trash_cause cause, struct err *err);
MUST_CHECK enum rc checkpoint_trash(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                                    enum trash_cause cause, struct err *err);
/* Inside run_write, for one in the trash that no slim one has taken over from. It is then exempt from retention. */
MUST_CHECK enum rc checkpoint_bring_back(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                                         struct err *err);

/* What the caller lets a delete take. */
struct consent {
    bool force; /* also what is tagged, or what another run starts from */
    bool names_tags;
    struct strings tags; /* these may go along, and no other, whatever `force` says */
    bool counts;
    int64_t most_checkpoints; /* of a run */
};

/* The tags go to the trash too, and come back with it. */
MUST_CHECK enum rc checkpoint_delete(struct call *call, struct run_name name, const struct ref *ref,
                                     struct consent consent, struct checkpoint *out, struct err *err);
MUST_CHECK enum rc checkpoint_restore(struct call *call, struct run_name name, const struct ref *ref,
                                      struct checkpoint *out, struct err *err);
/* A draft does not go to the trash: it is gone at once. An absent one is fine. */
MUST_CHECK enum rc draft_delete(struct call *call, struct run_name name, const struct ref *ref, struct err *err);

MUST_CHECK enum rc run_delete(struct call *call, struct run_name name, struct consent consent, int64_t *out_id,
                              struct err *err);
MUST_CHECK enum rc run_restore(struct call *call, struct run_name name, int64_t *out_id, struct err *err);

/* Removes trash and drafts that are past their time, a run per transaction. Their blobs are then GC's.
 * `early`: space is short. */
MUST_CHECK enum rc trash_expire(struct registry *registry, bool early, bool dry_run, struct expired *out,
                                struct err *err);
