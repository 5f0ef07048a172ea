#include "server/blobs/strays.h"

#include <string.h>

#include "common/json.h"
#include "server/blobs/internal.h"
#include "server/db/garbage.h"

enum {
    BATCH_KEYS = 1000,
    MAX_NAMED = 100,
};

struct search {
    struct blobs *blobs;
    struct arena *arena; /* of this batch */
    struct strings keys;
    uint64_t sizes[BATCH_KEYS];
    int64_t count;
    uint64_t bytes;
    json_t *named;
};

/* Between the listing and the question, its writer or another server's GC may have removed an object of ours. */
static bool has_gone(const struct search *search, const char *key)
{
    AUTO_BUF struct buf content = { 0 };
    AUTO_ERR struct err err = { 0 };
    return text_starts(key, BLOB_KEY_PREFIX) &&
           store_get(search->blobs->config.store, key, 1, &content, &err) == RC_NOT_FOUND;
}

static enum rc check_batch(struct search *search, struct err *err)
{
    AUTO_ARENA struct arena *arena = search->arena;
    struct sql sql = blobs_sql(search->blobs, arena);
    struct strings keys = search->keys;
    search->arena = arena_new();
    search->keys = (struct strings){ 0 };
    const int64_t *places = NULL;
    size_t count = 0;
    if (db_garbage_unknown(&sql, &keys, &places, &count, err))
        return err->code;
    for (size_t i = 0; i < count; i++) {
        const char *key = keys.items[places[i]];
        if (search->count < MAX_NAMED) {
            if (has_gone(search, key))
                continue;
            json_array_append_new(search->named, json_from_text(key));
        }
        search->count++;
        search->bytes += search->sizes[places[i]];
    }
    return RC_OK;
}

static enum rc visit(void *context, const struct store_entry *entry, struct err *err)
{
    struct search *search = context;
    if (search->blobs->interrupted)
        return err_set(err, RC_BUSY, "the server is stopping");
    if (text_equal(entry->key, MARKER_KEY) || text_equal(entry->key, GENERATION_KEY) ||
        text_starts(entry->key, MANIFEST_KEY_PREFIX))
        return RC_OK;
    AUTO_JSON json_t *valid_text = json_from_text(entry->key);
    search->sizes[search->keys.count] = entry->size;
    strings_add(search->arena, &search->keys, arena_strdup(search->arena, json_string_value(valid_text)));
    return search->keys.count == BATCH_KEYS ? check_batch(search, err) : RC_OK;
}

enum rc strays_report(struct blobs *blobs, json_t *report, struct err *err)
{
    struct search search = { .blobs = blobs, .arena = arena_new(), .named = json_array() };
    bool failed = store_list(blobs->config.store, "", visit, &search, err) || check_batch(&search, err);
    arena_free(search.arena);
    json_object_set_new(report, "unknown_objects", json_integer(search.count));
    json_object_set_new(report, "unknown_bytes", json_integer((json_int_t)search.bytes));
    json_object_set_new(report, "unknown_keys", search.named);
    return failed ? err->code : RC_OK;
}
