/* The saving routes whose body is JSON: a manifest, a promotion, a commit. */
#include "common/json_scan.h"
#include "common/memory.h"
#include "server/api/routes.h"
#include "server/api/save_query.h"
#include "server/registry/commit.h"
#include "server/registry/save_stored.h"

enum {
    TRIM_FROM_FILES = 5000,
    /* What saving a file takes beyond the memory of its parsed entry; bench/bodies.py measures it. */
    FILE_BYTES = 900,
};

/* Empties `list`, so that the save can have its memory. */
static enum rc read_listed_files(struct arena *arena, json_t *list, struct files *out, struct err *err)
{
    *out = (struct files){ ARENA_NEW(arena, struct file, json_array_size(list)), json_array_size(list) };
    for (size_t i = 0; i < out->count; i++) {
        struct file *file = &out->items[i];
        const char *digest = NULL;
        int64_t size = -1;
        const struct field fields[] = {
            { .name = "path", .type = FIELD_TEXT, .target = &file->path, .required = true },
            { .name = "sha256", .type = FIELD_TEXT, .target = &digest, .required = true },
            { .name = "size", .type = FIELD_INT, .target = &size },
            { 0 },
        };
        if (fields_read(arena, json_array_get(list, i), "an entry of files", fields, err) ||
            digest_parse(digest, &file->digest, err))
            return err_prefix(err, "files[%zu]", i);
        file->size = size < 0 ? SIZE_UNKNOWN : (uint64_t)size;
        file->path = arena_strdup(arena, file->path);
    }
    json_array_clear(list);
    if (out->count >= TRIM_FROM_FILES)
        memory_trim();
    return RC_OK;
}

/* The meta is read back from the database for the rules of the run, and again for the reply. */
static enum rc claim_for_save(struct request *req, const json_t *list, const json_t *meta, struct err *err)
{
    AUTO_BUF struct buf text = { 0 };
    json_write(&text, meta, 0);
    return request_claim_memory(req, json_array_size(list) * FILE_BYTES + 2 * json_parse_cost(text.data, text.length),
                                err);
}

static enum rc put_manifest(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct save_request request;
    struct body_marks marks = { 0 };
    json_t *list = NULL;
    const char *from = NULL;
    const char *attempt = NULL;
    const struct field fields[] = {
        { .name = "files", .type = FIELD_ARRAY, .target = &list },
        { .name = "from", .type = FIELD_TEXT, .target = &from },
        { .name = "attempt", .type = FIELD_NAME, .target = &attempt },
        BODY_MARKS_FIELDS(marks),
        { 0 },
    };
    if (api_save_request(req, true, &request, err) || request_fields(req, fields, err) ||
        api_save_attempt(req, attempt, &request.attempt, err) || api_save_marks(req, &marks, &request.marks, err))
        return err->code;
    if (from ? list != NULL : json_array_size(list) == 0) {
        err_set(err, RC_BAD_REQUEST, "a manifest has either files, with at least one entry, or from");
        return err_hint(err,
                        "send {\"files\": [{\"path\": \"model.pt\", \"sha256\": \"…\"}]} or {\"from\": ID}; to upload "
                        "a file, end the URL with /files/");
    }

    struct files files;
    struct saved saved;
    if (claim_for_save(req, list, marks.meta, err))
        return err->code;
    if (from ? save_promoted(&call, &request, from, &saved, err)
             : read_listed_files(req->arena, list, &files, err) || save_listed(&call, &request, &files, &saved, err))
        return err->code;
    return api_reply_saved(req, &call, 0, &saved, err);
}

/* `files` is a count or a list of paths. */
static enum rc read_expected_files(struct arena *arena, json_t *files, struct commit_request *request, struct err *err)
{
    const struct field count[] = { { .name = "files", .type = FIELD_INT, .target = &request->file_count, .min = 1 },
                                   { 0 } };
    const struct field paths[] = { { .name = "files", .type = FIELD_STRINGS, .target = &request->paths }, { 0 } };
    request->lists_paths = json_is_array(files);
    const json_t *alone = arena_json(arena, json_pack("{s:O?}", "files", files));
    return fields_read(arena, alone, "the body", json_is_number(files) ? count : paths, err);
}

static enum rc post_commit(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct commit_request request = { .name = api_run_name(req), .rank = -1 };
    struct body_marks marks = { 0 };
    json_t *files = NULL;
    const char *attempt = NULL;
    const struct field fields[] = {
        { .name = "attempt", .type = FIELD_NAME, .target = &attempt },
        { .name = "files", .type = FIELD_ANY, .target = &files },
        { .name = "rank", .type = FIELD_INT, .target = &request.rank },
        { .name = "world_size", .type = FIELD_INT, .target = &request.world_size, .min = 1 },
        BODY_MARKS_FIELDS(marks),
        { 0 },
    };
    struct saved saved;
    if (step_parse(request_param(req, "ref"), &request.step, err) || request_fields(req, fields, err) ||
        read_expected_files(req->arena, files, &request, err) ||
        api_save_attempt(req, attempt, &request.attempt, err) || api_save_marks(req, &marks, &request.marks, err) ||
        commit_draft(&call, &request, &saved, err))
        return err->code;
    return api_reply_saved(req, &call, 202, &saved, err);
}

const struct route api_save_routes[] = {
    { .method = "PUT",
      .path = CHECKPOINT_PATH,
      .scope = SCOPE_WRITE,
      .query = SAVE_QUERY,
      .body = BODY_BUFFERED,
      .json_trees = 1,
      .handle = put_manifest,
      .failed = api_save_failed,
      .summary = "Save a checkpoint from stored bytes, or promote one",
      .takes = "Manifest",
      .returns = "201:Checkpoint 200:Checkpoint" },
    { .method = "POST",
      .path = CHECKPOINT_PATH "/commit",
      .scope = SCOPE_WRITE,
      .query = "attempt kind tag+ m.*",
      .body = BODY_BUFFERED,
      .handle = post_commit,
      .failed = api_save_failed,
      .summary = "Complete a draft, or report one rank of it",
      .takes = "Commit",
      .returns = "201:Checkpoint 200:Checkpoint 202:Checkpoint" },
    { 0 },
};
