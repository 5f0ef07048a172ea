/* Manifests: the store's own record of each project, run and checkpoint, from which `ckptd rebuild` works.
 *
 * A new checkpoint's manifest says all that is needed to bring it back, and is written before the save is answered.
 * Every other change follows in the background. The database notes what is out of date in the transaction that changes
 * it, so a crash or an outage only delays the write. One writer at a time has a manifest, on whichever server.
 *
 * Stored form: {"format":1,"sha256":"…","manifest":TEXT} and a newline, where the digest is TEXT's; db/manifests.c has
 * TEXT's fields. Under manifests/, the keys are checkpoints/XX/ID.json, where ID starts with XX, runs/HASH.json and
 * projects/HASH.json. HASH is the first 32 hex digits of the SHA-256 of PROJECT/RUN or PROJECT. */
#pragma once

#include "server/blobs/blobs.h"
#include "server/db/manifests.h"

/* Returns once the run's new checkpoints have their manifests, or have been left to manifests_write_next. */
MUST_CHECK enum rc manifests_write_new(struct blobs *blobs, struct sql *sql, int64_t run_id, struct err *err);
/* Writes or removes one manifest that is out of date. `*out_found` is false if none was due. */
MUST_CHECK enum rc manifests_write_next(struct blobs *blobs, struct db *db, bool *out_found, struct err *err);

/* Its name among the store's documents: KINDs/…. */
const char *manifest_name(struct arena *arena, const struct subject *subject);
/* The TEXT of a stored manifest. RC_NOT_FOUND; RC_BAD_CONTENT if it is damaged or of a later format. */
MUST_CHECK enum rc manifest_read(struct blobs *blobs, struct arena *arena, const char *name, const char **out_text,
                                 struct err *err);
