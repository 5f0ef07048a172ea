#include "server/formats/intern.h"

#include <string.h>
#include <xxhash.h>

enum {
    FIRST_BUCKETS = 16
};

/* The seed is an address that the file's author cannot know, so no file can put all its strings in one bucket. */
static uint32_t hash_of(const struct intern_table *table, const void *bytes, size_t length)
{
    return (uint32_t)XXH3_64bits_withSeed(bytes, length, (uintptr_t)table);
}

static struct interned *find(const struct intern_table *table, uint32_t hash, const void *bytes, size_t length)
{
    struct interned *entry = table->buckets ? table->buckets[hash & (table->bucket_count - 1)] : NULL;
    while (entry && (entry->hash != hash || entry->length != length || memcmp(entry->words, bytes, length) != 0))
        entry = entry->next;
    return entry;
}

static void put_in_bucket(struct intern_table *table, struct interned *entry)
{
    struct interned **bucket = &table->buckets[entry->hash & (table->bucket_count - 1)];
    entry->next = *bucket;
    *bucket = entry;
}

static bool grow(struct intern_table *table, struct region *region)
{
    size_t count = max_u64(2 * table->bucket_count, FIRST_BUCKETS);
    struct interned **buckets = REGION_KEEP(region, struct interned *, count);
    if (!buckets)
        return false;
    table->buckets = buckets;
    table->bucket_count = count;
    for (struct interned *entry = table->first; entry; entry = entry->later)
        put_in_bucket(table, entry);
    return true;
}

struct interned *intern_add(struct intern_table *table, struct region *region, const void *bytes, size_t length)
{
    uint32_t hash = hash_of(table, bytes, length);
    struct interned *entry = find(table, hash, bytes, length);
    if (entry)
        return entry;
    if (table->count == table->bucket_count && !grow(table, region))
        return NULL;
    entry = region_keep(region, 1, sizeof(*entry) + length + 1);
    if (!entry)
        return NULL;
    entry->hash = hash;
    entry->length = (uint32_t)length;
    memcpy(entry->words, bytes, length);
    put_in_bucket(table, entry);
    *(table->last ? &table->last->later : &table->first) = entry;
    table->last = entry;
    table->count++;
    return entry;
}

struct interned *intern_find(const struct intern_table *table, const void *bytes, size_t length)
{
    return find(table, hash_of(table, bytes, length), bytes, length);
}
