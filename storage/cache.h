/* Inside the cache. An object that was written here is kept as one file, its spool. Any other is kept in chunks, each
 * fetched once however many readers want it, so a read costs what it touches and an object may exceed the cache.
 * Trouble with a local file is never an error: the bytes then come from the inner store. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "storage/cache_index.h"
#include "storage/driver.h"

#define CACHE_CHUNK_BYTES (4 * MIB)

struct cache {
    struct store store;
    struct store *inner;
    uint64_t capacity_bytes;
    struct thread_pool *prefetchers;
    atomic_bool closing;

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t fill_ended;
    struct cache_index *index;
    struct fill *fills; /* chunks on their way */
};

struct cache_object {
    struct cache *cache;
    const char *key;
    uint64_t size;
    struct cache_name whole;
};

struct cache_object cache_object_of(struct cache *cache, const char *key, uint64_t size);
void cache_forget(const struct cache_object *object);

/* cache_fill.c. A piece is a chunk's number, or CACHE_WHOLE. */

/* The bytes of the object that a piece holds. */
struct store_range cache_piece_range(const struct cache_object *object, uint64_t piece);
/* A descriptor, or -1 if the piece is not here. */
int cache_piece_open(const struct cache_object *object, uint64_t piece);
/* Returns once the chunk has been fetched, by this thread or another, or has turned out to have no room. */
MUST_CHECK enum rc cache_chunk_fetch(const struct cache_object *object, uint64_t chunk, struct err *err);
void cache_chunk_prefetch(const struct cache_object *object, uint64_t chunk);

/* cache_read.c */
enum rc cache_open(struct store *store, const char *key, uint64_t size, enum store_read how, struct source **out,
                   struct err *err);
