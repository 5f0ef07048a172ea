/* Keeps what is costly to work out from a checkpoint's files, such as the list of 200,000 tensors, so that the next
 * page or range need not read them again, and downloads at the same time share one copy.
 *
 * Memory:  the process has one shelf, of SHELF_BYTES. Items that nobody holds make room, the longest unused first.
 * Threads: any may call. Items are made one at a time, and do not change afterwards. */
#pragma once

#include "common/arena.h"
#include "common/digest.h"
#include "common/err.h"

enum {
    SHELF_BYTES = 80 << 20
};

struct shelf_item {
    struct arena *arena; /* owns the value */
    const void *value;
    uint64_t bytes; /* about what the arena holds */
};

/* Sets `value` and `bytes`. */
typedef enum rc shelf_make_fn(void *context, struct shelf_item *item, struct err *err);

/* Finds the value under `key`, or makes it. It is held until `holder` is freed. Without a key it is made for this
 * caller alone, which is right for what is small. RC_BUSY if the items that others hold leave no room. */
MUST_CHECK enum rc shelf_take(struct arena *holder, const struct digest *key, shelf_make_fn *make, void *context,
                              const void **out_value, struct err *err);
