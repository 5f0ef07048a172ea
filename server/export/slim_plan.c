#include "server/export/slim_plan.h"

#include <stdlib.h>

#include "server/export/inputs.h"
#include "server/export/weights.h"
#include "server/formats/leftovers.h"
#include "server/formats/readers.h"
#include "server/layouts/families.h"

struct planning {
    struct blobs *blobs;
    struct arena *arena;
    const struct files *files;
    struct slim_plan *plan;
};

struct division export_divide(struct arena *arena, const struct files *files)
{
    struct layout_file *inputs = ARENA_NEW(arena, struct layout_file, files->count);
    for (size_t i = 0; i < files->count; i++)
        inputs[i] = (struct layout_file){ files->items[i].path, files->items[i].size, files->items[i].report };
    return layouts_divide(arena, inputs, files->count);
}

/* Leaves `out->source` NULL, and the reason in `out_refusal`, if these files can never give such an export. */
static enum rc try_export(const struct planning *planning, const struct weights_choice *choice, struct weights *out,
                          const char **out_refusal, struct err *err)
{
    *out = (struct weights){ 0 };
    enum rc rc = export_weights(planning->blobs, planning->files, choice, out, err);
    if (rc == RC_OK)
        source_in_arena(planning->arena, out->source);
    if (!export_refusal_lasts(rc))
        return rc;
    *out_refusal = arena_strdup(planning->arena, err->message);
    err_clear(err);
    return RC_OK;
}

/* Empty if the choice is not clear. */
static struct inputs weights_inputs(struct arena *arena, const struct files *files)
{
    AUTO_ERR struct err ambiguous = { 0 };
    struct inputs inputs;
    return inputs_choose(arena, files, &(struct strings){ 0 }, &inputs, &ambiguous) ? (struct inputs){ 0 } : inputs;
}

/* The old id must go on giving the same weights. */
static bool same_weights_stay(const struct planning *planning, struct inputs before)
{
    struct inputs after = weights_inputs(planning->arena, &planning->plan->kept);
    bool same = before.count == after.count;
    /* One that is taken only for want of another would lose that place to a new file. */
    for (size_t i = 0; same && i < before.count; i++)
        same = text_equal(before.items[i]->path, after.items[i]->path) && !layouts_is_side_file(after.items[i]->path);
    return same || before.count == 0;
}

static enum rc read_split_file(const struct planning *planning, const struct file *file, struct leftovers *leftovers,
                               struct err *err)
{
    AUTO_SOURCE struct source *source = NULL;
    if (blobs_open(planning->blobs, file->blob_id, &source, err))
        return err->code;
    AUTO_READING struct reading *reading = reading_new(source, NULL, err);
    reading->trusted = true;
    reading->leftovers = leftovers;
    formats_read(reading);
    if (json_object_get(reading->report, "limit") || json_object_get(reading->report, "transformed"))
        leftovers->is_complete = false;
    return reading->failed ? err->code : RC_OK;
}

static enum rc read_plain_items(const struct planning *planning, const struct file *metadata,
                                struct leftovers *leftovers, struct err *err)
{
    AUTO_SOURCE struct source *source = NULL;
    const struct file *opened = NULL;
    for (const struct plain_item *item = leftovers->items; item && leftovers->is_complete; item = item->next) {
        const struct file *shard = input_beside(planning->files, metadata, item->path);
        leftovers->is_complete = shard != NULL;
        if (shard && shard != opened) {
            source_free(TAKE(source));
            opened = shard;
            if (blobs_open(planning->blobs, shard->blob_id, &source, err))
                return err->code;
        }
        if (shard && leftovers_read_item(leftovers, item, source, err))
            return err->code;
    }
    leftovers_close_items(leftovers);
    return RC_OK;
}

static void add_new_file(const struct planning *planning, const char *path, struct source *source)
{
    struct slim_plan *plan = planning->plan;
    plan->new_files[plan->new_count++] = (struct new_file){ path, source };
    for (const struct file *file = planning->files->items; file < planning->files->items + planning->files->count;
         file++)
        if (text_starts(file->path, path) && strchr("/", file->path[strlen(path)]))
            plan->why_whole =
                arena_printf(planning->arena, "splitting it would make %s, and it has that already", path);
    if (source->size >= plan->saving)
        plan->why_whole = "splitting it would save nothing";
    plan->saving -= min_u64(source->size, plan->saving);
}

static enum rc add_other_tensors(const struct planning *planning, const struct file *file, struct strings names,
                                 struct err *err)
{
    struct weights others;
    const char *path = file->path;
    strings_sort(&names);
    if (try_export(planning, &(struct weights_choice){ .files = { &path, 1 }, .only = names }, &others,
                   &planning->plan->why_whole, err))
        return err->code;
    if (others.source)
        add_new_file(planning, SLIM_TENSORS_PATH, others.source);
    return RC_OK;
}

static void free_values(void *leftovers)
{
    buf_free(&((struct leftovers *)leftovers)->values);
}

/* `weights` is NULL if they are in other files. */
static enum rc plan_split(const struct planning *planning, const struct file *file, bool is_dcp, struct source *weights,
                          struct err *err)
{
    struct slim_plan *plan = planning->plan;
    struct leftovers *leftovers = ARENA_NEW(planning->arena, struct leftovers, 1);
    *leftovers = (struct leftovers){ .arena = planning->arena, .has_weights = weights != NULL };
    arena_defer(planning->arena, free_values, leftovers);
    if (read_split_file(planning, file, leftovers, err) || (is_dcp && read_plain_items(planning, file, leftovers, err)))
        return err->code;
    const char *obstacle = leftovers->obstacle            ? leftovers->obstacle
                           : !leftovers->is_complete      ? "cannot be read in full"
                           : leftovers->optimizer_tensors ? NULL
                                                          : "holds no optimizer in the form that torch gives it";
    if (obstacle) {
        plan->why_whole = arena_printf(planning->arena, "%s %s", file->path, obstacle);
        return RC_OK;
    }
    plan->weights_key = leftovers->weights_key;
    if (weights)
        add_new_file(planning, SLIM_WEIGHTS_PATH, weights);
    buf_putc(&leftovers->values, '\n');
    add_new_file(
        planning, SLIM_VALUES_PATH,
        source_in_arena(planning->arena, source_from_memory(leftovers->values.data, leftovers->values.length)));
    return leftovers->tensors.count ? add_other_tensors(planning, file, leftovers->tensors, err) : RC_OK;
}

enum rc export_plan_slim(struct blobs *blobs, struct arena *arena, const struct files *files, struct division division,
                         struct slim_plan *out, struct err *err)
{
    const struct planning planning = { blobs, arena, files, out };
    *out = (struct slim_plan){ .why_whole = division.why_whole,
                               .kept.items = ARENA_NEW(arena, struct file, files->count) };
    if (out->why_whole)
        return RC_OK;
    bool is_dcp = false;
    for (size_t i = 0; i < files->count; i++) {
        is_dcp |= division.shares[i].fate == FATE_SHARD;
        if (division.shares[i].fate == FATE_STAYS) {
            out->kept.items[out->kept.count++] = files->items[i];
            continue;
        }
        strings_add(arena, &out->dropped, files->items[i].path);
        out->saving += files->items[i].size;
    }

    struct weights weights;
    const char *refusal = NULL;
    if (try_export(&planning, &(struct weights_choice){ 0 }, &weights, &refusal, err))
        return err->code;
    out->weights_etag = weights.source ? arena_strdup(arena, DIGEST_HEX(&weights.fingerprint)) : NULL;
    const struct file *split = division.split < files->count ? &files->items[division.split] : NULL;
    struct inputs inputs = weights_inputs(arena, files);
    bool has_weights = inputs.count == 1 && inputs.items[0] == split;
    if (split && refusal)
        out->why_whole = arena_printf(arena, "its weights cannot be stored as one file: %s", refusal);
    else if (!has_weights && !same_weights_stay(&planning, inputs))
        out->why_whole = "a part of its weights is in a file that would go";
    return split && !out->why_whole ? plan_split(&planning, split, is_dcp, has_weights ? weights.source : NULL, err)
                                    : RC_OK;
}
