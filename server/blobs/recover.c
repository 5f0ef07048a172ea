/* Gives rows to objects that the store has and the database lacks. */
#include <stdio.h>
#include <string.h>

#include "server/blobs/copy.h"
#include "server/db/keys.h"

struct found_object {
    struct leased_key key;
    struct copy *copy;
    struct blob blob;
};

static enum rc read_object(struct blobs *blobs, struct found_object *found, uint64_t size, struct err *err)
{
    AUTO_SOURCE struct source *object = NULL;
    if (store_open(blobs->config.store, found->key.text, size, STORE_READ_DIRECT, &object, err) ||
        copy_read(found->copy, object, err))
        return err->code;
    copy_finish(found->copy, &found->blob);
    return copy_inspect(found->copy, object, &found->blob, err);
}

/* The key is loose only inside this transaction, so no crash can leave it to GC. */
static enum rc publish(struct sql *sql, void *context, struct err *err)
{
    struct found_object *found = context;
    const char *key = found->key.text;
    struct strings keys = { .items = &key, .count = 1 };
    bool alive = false;
    if (db_keys_reserve(sql, found->key.lease_id, &keys, &alive, err) ||
        copy_publish(found->copy, sql, &found->blob, err))
        return err->code;
    return db_keys_forget(sql, &keys, err);
}

enum rc blobs_recover(struct blobs *blobs, struct arena *arena, const char *key, uint64_t size, struct blob *out,
                      struct err *err)
{
    if (!text_starts(key, BLOB_KEY_PREFIX) || strlen(key) >= KEY_SIZE)
        return err_set(err, RC_BAD_REQUEST, "%s is not the key of a blob", key);
    struct sql sql = blobs_sql(blobs, arena);
    struct found_object found = { 0 };
    snprintf(found.key.text, sizeof found.key.text, "%s", key);
    found.copy = copy_new(blobs, &found.key, true);
    bool failed = read_object(blobs, &found, size, err) || lease_current(blobs->lease, &found.key.lease_id, err) ||
                  db_transact(&sql, publish, &found, err);
    copy_free(found.copy);
    if (failed)
        return err->code;
    *out = found.blob;
    return RC_OK;
}
