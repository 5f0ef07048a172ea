/* Shards: the lists by which Xet clients say how their files are put together from the chunks of xorbs. Xet's own
 * hashes serve only as names here. Refusals are RC_BAD_CONTENT. */
#pragma once

#include "common/digest.h"
#include "common/source.h"

enum {
    SHARD_MAX_BYTES = 256 << 20
};

struct shard_file {
    bool has_digest;
    struct digest digest;
    uint64_t size; /* of its terms together */
    uint32_t term_count;
    uint64_t terms_offset;
};

/* A run of chunks in one xorb. */
struct shard_term {
    char xorb[DIGEST_HEX_SIZE]; /* as in the URL that it was sent to */
    uint32_t size;
    uint32_t first_chunk;
    uint32_t end_chunk; /* past the last */
};

/* `*offset` starts as 0, and is moved on to the next file. `*out_found` is false after the last. */
MUST_CHECK enum rc shard_next_file(struct source *shard, uint64_t *offset, struct shard_file *out, bool *out_found,
                                   struct err *err);
MUST_CHECK enum rc shard_read_term(struct source *shard, const struct shard_file *file, uint32_t index,
                                   struct shard_term *out, struct err *err);
