/* Ties one store to one database, and notices when the database is a copy.
 *
 * Stored form: `registry.json`, the marker, is {"registry": "ID", "format": 1} and a newline, where ID is 32 random hex
 * digits. `generation` is a decimal number, and counts as 0 if absent. The table `registry` has both too.
 *
 * A copy shows in one of two ways, and either turns GC off until `ckptd adopt`:
 * - database_home() has changed: another cluster, database, table or timeline. Each server looks every few seconds. A
 *   failover that only moves a disk keeps its timeline, and GC stays on.
 * - The store's generation is ahead of the database's. It rises at each start, before each GC, at a clean stop and
 *   within 5 seconds of an upload, so a copy that lacks only what came since then is not seen. */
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
