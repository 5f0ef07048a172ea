#include "server/export/weights_file.h"

#include <string.h>

enum {
    MAX_OPEN_FILES = 4
};

/* What one download keeps. */
struct reader {
    const struct weights_file *file;
    struct gatherer *gatherer;
    const struct piece *located; /* the last piece whose zip header was read */
    uint64_t located_at;
};

static enum rc open_blob(void *blobs, int64_t blob_id, struct source **out, struct err *err)
{
    return blobs_open(blobs, blob_id, out, err);
}

static enum rc read_header(struct concat *concat, void *context, uint64_t offset, void *out, size_t length,
                           struct err *err)
{
    (void)concat;
    (void)err;
    memcpy(out, ((const struct reader *)context)->file->header + offset, length);
    return RC_OK;
}

static const struct piece *piece_at(const struct weights_file *file, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = file->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (file->pieces[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return &file->pieces[low];
}

static enum rc read_piece(struct concat *concat, struct reader *reader, const struct piece *piece, uint64_t offset,
                          void *out, size_t length, struct err *err)
{
    if (piece->gather)
        return gather_read(reader->gatherer, piece->gather, offset, out, length, err);
    if (reader->located != piece &&
        gather_pass_header(concat, piece->blob_id, piece->zip_header, piece->offset, &reader->located_at, err))
        return err->code;
    reader->located = piece;
    return concat_read_input(concat, piece->blob_id, reader->located_at + offset, out, length, err);
}

static enum rc read_tensors(struct concat *concat, void *context, uint64_t offset, void *out, size_t length,
                            struct err *err)
{
    struct reader *reader = context;
    for (size_t done = 0; done < length;) {
        uint64_t at = offset + done;
        const struct piece *piece = piece_at(reader->file, at);
        uint64_t start = piece == reader->file->pieces ? 0 : piece[-1].end;
        size_t step = min_u64(length - done, piece->end - at);
        if (read_piece(concat, reader, piece, at - start, (char *)out + done, step, err))
            return err->code;
        done += step;
    }
    return RC_OK;
}

static void free_holder(void *holder)
{
    arena_free(holder);
}

struct source *weights_file_open(struct blobs *blobs, const struct weights_file *file, struct arena *holder)
{
    struct concat *concat = concat_new(open_blob, blobs, MAX_OPEN_FILES);
    arena_defer(concat_arena(concat), free_holder, holder);
    struct reader *reader = ARENA_NEW(concat_arena(concat), struct reader, 1);
    *reader = (struct reader){ .file = file, .gatherer = gatherer_new(concat) };
    concat_add_generated(concat, read_header, reader, file->header_length);
    concat_add_generated(concat, read_tensors, reader, file->pieces[file->count - 1].end);
    return concat_source(concat);
}
