/* Ties one store to one database, and notices when the database is a copy. */
#pragma once

#include "server/blobs/internal.h"

/* Like blobs_check_store, but content with a good answer from the last second. */
MUST_CHECK enum rc identity_check_recent(struct blobs *blobs, struct err *err);
/* Turns GC off if the database is a copy. `*out_reason` says why GC is off, or is NULL. */
MUST_CHECK enum rc identity_review(struct blobs *blobs, struct arena *arena, const char **out_reason, struct err *err);
/* The part of a review that costs the store no request. Tells the log each time that GC goes off. One thread at a time.
 */
MUST_CHECK enum rc identity_watch(struct blobs *blobs, struct arena *arena, struct err *err);
/* Reviews, then raises the generation, so that any copy of the database made before now can be told from it. */
MUST_CHECK enum rc identity_advance(struct blobs *blobs, struct arena *arena, const char **out_reason, struct err *err);
