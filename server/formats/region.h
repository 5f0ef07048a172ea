/* The memory of one reading: allocation that fails past a budget, and goes back to the system when freed.
 *
 * Every region may hold REGION_OWN_BYTES, and borrows more from a pool that the process shares. One that finds the pool
 * empty waits for the turn that lets a single region grow to REGION_MAX_BYTES, so whether an allocation succeeds never
 * depends on other threads. A thread must hold one region at a time, and not while it waits for a client. */
#pragma once

#include "common/base.h"

enum {
    REGION_OWN_BYTES = 128 << 10,
    REGION_POOL_BYTES = 6 << 20,
    REGION_MAX_BYTES = 128 << 20,
};

struct region;

struct region *region_new(void);
void region_free(struct region *region);

/* Zeroed and 8-aligned; NULL past the budget. */
void *region_alloc(struct region *region, uint64_t count, size_t size);
#define REGION_NEW(region, type, count) ((type *)region_alloc(region, count, sizeof(type)))
/* A NUL-terminated copy; NULL past the budget. */
char *region_text(struct region *region, const void *bytes, size_t length);

/* The same as region_alloc, from the other end of the region, which no rewinding frees. */
void *region_keep(struct region *region, uint64_t count, size_t size);
#define REGION_KEEP(region, type, count) ((type *)region_keep(region, count, sizeof(type)))

/* Rewinding frees all that region_alloc gave since the mark. */
size_t region_mark(const struct region *region);
void region_rewind(struct region *region, size_t mark);
/* Frees everything, at both ends. */
void region_clear(struct region *region);

/* A reader that knows it will need about that much says so first. If the pool is too small for it, it waits for its
 * turn now, and so does not hold the pool that small readers need while it waits. */
void region_foresee(struct region *region, uint64_t bytes);
