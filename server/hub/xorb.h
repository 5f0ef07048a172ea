/* Xorbs: the blocks in which Xet clients send the bytes of files. A xorb is a row of chunks, each with a header of
 * 8 bytes, and each plain, LZ4, or LZ4 over the four byte planes of 32-bit numbers. Refusals are RC_BAD_CONTENT. */
#pragma once

#include "common/source.h"

enum {
    XORB_MOST_CHUNKS = 8192,
    XORB_MAX_CHUNK_BYTES = 128 << 10,
    /* 64 MiB of chunks, with their headers and whatever compression may add. */
    XORB_MAX_BYTES = 66 << 20,
};

/* Finds where each chunk starts. `offsets` has room for XORB_MOST_CHUNKS. */
MUST_CHECK enum rc xorb_index(struct source *xorb, uint32_t *offsets, size_t *out_count, struct err *err);

struct xorb_reader;
/* The arena owns it. It serves any number of xorbs, one chunk at a time. */
struct xorb_reader *xorb_reader_new(struct arena *arena);
/* Unpacks the chunk at `*offset`, and moves that on to the next. The bytes last until the next call. */
MUST_CHECK enum rc xorb_read_chunk(struct xorb_reader *reader, struct source *xorb, uint64_t *offset,
                                   const uint8_t **out, size_t *out_length, struct err *err);
