#include "server/registry/slim_record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "server/db/checkpoints.h"
#include "server/db/files.h"
#include "server/db/slimming.h"
#include "server/registry/checkpoints.h"
#include "server/registry/file_set.h"

/* Manifests hold this too, so its members are a stored format: add, never rename. */
json_t *slim_record_new(struct arena *arena, const struct files *whole, const struct slim_plan *plan)
{
    json_t *files = json_array();
    json_t *dropped = strings_to_json(&plan->dropped);
    json_t *made = json_array();
    for (const struct file *file = whole->items; file < whole->items + whole->count; file++)
        json_array_append_new(files, json_pack("{s:s, s:I, s:s}", "path", file->path, "size", (json_int_t)file->size,
                                               "sha256", DIGEST_HEX(&file->digest)));
    for (size_t i = 0; i < plan->new_count; i++)
        json_array_append_new(made, json_string(plan->new_files[i].path));
    return arena_json(arena,
                      json_pack("{s:o, s:o, s:o, s:o, s:s?, s:o}", "at", json_from_time(clock_unix_us()), "dropped",
                                dropped, "made", made, "weights_key", json_from_text(plan->weights_key), "weights_etag",
                                plan->weights_etag, "files", files));
}

static struct strings read_paths(struct arena *arena, const json_t *list)
{
    struct strings paths = { 0 };
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_is_string(json_array_get(list, i)))
            strings_add(arena, &paths, json_string_value(json_array_get(list, i)));
    return paths;
}

/* Leaves `out` alone if it is not one. */
static bool read_digest(const char *text, struct digest *out)
{
    AUTO_ERR struct err err = { 0 };
    return text && digest_parse(text, out, &err) == RC_OK;
}

enum rc slim_record_load(struct call *call, const struct checkpoint *checkpoint, struct slim_record *out,
                         struct err *err)
{
    struct arena *arena = call->sql.arena;
    json_t *record = NULL;
    *out = (struct slim_record){ 0 };
    if (!checkpoint->slim && !checkpoint->remnant)
        return RC_OK;
    if (db_slimming_get(&call->sql, checkpoint->pk, &record, err))
        return err->code;
    if (!record)
        return checkpoint_refuse_removed(err);
    const json_t *files = json_object_get(record, "files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *item = json_array_get(files, i);
        struct file file = { .path = json_member_text(item, "path"),
                             .size = (uint64_t)json_integer_value(json_object_get(item, "size")) };
        if (file.path && read_digest(json_member_text(item, "sha256"), &file.digest))
            file_set_add(arena, &out->whole, file);
    }
    out->dropped = read_paths(arena, json_object_get(record, "dropped"));
    out->made = read_paths(arena, json_object_get(record, "made"));
    out->weights_key = json_member_text(record, "weights_key");
    out->weights_etag = json_member_text(record, "weights_etag");
    if (json_member_text(record, "at"))
        clock_parse(json_member_text(record, "at"), &out->at_us);
    return RC_OK;
}

enum rc checkpoint_find_by_id(struct call *call, int64_t project_id, const char *id, struct checkpoint *out,
                              struct err *err)
{
    struct slim_record record;
    if (db_checkpoint_by_id(&call->sql, project_id, id, out, err))
        return err->code;
    if (out->pk)
        return RC_OK;
    if (db_checkpoint_slimmed_from(&call->sql, project_id, id, out, err) || slim_record_load(call, out, &record, err))
        return err->code;
    if (!out->pk)
        return RC_OK;
    out->slimmed_to = out->id;
    out->id = id;
    out->remnant = true;
    out->slim = out->placed = false;
    out->state = STATE_TRASHED;
    out->trashed_us = record.at_us;
    out->trash_cause = "superseded";
    out->tags = (struct strings){ 0 };
    out->file_count = (int64_t)record.whole.count;
    out->size = 0;
    for (size_t i = 0; i < record.whole.count; i++)
        out->size += record.whole.items[i].size;
    return RC_OK;
}

enum rc remnant_refuse(struct call *call, const struct checkpoint *remnant, const char *what, struct err *err)
{
    struct checkpoint slim = *remnant;
    slim.id = remnant->slimmed_to;
    err_set(err, RC_SLIMMED, "checkpoint %s at step %" PRId64 " was slimmed, and %s is gone", remnant->id,
            remnant->step, what);
    err_detail(err, "slimmed_to", json_string(slim.id));
    return err_hint(
        err, "its weights.safetensors and the files that were kept can still be read; the slim checkpoint is at %s",
        checkpoint_path(call->sql.arena, &slim));
}

static bool was_dropped(const struct slim_record *record, const char *path)
{
    return strings_sorted_contain(&record->dropped, path);
}

enum rc remnant_check_path(struct call *call, const struct checkpoint *remnant, const char *path, bool *out_had,
                           struct err *err)
{
    struct slim_record record;
    if (slim_record_load(call, remnant, &record, err))
        return err->code;
    *out_had = file_set_find(&record.whole, path) != NULL;
    if (was_dropped(&record, path))
        return remnant_refuse(call, remnant, arena_printf(call->sql.arena, "'%s'", path), err);
    return RC_OK;
}

static enum rc own_files(struct call *call, const struct checkpoint *checkpoint, bool with_reports, struct files *out,
                         struct err *err)
{
    struct checkpoint slim = *checkpoint;
    if (checkpoint->remnant && checkpoint_load(call, checkpoint->pk, &slim, err))
        return err->code;
    return checkpoint_files(call, &slim, with_reports, out, err);
}

static void keep_survivors(const struct slim_record *record, struct files *files)
{
    size_t count = 0;
    for (size_t i = 0; i < files->count; i++)
        if (file_set_find(&record->whole, files->items[i].path) && !was_dropped(record, files->items[i].path))
            files->items[count++] = files->items[i];
    files->count = count;
}

enum rc checkpoint_surviving_files(struct call *call, const struct checkpoint *checkpoint, bool with_reports,
                                   struct files *out, struct err *err)
{
    struct slim_record record;
    if (own_files(call, checkpoint, with_reports, out, err) ||
        (checkpoint->remnant && slim_record_load(call, checkpoint, &record, err)))
        return err->code;
    if (checkpoint->remnant)
        keep_survivors(&record, out);
    return RC_OK;
}

enum rc checkpoint_saved_files_at(struct call *call, const struct checkpoint *checkpoint, const struct strings *paths,
                                  struct files *out, struct err *err)
{
    struct slim_record record;
    struct files present;
    if (db_files_at(&call->sql, checkpoint->pk, paths, &present, err) ||
        slim_record_load(call, checkpoint, &record, err))
        return err->code;
    *out = present;
    if (record.whole.count == 0)
        return RC_OK;
    *out = (struct files){ 0 };
    for (size_t i = 0; i < paths->count; i++) {
        const struct file *file = file_set_find(&present, paths->items[i]);
        file = file ? file : file_set_find(&record.whole, paths->items[i]);
        if (file)
            file_set_add(call->sql.arena, out, *file);
    }
    file_set_sort(out);
    return RC_OK;
}

/* A key of the file that was split now leads into one of the two that were made of it. */
static struct weights_choice choose_after_split(const struct slim_record *record, const struct files *files,
                                                struct weights_choice choice)
{
    static const char *weights[] = { SLIM_WEIGHTS_PATH };
    static const char *others[] = { SLIM_TENSORS_PATH };
    if (choice.files.count)
        return choice;
    if (text_equal(choice.key, record->weights_key))
        choice.key = NULL;
    bool is_other = choice.key && !text_equal(choice.key, ".") && file_set_find(files, SLIM_TENSORS_PATH);
    choice.files = (struct strings){ is_other ? others : weights, 1 };
    /* A cast and a list must cover all of the stored file, which is what a plain download gives. */
    choice.everything = !choice.key && (choice.dtype || choice.listed);
    return choice;
}

static bool chooses_dropped(const struct slim_record *record, const struct weights_choice *choice)
{
    for (size_t g = 0; g < choice->files.count; g++)
        for (size_t i = 0; i < record->dropped.count; i++)
            if (text_equal(choice->files.items[g], record->dropped.items[i]) ||
                text_glob(choice->files.items[g], record->dropped.items[i]))
                return true;
    return false;
}

enum rc checkpoint_weights(struct call *call, const struct checkpoint *checkpoint, const struct weights_choice *choice,
                           struct weights *out, struct err *err)
{
    struct blobs *blobs = call->registry->blobs;
    struct slim_record record;
    struct files files;
    bool is_plain = !choice->files.count && !choice->key && !choice->drop.count;
    bool is_as_saved = is_plain && !choice->dtype && !choice->listed;
    if (own_files(call, checkpoint, true, &files, err) || slim_record_load(call, checkpoint, &record, err))
        return err->code;
    const struct file *stored = record.weights_key ? file_set_find(&files, SLIM_WEIGHTS_PATH) : NULL;
    if (stored && is_as_saved) {
        *out = (struct weights){ .fingerprint = stored->digest };
        if (file_check_whole(stored, err) || blobs_open(blobs, stored->blob_id, &out->source, err))
            return err->code;
    } else if (checkpoint->remnant && !is_plain && (stored || chooses_dropped(&record, choice))) {
        return remnant_refuse(call, checkpoint, "the file that key=, file= and drop= chose from", err);
    } else {
        const struct weights_choice chosen = stored ? choose_after_split(&record, &files, *choice) : *choice;
        if (checkpoint->remnant && !stored)
            keep_survivors(&record, &files);
        if (export_weights(blobs, &files, &chosen, out, err))
            return err->code;
    }
    /* A download that was cut before the whole one went may go on. */
    if (checkpoint->remnant && is_as_saved)
        read_digest(record.weights_etag, &out->fingerprint);
    return RC_OK;
}
