#include "server/hub/xorb.h"

#include <inttypes.h>
#include <lz4frame.h>
#include <stdlib.h>
#include <string.h>

/* Some clients end a xorb with an index of their own, which starts with this. */
#define FOOTER_MAGIC "XETBLOB"

enum {
    HEADER_BYTES = 8,
    MAX_STORED_BYTES = 2 * XORB_MAX_CHUNK_BYTES,
    PLANES = 4,
    VECTOR_BYTES = 16,
};

enum scheme {
    SCHEME_PLAIN,
    SCHEME_LZ4,
    SCHEME_LZ4_OF_PLANES,
};

struct chunk_header {
    size_t stored_bytes;
    enum scheme scheme;
    size_t plain_bytes;
    bool is_footer;
};

struct xorb_reader {
    LZ4F_dctx *lz4;
    uint8_t stored[MAX_STORED_BYTES];
    uint8_t planes[XORB_MAX_CHUNK_BYTES];
    uint8_t plain[XORB_MAX_CHUNK_BYTES];
};

static enum rc refuse(uint64_t offset, const char *fault, struct err *err)
{
    err_set(err, RC_BAD_CONTENT, "the chunk at byte %" PRIu64 " of a xorb %s", offset, fault);
    return err_hint(err, "Push again. If that fails too, set HF_HUB_DISABLE_XET=1.");
}

static size_t u24(const uint8_t *bytes)
{
    return bytes[0] | (size_t)bytes[1] << 8 | (size_t)bytes[2] << 16;
}

static enum rc read_header(struct source *xorb, uint64_t offset, struct chunk_header *out, struct err *err)
{
    uint8_t bytes[HEADER_BYTES];
    if (offset > xorb->size || xorb->size - offset < HEADER_BYTES)
        return refuse(offset, "is cut short", err);
    if (source_read(xorb, offset, bytes, sizeof bytes, err))
        return err->code;
    *out = (struct chunk_header){ u24(bytes + 1), bytes[4], u24(bytes + 5),
                                  memcmp(bytes, FOOTER_MAGIC, strlen(FOOTER_MAGIC)) == 0 };
    if (out->is_footer)
        return RC_OK;
    if (bytes[0] != 0 || bytes[4] > SCHEME_LZ4_OF_PLANES)
        return refuse(offset, "has a version or a compression that this server does not know", err);
    if (out->plain_bytes == 0 || out->plain_bytes > XORB_MAX_CHUNK_BYTES || out->stored_bytes > MAX_STORED_BYTES ||
        (out->scheme == SCHEME_PLAIN && out->stored_bytes != out->plain_bytes))
        return refuse(offset, "states an impossible length", err);
    return xorb->size - offset - HEADER_BYTES < out->stored_bytes ? refuse(offset, "is cut short", err) : RC_OK;
}

enum rc xorb_index(struct source *xorb, uint32_t *offsets, size_t *out_count, struct err *err)
{
    struct chunk_header header = { 0 };
    *out_count = 0;
    for (uint64_t offset = 0; offset < xorb->size; offset += HEADER_BYTES + header.stored_bytes) {
        if (read_header(xorb, offset, &header, err) || header.is_footer)
            return err->code;
        if (*out_count == XORB_MOST_CHUNKS)
            return refuse(offset, "is one more than a xorb may have", err);
        offsets[(*out_count)++] = (uint32_t)offset;
    }
    return RC_OK;
}

static void free_reader(void *context)
{
    struct xorb_reader *reader = context;
    LZ4F_freeDecompressionContext(reader->lz4);
    free(reader);
}

struct xorb_reader *xorb_reader_new(struct arena *arena)
{
    struct xorb_reader *reader = xmalloc(sizeof *reader);
    if (LZ4F_isError(LZ4F_createDecompressionContext(&reader->lz4, LZ4F_VERSION)))
        abort(); /* out of memory */
    arena_defer(arena, free_reader, reader);
    return reader;
}

static bool decompress(struct xorb_reader *reader, const struct chunk_header *header, uint8_t *out)
{
    size_t taken = header->stored_bytes;
    size_t made = header->plain_bytes;
    LZ4F_resetDecompressionContext(reader->lz4);
    size_t wanted =
        LZ4F_decompress(reader->lz4, out, &made, reader->stored, &taken, &(LZ4F_decompressOptions_t){ .stableDst = 1 });
    return wanted == 0 && taken == header->stored_bytes && made == header->plain_bytes;
}

/* Plane k holds the bytes k, k + 4, k + 8 and so on. */
static void interleave(const uint8_t *restrict planes, size_t length, uint8_t *restrict out)
{
    const size_t whole = length / PLANES;
    const uint8_t *plane[PLANES] = { planes };
    for (size_t k = 1; k < PLANES; k++)
        plane[k] = plane[k - 1] + whole + (k - 1 < length % PLANES);
    /* Over whole vectors, compilers make this ten times as fast. */
    const size_t even = whole / VECTOR_BYTES * VECTOR_BYTES;
    for (size_t i = 0; i < even; i++) {
        out[i * PLANES] = plane[0][i];
        out[i * PLANES + 1] = plane[1][i];
        out[i * PLANES + 2] = plane[2][i];
        out[i * PLANES + 3] = plane[3][i];
    }
    for (size_t i = even * PLANES; i < length; i++)
        out[i] = plane[i % PLANES][i / PLANES];
}

enum rc xorb_read_chunk(struct xorb_reader *reader, struct source *xorb, uint64_t *offset, const uint8_t **out,
                        size_t *out_length, struct err *err)
{
    struct chunk_header header = { 0 };
    if (read_header(xorb, *offset, &header, err))
        return err->code;
    if (header.is_footer)
        return refuse(*offset, "is not there", err);
    if (source_read(xorb, *offset + HEADER_BYTES, reader->stored, header.stored_bytes, err))
        return err->code;
    if (header.scheme != SCHEME_PLAIN &&
        !decompress(reader, &header, header.scheme == SCHEME_LZ4 ? reader->plain : reader->planes))
        return refuse(*offset, "does not unpack to the length that it states", err);
    if (header.scheme == SCHEME_LZ4_OF_PLANES)
        interleave(reader->planes, header.plain_bytes, reader->plain);
    *offset += HEADER_BYTES + header.stored_bytes;
    *out = header.scheme == SCHEME_PLAIN ? reader->stored : reader->plain;
    *out_length = header.plain_bytes;
    return RC_OK;
}
