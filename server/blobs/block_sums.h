/* Block checksums of format 1: a big-endian XXH3-64 for each block, kept in the database in pages. */
#pragma once

#include <xxhash.h>

#include "common/base.h"

enum {
    BLOCK_BYTES = 256 * 1024,
    SUM_BYTES = 8,
    PAGE_BLOCKS = 4096,
    PAGE_BYTES = PAGE_BLOCKS * SUM_BYTES,
};

bool block_sums_match(const void *block, size_t length, const uint8_t sum[SUM_BYTES]);
/* For a block that arrives in pieces. block_sums_finish makes the state ready for the next. */
XXH3_state_t *block_sums_new(void);
void block_sums_update(XXH3_state_t *state, const void *bytes, size_t length);
void block_sums_finish(XXH3_state_t *state, uint8_t out[SUM_BYTES]);
