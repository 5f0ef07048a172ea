/* Rows from manifests. Each call is for a transaction that began with db_rebuild_begin, takes a manifest's text, and
 * can be repeated. */
#pragma once

#include "server/db/db.h"
#include "server/model/registry.h"

/* These two are for use outside a transaction. */
MUST_CHECK enum rc db_rebuild_is_unfinished(struct sql *sql, bool *out, struct err *err);
MUST_CHECK enum rc db_rebuild_set_unfinished(struct sql *sql, bool unfinished, struct err *err);

/* What this transaction changes does not make manifests stale. */
MUST_CHECK enum rc db_rebuild_begin(struct sql *sql, struct err *err);

MUST_CHECK enum rc db_rebuild_project(struct sql *sql, const char *text, struct err *err);
/* With its attempts. A manifest is outdated, and changes nothing, if its run has been renamed since. */
MUST_CHECK enum rc db_rebuild_run(struct sql *sql, const char *text, bool *out_outdated, struct err *err);

struct rebuilt_checkpoint {
    struct run run; /* only its id and its project's */
    struct checkpoint
        checkpoint; /* only its pk, attempt_id and step; pk 0: it was in the trash, and its bytes are gone */
    bool added;
    bool contested; /* another checkpoint has its place or one of its tags */
};

/* Adds the checkpoint, or brings its state up to the manifest's. Files whose bytes are missing get damaged blobs.
 * With `settle_contests`, it takes its place and its tags from any checkpoint that is older. */
MUST_CHECK enum rc db_rebuild_checkpoint(struct sql *sql, const char *text, bool settle_contests,
                                         struct rebuilt_checkpoint *out, struct err *err);
/* Puts in the trash each whole checkpoint that was slimmed just before the end, so that its manifest did not say so. */
MUST_CHECK enum rc db_rebuild_trash_slimmed(struct sql *sql, struct err *err);
