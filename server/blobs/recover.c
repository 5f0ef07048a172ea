/* Gives rows to objects that the store has and the database lacks. */
#include <stdio.h>
#include <string.h>

#include "server/blobs/copy.h"
#include "server/db/keys.h"

struct import {
    struct leased_key key;
    struct copy *copy;
    struct blob blob;
};

static enum rc read_object(struct blobs *blobs, struct import *import, uint64_t size, struct err *err)
{
    AUTO_SOURCE struct source *object = NULL;
    if (store_open(blobs->config.store, import->key.text, size, STORE_READ_DIRECT, &object, err) ||
        copy_read(import->copy, object, err))
        return err->code;
    copy_finish(import->copy, &import->blob);
    return copy_inspect(import->copy, object, &import->blob, err);
}

/* The key is loose only inside this transaction, so no crash can leave it to GC. */
static enum rc publish(struct sql *sql, void *context, struct err *err)
{
    struct import *import = context;
    const char *key = import->key.text;
    struct strings keys = { .items = &key, .count = 1 };
    bool alive = false;
    if (db_keys_reserve(sql, import->key.lease_id, &keys, &alive, err) ||
        copy_publish(import->copy, sql, &import->blob, err))
        return err->code;
    return db_keys_forget(sql, &keys, err);
}

enum rc blobs_import(struct blobs *blobs, struct arena *arena, const char *key, uint64_t size, struct blob *out,
                     struct err *err)
{
    if (!text_starts(key, BLOB_KEY_PREFIX) || strlen(key) >= KEY_SIZE)
        return err_set(err, RC_BAD_REQUEST, "%s is not the key of a blob", key);
    struct sql sql = blobs_sql(blobs, arena);
    struct import import = { 0 };
    snprintf(import.key.text, sizeof import.key.text, "%s", key);
    import.copy = copy_new(blobs, &import.key, true);
    bool failed = read_object(blobs, &import, size, err) || lease_current(blobs->lease, &import.key.lease_id, err) ||
                  db_transact(&sql, publish, &import, err);
    copy_free(import.copy);
    if (failed)
        return err->code;
    *out = import.blob;
    return RC_OK;
}

enum rc blobs_grant(struct sql *sql, const char *owner, int64_t blob_id, struct err *err)
{
    return db_blob_add_owner(sql, blob_id, owner, false, 0, 0, err);
}
