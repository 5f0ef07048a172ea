/* Brings chunks into the cache, each by one thread while the others that want it wait. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"
#include "common/log.h"
#include "common/stats.h"
#include "storage/cache.h"
#include "storage/thread_pool.h"

enum {
    FILE_MODE = 0640,
    MAX_PREFETCHES = 256,
};

STAT_COUNTER(fetched_chunks, "ckptd_cache_fills_total", "Chunks fetched from S3 into the local cache.");

struct fill {
    struct task task;
    struct cache *cache;
    struct fill *next;
    struct cache_name name;
    char *key;
    struct store_range range;
    int fd;
    bool local_trouble;
    unsigned users;
    bool ended;
    struct err failure; /* of the inner store */
};

static struct cache_name name_of(const struct cache_object *object, uint64_t piece)
{
    struct cache_name name = object->whole;
    name.piece = piece;
    return name;
}

struct store_range cache_piece_range(const struct cache_object *object, uint64_t piece)
{
    struct store_range range = { .key = object->key, .size = object->size, .length = object->size };
    if (piece != CACHE_WHOLE) {
        range.offset = piece * CACHE_CHUNK_BYTES;
        range.length = min_u64(CACHE_CHUNK_BYTES, object->size - range.offset);
    }
    return range;
}

int cache_piece_open(const struct cache_object *object, uint64_t piece)
{
    struct cache *cache = object->cache;
    struct cache_name name = name_of(object, piece);
    AUTO_FREE char *path = cache_index_path(cache->index, &name, false);
    int fd = -1;
    pthread_mutex_lock(&cache->lock);
    if (cache_index_touch(cache->index, &name)) {
        struct stat info;
        fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0 || fstat(fd, &info) != 0 || (uint64_t)info.st_size != cache_piece_range(object, piece).length) {
            cleanup_fd(&fd);
            cache_index_drop(cache->index, &name);
        }
    }
    pthread_mutex_unlock(&cache->lock);
    return fd;
}

static enum rc write_to_file(void *context, uint64_t position, const void *bytes, size_t length, struct err *err)
{
    struct fill *fill = context;
    if (atomic_load(&fill->cache->closing))
        return err_set(err, RC_IO, "the store is closing");
    fill->local_trouble = file_write_at(fill->fd, position, bytes, length, err) != RC_OK;
    return fill->local_trouble ? err->code : RC_OK;
}

static enum rc download(struct fill *fill, const char *path, struct err *err)
{
    if (atomic_load(&fill->cache->closing))
        return err_set(err, RC_IO, "the store is closing");
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, FILE_MODE);
    fill->fd = fd;
    fill->local_trouble = fd < 0;
    if (fd < 0)
        return err_errno(err, "create %s", path);
    struct store *inner = fill->cache->inner;
    return inner->ops->stream(inner, &fill->range, write_to_file, fill, err);
}

/* The functions from here to `run_fill` are called with the lock held. */

static void release(struct fill *fill)
{
    if (--fill->users)
        return;
    err_clear(&fill->failure);
    free(fill->key);
    free(fill);
}

static void end_fill(struct fill *fill, bool kept)
{
    struct cache *cache = fill->cache;
    if (kept)
        cache_index_add(cache->index, &fill->name, fill->range.length);
    else
        cache_index_release(cache->index, fill->range.length);
    struct fill **link = &cache->fills;
    while (*link != fill)
        link = &(*link)->next;
    *link = fill->next;
    fill->ended = true;
    pthread_cond_broadcast(&cache->fill_ended);
    release(fill);
}

static struct fill *find_fill(const struct cache *cache, const struct cache_name *name, size_t *out_count)
{
    *out_count = 0;
    for (struct fill *fill = cache->fills; fill; fill = fill->next, ++*out_count)
        if (fill->name.piece == name->piece && memcmp(fill->name.object, name->object, CACHE_ID_BYTES) == 0)
            return fill;
    return NULL;
}

static void run_fill(struct task *task);

/* NULL if the chunk is here already, or there is no room for it. */
static struct fill *new_fill(const struct cache_object *object, const struct cache_name *name)
{
    struct cache *cache = object->cache;
    struct store_range range = cache_piece_range(object, name->piece);
    if (cache_index_touch(cache->index, name) || !cache_index_reserve(cache->index, range.length))
        return NULL;
    struct fill *fill = xmalloc(sizeof *fill);
    *fill = (struct fill){
        .task.run = run_fill,
        .cache = cache,
        .next = cache->fills,
        .name = *name,
        .key = xstrdup(object->key),
        .range = range,
        .users = 1,
    };
    fill->range.key = fill->key;
    cache->fills = fill;
    return fill;
}

static void run_fill(struct task *task)
{
    struct fill *fill = (struct fill *)task;
    struct cache *cache = fill->cache;
    AUTO_FREE char *unfinished = cache_index_path(cache->index, &fill->name, true);
    AUTO_FREE char *path = cache_index_path(cache->index, &fill->name, false);
    bool kept = download(fill, unfinished, &fill->failure) == RC_OK && rename(unfinished, path) == 0;
    if (kept)
        stat_add(&fetched_chunks, 1);
    else
        unlink(unfinished);
    if (fill->local_trouble) {
        log_debug("reading past the cache: %s", fill->failure.message);
        err_clear(&fill->failure);
    }
    pthread_mutex_lock(&cache->lock);
    end_fill(fill, kept);
    pthread_mutex_unlock(&cache->lock);
}

enum rc cache_chunk_fetch(const struct cache_object *object, uint64_t chunk, struct err *err)
{
    struct cache *cache = object->cache;
    struct cache_name name = name_of(object, chunk);
    size_t count = 0;
    pthread_mutex_lock(&cache->lock);
    struct fill *fill = find_fill(cache, &name, &count);
    /* A prefetch that has not begun is taken over: it may be far back in the queue. */
    bool ours = !fill || thread_pool_withdraw(cache->prefetchers, &fill->task);
    if (!fill)
        fill = new_fill(object, &name);
    if (!fill) {
        pthread_mutex_unlock(&cache->lock);
        return RC_OK;
    }
    fill->users++;
    if (ours) {
        pthread_mutex_unlock(&cache->lock);
        run_fill(&fill->task);
        pthread_mutex_lock(&cache->lock);
    }
    while (!fill->ended) // NOLINT(clang-analyzer-unix.Malloc): we are one of its users
        pthread_cond_wait(&cache->fill_ended, &cache->lock);
    enum rc rc = fill->failure.code ? err_copy(err, &fill->failure) : RC_OK;
    release(fill);
    pthread_mutex_unlock(&cache->lock);
    return rc;
}

void cache_chunk_prefetch(const struct cache_object *object, uint64_t chunk)
{
    struct cache *cache = object->cache;
    struct cache_name name = name_of(object, chunk);
    size_t count = 0;
    pthread_mutex_lock(&cache->lock);
    bool wanted = !find_fill(cache, &name, &count) && count < MAX_PREFETCHES;
    struct fill *fill = wanted ? new_fill(object, &name) : NULL;
    if (fill && !thread_pool_submit(cache->prefetchers, &fill->task))
        end_fill(fill, false);
    pthread_mutex_unlock(&cache->lock);
}
