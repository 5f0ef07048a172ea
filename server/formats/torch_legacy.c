/* torch.save before the zip format: five pickles, then each storage as an element count and raw bytes. */
#include <inttypes.h>
#include <stdlib.h>

#include "server/formats/facts.h"
#include "server/formats/torch.h"

struct stored {
    struct storage storage;
    uint64_t offset;
};

/* A storage as the pickle names it. */
struct named {
    struct named *next;
    struct storage storage;
    char key[];
};

struct legacy {
    struct torch_file file;  /* first, so that `locate` can get back here */
    struct stored *storages; /* sorted by key */
    size_t count;
    struct named *named; /* `count` of them */
    bool has_views;
};

static int by_key(const void *a, const void *b)
{
    return strcmp(((const struct stored *)a)->storage.key, ((const struct stored *)b)->storage.key);
}

static struct stored *find(const struct legacy *legacy, const char *key)
{
    struct stored wanted = { .storage.key = key };
    return key ? bsearch(&wanted, legacy->storages, legacy->count, sizeof(wanted), by_key) : NULL;
}

static uint64_t locate_storage(struct torch_file *file, const struct storage *storage)
{
    const struct stored *stored = find((struct legacy *)file, storage->key);
    return stored && stored->storage.bytes >= storage->bytes ? stored->offset : 0;
}

static bool note_storage(void *context, const struct value *id)
{
    struct legacy *legacy = context;
    struct storage storage;
    if (!torch_storage(id, &storage))
        return true;
    legacy->has_views |= value_is(value_at(id, 5), VALUE_TUPLE);
    size_t key_bytes = strlen(storage.key) + 1;
    struct named *named = region_keep(legacy->file.reading->region, 1, sizeof(*named) + key_bytes);
    if (!named)
        return false;
    named->next = legacy->named;
    named->storage = storage;
    named->storage.key = memcpy(named->key, storage.key, key_bytes);
    legacy->named = named;
    legacy->count++;
    return true;
}

static bool sort_storages(struct legacy *legacy)
{
    struct reading *reading = legacy->file.reading;
    if (legacy->has_views)
        return reading_limit(reading, "it has storage views, as torch wrote before 0.4");
    legacy->storages = REGION_NEW(reading->region, struct stored, legacy->count);
    if (!legacy->storages)
        return reading_over_budget(reading);
    struct stored *stored = legacy->storages + legacy->count;
    for (const struct named *named = legacy->named; named; named = named->next)
        (--stored)->storage = named->storage;
    qsort(legacy->storages, legacy->count, sizeof(struct stored), by_key);
    return true;
}

static bool place_storages(struct legacy *legacy, const struct value *keys)
{
    struct reading *reading = legacy->file.reading;
    uint64_t size = reading->source->size;
    uint64_t at = reading->at;
    for (struct items items = { .of = keys }; items_next(&items);) {
        struct stored *stored = find(legacy, value_text(items.value));
        if (!stored || !stored->storage.dtype)
            return reading_limit(reading, "the size of the storage at byte %" PRIu64 " is not known here", at);
        uint64_t count;
        if (!reading_fetch(reading, at, &count, sizeof(count)) || stored->storage.bytes > size - at - sizeof(count))
            return reading_damage(reading, "it is cut short at byte %" PRIu64 ", in storage %.40s", size,
                                  stored->storage.key);
        if (count != stored->storage.count)
            return reading_damage(reading, "the storage at byte %" PRIu64 " claims %" PRIu64 " elements, not %" PRIu64,
                                  at, count, stored->storage.count);
        stored->offset = at + sizeof(count);
        at = stored->offset + stored->storage.bytes;
    }
    return at == size ||
           reading_damage(reading, "%" PRIu64 " bytes follow the last storage, at byte %" PRIu64, size - at, at);
}

void read_torch_legacy(struct reading *reading)
{
    enum {
        PROTOCOL,
        SYSTEM,
        OBJECT,
        KEYS,
        PARTS
    };
    static const char *const names[PARTS] = { "the version", "the header", "the pickle", "the list of storages" };
    /* Storages are little-endian whatever the header says: torch swaps them as it writes. */
    struct legacy legacy = { .file = { .reading = reading, .locate = locate_storage } };
    struct pickle parts[PARTS] = {
        [OBJECT] = { .hooks = { .on_persistent = note_storage, .fold = torch_fold }, .context = &legacy },
    };
    reading_set(reading, "format", "torch_legacy");
    for (size_t i = 0; i < PARTS; i++) {
        pickle_read(reading, &parts[i]);
        if (!pickle_usable(reading, &parts[i], names[i]))
            return;
    }

    if (!sort_storages(&legacy) || !place_storages(&legacy, &parts[KEYS].root))
        return;
    reading_set(reading, "checked", "structure");
    if (torch_list_tensors(&legacy.file, &parts[OBJECT].root))
        facts_note(reading, &parts[OBJECT].root, &legacy.file);
}
