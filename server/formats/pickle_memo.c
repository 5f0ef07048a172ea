#include "server/formats/pickle_memo.h"

#include <string.h>

bool memo_want(struct memo *memo, struct region *region, uint64_t index)
{
    uint64_t word = index / 64;
    if (word >= memo->word_count) {
        uint64_t count = word + word / 2 + 1;
        uint64_t *larger = REGION_KEEP(region, uint64_t, count);
        if (!larger)
            return false;
        if (memo->wanted)
            memcpy(larger, memo->wanted, memo->word_count * sizeof(*larger));
        memo->wanted = larger;
        memo->word_count = count;
    }
    memo->wanted[word] |= UINT64_C(1) << index % 64;
    return true;
}

bool memo_seal(struct memo *memo, struct region *region)
{
    memo->slots_before = REGION_KEEP(region, uint32_t, memo->word_count);
    if (!memo->slots_before)
        return false;
    uint32_t count = 0;
    for (size_t i = 0; i < memo->word_count; i++) {
        memo->slots_before[i] = count;
        count += (uint32_t)__builtin_popcountll(memo->wanted[i]);
    }
    memo->slots = REGION_KEEP(region, struct value, count);
    return memo->slots != NULL;
}
