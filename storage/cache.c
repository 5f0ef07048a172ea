/* The cache as a store: it keeps each committed spool, and passes all else on. */
#include "storage/cache.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/digest.h"
#include "storage/s3.h"
#include "storage/thread_pool.h"

enum {
    PREFETCH_THREADS = 16
};

struct cache_writer {
    struct store_writer writer;
    struct store_writer *inner;
    char *key;
    char *spool_path;
};

static struct store *inner_of(struct store *store)
{
    return ((struct cache *)store)->inner;
}

struct cache_object cache_object_of(struct cache *cache, const char *key, uint64_t size)
{
    struct cache_object object = { .cache = cache, .key = key, .size = size, .whole.piece = CACHE_WHOLE };
    AUTO_FREE char *full_name = xasprintf("%s/%s", cache->store.address, key);
    struct digest digest = digest_of(full_name, strlen(full_name));
    memcpy(object.whole.object, digest.bytes, CACHE_ID_BYTES);
    return object;
}

void cache_forget(const struct cache_object *object)
{
    pthread_mutex_lock(&object->cache->lock);
    cache_index_drop_object(object->cache->index, &object->whole);
    pthread_mutex_unlock(&object->cache->lock);
}

static enum rc cache_begin(struct store *store, const char *key, const char *spool_path, uint64_t size,
                           struct store_writer **out, struct err *err)
{
    struct store_writer *inner = NULL;
    if (store_begin(inner_of(store), key, spool_path, size, &inner, err))
        return err->code;
    struct cache_writer *writer = xmalloc(sizeof *writer);
    *writer = (struct cache_writer){ { store }, inner, xstrdup(key), xstrdup(spool_path) };
    *out = &writer->writer;
    return RC_OK;
}

static enum rc cache_advance(struct store_writer *writer, uint64_t filled, struct err *err)
{
    return store_advance(((struct cache_writer *)writer)->inner, filled, err);
}

static void keep_spool(const struct cache_writer *writer, uint64_t size)
{
    struct cache *cache = (struct cache *)writer->writer.store;
    struct cache_object object = cache_object_of(cache, writer->key, size);
    AUTO_FREE char *path = cache_index_path(cache->index, &object.whole, false);
    pthread_mutex_lock(&cache->lock);
    if (size && cache_index_reserve(cache->index, size)) {
        if (link(writer->spool_path, path) == 0)
            cache_index_add(cache->index, &object.whole, size);
        else
            cache_index_release(cache->index, size);
    }
    pthread_mutex_unlock(&cache->lock);
}

static enum rc cache_commit(struct store_writer *base, uint64_t size, struct err *err)
{
    const struct cache_writer *writer = (struct cache_writer *)base;
    if (store_commit(writer->inner, size, err))
        return err->code;
    keep_spool(writer, size);
    return RC_OK;
}

static void cache_writer_free(struct store_writer *base)
{
    struct cache_writer *writer = (struct cache_writer *)base;
    store_writer_free(writer->inner);
    free(writer->key);
    free(writer->spool_path);
    free(writer);
}

static enum rc cache_put(struct store *store, const char *key, const void *bytes, size_t length, bool exclusive,
                         struct err *err)
{
    return store_put(inner_of(store), key, bytes, length, exclusive, err);
}

static enum rc cache_get(struct store *store, const char *key, size_t max_bytes, struct buf *out, struct err *err)
{
    return store_get(inner_of(store), key, max_bytes, out, err);
}

static enum rc cache_remove(struct store *store, const char *key, struct err *err)
{
    struct cache_object object = cache_object_of((struct cache *)store, key, SIZE_UNKNOWN);
    cache_forget(&object);
    return store_remove(inner_of(store), key, err);
}

static enum rc cache_discard_staged(struct store *store, const char *key, struct err *err)
{
    return inner_of(store)->ops->discard_staged(inner_of(store), key, err);
}

static enum rc cache_list(struct store *store, const char *prefix, store_visit_fn *visit, void *context,
                          struct err *err)
{
    return store_list(inner_of(store), prefix, visit, context, err);
}

static uint64_t cache_shed(struct store *store, uint64_t wanted_bytes)
{
    struct cache *cache = (struct cache *)store;
    pthread_mutex_lock(&cache->lock);
    uint64_t freed = cache_index_shed(cache->index, wanted_bytes);
    pthread_mutex_unlock(&cache->lock);
    return freed;
}

static void cache_free(struct store *store)
{
    struct cache *cache = (struct cache *)store;
    atomic_store(&cache->closing, true);
    thread_pool_free(cache->prefetchers);
    cache_index_free(cache->index);
    store_free(cache->inner);
    pthread_cond_destroy(&cache->fill_ended);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

static const struct store_ops cache_ops = {
    .begin = cache_begin,
    .advance = cache_advance,
    .commit = cache_commit,
    .writer_free = cache_writer_free,
    .open = cache_open,
    .put = cache_put,
    .get = cache_get,
    .remove = cache_remove,
    .discard_staged = cache_discard_staged,
    .list = cache_list,
    .shed_cache = cache_shed,
    .free = cache_free,
};

enum rc store_open_cache(struct store *inner, const char *folder, uint64_t capacity_bytes, struct store **out,
                         struct err *err)
{
    if (!inner->ops->stream)
        return err_set(err, RC_INTERNAL, "the store %s cannot be cached", inner->address);
    struct cache_index *index = NULL;
    if (cache_index_open(folder, capacity_bytes, &index, err))
        return err->code;
    struct cache *cache = xcalloc(1, sizeof *cache);
    cache->store = (struct store){ .ops = &cache_ops, .address = inner->address };
    cache->inner = inner;
    cache->capacity_bytes = capacity_bytes;
    cache->prefetchers = thread_pool_new(PREFETCH_THREADS);
    cache->index = index;
    pthread_mutex_init(&cache->lock, NULL);
    pthread_cond_init(&cache->fill_ended, NULL);
    *out = &cache->store;
    return RC_OK;
}
