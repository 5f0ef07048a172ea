/* Store drivers: immutable bytes under a key. They move bytes and know nothing else.
 *
 * Keys:    relative, of [a-z0-9._-] and `/`; no segment starts with a dot. The caller never commits other bytes under
 *          a key it has used. Only store_put replaces an object.
 * Errors:  RC_NOT_FOUND only when the store says that the key is absent; RC_NO_SPACE; anything else is RC_IO.
 * Threads: a store is shared; a writer or source has one user at a time.
 * Crash:   an object is whole or absent. Staged leftovers are invisible, and store_abandon removes them. */
#pragma once

#include "common/buf.h"
#include "common/source.h"

struct store;
struct store_writer;

struct store_entry {
    const char *key;
    uint64_t size;
    int64_t modified_us;
};

typedef enum rc store_visit_fn(void *context, const struct store_entry *entry, struct err *err);

/* A listing can also hold what others put there, under names that are not keys. */
bool store_key_is_valid(const char *key);

/* Large objects are written from a spool file, which the caller fills from the front and removes afterwards.
 * Order: begin, advance as the spool grows, commit; always finish with writer_free. */

/* The spool exists already and keeps its path. `size` may be SIZE_UNKNOWN. */
MUST_CHECK enum rc store_begin(struct store *store, const char *key, const char *spool_path, uint64_t size,
                               struct store_writer **out, struct err *err);
/* The spool's first `filled` bytes are final: the driver may start on them. Cheap, and does not wait. */
MUST_CHECK enum rc store_advance(struct store_writer *writer, uint64_t filled, struct err *err);
/* The spool is complete at `size` bytes and will never change: the driver may keep it under another name.
 * The object is durable once this returns RC_OK. */
MUST_CHECK enum rc store_commit(struct store_writer *writer, uint64_t size, struct err *err);
/* Discards anything uncommitted. NULL is fine. */
void store_writer_free(struct store_writer *writer);

enum store_read {
    STORE_READ_CACHED, /* a local copy will do */
    STORE_READ_SAMPLE, /* as the next, but for a glance: a disk's page cache is left alone */
    STORE_READ_DIRECT, /* from the store itself, dropping any local copy that differs */
};

/* `size` is what the caller stored. Opening or reading gives RC_NOT_FOUND if the object is absent, and
 * RC_DAMAGED_BLOB if it has another size. */
MUST_CHECK enum rc store_open(struct store *store, const char *key, uint64_t size, enum store_read how,
                              struct source **out, struct err *err);

/* Small objects, never cached. A put is atomic and durable; with `exclusive`, an existing key is RC_CONFLICT. */
MUST_CHECK enum rc store_put(struct store *store, const char *key, const void *bytes, size_t length, bool exclusive,
                             struct err *err);
MUST_CHECK enum rc store_get(struct store *store, const char *key, size_t max_bytes, struct buf *out, struct err *err);

/* An absent key is RC_OK. */
MUST_CHECK enum rc store_remove(struct store *store, const char *key, struct err *err);
/* Like store_remove, for a key whose writer may have died: also discards what it had staged. */
MUST_CHECK enum rc store_abandon(struct store *store, const char *key, struct err *err);
/* Visits each object whose key starts with `prefix`, in no set order. An error from `visit` ends the walk. */
MUST_CHECK enum rc store_list(struct store *store, const char *prefix, store_visit_fn *visit, void *context,
                              struct err *err);

/* Frees local copies, least recently used first, and returns how many bytes went. */
uint64_t store_shed_cache(struct store *store, uint64_t wanted_bytes);
/* A folder or an s3:// address, without secrets. */
const char *store_address(const struct store *store);
void store_free(struct store *store);

/* Keeps each object as the file ROOT/KEY. `root` is made by the first write. */
MUST_CHECK enum rc store_open_disk(const char *root, struct store **out, struct err *err);
