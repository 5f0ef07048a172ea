/* Queries on sources, parents and what attempts start from. Writes need the run's lock. */
#pragma once

#include "server/db/db.h"
#include "server/model/links.h"

/* A checkpoint as it is now. */
struct descendant {
    const char *run;          /* NULL: it is gone */
    const char *state;        /* "complete", "slimmed" or "trashed" */
    struct ancestry ancestry; /* from its source, or else its run's parent */
};

MUST_CHECK enum rc db_descendant(struct sql *sql, const struct permit *permit, const char *id, struct descendant *out,
                                 struct err *err);
MUST_CHECK enum rc db_checkpoint_set_source(struct sql *sql, int64_t pk, struct ancestry source, struct err *err);
MUST_CHECK enum rc db_checkpoint_copy_source(struct sql *sql, int64_t from_pk, int64_t to_pk, struct err *err);
MUST_CHECK enum rc db_run_set_parent(struct sql *sql, int64_t run_id, struct ancestry parent, struct err *err);

/* Leaves alone an attempt that has a context. */
MUST_CHECK enum rc db_attempt_fill_context(struct sql *sql, int64_t attempt_id, json_t *context, struct err *err);
MUST_CHECK enum rc db_attempt_set_start(struct sql *sql, int64_t attempt_id, struct attempt_start start,
                                        struct err *err);
/* `(*out)[i]` is for `attempts.items[i]`. */
MUST_CHECK enum rc db_attempt_starts(struct sql *sql, struct attempts attempts, struct attempt_start **out,
                                     struct err *err);

/* The commit that the mirror last saw under that revision of a public repo, or NULL. */
MUST_CHECK enum rc db_mirrored_commit(struct sql *sql, const char *repo, const char *revision, const char **out,
                                      struct err *err);
