#include "server/registry/save_stored.h"

#include <inttypes.h>

#include "common/names.h"
#include "server/registry/checkpoints.h"
#include "server/registry/file_set.h"
#include "server/registry/intake.h"
#include "server/registry/slim_record.h"

/* Gives each file its blob and its size. `blobs[i]` is for file i. */
static enum rc reserve_blobs(struct call *call, const struct project *project, struct files *files, struct blob *blobs,
                             struct err *err)
{
    struct arena *arena = call->sql.arena;
    if (blobs_reserve(&call->sql, project_owner(arena, project), file_set_digests(arena, files), files->count, blobs,
                      err) ||
        files_check_stored(files, blobs, err))
        return err->code;

    for (size_t i = 0; i < files->count; i++) {
        struct file *file = &files->items[i];
        const struct blob *blob = &blobs[i];
        if (file->size != SIZE_UNKNOWN && file->size != blob->size) {
            err_set(err, RC_BAD_CONTENT, "'%s' is listed with %" PRIu64 " bytes, but its digest names %" PRIu64,
                    file->path, file->size, blob->size);
            return err_hint(err, "hash the file again, once it is completely written");
        }
        file->blob_id = blob->id;
        file->size = blob->size;
    }
    return RC_OK;
}

enum rc stored_files_check(struct call *call, const struct files *files, struct blob *blobs, struct err *err)
{
    if (files_check_stored(files, blobs, err) || blobs_probe(call->registry->blobs, blobs, files->count, err) ||
        files_check_stored(files, blobs, err))
        return err->code;
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].checked && blob_inspect_and_judge(call, &blobs[i], files->items[i].path, err))
            return err->code;
    return RC_OK;
}

enum rc stored_files_find(struct call *call, const struct project *project, struct files *files, struct err *err)
{
    struct blob *blobs = ARENA_NEW(call->sql.arena, struct blob, files->count);
    return reserve_blobs(call, project, files, blobs, err) ? err->code : stored_files_check(call, files, blobs, err);
}

static enum rc save_by_digest(struct call *call, const struct save *save, struct files *files, struct saved *out,
                              struct err *err)
{
    if (save_check(call, save, files, true, err) || stored_files_find(call, &save->run.project, files, err))
        return err->code;
    return save_files(call, save, staged_from_files(call->sql.arena, files, false), out, err);
}

enum rc save_listed(struct call *call, const struct save_request *request, struct files *files, struct saved *out,
                    struct err *err)
{
    struct save save;
    if (file_set_check_count(call->registry, files->count, err))
        return err->code;
    for (struct file *file = files->items; file < files->items + files->count; file++) {
        file->checked = request->check;
        if (path_check(file->path, call->registry->max_path_bytes, err))
            return err->code;
    }
    if (file_set_settle(call->sql.arena, files, err) || save_begin(call, request, &save, err))
        return err->code;
    return save_by_digest(call, &save, files, out, err);
}

static void inherit_marks(struct arena *arena, const struct checkpoint *source, struct save_marks *marks)
{
    const struct checkpoint sent = { .metrics = marks->metrics };
    size_t most = source->metrics.count + sent.metrics.count;
    struct metrics all = { ARENA_NEW(arena, const char *, most), ARENA_NEW(arena, double, most), 0 };
    for (size_t i = 0; i < most; i++) {
        bool inherited = i < source->metrics.count;
        const struct metrics *from = inherited ? &source->metrics : &sent.metrics;
        size_t at = inherited ? i : i - source->metrics.count;
        double overriding;
        if (inherited && checkpoint_metric(&sent, from->names[at], &overriding))
            continue;
        all.names[all.count] = from->names[at];
        all.values[all.count++] = from->values[at];
    }
    marks->metrics = all;

    json_t *meta = arena_json(arena, source->meta ? json_copy(source->meta) : json_object());
    json_object_update(meta, marks->meta);
    marks->meta = meta;
}

enum rc save_promoted(struct call *call, const struct save_request *request, const char *from_id, struct saved *out,
                      struct err *err)
{
    struct ref ref;
    struct save save;
    struct checkpoint source;
    struct origin origin;
    struct files files;
    if (ref_parse(call->sql.arena, from_id, &ref, err) || ref.kind != REF_ID) {
        err_set(err, RC_BAD_REQUEST, "from must be the id of a checkpoint, and '%s' is not one", from_id);
        return err_hint(err, "GET /v1/runs/PROJECT/RUN/checkpoints/REF/id gives the id");
    }
    if (save_begin(call, request, &save, err) ||
        checkpoint_find_by_id(call, save.run.project.id, ref.text, &source, err))
        return err->code;
    if (!source.pk) {
        err_set(err, RC_NO_REF, "project %s has no checkpoint %s", request->name.project, ref.text);
        return err_hint(err, "promotion stays inside a project; to take one from another, use `ckpt release`");
    }
    if (checkpoint_files(call, &source, false, &files, err) || lineage_origin(call, &source, &origin, err))
        return err->code;
    for (size_t i = 0; i < files.count; i++)
        files.items[i].checked &= request->check;
    save.origin = &origin;
    save.request.marks.insists = true;
    inherit_marks(call->sql.arena, &source, &save.request.marks);
    return save_by_digest(call, &save, &files, out, err);
}
