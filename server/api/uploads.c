/* The routes whose body is checkpoint bytes: a file, a tar, or bytes for a later manifest. */
#include "server/api/routes.h"
#include "server/api/save_query.h"
#include "server/api/views.h"
#include "server/registry/upload.h"
#include "server/registry/upload_tar.h"

struct body {
    struct upload *upload;
    struct tar_upload *tar;
    bool arrived;
};

static struct body *new_body(struct request *req)
{
    req->state = ARENA_NEW(req->arena, struct body, 1);
    return req->state;
}

static enum rc take_chunk(struct request *req, const void *bytes, size_t length, struct err *err)
{
    struct body *body = req->state;
    body->arrived |= length > 0;
    return body->tar ? tar_upload_write(body->tar, bytes, length, err) : upload_write(body->upload, bytes, length, err);
}

static enum rc check_arrived(struct request *req, struct err *err)
{
    const struct body *body = req->state;
    if (body->arrived || (body->upload && !upload_needs_body(body->upload)))
        return RC_OK;
    if (body->upload && request_header(req, "Content-Length"))
        return RC_OK;
    err_set(err, RC_EMPTY_BODY, "the body is empty, which is what curl sends for -T FOLDER and when it retries -T -");
    return err_hint(err,
                    "send a folder with: tar c -C FOLDER . | curl -T - …/checkpoints/STEP/tar; an empty file needs "
                    "Content-Length: 0");
}

static enum rc finish_file(struct request *req, struct err *err)
{
    const struct body *body = req->state;
    struct saved saved;
    struct file file;
    if (check_arrived(req, err) || upload_finish_file(body->upload, &saved, &file, err))
        return err->code;
    return reply_json(
        req, saved.repeat ? 200 : 201,
        json_add_saved(checkpoint_to_json(&req->caller, &saved.checkpoint, &(struct files){ &file, 1 }), &saved));
}

static enum rc begin_file(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct body *body = new_body(req);
    const char *path = request_param(req, "path");
    struct save_request request;
    struct incoming incoming;
    if (!*path) {
        err_set(
            err, RC_BAD_PATH,
            "the file has no name: curl adds none for -T - or for -T FOLDER/, and most versions add none before a ?");
        return err_hint(
            err, "end the URL with files/NAME, before any ?; send a folder with: tar c -C FOLDER . | curl -T - …/tar");
    }
    if (api_save_request(req, false, &request, err) || api_incoming(req, NULL, &incoming, err) ||
        upload_begin_file(&call, &request, path, &incoming, &body->upload, err))
        return err->code;
    return upload_needs_body(body->upload) ? RC_OK : finish_file(req, err);
}

static enum rc refuse_nameless(struct request *req, struct err *err)
{
    err_set(err, RC_BAD_PATH, "the file has no name");
    return err_hint(err, "end the URL with a slash, so that curl adds the name: %s/", req->path);
}

static enum rc begin_tar(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct save_request request;
    struct incoming incoming;
    if (api_save_request(req, true, &request, err) || api_incoming(req, NULL, &incoming, err))
        return err->code;
    if (incoming.offset) {
        err_set(err, RC_BAD_REQUEST, "the upload of a tar cannot be resumed");
        return err_hint(err, "send it again from the start, or send its files one by one, which can be");
    }
    return tar_upload_begin(&call, &request, incoming.digest, request.file_count, &new_body(req)->tar, err);
}

static enum rc finish_tar(struct request *req, struct err *err)
{
    const struct body *body = req->state;
    struct call call = api_call(req);
    struct saved saved;
    if (check_arrived(req, err) || tar_upload_finish(body->tar, &saved, err))
        return err->code;
    return api_reply_saved(req, &call, 0, &saved, err);
}

static json_t *blob_to_json(struct arena *arena, const char *state, const struct blob *blob)
{
    static const char *const shown[] = { "format", "checked", "step", "epoch", "metrics", "nan", "damage" };
    json_t *object = json_pack("{s:s, s:I, s:I, s:s}", "state", state, "offset", (json_int_t)blob->size, "size",
                               (json_int_t)blob->size, "sha256", DIGEST_HEX(&blob->digest));
    const json_t *report = json_parse_stored(arena, blob->report);
    json_object_set_new(object, "format", json_null());
    json_object_set_new(object, "step", json_null());
    json_object_set_new(object, "metrics", json_object());
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        if (json_object_get(report, shown[i]))
            json_object_set(object, shown[i], json_object_get(report, shown[i]));
    return object;
}

static enum rc finish_blob(struct request *req, struct err *err)
{
    const struct body *body = req->state;
    struct blob blob;
    bool repeat = false;
    if (check_arrived(req, err) || upload_finish_blob(body->upload, &blob, &repeat, err))
        return err->code;
    return reply_json(req, repeat ? 200 : 201, blob_to_json(req->arena, "stored", &blob));
}

static enum rc begin_blob(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct body *body = new_body(req);
    bool check = true;
    struct incoming incoming;
    if (request_query_bool(req, "check", &check, err) ||
        api_incoming(req, request_param(req, "sha256"), &incoming, err) ||
        upload_begin_blob(&call, request_param(req, "project"), check, &incoming, &body->upload, err))
        return err->code;
    return upload_needs_body(body->upload) ? RC_OK : finish_blob(req, err);
}

static enum rc finish_inspection(struct request *req, struct err *err)
{
    const struct body *body = req->state;
    struct blob blob;
    if (check_arrived(req, err) || upload_finish_inspection(body->upload, &blob, err))
        return err->code;
    return reply_json(req, 200, blob_to_json(req->arena, "inspected", &blob));
}

static enum rc begin_inspection(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct body *body = new_body(req);
    struct incoming incoming;
    if (api_incoming(req, NULL, &incoming, err) ||
        upload_begin_inspection(&call, request_param(req, "project"), &incoming, &body->upload, err))
        return err->code;
    return upload_needs_body(body->upload) ? RC_OK : finish_inspection(req, err);
}

static enum rc get_blob(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct digest digest;
    struct blob blob;
    uint64_t offset = 0;
    if (digest_parse(request_param(req, "sha256"), &digest, err) ||
        upload_status(&call, request_param(req, "project"), &digest, &blob, &offset, err))
        return err->code;
    if (blob.id)
        return reply_json(req, 200, blob_to_json(req->arena, "stored", &blob));
    return reply_json(req, 200,
                      json_pack("{s:s, s:I}", "state", offset ? "partial" : "absent", "offset", (json_int_t)offset));
}

const struct route api_upload_routes[] = {
    { .method = "PUT",
      .path = CHECKPOINT_PATH "/files",
      .scope = SCOPE_WRITE,
      .query = "*",
      .body = BODY_STREAM,
      .begin = refuse_nameless },
    { .method = "PUT",
      .path = CHECKPOINT_PATH "/files/{path...}",
      .scope = SCOPE_WRITE,
      .query = "sha256 files " SAVE_QUERY,
      .body = BODY_STREAM,
      .begin = begin_file,
      .chunk = take_chunk,
      .handle = finish_file,
      .failed = api_save_failed,
      .summary = "Save one file of a checkpoint",
      .takes = "bytes",
      .returns = "201:Checkpoint 200:Checkpoint" },
    { .method = "PUT",
      .path = CHECKPOINT_PATH "/tar",
      .scope = SCOPE_WRITE,
      .query = "sha256 files " SAVE_QUERY,
      .body = BODY_STREAM,
      .begin = begin_tar,
      .chunk = take_chunk,
      .handle = finish_tar,
      .failed = api_save_failed,
      .summary = "Save a folder, sent as a tar",
      .takes = "bytes",
      .returns = "201:Checkpoint 200:Checkpoint" },
    { .method = "POST",
      .path = "/v1/uploads/{project}/inspect",
      .scope = SCOPE_WRITE,
      .query = "sha256",
      .body = BODY_STREAM,
      .begin = begin_inspection,
      .chunk = take_chunk,
      .handle = finish_inspection,
      .summary = "Look inside a file without keeping it",
      .takes = "bytes",
      .returns = "200:Upload" },
    { .method = "PUT",
      .path = "/v1/uploads/{project}/{sha256}",
      .scope = SCOPE_WRITE,
      .query = "check sha256 run",
      .body = BODY_STREAM,
      .begin = begin_blob,
      .chunk = take_chunk,
      .handle = finish_blob,
      .failed = api_save_failed,
      .summary = "Store bytes for a later manifest",
      .takes = "bytes",
      .returns = "201:Upload 200:Upload" },
    { .method = "GET",
      .path = "/v1/uploads/{project}/{sha256}",
      .scope = SCOPE_READ,
      .handle = get_blob,
      .summary = "Ask how much of a file the project has",
      .returns = "200:Upload" },
    { 0 },
};
