#include "server/export/weights_file.h"

#include <string.h>

#include "common/json.h"
#include "common/text.h"
#include "server/export/cast.h"
#include "server/export/numbers.h"

enum {
    MAX_OPEN_FILES = 4,
    CAST_ELEMENTS = 16 << 10, /* at a time */
};

/* What one download keeps. */
struct reader {
    const struct weights_file *file;
    struct gatherer *gatherer;
    const struct piece *located; /* the last piece whose zip header was read */
    uint64_t located_at;
    char *before_cast; /* these two only if the file is cast */
    char *after_cast;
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

static enum rc refuse_overflow(const struct label *label, const struct dtype *to, double value, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    err_set(err, RC_CAST_OVERFLOW, "\"%.300s\" holds %.9g, which would be infinite in %s", label->name, value,
            to->name);
    err_detail(err, "tensor", json_from_text(label->name));
    return err_hint(err, "Ask for a dtype with a wider range or for none, or leave the tensor out with drop=%s.",
                    percent_encode(arena, label->name, false));
}

/* A range may begin or end inside an element. */
static enum rc read_cast_piece(struct concat *concat, struct reader *reader, size_t index, uint64_t offset, void *out,
                               size_t length, struct err *err)
{
    const struct label *label = &reader->file->labels[index];
    const struct dtype *to = reader->file->cast_to;
    uint64_t stored_width = label->dtype->block_bytes;
    uint64_t width = to->block_bytes;
    for (size_t done = 0; done < length;) {
        uint64_t first = (offset + done) / width;
        size_t skip = (offset + done) % width;
        size_t count = min_u64((skip + length - done + width - 1) / width, CAST_ELEMENTS);
        double culprit = 0;
        if (read_piece(concat, reader, &reader->file->pieces[index], first * stored_width, reader->before_cast,
                       count * stored_width, err))
            return err->code;
        if (!cast_values(label->dtype, to, reader->before_cast, count, reader->after_cast, &culprit))
            return refuse_overflow(label, to, culprit, err);
        size_t step = min_u64(length - done, count * width - skip);
        memcpy((char *)out + done, reader->after_cast + skip, step);
        done += step;
    }
    return RC_OK;
}

static enum rc read_tensors(struct concat *concat, void *context, uint64_t offset, void *out, size_t length,
                            struct err *err)
{
    struct reader *reader = context;
    const struct weights_file *file = reader->file;
    for (size_t done = 0; done < length;) {
        uint64_t at = offset + done;
        const struct piece *piece = piece_at(file, at);
        size_t index = (size_t)(piece - file->pieces);
        uint64_t within = at - weights_file_start(file, index);
        size_t step = min_u64(length - done, piece->end - at);
        if (file->cast_to && file->labels[index].is_cast
                ? read_cast_piece(concat, reader, index, within, (char *)out + done, step, err)
                : read_piece(concat, reader, piece, within, (char *)out + done, step, err))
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
    if (file->cast_to) {
        reader->before_cast = arena_alloc(concat_arena(concat), CAST_ELEMENTS, NUMBER_MOST_BYTES);
        reader->after_cast = arena_alloc(concat_arena(concat), CAST_ELEMENTS, file->cast_to->block_bytes);
    }
    concat_add_generated(concat, read_header, reader, file->header_length);
    concat_add_generated(concat, read_tensors, reader, file->pieces[file->count - 1].end);
    return concat_source(concat);
}
