#include "server/export/tensor_diff.h"

#include <stdlib.h>

#include "common/stats.h"
#include "server/export/distance.h"
#include "server/export/numbers.h"
#include "server/export/tensors.h"
#include "server/export/weights_file.h"

enum {
    STEP_ELEMENTS = 32 << 10,
    STEP_BYTES = STEP_ELEMENTS * NUMBER_MOST_BYTES,
};
/* Keeps a reply within the patience of proxies, and lets other callers have their turn. */
#define PAGE_READ_BYTES (4 * GIB)

STAT_COUNTER(compared_bytes, "ckptd_diff_bytes_total", "Bytes of tensors that comparisons have read.");

/* One of the two lists, and the place in it. */
struct side {
    const struct weights *weights;
    size_t index;
    char *buffer;
};

struct comparison {
    struct side ours;
    struct side theirs;
    const struct tensor_diff_page *page;
    uint64_t read_bytes;
};

/* NULL past the end. */
static const struct label *label_of(const struct side *side)
{
    const struct weights_file *file = side->weights->file;
    return side->index < file->count ? &file->labels[side->index] : NULL;
}

static const struct piece *piece_of(const struct side *side)
{
    return &side->weights->file->pieces[side->index];
}

static uint64_t size_of(const struct side *side)
{
    return piece_of(side)->end - weights_file_start(side->weights->file, side->index);
}

static struct side side_after(const struct weights *weights, const char *name, char *buffer)
{
    size_t low = 0;
    for (size_t high = weights->file->count; name && low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strverscmp(weights->file->labels[middle].name, name) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return (struct side){ weights, low, buffer };
}

enum rc tensor_diff_check_wanted(const struct tensor_diff_page *page, struct err *err)
{
    if (page->is_wanted(page->context))
        return RC_OK;
    return err_set(err, RC_BUSY, "the comparison was given up, since its client left or the server is stopping");
}

static enum rc read_step(struct comparison *comparison, const struct side *side, uint64_t offset, size_t length,
                         struct err *err)
{
    if (tensor_diff_check_wanted(comparison->page, err))
        return err->code;
    comparison->read_bytes += length;
    stat_add(&compared_bytes, (int64_t)length);
    uint64_t start = weights_file_start(side->weights->file, side->index);
    return source_read(side->weights->source, start + offset, side->buffer, length, err);
}

static bool has_numbers(const struct label *label)
{
    return !label->packed && number_kind_of(label->dtype) != NUMBER_OPAQUE;
}

static bool counts_equal(const uint64_t *a, const uint64_t *b, size_t count)
{
    return a && b ? memcmp(a, b, count * sizeof(*a)) == 0 : a == b;
}

static bool gathers_equal(const struct gather *a, const struct gather *b)
{
    if (a->count != b->count || a->zip_header != b->zip_header || !counts_equal(a->strides, b->strides, a->rank) ||
        !counts_equal(a->boxes, b->boxes, 2 * a->rank * a->count))
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (a->parts[i].input->key != b->parts[i].input->key || a->parts[i].offset != b->parts[i].offset ||
            a->parts[i].length != b->parts[i].length)
            return false;
    return true;
}

/* For tensors of one shape and dtype. Equal files are one blob, whatever their paths and projects. */
static bool share_bytes(const struct piece *a, const struct piece *b)
{
    if (a->gather || b->gather)
        return a->gather && b->gather && gathers_equal(a->gather, b->gather);
    return a->blob_id == b->blob_id && a->offset == b->offset && a->zip_header == b->zip_header;
}

/* `other` may be our own side, for the norm alone. */
static enum rc measure(struct comparison *comparison, const struct side *other, struct distance *out, struct err *err)
{
    const struct side *ours = &comparison->ours;
    const struct dtype *a = label_of(ours)->dtype;
    const struct dtype *b = label_of(other)->dtype;
    uint64_t elements = size_of(ours) / a->block_bytes;
    *out = (struct distance){ 0 };
    for (uint64_t done = 0; done < elements; done += STEP_ELEMENTS) {
        size_t count = min_u64(elements - done, STEP_ELEMENTS);
        if (read_step(comparison, ours, done * a->block_bytes, count * a->block_bytes, err) ||
            (other != ours && read_step(comparison, other, done * b->block_bytes, count * b->block_bytes, err)))
            return err->code;
        distance_add(out, a, ours->buffer, b, other->buffer, count);
    }
    return RC_OK;
}

static enum rc compare_bytes(struct comparison *comparison, bool *out_differ, struct err *err)
{
    const struct side *ours = &comparison->ours;
    const struct side *theirs = &comparison->theirs;
    *out_differ = label_of(ours)->dtype != label_of(theirs)->dtype;
    for (uint64_t done = 0; done < size_of(ours) && !*out_differ; done += STEP_BYTES) {
        size_t length = min_u64(size_of(ours) - done, STEP_BYTES);
        if (read_step(comparison, ours, done, length, err) || read_step(comparison, theirs, done, length, err))
            return err->code;
        *out_differ = memcmp(ours->buffer, theirs->buffer, length) != 0;
    }
    return RC_OK;
}

static void set_figure(json_t *item, const char *name, double value)
{
    json_object_set_new(item, name, json_from_double(value));
}

static void set_status(json_t *item, bool differs)
{
    json_object_set_new(item, "status", json_string(differs ? "changed" : "same"));
    if (differs)
        return;
    set_figure(item, "change", 0);
    set_figure(item, "max_change", 0);
}

/* For two tensors of one shape. */
static enum rc compare_pair(struct comparison *comparison, json_t *item, struct err *err)
{
    const struct label *a = label_of(&comparison->ours);
    const struct label *b = label_of(&comparison->theirs);
    struct distance distance = { 0 };
    if (a->dtype == b->dtype && share_bytes(piece_of(&comparison->ours), piece_of(&comparison->theirs))) {
        set_status(item, false);
        return RC_OK;
    }
    bool is_measured = has_numbers(a) && has_numbers(b);
    if (is_measured ? measure(comparison, &comparison->theirs, &distance, err)
                    : compare_bytes(comparison, &distance.differs, err))
        return err->code;
    set_status(item, distance.differs);
    if (is_measured) {
        set_figure(item, "norm", distance_norm(&distance));
        set_figure(item, "change", distance_change(&distance));
        set_figure(item, "max_change", distance_max_change(&distance));
    }
    return RC_OK;
}

static json_t *shape_to_json(const struct label *label)
{
    return label ? export_shape_to_json(label->shape, label->rank) : json_null();
}

/* `a` and `b` are the labels at the two places, or NULL for a side that lacks the name. */
static enum rc add_item(struct comparison *comparison, const struct label *a, const struct label *b, json_t *items,
                        struct err *err)
{
    const char *unmatched = a ? (b ? "reshaped" : "added") : "removed";
    json_t *item =
        json_pack("{s:o, s:s, s:n, s:n, s:n, s:s?, s:o, s:s?, s:o}", "name", json_from_text(a ? a->name : b->name),
                  "status", unmatched, "norm", "change", "max_change", "dtype", a ? a->dtype->name : NULL, "shape",
                  shape_to_json(a), "against_dtype", b ? b->dtype->name : NULL, "against_shape", shape_to_json(b));
    json_array_append_new(items, item);
    if (a && b && a->rank == b->rank && counts_equal(a->shape, b->shape, a->rank))
        return compare_pair(comparison, item, err);
    if (!a || !has_numbers(a))
        return RC_OK;
    struct distance distance;
    if (measure(comparison, &comparison->ours, &distance, err))
        return err->code;
    set_figure(item, "norm", distance_norm(&distance));
    return RC_OK;
}

enum rc export_tensor_diff(const struct weights *ours, const struct weights *theirs,
                           const struct tensor_diff_page *page, json_t *items, bool *out_more, struct err *err)
{
    AUTO_FREE char *buffers = xmalloc((size_t)2 * STEP_BYTES);
    struct comparison comparison = {
        .ours = side_after(ours, page->after, buffers),
        .theirs = side_after(theirs, page->after, buffers + STEP_BYTES),
        .page = page,
    };
    for (;;) {
        const struct label *a = label_of(&comparison.ours);
        const struct label *b = label_of(&comparison.theirs);
        if ((!a && !b) || json_array_size(items) == page->limit || comparison.read_bytes >= PAGE_READ_BYTES) {
            *out_more = a || b;
            return RC_OK;
        }
        int order = a && b ? strverscmp(a->name, b->name) : 0;
        a = order > 0 ? NULL : a;
        b = order < 0 ? NULL : b;
        if (add_item(&comparison, a, b, items, err))
            return err->code;
        comparison.ours.index += a != NULL;
        comparison.theirs.index += b != NULL;
    }
}
