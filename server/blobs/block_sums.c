#include "server/blobs/block_sums.h"

#include <stdlib.h>
#include <string.h>

/* Some builds of libxxhash have these twins, which use the widest vectors that the CPU has. */
XXH64_hash_t XXH3_64bits_dispatch(const void *input, size_t length) __attribute__((weak));
XXH_errorcode XXH3_64bits_update_dispatch(XXH3_state_t *state, const void *input, size_t length) __attribute__((weak));

static void encode(XXH64_hash_t hash, uint8_t out[SUM_BYTES])
{
    XXH64_canonical_t canonical;
    XXH64_canonicalFromHash(&canonical, hash);
    memcpy(out, canonical.digest, SUM_BYTES);
}

bool block_sums_match(const void *block, size_t length, const uint8_t sum[SUM_BYTES])
{
    uint8_t actual[SUM_BYTES];
    encode(XXH3_64bits_dispatch ? XXH3_64bits_dispatch(block, length) : XXH3_64bits(block, length), actual);
    return memcmp(actual, sum, SUM_BYTES) == 0;
}

XXH3_state_t *block_sums_new(void)
{
    XXH3_state_t *state = XXH3_createState();
    if (!state)
        abort();
    XXH3_64bits_reset(state);
    return state;
}

void block_sums_update(XXH3_state_t *state, const void *bytes, size_t length)
{
    if (XXH3_64bits_update_dispatch)
        XXH3_64bits_update_dispatch(state, bytes, length);
    else
        XXH3_64bits_update(state, bytes, length);
}

void block_sums_finish(XXH3_state_t *state, uint8_t out[SUM_BYTES])
{
    encode(XXH3_64bits_digest(state), out);
    XXH3_64bits_reset(state);
}
