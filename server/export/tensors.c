#include "server/export/tensors.h"

#include "server/export/inputs.h"
#include "server/formats/nan_report.h"

struct listing {
    struct arena *arena;
    const struct files *files;
    json_t **shard_reports; /* by file, as they are needed */
    const json_t *report;   /* of the file being listed */
    int64_t first;
    size_t limit;
    json_t *items;
    struct tensor_place next;
};

static enum nan_answer chunks_hold_nan(struct listing *listing, const struct file *metadata,
                                       const struct tensor *tensor)
{
    enum nan_answer answer = NAN_ABSENT;
    for (size_t i = 0; i < tensor->chunk_count && answer != NAN_PRESENT; i++) {
        const struct file *shard = input_beside(listing->files, metadata, tensor->chunks[i].path);
        json_t **report = shard ? &listing->shard_reports[shard - listing->files->items] : NULL;
        if (report && !*report)
            *report = json_parse_stored(listing->arena, shard->report);
        enum nan_answer own = nan_report_item(report ? *report : NULL, tensor->chunks[i].offset);
        answer = own == NAN_ABSENT ? answer : own;
    }
    return answer;
}

static json_t *nan_to_json(struct listing *listing, const struct file *file, const struct tensor *tensor, size_t index)
{
    enum nan_answer answer = NAN_UNKNOWN;
    if (tensor->dtype && tensor->dtype->nan == NAN_NEVER && tensor->dtype->block_elements == 1)
        answer = NAN_ABSENT;
    else if (tensor->packed)
        return json_null();
    else if (tensor->dtype && tensor->chunks)
        answer = chunks_hold_nan(listing, file, tensor);
    else if (tensor->placed && tensor->dtype && tensor->dtype->nan != NAN_NEVER)
        answer = nan_report_tensor(listing->report, index);
    return answer == NAN_UNKNOWN ? json_null() : json_boolean(answer == NAN_PRESENT);
}

static enum rc list_file(void *context, const struct file *file, const struct reading *reading, struct err *err)
{
    (void)err;
    struct listing *listing = context;
    int64_t index = 0;
    for (const struct tensor *tensor = reading->tensors; tensor; tensor = tensor->next, index++) {
        if (index < listing->first)
            continue;
        if (json_array_size(listing->items) == listing->limit) {
            listing->next = (struct tensor_place){ file->path, index };
            break;
        }
        json_t *shape = json_array();
        for (size_t i = 0; i < tensor->rank; i++)
            json_array_append_new(shape, json_integer((json_int_t)tensor->shape[i]));
        json_array_append_new(listing->items,
                              json_pack("{sososososo}", "file", json_from_text(file->path), "name",
                                        json_from_text(tensor->name), "dtype", json_from_text(tensor->dtype_name),
                                        "shape", shape, "nan", nan_to_json(listing, file, tensor, (size_t)index)));
    }
    return RC_OK;
}

enum rc export_tensors(struct blobs *blobs, const struct files *files, const char *glob, size_t limit,
                       struct tensor_place *place, json_t *items, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct listing listing = {
        .arena = arena,
        .files = files,
        .shard_reports = ARENA_NEW(arena, json_t *, files->count),
        .limit = limit,
        .items = items,
    };
    for (size_t i = 0; i < files->count && !listing.next.path; i++) {
        const struct file *file = &files->items[i];
        int order = place->path ? strcmp(file->path, place->path) : 1;
        if (order < 0 || (glob && !text_glob(glob, file->path) && !text_equal(glob, file->path)))
            continue;
        AUTO_ARENA struct arena *scratch = arena_new();
        listing.report = json_parse_stored(scratch, file->report);
        listing.first = order == 0 ? place->index : 0;
        if (input_has_tensors(file, listing.report) && input_read(blobs, file, list_file, &listing, err))
            return err->code;
    }
    *place = listing.next;
    return RC_OK;
}
