#include "server/export/tensors.h"

#include "server/export/inputs.h"
#include "server/export/shelf.h"
#include "server/formats/nan_report.h"

struct row {
    const char *name;
    const char *dtype;
    const uint64_t *shape;
    uint8_t rank;
    enum nan_answer nan;
};

/* The tensors of one file. */
struct rows {
    struct row *items;
    size_t count;
};

struct listing {
    struct blobs *blobs;
    const struct files *files;
    const struct file *file;
    const json_t *report;
    struct arena *scratch;
    const struct nan_items **shards; /* by file, as they are needed */
    struct shelf_item *result;
};

static enum nan_answer chunk_holds_nan(struct listing *listing, const struct chunk *chunk)
{
    const struct file *shard = input_beside(listing->files, listing->file, chunk->path);
    if (!shard)
        return NAN_UNKNOWN;
    if (!listing->shards)
        listing->shards = ARENA_NEW(listing->scratch, const struct nan_items *, listing->files->count);
    const struct nan_items **items = &listing->shards[shard - listing->files->items];
    if (!*items) {
        AUTO_ARENA struct arena *arena = arena_new();
        *items = nan_report_items(listing->scratch, json_parse_stored(arena, shard->report));
    }
    return nan_items_at(*items, chunk->offset);
}

static enum nan_answer chunks_hold_nan(struct listing *listing, const struct tensor *tensor)
{
    enum nan_answer answer = NAN_ABSENT;
    for (size_t i = 0; i < tensor->chunk_count && answer != NAN_PRESENT; i++) {
        enum nan_answer own = chunk_holds_nan(listing, &tensor->chunks[i]);
        answer = own == NAN_ABSENT ? answer : own;
    }
    return answer;
}

static enum nan_answer holds_nan(struct listing *listing, const struct tensor *tensor, size_t index)
{
    if (!tensor->dtype)
        return NAN_UNKNOWN;
    if (tensor->dtype->nan == NAN_NEVER && tensor->dtype->block_elements == 1)
        return NAN_ABSENT;
    if (tensor->packed)
        return NAN_UNKNOWN;
    if (tensor->chunks)
        return chunks_hold_nan(listing, tensor);
    return tensor->placed && tensor->dtype->nan != NAN_NEVER ? nan_report_tensor(listing->report, index) : NAN_UNKNOWN;
}

static enum rc copy_rows(void *context, const struct file *file, const struct reading *reading, struct err *err)
{
    (void)file;
    (void)err;
    struct listing *listing = context;
    struct arena *arena = listing->result->arena;
    struct rows *rows = ARENA_NEW(arena, struct rows, 1);
    rows->items = ARENA_NEW(arena, struct row, reading->tensor_count);
    for (const struct tensor *tensor = reading->tensors; tensor; tensor = tensor->next, rows->count++) {
        size_t shape_bytes = tensor->rank * sizeof(uint64_t);
        size_t name_bytes = strlen(tensor->name) + 1;
        char *bytes = arena_alloc(arena, shape_bytes + name_bytes, 1);
        rows->items[rows->count] = (struct row){
            .shape = memcpy(bytes, tensor->shape, shape_bytes),
            .name = memcpy(bytes + shape_bytes, tensor->name, name_bytes),
            .dtype = tensor->dtype ? tensor->dtype->name : arena_strdup(arena, tensor->dtype_name),
            .rank = tensor->rank,
            .nan = holds_nan(listing, tensor, rows->count),
        };
        listing->result->bytes += sizeof(struct row) + shape_bytes + name_bytes + sizeof(uint64_t);
    }
    listing->result->value = rows;
    return RC_OK;
}

static enum rc read_rows(void *context, struct shelf_item *result, struct err *err)
{
    struct listing *listing = context;
    listing->result = result;
    return input_read(listing->blobs, listing->file, copy_rows, listing, err);
}

json_t *export_shape_to_json(const uint64_t *shape, size_t rank)
{
    json_t *sizes = json_array();
    for (size_t i = 0; i < rank; i++)
        json_array_append_new(sizes, json_integer((json_int_t)shape[i]));
    return sizes;
}

static json_t *row_to_json(const struct file *file, const struct row *row)
{
    return json_pack("{sososososo}", "file", json_from_text(file->path), "name", json_from_text(row->name), "dtype",
                     json_from_text(row->dtype), "shape", export_shape_to_json(row->shape, row->rank), "nan",
                     row->nan == NAN_UNKNOWN ? json_null() : json_boolean(row->nan == NAN_PRESENT));
}

enum rc export_tensors(struct blobs *blobs, const struct files *files, const char *glob, size_t limit,
                       struct tensor_place *place, json_t *items, struct err *err)
{
    struct digest digest = { 0 };
    bool has_digest = false;
    for (const struct file *file = files->items; file < files->items + files->count; file++) {
        int order = place->path ? strcmp(file->path, place->path) : 1;
        if (order < 0 || (glob && !text_glob(glob, file->path) && !text_equal(glob, file->path)))
            continue;
        AUTO_ARENA struct arena *scratch = arena_new();
        struct listing listing = { blobs, files, file, json_parse_stored(scratch, file->report), .scratch = scratch };
        if (!input_has_tensors(file, listing.report))
            continue;

        bool is_large = inputs_are_large(&(struct inputs){ &file, 1 });
        if (is_large && !has_digest)
            digest = inputs_digest(files);
        has_digest |= is_large;
        struct digest key = inputs_key(&digest, (const char *[]){ "tensors", file->path }, 2);
        const void *value;
        if (shelf_take(scratch, is_large ? &key : NULL, read_rows, &listing, &value, err))
            return err->code;

        const struct rows *rows = value;
        for (size_t i = order == 0 && place->index > 0 ? (size_t)place->index : 0; i < rows->count; i++) {
            if (json_array_size(items) == limit) {
                *place = (struct tensor_place){ file->path, (int64_t)i };
                return RC_OK;
            }
            json_array_append_new(items, row_to_json(file, &rows->items[i]));
        }
    }
    *place = (struct tensor_place){ 0 };
    return RC_OK;
}
