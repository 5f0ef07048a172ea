/* A set of byte strings in the kept end of a region. Each is stored once, so equal ones have the same address.
 * Start from all zero. */
#pragma once

#include "server/formats/region.h"

struct interned {
    struct interned *next;  /* in its bucket */
    struct interned *later; /* in the order of arrival */
    union {                 /* the owner's; zero at first */
        uint64_t number;
        void *pointer;
    };
    uint32_t hash;
    uint32_t length;
    uint64_t words[]; /* `length` bytes, and a NUL */
};

struct intern_table {
    struct interned **buckets;
    size_t bucket_count;
    size_t count;
    struct interned *first;
    struct interned *last;
};

/* NULL past the budget. */
struct interned *intern_add(struct intern_table *table, struct region *region, const void *bytes, size_t length);
/* NULL if it was never added. */
struct interned *intern_find(const struct intern_table *table, const void *bytes, size_t length);

static inline const char *interned_text(const struct interned *entry)
{
    return (const char *)entry->words;
}
