/* The files of the local cache: which exist, which was used last, and how much room they take.
 * Not thread-safe: cache.c holds its lock around every call. */
#pragma once

#include "common/err.h"

enum {
    CACHE_ID_BYTES = 16
};

#define CACHE_WHOLE UINT64_MAX /* the piece that is the entire object */

/* One file: an entire object, or one numbered chunk of it. */
struct cache_name {
    uint8_t object[CACHE_ID_BYTES];
    uint64_t piece;
};

struct cache_index;

/* Takes stock of the folder, which it makes if need be, and removes unfinished files and what does not fit. */
MUST_CHECK enum rc cache_index_open(const char *folder, uint64_t capacity_bytes, struct cache_index **out,
                                    struct err *err);
void cache_index_free(struct cache_index *index);

/* Where the file is, or is written first. The caller frees it. This call needs no lock. */
char *cache_index_path(const struct cache_index *index, const struct cache_name *name, bool unfinished);

/* Whether the file is listed. If so, it becomes the last to be evicted. */
bool cache_index_touch(struct cache_index *index, const struct cache_name *name);
bool cache_index_has_object(const struct cache_index *index, const struct cache_name *name);

/* Makes room for a file, which is then added or released. False if the room cannot be had. */
MUST_CHECK bool cache_index_reserve(struct cache_index *index, uint64_t size);
void cache_index_add(struct cache_index *index, const struct cache_name *name, uint64_t size);
void cache_index_release(struct cache_index *index, uint64_t size);

/* Removes every file of the object that `name` is a piece of. */
void cache_index_drop_object(struct cache_index *index, const struct cache_name *name);
void cache_index_drop(struct cache_index *index, const struct cache_name *name);
/* Evicts at least `wanted_bytes`, if there are that many. Returns how many went. */
uint64_t cache_index_shed(struct cache_index *index, uint64_t wanted_bytes);
