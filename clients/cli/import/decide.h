/* Whether a whole candidate is new to the run. */
#pragma once

#include "clients/cli/import/numbering.h"
#include "clients/cli/transfer/upload.h"

enum verdict {
    VERDICT_SAVE,
    VERDICT_REPLACE, /* its step's checkpoint, which it extends or was asked to replace */
    VERDICT_REWIND,  /* the job went back: it starts a new attempt */
    VERDICT_PRESENT,
    VERDICT_COPY,
    VERDICT_GONE, /* saved once, then pruned or deleted */
    VERDICT_DIFFERS,
    VERDICT_TORN,
    VERDICT_BUSY,
    VERDICT_NO_STEP,
    VERDICT_UNREADABLE,
};

struct decision {
    enum verdict verdict;
    const char *note;    /* may be NULL */
    const char *attempt; /* of the checkpoint to replace */
    json_t *doubts;      /* of its checkpoint; NULL if there is none, like `warnings` */
    json_t *warnings;
    bool written_again; /* it is gone, but the file is younger than the run's newest checkpoint */
};

struct deciding {
    struct arena *arena;
    const struct ledger *ledger;
    const struct numbering *numbering;
    struct uploader *uploader;
    struct candidate *candidate;
    bool live;          /* it was written while we watched, or the user says that the job has started again */
    bool opens_attempt; /* the user has named an attempt that has no checkpoint yet */
    bool dry_run;
    bool replace;
};

/* Sets the candidate's step if its name has none, which takes sending one of its files. Reads no more than it has to.
 */
MUST_CHECK enum rc decide(const struct deciding *deciding, struct decision *out, struct err *err);
/* The verdict on a candidate that is known to be what `entry` was made from. */
struct decision decide_same(struct arena *arena, struct candidate *candidate, const struct entry *entry);
/* Whether such a candidate was written after the job went back, while `entry` is of an attempt that it left behind. */
bool decide_is_reached_again(const struct ledger *ledger, const struct candidate *candidate, const struct entry *entry);
