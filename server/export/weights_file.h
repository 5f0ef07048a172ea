/* A safetensors file that is described and not stored: its header, and where the bytes of each tensor come from.
 * The description never changes, so any number of downloads can share it. */
#pragma once

#include "server/blobs/blobs.h"
#include "server/export/gather.h"

/* One tensor. It starts where the one before it ends. */
struct piece {
    uint64_t end;                /* counted from the end of the header */
    const struct gather *gather; /* NULL if it is one range of a blob, as the rest then says */
    int64_t blob_id;
    uint64_t offset;
    uint64_t zip_header; /* as in struct tensor */
};

/* What a piece is, as it is stored. */
struct label {
    const char *name;
    const struct dtype *dtype;
    const uint64_t *shape;
    uint8_t rank;
    bool packed;  /* as in struct tensor */
    bool is_cast; /* the file has it in `cast_to` */
};

struct weights_file {
    const char *header;
    size_t header_length;
    const struct piece *pieces;
    size_t count; /* at least one */
    struct digest fingerprint;
    const struct label *labels; /* one for each piece; NULL unless the file is cast or listed */
    const struct dtype *cast_to;
    bool can_overflow; /* a read may then be RC_CAST_OVERFLOW */
};

/* Counted from the end of the header. */
static inline uint64_t weights_file_start(const struct weights_file *file, size_t index)
{
    return index ? file->pieces[index - 1].end : 0;
}

/* The source takes over `holder`, which must keep `file` alive. */
struct source *weights_file_open(struct blobs *blobs, const struct weights_file *file, struct arena *holder);
