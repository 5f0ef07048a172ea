/* Refs: from a step, `latest`, `best`, a tag or an id to one checkpoint. */
#pragma once

#include "server/registry/registry.h"

enum ref_kind {
    REF_STEP,
    REF_LATEST, /* also spelt `main` */
    REF_BEST,
    REF_TAG, /* or a branch */
    REF_ID,
};

struct ref {
    enum ref_kind kind;
    const char *text;
    int64_t step;
    const char *attempt; /* for a step: this attempt's, not the newest's */
    const char *metric;  /* for best: instead of the run's */
    const char *mode;    /* for best: "min" or "max" instead of the run's */
};

struct resolved {
    struct run run;
    struct checkpoint checkpoint;
    struct checkpoints skipped; /* better placed, but not healthy */
    bool weights_only;          /* of a resume point */
};

/* RC_BAD_REQUEST or RC_BAD_NAME if `text` could name nothing. */
MUST_CHECK enum rc ref_parse(struct arena *arena, const char *text, struct ref *out, struct err *err);
MUST_CHECK enum rc step_parse(const char *text, int64_t *out, struct err *err);
/* Whether it is latest, best or a tag. */
bool ref_moves(const struct ref *ref);

/* For reading. An id also finds a trashed checkpoint. RC_NO_CHECKPOINT only for latest or best with nothing saved;
 * otherwise RC_NO_RUN, RC_NO_REF, RC_NO_BEST, RC_NO_HEALTHY_CHECKPOINT or RC_RUN_TRASHED. */
MUST_CHECK enum rc ref_resolve(struct call *call, struct run_name name, const struct ref *ref, struct resolved *out,
                               struct err *err);
MUST_CHECK enum rc ref_resolve_in(struct call *call, const struct run *run, const struct ref *ref, struct resolved *out,
                                  struct err *err);

/* For a write that a retry must not aim elsewhere: an id, a tag, or a step that only one attempt has. Finds trashed
 * checkpoints too. */
MUST_CHECK enum rc ref_resolve_fixed(struct call *call, const struct run *run, const struct ref *ref,
                                     struct checkpoint *out, struct err *err);
/* The draft at a step that only one attempt has a draft at; `out->pk` is 0 if there is none. */
MUST_CHECK enum rc ref_find_draft(struct call *call, const struct run *run, const struct ref *ref,
                                  struct checkpoint *out, struct err *err);
/* The checkpoint that appends or slimming have made of this one, which holds its scores and leases; itself if there
 * were none. */
MUST_CHECK enum rc ref_follow_appends(struct call *call, const struct checkpoint *checkpoint, struct checkpoint *out,
                                      struct err *err);
