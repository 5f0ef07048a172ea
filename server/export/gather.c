#include "server/export/gather.h"

#include <stdlib.h>

#include "server/formats/readers.h"
#include "server/formats/zip.h"

enum {
    /* A tile that cuts across the way its parts lie costs a pass over them, so it is larger. */
    ALONG_TILE_BYTES = 256 << 10,
    ACROSS_TILE_BYTES = 4 << 20,
    WINDOW_BYTES = 4096,
};

struct gatherer {
    struct concat *concat;
    const struct gather *tile_of; /* NULL: the tile holds nothing */
    uint64_t tile_start;          /* in bytes of that tensor */
    uint64_t tile_length;
    uint8_t *tile;
    size_t capacity;
};

struct box {
    uint64_t corner[TENSOR_MAX_RANK];
    uint64_t shape[TENSOR_MAX_RANK];
};

static void free_tile(void *gatherer)
{
    free(((struct gatherer *)gatherer)->tile);
}

struct gatherer *gatherer_new(struct concat *concat)
{
    struct gatherer *gatherer = ARENA_NEW(concat_arena(concat), struct gatherer, 1);
    gatherer->concat = concat;
    arena_defer(concat_arena(concat), free_tile, gatherer);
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

static enum rc open_part(const struct gather *gather, struct gather_part *part, struct err *err)
{
    struct concat *concat = gather->gatherer->concat;
    struct borrowed input = { { .size = part->input_size, .read = borrowed_read }, concat, part->input };
    AUTO_READING struct reading *reading = reading_new(&input.source, NULL, err);
    bool listed = read_torch_item(reading, part->offset, part->length);
    if (reading->failed)
        return err->code;
    const struct tensor *tensor = reading->tensors;
    size_t shape_bytes = gather->rank * sizeof(uint64_t);
    if (!listed || reading->tensor_count != 1 || tensor->obstacle || tensor->dtype != gather->dtype ||
        tensor->rank != gather->rank || memcmp(tensor->shape, part->shape, shape_bytes) != 0)
        return misfit(gather, err);

    uint64_t *strides = ARENA_NEW(concat_arena(concat), uint64_t, gather->rank);
    if (tensor->strides)
        memcpy(strides, tensor->strides, shape_bytes);
    else
        shape_row_major(tensor->shape, tensor->rank, strides);
    part->offset = tensor->offset;
    part->strides = strides;
    return RC_OK;
}

static enum rc pass_header(struct concat *concat, struct gather_part *part, struct err *err)
{
    uint8_t header[ZIP_HEADER_BYTES];
    if (!part->zip_header)
        return RC_OK;
    if (concat_read_input(concat, part->input, part->zip_header, header, sizeof(header), err))
        return err->code;
    part->offset += zip_header_length(header);
    part->zip_header = 0;
    return RC_OK;
}

enum rc gather_plain(struct concat *concat, void *piece, uint64_t offset, void *out, size_t length, struct err *err)
{
    struct gather_part *part = piece;
    if (pass_header(concat, part, err))
        return err->code;
    return concat_read_input(concat, part->input, part->offset + offset, out, length, err);
}

static size_t tile_bytes(const struct gather *gather)
{
    for (size_t p = 0; p < gather->count; p++)
        if (!gather->parts[p].corner || (gather->rank > 1 && memcmp(gather->parts[p].shape + 1, gather->shape + 1,
                                                                    (gather->rank - 1) * sizeof(uint64_t)) != 0))
            return ACROSS_TILE_BYTES;
    return ALONG_TILE_BYTES;
}

/* The tile around an element: one index of the outer dimensions, a range of the next, and all of the rest. */
static struct box tile_around(const struct gather *gather, const uint64_t *strides, uint64_t element)
{
    uint64_t most = tile_bytes(gather) / gather->dtype->block_bytes;
    struct box tile = { 0 };
    for (size_t i = 0; i < gather->rank; i++) {
        uint64_t index = element / strides[i] % gather->shape[i];
        uint64_t step = max_u64(most / strides[i], 1);
        tile.corner[i] = index - index % step;
        tile.shape[i] = min_u64(step, gather->shape[i] - tile.corner[i]);
    }
    return tile;
}

static bool intersect(const struct box *tile, const struct gather_part *part, size_t rank, struct box *out)
{
    for (size_t i = 0; i < rank; i++) {
        uint64_t corner = part->corner ? part->corner[i] : 0;
        uint64_t end = min_u64(tile->corner[i] + tile->shape[i], corner + part->shape[i]);
        out->corner[i] = max_u64(tile->corner[i], corner);
        if (end <= out->corner[i])
            return false;
        out->shape[i] = end - out->corner[i];
    }
    return true;
}

static enum rc copy_runs(const struct gather *gather, const struct gather_part *part, struct runs *runs,
                         struct err *err)
{
    struct gatherer *gatherer = gather->gatherer;
    uint64_t width = gather->dtype->block_bytes;
    size_t length = runs->length * width;
    uint8_t window[WINDOW_BYTES];
    uint64_t window_start = 0;
    uint64_t window_end = 0;
    do {
        uint64_t from = part->offset + runs->from * width;
        uint8_t *to = gatherer->tile + runs->to * width;
        if (length > sizeof(window) / 8) {
            if (concat_read_input(gatherer->concat, part->input, from, to, length, err))
                return err->code;
            continue;
        }
        if (from < window_start || from + length > window_end) {
            window_start = from;
            window_end = min_u64(from + sizeof(window), part->input_size);
            if (concat_read_input(gatherer->concat, part->input, from, window, window_end - from, err))
                return err->code;
        }
        memcpy(to, window + (from - window_start), length);
    } while (runs_advance(runs));
    return RC_OK;
}

static enum rc copy_part(const struct gather *gather, struct gather_part *part, const struct box *tile,
                         uint64_t *copied, struct err *err)
{
    struct box common;
    if (!intersect(tile, part, gather->rank, &common))
        return RC_OK;
    if (part->strides ? pass_header(gather->gatherer->concat, part, err) : open_part(gather, part, err))
        return err->code;

    uint64_t tile_strides[TENSOR_MAX_RANK];
    shape_row_major(tile->shape, gather->rank, tile_strides);
    struct runs runs;
    runs_start(&runs, gather->rank, common.shape, part->strides, tile_strides);
    uint64_t elements = 1;
    for (size_t i = 0; i < gather->rank; i++) {
        runs.from += (common.corner[i] - (part->corner ? part->corner[i] : 0)) * part->strides[i];
        runs.to += (common.corner[i] - tile->corner[i]) * tile_strides[i];
        elements *= common.shape[i];
    }
    *copied += elements;
    return copy_runs(gather, part, &runs, err);
}

static enum rc fill_tile(const struct gather *gather, uint64_t offset, struct err *err)
{
    struct gatherer *gatherer = gather->gatherer;
    uint64_t width = gather->dtype->block_bytes;
    uint64_t strides[TENSOR_MAX_RANK];
    shape_row_major(gather->shape, gather->rank, strides);
    struct box tile = tile_around(gather, strides, offset / width);

    gatherer->tile_of = NULL;
    gatherer->tile_start = 0;
    gatherer->tile_length = width;
    for (size_t i = 0; i < gather->rank; i++) {
        gatherer->tile_start += tile.corner[i] * strides[i] * width;
        gatherer->tile_length *= tile.shape[i];
    }
    if (gatherer->tile_length > gatherer->capacity) {
        free(gatherer->tile);
        gatherer->capacity = gatherer->tile_length;
        gatherer->tile = xcalloc(gatherer->capacity, 1);
    }

    uint64_t copied = 0;
    for (size_t p = 0; p < gather->count; p++)
        if (copy_part(gather, &gather->parts[p], &tile, &copied, err))
            return err->code;
    if (copied * width != gatherer->tile_length)
        return misfit(gather, err);
    gatherer->tile_of = gather;
    return RC_OK;
}

enum rc gather_generate(struct concat *concat, void *piece, uint64_t offset, void *out, size_t length, struct err *err)
{
    (void)concat;
    const struct gather *gather = piece;
    const struct gatherer *gatherer = gather->gatherer;
    for (size_t done = 0; done < length;) {
        uint64_t at = offset + done;
        bool held = gatherer->tile_of == gather && at >= gatherer->tile_start &&
                    at < gatherer->tile_start + gatherer->tile_length;
        if (!held && fill_tile(gather, at, err))
            return err->code;
        size_t step = min_u64(length - done, gatherer->tile_start + gatherer->tile_length - at);
        memcpy((uint8_t *)out + done, gatherer->tile + (at - gatherer->tile_start), step);
        done += step;
    }
    return RC_OK;
}
