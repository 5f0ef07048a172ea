/* What the store's manifests say, and which of them are out of date (the table stale_manifests).
 *
 * Order: claim, read the text, write it to the store, settle. Nothing can be claimed in a copy of the database that
 * has not been adopted. */
#pragma once

#include "server/db/db.h"

/* What a manifest describes. */
struct subject {
    const char *kind; /* "project", "run" or "checkpoint" */
    const char *name; /* the project's, project/run, or the checkpoint's id */
};

struct subjects {
    struct subject *items;
    size_t count;
};

/* One line of JSON; NULL if the subject is gone. The same state always gives the same text. */
MUST_CHECK enum rc db_manifest_text(struct sql *sql, const struct subject *subject, const char **out, struct err *err);

/* The new checkpoints of a run whose manifests nobody has tried to write to the end. */
MUST_CHECK enum rc db_manifests_awaited(struct sql *sql, int64_t run_id, struct subjects *out, struct err *err);
/* For one of those. Both are false once it has been dealt with. */
MUST_CHECK enum rc db_manifest_claim_awaited(struct sql *sql, const struct subject *subject, int64_t claim,
                                             bool *out_claimed, bool *out_busy, struct err *err);
/* The one that has been due the longest; `out->kind` is NULL if there is none. */
MUST_CHECK enum rc db_manifest_claim_next(struct sql *sql, int64_t claim, struct subject *out, struct err *err);
/* Ends a claim. It stays out of date if the write failed, the claim was lost, or the subject changed meanwhile. */
MUST_CHECK enum rc db_manifest_settle(struct sql *sql, const struct subject *subject, int64_t claim, bool written,
                                      struct err *err);

/* Whether the database has a change that the store may lack. */
MUST_CHECK enum rc db_manifest_is_stale(struct sql *sql, const struct subject *subject, bool *out, struct err *err);
MUST_CHECK enum rc db_manifests_count_stale(struct sql *sql, int64_t *out, struct err *err);
MUST_CHECK enum rc db_manifest_mark_stale(struct sql *sql, const struct subject *subject, struct err *err);
MUST_CHECK enum rc db_manifests_mark_all_stale(struct sql *sql, struct err *err);
/* For a restored database: whoever held a claim in the original will not settle it here. */
MUST_CHECK enum rc db_manifests_drop_claims(struct sql *sql, struct err *err);
/* Everything that has a manifest, and everything that is gone and may still have one. */
MUST_CHECK enum rc db_manifest_subjects(struct sql *sql, struct subjects *out, struct err *err);
