#include "clients/cli/transfer/upload.h"

#include <inttypes.h>

#include "clients/cli/transfer/batch.h"
#include "clients/cli/ui/table.h"

struct sending {
    const struct uploader *uploader;
    const struct local_file **files;
    bool keep;
    json_t *findings; /* where the caller wants them, for a single file */
};

struct position {
    struct progress_part *part;
    uint64_t offset;
};

static bool report_sent(void *context, uint64_t sent_bytes, uint64_t received_bytes)
{
    const struct position *position = context;
    (void)received_bytes;
    progress_advance(position->part, position->offset + sent_bytes);
    return true;
}

static const char *upload_path(const struct uploader *uploader, struct arena *arena, const char *last)
{
    return arena_printf(arena, "/v1/uploads/%s/%s", uploader->target->project, last);
}

static const char *with_check(const struct uploader *uploader, struct arena *arena, const char *path)
{
    return api_query(arena, path, "check", uploader->unchecked ? "0" : NULL);
}

static enum rc send_from(struct task *task, const struct local_file *file, uint64_t offset, json_t **out,
                         struct err *err)
{
    const struct sending *sending = task->context;
    const struct uploader *uploader = sending->uploader;
    int fd = -1;
    if (local_open(file, &fd, err))
        return err->code;
    AUTO_SOURCE struct source *source = source_from_fd(fd, file->size);
    struct position position = { &task->part, offset };
    const char *path = upload_path(uploader, task->arena, sending->keep ? DIGEST_HEX(&file->digest) : "inspect");
    /* With the run's name, a refusal becomes an event of that run. */
    path = api_query(task->arena, path, "run", sending->keep ? uploader->target->run : NULL);
    struct fetch_request request = {
        .method = sending->keep ? "PUT" : "POST",
        .url = with_check(uploader, task->arena, path),
        .body_source = source,
        .body_offset = offset,
        .body_length = file->size - offset,
        .expect_continue = file->size > offset,
        .on_progress = report_sent,
        .context = &position,
    };
    if (offset)
        strings_add(task->arena, &request.headers,
                    arena_printf(task->arena, "Content-Range: bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, offset,
                                 file->size - 1, file->size));
    struct fetch_response response = { 0 };
    progress_jump(&task->part, offset);
    if (api_exchange(uploader->api, task->arena, request, &response, err))
        return err->code;
    return api_parse_reply(uploader->api, task->arena, &response, out, err);
}

/* Asks how much the server has and sends the rest, until it has all. */
static enum rc send_with_retries(struct task *task, const struct local_file *file, json_t **out, struct err *err)
{
    const struct sending *sending = task->context;
    const struct api *api = sending->uploader->api;
    const char *path = upload_path(sending->uploader, task->arena, DIGEST_HEX(&file->digest));
    struct retry retry = { 0 };
    uint64_t furthest = 0;
    bool may_resume = sending->keep;
    for (;;) {
        if (api_get(api, task->arena, path, out, err))
            return err->code;
        if (text_equal(member_text(*out, "state"), "stored"))
            return RC_OK;
        uint64_t offset = (uint64_t)member_int(*out, "offset");
        if (!may_resume || offset >= file->size)
            offset = 0;
        if (offset > furthest) {
            furthest = offset;
            retry = (struct retry){ 0 };
        }
        if (send_from(task, file, offset, out, err) == RC_OK)
            return RC_OK;
        /* A file that changed explains a short read or a wrong digest better than they explain themselves. */
        if (local_check_unchanged(file, err))
            return err->code;
        if (err->code == RC_DIGEST_MISMATCH && offset)
            may_resume = false;
        else if (!api_retry(api, &retry, err))
            return err->code;
    }
}

static enum rc send_one(struct task *task, struct err *err)
{
    struct sending *sending = task->context;
    const struct local_file *file = sending->files[task->index];
    json_t *reply = NULL;
    if (send_with_retries(task, file, &reply, err))
        return rc_status(err->code) == 422 || err->code == RC_TOO_LARGE ? err_prefix(err, "%s", file->place)
                                                                        : err->code;
    progress_jump(&task->part, file->size);
    if (sending->findings)
        json_object_update(sending->findings, reply);
    return RC_OK;
}

static enum rc send_all(struct uploader *uploader, struct local_files *files, bool keep, json_t *findings,
                        struct err *err)
{
    if (local_hash(files, uploader->jobs, err))
        return err->code;
    AUTO_FREE const struct local_file **distinct = xcalloc(files->count + 1, sizeof(const struct local_file *));
    AUTO_JSON json_t *seen = json_object();
    struct sending sending = { uploader, distinct, keep, findings };
    struct batch batch = {
        .label = keep ? "Uploading" : "Inspecting",
        .jobs = uploader->jobs,
        .work = send_one,
        .context = &sending,
    };
    for (size_t i = 0; i < files->count; i++) {
        const char *digest = DIGEST_HEX(&files->items[i].digest);
        if (json_object_get(seen, digest))
            continue;
        json_object_set_new(seen, digest, json_true());
        distinct[batch.count++] = &files->items[i];
        batch.total_bytes += files->items[i].size;
    }
    enum rc rc = batch_run(&batch, err);
    uploader->sent_bytes += batch.moved_bytes;
    return rc;
}

enum rc upload_files(struct uploader *uploader, struct local_files *files, struct err *err)
{
    return send_all(uploader, files, true, NULL, err);
}

enum rc upload_look_inside(struct uploader *uploader, struct arena *arena, struct local_file *file, bool keep,
                           json_t **out, struct err *err)
{
    struct local_files one = { file, 1 };
    *out = arena_json(arena, json_object());
    return send_all(uploader, &one, keep, *out, err);
}

enum rc upload_commit(struct uploader *uploader, struct arena *arena, struct local_files *files, int64_t step,
                      json_t *manifest, bool replace, json_t **out_checkpoint, struct err *err)
{
    json_t *listed = json_array();
    json_object_set_new(manifest, "files", listed);
    for (size_t i = 0; i < files->count; i++) {
        const struct local_file *file = &files->items[i];
        if (local_check_unchanged(file, err))
            return err->code;
        json_array_append_new(listed, json_pack("{s:s,s:s}", "path", file->path, "sha256", DIGEST_HEX(&file->digest)));
    }
    const char *path = target_checkpoint_path(arena, uploader->target, show_int(arena, step), "");
    path = with_check(uploader, arena, api_query(arena, path, "replace", replace ? "1" : NULL));
    enum rc rc = api_call(uploader->api, arena, "PUT", path, manifest, out_checkpoint, err);
    if (rc != RC_MISSING_BLOBS)
        return rc;
    /* A very long push can outlast the time for which the server keeps its first files. */
    if (upload_files(uploader, files, err))
        return err->code;
    return api_call(uploader->api, arena, "PUT", path, manifest, out_checkpoint, err);
}
