#include "server/export/gather.h"

#include <stdlib.h>

#include "server/formats/readers.h"
#include "server/formats/zip.h"

enum {
    /* A tile that cuts across the way its parts lie costs a pass over them, so it is larger. */
    ALONG_TILE_BYTES = 256 << 10,
    ACROSS_TILE_BYTES = 4 << 20,
    WINDOW_BYTES = 4096,
    MAX_OPENED_PARTS = 4096,
};

/* How a part's elements lie in its input. */
struct opened {
    const struct gather_part *part; /* NULL: a free slot */
    uint64_t offset;
    uint64_t strides[TENSOR_MAX_RANK];
};

struct gatherer {
    struct concat *concat;
    const struct gather *gather; /* the tensor that the rest is about */
    size_t most_tile_bytes;
    struct opened *opened; /* part N is in slot N modulo their number */
    size_t slot_count;
    uint64_t tile_start;  /* in bytes of the tensor */
    uint64_t tile_length; /* 0: the tile holds nothing */
    uint8_t *tile;
    size_t capacity;
};

struct box {
    uint64_t corner[TENSOR_MAX_RANK];
    uint64_t shape[TENSOR_MAX_RANK];
};

static void free_buffers(void *gatherer)
{
    free(((struct gatherer *)gatherer)->opened);
    free(((struct gatherer *)gatherer)->tile);
}

struct gatherer *gatherer_new(struct concat *concat)
{
    struct gatherer *gatherer = ARENA_NEW(concat_arena(concat), struct gatherer, 1);
    gatherer->concat = concat;
    arena_defer(concat_arena(concat), free_buffers, gatherer);
    return gatherer;
}

/* One of the concat's inputs, as a source. */
struct borrowed {
    struct source source;
    struct concat *concat;
    int64_t input;
};

static enum rc borrowed_read(struct source *source, uint64_t offset, void *out, size_t length, struct err *err)
{
    struct borrowed *borrowed = (struct borrowed *)source;
    return concat_read_input(borrowed->concat, borrowed->input, offset, out, length, err);
}

static enum rc misfit(const struct gather *gather, struct err *err)
{
    err_set(err, RC_NO_WEIGHTS, "the shards do not hold \"%s\" as .metadata describes it", gather->name);
    return err_hint(err, "Download the checkpoint's files as they are, from …/tar.");
}

static const uint64_t *corner_of(const struct gather *gather, size_t part)
{
    return gather->boxes + 2 * part * gather->rank;
}

static const uint64_t *shape_of(const struct gather *gather, size_t part)
{
    return corner_of(gather, part) + gather->rank;
}

static enum rc open_chunk(const struct gatherer *gatherer, size_t index, struct opened *out, struct err *err)
{
    const struct gather *gather = gatherer->gather;
    const struct gather_part *part = &gather->parts[index];
    struct borrowed input = { { .size = part->input->size, .read = borrowed_read },
                              gatherer->concat,
                              part->input->key };
    AUTO_READING struct reading *reading = reading_new(&input.source, NULL, err);
    bool listed = read_torch_item(reading, part->offset, part->length);
    if (reading->failed)
        return err->code;
    const struct tensor *tensor = reading->tensors;
    size_t shape_bytes = gather->rank * sizeof(uint64_t);
    if (!listed || reading->tensor_count != 1 || tensor->obstacle || tensor->dtype != gather->dtype ||
        tensor->rank != gather->rank || memcmp(tensor->shape, shape_of(gather, index), shape_bytes) != 0)
        return misfit(gather, err);

    if (tensor->strides)
        memcpy(out->strides, tensor->strides, shape_bytes);
    else
        shape_row_major(tensor->shape, tensor->rank, out->strides);
    out->offset = tensor->offset;
    out->part = part;
    return RC_OK;
}

enum rc gather_pass_header(struct concat *concat, int64_t key, uint64_t zip_header, uint64_t offset,
                           uint64_t *out_offset, struct err *err)
{
    uint8_t header[ZIP_HEADER_BYTES];
    if (zip_header && concat_read_input(concat, key, zip_header, header, sizeof(header), err))
        return err->code;
    *out_offset = offset + (zip_header ? zip_header_length(header) : 0);
    return RC_OK;
}

static enum rc open_view(const struct gatherer *gatherer, struct opened *out, struct err *err)
{
    const struct gather *gather = gatherer->gather;
    const struct gather_part *part = gather->parts;
    if (gather_pass_header(gatherer->concat, part->input->key, gather->zip_header, part->offset, &out->offset, err))
        return err->code;
    memcpy(out->strides, gather->strides, gather->rank * sizeof(uint64_t));
    out->part = part;
    return RC_OK;
}

static bool is_cut_across(const struct gather *gather)
{
    for (size_t p = 0; p < gather->count && gather->rank > 1; p++)
        if (memcmp(shape_of(gather, p) + 1, gather->shape + 1, (gather->rank - 1) * sizeof(uint64_t)) != 0)
            return true;
    return gather->strides != NULL;
}

/* Tiles along the parts need them one after another, and tiles across them need them all again and again. */
static void turn_to(struct gatherer *gatherer, const struct gather *gather)
{
    bool across = is_cut_across(gather);
    gatherer->gather = gather;
    gatherer->tile_length = 0;
    gatherer->most_tile_bytes = across ? ACROSS_TILE_BYTES : ALONG_TILE_BYTES;
    gatherer->slot_count = across ? min_u64(gather->count, MAX_OPENED_PARTS) : 1;
    free(gatherer->opened);
    gatherer->opened = xcalloc(gatherer->slot_count, sizeof(*gatherer->opened));
}

/* The tile around an element: one index of the outer dimensions, a range of the next, and all of the rest. */
static struct box tile_around(const struct gatherer *gatherer, const uint64_t *strides, uint64_t element)
{
    const struct gather *gather = gatherer->gather;
    uint64_t most = gatherer->most_tile_bytes / gather->dtype->block_bytes;
    struct box tile = { 0 };
    for (size_t i = 0; i < gather->rank; i++) {
        uint64_t index = element / strides[i] % gather->shape[i];
        uint64_t step = max_u64(most / strides[i], 1);
        tile.corner[i] = index - index % step;
        tile.shape[i] = min_u64(step, gather->shape[i] - tile.corner[i]);
    }
    return tile;
}

static bool intersect(const struct box *tile, const struct gather *gather, size_t part, struct box *out)
{
    for (size_t i = 0; i < gather->rank; i++) {
        uint64_t corner = corner_of(gather, part)[i];
        uint64_t end = min_u64(tile->corner[i] + tile->shape[i], corner + shape_of(gather, part)[i]);
        out->corner[i] = max_u64(tile->corner[i], corner);
        if (end <= out->corner[i])
            return false;
        out->shape[i] = end - out->corner[i];
    }
    return true;
}

static enum rc copy_runs(struct gatherer *gatherer, const struct opened *opened, struct runs *runs, struct err *err)
{
    const struct gather_input *input = opened->part->input;
    uint64_t width = gatherer->gather->dtype->block_bytes;
    size_t length = runs->length * width;
    uint8_t window[WINDOW_BYTES];
    uint64_t window_start = 0;
    uint64_t window_end = 0;
    do {
        uint64_t from = opened->offset + runs->from * width;
        uint8_t *to = gatherer->tile + runs->to * width;
        if (length > sizeof(window) / 8) {
            if (concat_read_input(gatherer->concat, input->key, from, to, length, err))
                return err->code;
            continue;
        }
        if (from < window_start || from + length > window_end) {
            window_start = from;
            window_end = min_u64(from + sizeof(window), input->size);
            if (concat_read_input(gatherer->concat, input->key, from, window, window_end - from, err))
                return err->code;
        }
        memcpy(to, window + (from - window_start), length);
    } while (runs_advance(runs));
    return RC_OK;
}

static enum rc copy_part(struct gatherer *gatherer, size_t part, const struct box *tile, uint64_t *copied,
                         struct err *err)
{
    const struct gather *gather = gatherer->gather;
    struct box common;
    if (!intersect(tile, gather, part, &common))
        return RC_OK;
    struct opened *opened = &gatherer->opened[part % gatherer->slot_count];
    if (opened->part != &gather->parts[part] &&
        (gather->strides ? open_view(gatherer, opened, err) : open_chunk(gatherer, part, opened, err)))
        return err->code;

    uint64_t tile_strides[TENSOR_MAX_RANK];
    shape_row_major(tile->shape, gather->rank, tile_strides);
    struct runs runs;
    runs_start(&runs, gather->rank, common.shape, opened->strides, tile_strides);
    uint64_t elements = 1;
    for (size_t i = 0; i < gather->rank; i++) {
        runs.from += (common.corner[i] - corner_of(gather, part)[i]) * opened->strides[i];
        runs.to += (common.corner[i] - tile->corner[i]) * tile_strides[i];
        elements *= common.shape[i];
    }
    *copied += elements;
    return copy_runs(gatherer, opened, &runs, err);
}

static enum rc fill_tile(struct gatherer *gatherer, uint64_t offset, struct err *err)
{
    const struct gather *gather = gatherer->gather;
    uint64_t width = gather->dtype->block_bytes;
    uint64_t strides[TENSOR_MAX_RANK];
    shape_row_major(gather->shape, gather->rank, strides);
    struct box tile = tile_around(gatherer, strides, offset / width);

    uint64_t length = width;
    gatherer->tile_start = 0;
    gatherer->tile_length = 0;
    for (size_t i = 0; i < gather->rank; i++) {
        gatherer->tile_start += tile.corner[i] * strides[i] * width;
        length *= tile.shape[i];
    }
    if (length > gatherer->capacity) {
        free(gatherer->tile);
        gatherer->capacity = length;
        gatherer->tile = xcalloc(gatherer->capacity, 1);
    }

    uint64_t copied = 0;
    for (size_t p = 0; p < gather->count; p++)
        if (copy_part(gatherer, p, &tile, &copied, err))
            return err->code;
    if (copied * width != length)
        return misfit(gather, err);
    gatherer->tile_length = length;
    return RC_OK;
}

enum rc gather_read(struct gatherer *gatherer, const struct gather *gather, uint64_t offset, void *out, size_t length,
                    struct err *err)
{
    if (gatherer->gather != gather)
        turn_to(gatherer, gather);
    for (size_t done = 0; done < length;) {
        uint64_t at = offset + done;
        bool held = at >= gatherer->tile_start && at < gatherer->tile_start + gatherer->tile_length;
        if (!held && fill_tile(gatherer, at, err))
            return err->code;
        size_t step = min_u64(length - done, gatherer->tile_start + gatherer->tile_length - at);
        memcpy((uint8_t *)out + done, gatherer->tile + (at - gatherer->tile_start), step);
        done += step;
    }
    return RC_OK;
}
