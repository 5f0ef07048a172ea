/* A pickle's memo. Python puts nearly every value there, and reads few of them back, so only those get a slot.
 *
 * Order: memo_want for each index that the pickle reads, memo_seal, then memo_slot. Start from all zero. It lives in
 *        the kept end of the region, and the first two calls return false past the budget. */
#pragma once

#include "server/formats/value.h"

struct memo {
    uint64_t *wanted; /* a bit for each index */
    size_t word_count;
    uint32_t *slots_before; /* for each word */
    struct value *slots;
};

bool memo_want(struct memo *memo, struct region *region, uint64_t index);
bool memo_seal(struct memo *memo, struct region *region);

/* NULL if the pickle never reads that index. */
static inline struct value *memo_slot(const struct memo *memo, uint64_t index)
{
    uint64_t word = index / 64;
    uint64_t bit = UINT64_C(1) << index % 64;
    if (word >= memo->word_count || !(memo->wanted[word] & bit))
        return NULL;
    return memo->slots + memo->slots_before[word] + __builtin_popcountll(memo->wanted[word] & (bit - 1));
}
