#include "server/export/shelf.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    LEAST_ITEM_BYTES = 64 << 10 /* keeps the list short */
};

struct entry {
    struct entry *next;
    struct digest key;
    struct shelf_item item;
    size_t holders;
};

static pthread_mutex_t making = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards these two, and each entry's `next` and `holders` */
static struct entry *entries;                            /* the one that was taken last comes last */
static uint64_t total_bytes;

static void append(struct entry *entry)
{
    struct entry **link = &entries;
    while (*link)
        link = &(*link)->next;
    entry->next = NULL;
    *link = entry;
}

static struct entry *hold(const struct digest *key)
{
    pthread_mutex_lock(&lock);
    struct entry **link = &entries;
    while (*link && !digest_equal(&(*link)->key, key))
        link = &(*link)->next;
    struct entry *entry = *link;
    if (entry) {
        *link = entry->next;
        append(entry);
        entry->holders++;
    }
    pthread_mutex_unlock(&lock);
    return entry;
}

static void let_go(void *entry)
{
    pthread_mutex_lock(&lock);
    ((struct entry *)entry)->holders--;
    pthread_mutex_unlock(&lock);
}

/* False if the items that are held leave less than that free. Only the maker calls it, so the room stays. */
static bool clear_room(uint64_t bytes)
{
    pthread_mutex_lock(&lock);
    for (struct entry **link = &entries; *link && total_bytes + bytes > SHELF_BYTES;) {
        struct entry *entry = *link;
        if (entry->holders > 0) {
            link = &entry->next;
            continue;
        }
        *link = entry->next;
        total_bytes -= entry->item.bytes;
        arena_free(entry->item.arena);
        free(entry);
    }
    bool fits = total_bytes + bytes <= SHELF_BYTES;
    pthread_mutex_unlock(&lock);
    return fits;
}

static enum rc make_entry(const struct digest *key, shelf_make_fn *make, void *context, struct entry **out,
                          struct err *err)
{
    /* The item takes memory before its size is known. */
    (void)clear_room(SHELF_BYTES / 2);
    AUTO_ARENA struct arena *arena = arena_new();
    struct shelf_item item = { .arena = arena };
    if (make(context, &item, err))
        return err->code;
    item.bytes = min_u64(max_u64(item.bytes, LEAST_ITEM_BYTES), SHELF_BYTES);
    if (!clear_room(item.bytes)) {
        err_set(err, RC_BUSY, "the server is already exporting as many very large checkpoints as its memory allows");
        return err_hint(err, "Ask again when one of those downloads has ended.");
    }
    item.arena = TAKE(arena);
    struct entry *entry = xmalloc(sizeof(*entry));
    *entry = (struct entry){ .key = *key, .item = item, .holders = 1 };
    pthread_mutex_lock(&lock);
    append(entry);
    total_bytes += item.bytes;
    pthread_mutex_unlock(&lock);
    *out = entry;
    return RC_OK;
}

enum rc shelf_take(struct arena *holder, const struct digest *key, shelf_make_fn *make, void *context,
                   const void **out_value, struct err *err)
{
    if (!key) {
        struct shelf_item item = { .arena = holder };
        if (make(context, &item, err))
            return err->code;
        *out_value = item.value;
        return RC_OK;
    }
    struct entry *entry = hold(key);
    if (!entry) {
        pthread_mutex_lock(&making);
        entry = hold(key);
        enum rc rc = entry ? RC_OK : make_entry(key, make, context, &entry, err);
        pthread_mutex_unlock(&making);
        if (!entry)
            return rc;
    }
    arena_defer(holder, let_go, entry);
    *out_value = entry->item.value;
    return RC_OK;
}
