/* What the recovery commands share: listing a store, working on many objects at once, and copying blobs. */
#pragma once

#include "common/parallel.h"
#include "server/db/inventory.h"
#include "server/recovery/recovery.h"

/* A store's objects under one prefix, sorted by key. What is not named like a key is left out. */
struct listing {
    struct store_entry *items;
    size_t count;
};

MUST_CHECK enum rc listing_take(struct store *store, struct arena *arena, const char *prefix, struct listing *out,
                                struct err *err);
const struct store_entry *listing_find(const struct listing *listing, const char *key);
/* Removes the store's blobs that are not in the inventory. */
MUST_CHECK enum rc objects_prune(struct store *store, const struct inventory *inventory, struct err *err);

/* A small object's text, in the arena; NULL if it is absent. */
MUST_CHECK enum rc object_text(struct store *store, struct arena *arena, const char *key, const char **out,
                               struct err *err);

/* parallel_for on a few threads, with its progress in the log. */
MUST_CHECK enum rc objects_each(size_t count, parallel_fn *work, void *context, struct err *err);

struct copy_plan {
    const struct inventory *inventory;
    struct store *from;
    struct store *to;
    /* Objects pass through files here. NULL if `from` is on disk and `to` may read its files where they are. */
    const char *spool_dir;
    bool may_vanish; /* GC is running on `from`, so an absent object is no damage */
    FILE *out;
};

/* Gives `to` each blob that it lacks. A copy is kept only if it has the blob's SHA-256; those that cannot be
 * made are named on `out` and counted, unless the inventory has them as damaged. */
MUST_CHECK enum rc objects_copy(const struct copy_plan *plan, size_t *out_bad_count, struct err *err);
