/* The memory of one reading: allocation that fails past a budget, and goes back to the system when freed.
 *
 * Any number of regions may hold REGION_SMALL_BYTES. Only one in the process may hold more, so a region that outgrows
 * that waits for its turn. A thread must therefore hold one region at a time, and not while it waits for a client. */
#pragma once

#include "common/base.h"

enum {
    REGION_SMALL_BYTES = 512 << 10,
    REGION_MAX_BYTES = 24 << 20,
};

struct region;

struct region *region_new(void);
void region_free(struct region *region);

/* Zeroed and 8-aligned; NULL past the budget. */
void *region_alloc(struct region *region, uint64_t count, size_t size);
#define REGION_NEW(region, type, count) ((type *)region_alloc(region, count, sizeof(type)))
/* A NUL-terminated copy; NULL past the budget. */
char *region_text(struct region *region, const void *bytes, size_t length);

/* Rewinding frees all that was allocated since the mark. */
size_t region_mark(const struct region *region);
void region_rewind(struct region *region, size_t mark);
