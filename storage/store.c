#include "storage/driver.h"

#include <inttypes.h>
#include <string.h>

enum {
    KEY_MAX_BYTES = 512
};

/* A prefix may be empty and may end in `/`. No segment starts with a dot, which rules out `.` and `..`. */
static bool prefix_is_valid(const char *prefix)
{
    size_t length = strlen(prefix);
    return length <= KEY_MAX_BYTES && strspn(prefix, "abcdefghijklmnopqrstuvwxyz0123456789._-/") == length &&
           prefix[0] != '/' && prefix[0] != '.' && !strstr(prefix, "//") && !strstr(prefix, "/.");
}

bool store_key_is_valid(const char *key)
{
    return key[0] && prefix_is_valid(key) && key[strlen(key) - 1] != '/';
}

static enum rc check_key(const char *key, struct err *err)
{
    return store_key_is_valid(key) ? RC_OK : err_set(err, RC_INTERNAL, "'%s' is not a store key", key);
}

enum rc store_err_absent(const struct store *store, const char *key, struct err *err)
{
    return err_set(err, RC_NOT_FOUND, "%s is not in the store %s", key, store->address);
}

enum rc store_err_exists(const struct store *store, const char *key, struct err *err)
{
    return err_set(err, RC_CONFLICT, "%s is already in the store %s", key, store->address);
}

enum rc store_err_size(const char *key, uint64_t found, uint64_t expected, struct err *err)
{
    return err_set(err, RC_DAMAGED_BLOB, "the stored object %s has %" PRIu64 " bytes, not %" PRIu64, key, found,
                   expected);
}

enum rc store_begin(struct store *store, const char *key, const char *spool_path, uint64_t size,
                    struct store_writer **out, struct err *err)
{
    return check_key(key, err) ? err->code : store->ops->begin(store, key, spool_path, size, out, err);
}

enum rc store_advance(struct store_writer *writer, uint64_t filled, struct err *err)
{
    return writer->store->ops->advance(writer, filled, err);
}

enum rc store_commit(struct store_writer *writer, uint64_t size, struct err *err)
{
    return writer->store->ops->commit(writer, size, err);
}

void store_writer_free(struct store_writer *writer)
{
    if (writer)
        writer->store->ops->writer_free(writer);
}

enum rc store_open(struct store *store, const char *key, uint64_t size, enum store_read how, struct source **out,
                   struct err *err)
{
    return check_key(key, err) ? err->code : store->ops->open(store, key, size, how, out, err);
}

enum rc store_put(struct store *store, const char *key, const void *bytes, size_t length, bool exclusive,
                  struct err *err)
{
    return check_key(key, err) ? err->code : store->ops->put(store, key, bytes, length, exclusive, err);
}

enum rc store_get(struct store *store, const char *key, size_t max_bytes, struct buf *out, struct err *err)
{
    return check_key(key, err) ? err->code : store->ops->get(store, key, max_bytes, out, err);
}

enum rc store_remove(struct store *store, const char *key, struct err *err)
{
    return check_key(key, err) ? err->code : store->ops->remove(store, key, err);
}

enum rc store_abandon(struct store *store, const char *key, struct err *err)
{
    if (check_key(key, err) || store->ops->discard_staged(store, key, err))
        return err->code;
    return store->ops->remove(store, key, err);
}

enum rc store_list(struct store *store, const char *prefix, store_visit_fn *visit, void *context, struct err *err)
{
    if (!prefix_is_valid(prefix))
        return err_set(err, RC_INTERNAL, "'%s' is not a prefix of store keys", prefix);
    return store->ops->list(store, prefix, visit, context, err);
}

uint64_t store_shed_cache(struct store *store, uint64_t wanted_bytes)
{
    return store->ops->shed_cache ? store->ops->shed_cache(store, wanted_bytes) : 0;
}

const char *store_address(const struct store *store)
{
    return store->address;
}

void store_free(struct store *store)
{
    if (store)
        store->ops->free(store);
}
