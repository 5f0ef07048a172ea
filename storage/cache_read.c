/* Sources that read through the cache, or past it. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "common/stats.h"
#include "storage/cache.h"

#define COMPARE_BYTES (64 * KIB)

enum {
    MOST_AHEAD = 8,  /* chunks */
    AHEAD_SHARE = 8, /* one reader's prefetches take at most an eighth of the cache */
};

STAT_COUNTER(local_bytes, "ckptd_cache_read_bytes_total", "Bytes read from the local cache of the S3 store.");

struct cache_source {
    struct source source;
    struct cache_object object;
    char *key;
    struct source *inner;
    int fd; /* of `piece`, or -1 */
    uint64_t piece;
    uint64_t next_chunk; /* what a reader that goes forward wants next */
    uint64_t streak;     /* how many chunks it has entered in order */
};

static void switch_piece(struct cache_source *source, uint64_t piece)
{
    cleanup_fd(&source->fd);
    source->piece = piece;
    source->fd = cache_piece_open(&source->object, piece);
}

/* A reader that stays within one chunk fetches nothing more. One that goes on gets further ahead with each. */
static void read_ahead(struct cache_source *source, uint64_t chunk)
{
    source->streak = chunk == source->next_chunk && chunk > 0 ? source->streak + 1 : 0;
    source->next_chunk = chunk + 1;
    uint64_t affordable = source->object.cache->capacity_bytes / AHEAD_SHARE / CACHE_CHUNK_BYTES;
    uint64_t last = chunk + min_u64(2 * source->streak, min_u64(MOST_AHEAD, affordable));
    for (uint64_t next = chunk + 1; next <= last && next * CACHE_CHUNK_BYTES < source->object.size; next++)
        cache_chunk_prefetch(&source->object, next);
}

static enum rc enter_chunk(struct cache_source *source, uint64_t chunk, struct err *err)
{
    switch_piece(source, chunk);
    read_ahead(source, chunk);
    if (source->fd >= 0)
        return RC_OK;
    if (cache_chunk_fetch(&source->object, chunk, err)) {
        source->piece = CACHE_WHOLE; /* so that the next read tries again */
        return err->code;
    }
    switch_piece(source, chunk);
    return RC_OK;
}

static bool holds_whole(const struct cache_source *source)
{
    return source->piece == CACHE_WHOLE && source->fd >= 0;
}

static bool read_local(const struct cache_source *source, uint64_t offset, void *out, size_t length)
{
    AUTO_ERR struct err ignored = { 0 };
    uint64_t start = cache_piece_range(&source->object, source->piece).offset;
    return file_read_at(source->fd, offset - start, out, length, &ignored) == RC_OK;
}

static void forget(struct cache_source *source)
{
    cache_forget(&source->object);
    switch_piece(source, CACHE_WHOLE);
}

static size_t within_chunk(uint64_t offset, size_t length)
{
    return min_u64(length, CACHE_CHUNK_BYTES - offset % CACHE_CHUNK_BYTES);
}

static enum rc read_within_chunk(struct cache_source *source, uint64_t offset, void *out, size_t length,
                                 struct err *err)
{
    uint64_t chunk = offset / CACHE_CHUNK_BYTES;
    if (!holds_whole(source) && source->piece != chunk && enter_chunk(source, chunk, err))
        return err->code;
    if (source->fd >= 0) {
        if (read_local(source, offset, out, length)) {
            stat_add(&local_bytes, (int64_t)length);
            return RC_OK;
        }
        forget(source);
    }
    return source_read(source->inner, offset, out, length, err);
}

static enum rc read_cached(struct source *base, uint64_t offset, void *out, size_t length, struct err *err)
{
    for (size_t done = 0, step = 0; done < length; done += step) {
        step = within_chunk(offset + done, length - done);
        if (read_within_chunk((struct cache_source *)base, offset + done, (char *)out + done, step, err))
            return err->code;
    }
    return RC_OK;
}

static bool local_copy_differs(struct cache_source *source, uint64_t offset, const char *truth, size_t length)
{
    AUTO_FREE char *local = xmalloc(COMPARE_BYTES);
    for (size_t done = 0, step = 0; done < length; done += step) {
        step = within_chunk(offset + done, min_u64(length - done, COMPARE_BYTES));
        uint64_t chunk = (offset + done) / CACHE_CHUNK_BYTES;
        if (!holds_whole(source) && source->piece != chunk)
            switch_piece(source, chunk);
        if (source->fd >= 0 &&
            (!read_local(source, offset + done, local, step) || memcmp(local, truth + done, step) != 0))
            return true;
    }
    return false;
}

static enum rc read_direct(struct source *base, uint64_t offset, void *out, size_t length, struct err *err)
{
    struct cache_source *source = (struct cache_source *)base;
    enum rc rc = source_read(source->inner, offset, out, length, err);
    if (rc == RC_NOT_FOUND || rc == RC_DAMAGED_BLOB || (rc == RC_OK && local_copy_differs(source, offset, out, length)))
        forget(source);
    return rc;
}

static void source_destroy(struct source *base)
{
    struct cache_source *source = (struct cache_source *)base;
    cleanup_fd(&source->fd);
    source_free(source->inner);
    free(source->key);
    free(source);
}

/* A caller can refuse in good order only before it has begun to send, so a cold object is looked for now. */
static enum rc check_present(struct cache_source *source, struct err *err)
{
    struct cache *cache = source->object.cache;
    pthread_mutex_lock(&cache->lock);
    bool known = cache_index_has_object(cache->index, &source->object.whole);
    pthread_mutex_unlock(&cache->lock);
    if (known || source->object.size == 0)
        return RC_OK;
    if (source->object.size <= CACHE_CHUNK_BYTES)
        return enter_chunk(source, 0, err);
    struct store_range probe = { .key = source->key, .size = source->object.size };
    return cache->inner->ops->stream(cache->inner, &probe, NULL, NULL, err);
}

enum rc cache_open(struct store *store, const char *key, uint64_t size, enum store_read how, struct source **out,
                   struct err *err)
{
    struct cache *cache = (struct cache *)store;
    bool direct = how != STORE_READ_CACHED;
    struct cache_source *source = xmalloc(sizeof *source);
    *source = (struct cache_source){
        .source = { .size = size, .read = direct ? read_direct : read_cached, .free = source_destroy },
        .key = xstrdup(key),
        .fd = -1,
    };
    source->object = cache_object_of(cache, source->key, size);
    switch_piece(source, CACHE_WHOLE);
    if (store_open(cache->inner, key, size, how, &source->inner, err) || (!direct && check_present(source, err))) {
        source_destroy(&source->source);
        return err->code;
    }
    *out = &source->source;
    return RC_OK;
}
