/* Which of a run's checkpoints retention has to look at. Writes need the run's lock. */
#pragma once

#include "common/text.h"
#include "server/db/db.h"

/* The stored values. Whatever changes a checkpoint, its tags or its metrics sets it back to LASTS_NOT. */
enum lasting {
    LASTS_NOT,
    LASTS,
    LASTS_AND_NAMES_BEST,
    LASTS_UNTIL_SOUND, /* keep.full is to slim it once enough later ones are free of doubt */
};

/* Notes the settings under which checkpoints are said to last. If they are new, what was said before is void. */
MUST_CHECK enum rc db_retention_note_settings(struct sql *sql, int64_t run_id, const char *settings, bool *out_new,
                                              struct err *err);
MUST_CHECK enum rc db_retention_set_lasting(struct sql *sql, const int64_t *pks, const int64_t *lastings, size_t count,
                                            struct err *err);
/* Whether any before that place is LASTS_UNTIL_SOUND. */
MUST_CHECK enum rc db_retention_held_before(struct sql *sql, int64_t run_id, int64_t attempt_id, int64_t step,
                                            bool *out, struct err *err);

/* The lasting checkpoints that may fill a slot which another would otherwise get. */
struct rivals {
    const int64_t *steps; /* the last `counts[i]` at multiples of `steps[i]` */
    const int64_t *counts;
    size_t count;
    struct strings metrics; /* the `best_count` best by each of these */
    bool highest;
    int64_t best_count;
};

/* The complete checkpoints that do not last, those that share a step with them, their rivals, and the last that names
 * the job's best. */
MUST_CHECK enum rc db_retention_contenders(struct sql *sql, int64_t run_id, const struct rivals *rivals,
                                           const int64_t **out, size_t *out_count, struct err *err);

/* Who outside its run needs a checkpoint. */
struct checkpoint_use {
    bool leased; /* an eval worker holds it */
    bool init;   /* an attempt of another run starts from it, and has not saved yet */
};

/* `(*out)[i]` is for `pks[i]`. */
MUST_CHECK enum rc db_retention_uses(struct sql *sql, const int64_t *pks, size_t count,
                                     const struct checkpoint_use **out, struct err *err);
/* The id of one that is such an init, or NULL. `pk` 0 looks at all of the run's. */
MUST_CHECK enum rc db_retention_find_init(struct sql *sql, int64_t run_id, int64_t pk, const char **out_id,
                                          struct err *err);
/* Whether retention has put all of these in the run's trash. */
MUST_CHECK enum rc db_retention_has_pruned(struct sql *sql, int64_t run_id, const struct strings *ids, bool *out,
                                           struct err *err);
