/* The bytes of a checkpoint: one file, a tar of several, or their checksums. */
#include <inttypes.h>

#include "common/names.h"
#include "common/patterns.h"
#include "common/sha256sums.h"
#include "server/api/api.h"
#include "server/api/routes.h"
#include "server/export/tar.h"
#include "server/registry/checkpoints.h"
#include "server/registry/reads.h"

static enum rc reply_file(struct request *req, struct call *call, const struct resolved *resolved,
                          const struct file *file, struct err *err)
{
    char digest[DIGEST_HEX_SIZE];
    struct download download = { .etag = digest_hex(&file->digest, digest), .file_name = path_base(file->path) };
    if (checkpoint_open_file(call, &resolved->checkpoint, file, &download.source, err))
        return err->code;
    reply_header(req, "X-Checksum-Sha256", "%s", digest);
    return api_reply_download(req, call, resolved, download, err);
}

static enum rc get_file(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct resolved resolved;
    struct file file;
    if (api_resolve(req, &call, &resolved, err) ||
        checkpoint_file(&call, &resolved.checkpoint, request_param(req, "path"), &file, err))
        return err->code;
    return reply_file(req, &call, &resolved, &file, err);
}

static json_t *paths_to_json(const struct files *files)
{
    json_t *paths = json_array();
    for (size_t i = 0; i < files->count; i++)
        json_array_append_new(paths, json_string(files->items[i].path));
    return paths;
}

static enum rc get_only_file(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct resolved resolved;
    struct files files;
    if (api_resolve(req, &call, &resolved, err) || checkpoint_files(&call, &resolved.checkpoint, false, &files, err))
        return err->code;
    if (files.count == 1)
        return reply_file(req, &call, &resolved, files.items, err);

    const char *base = checkpoint_path(req->arena, &resolved.checkpoint);
    err_set(err, RC_AMBIGUOUS, "the checkpoint at step %" PRId64 " has %zu files", resolved.checkpoint.step,
            files.count);
    err_detail(err, "files", paths_to_json(&files));
    return err_hint(err, "ask for one, such as %s/files/%s, or for all with %s/tar", base,
                    percent_encode(req->arena, files.items->path, true), base);
}

/* The checkpoint's files, narrowed by `include` and `exclude`. */
static enum rc select_files(struct request *req, struct call *call, struct resolved *resolved, struct files *out,
                            struct err *err)
{
    const struct file_filter filter =
        file_filter_new(req->arena, request_query_all(req, "include"), request_query_all(req, "exclude"));
    if (api_resolve(req, call, resolved, err) || checkpoint_files(call, &resolved->checkpoint, false, out, err))
        return err->code;
    size_t kept = 0;
    for (size_t i = 0; i < out->count; i++)
        if (file_filter_passes(&filter, out->items[i].path))
            out->items[kept++] = out->items[i];
    out->count = kept;
    if (kept)
        return RC_OK;
    err_set(err, RC_NO_FILE, "include and exclude leave none of the checkpoint's files");
    return err_hint(err, "each takes one pattern, such as include=*.json, and may repeat; GET %s lists the files",
                    checkpoint_path(req->arena, &resolved->checkpoint));
}

static void write_sums(struct buf *out, const struct files *files)
{
    for (size_t i = 0; i < files->count; i++)
        sha256sums_write(out, &files->items[i].digest, files->items[i].path);
}

static enum rc get_tar(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct resolved resolved;
    struct files files;
    if (select_files(req, &call, &resolved, &files, err))
        return err->code;
    for (size_t i = 0; i < files.count; i++)
        if (file_check_whole(&files.items[i], err))
            return err->code;

    /* The id fixes the time in the headers, and the list of sums fixes the rest. */
    const struct checkpoint *checkpoint = &resolved.checkpoint;
    AUTO_BUF struct buf identity = { 0 };
    buf_puts(&identity, checkpoint->id);
    write_sums(&identity, &files);
    struct digest digest = digest_of(identity.data, identity.length);
    struct download download = {
        .etag = arena_printf(req->arena, "tar-%.32s", DIGEST_HEX(&digest)),
        .file_name = arena_printf(req->arena, "%s-%" PRId64 ".tar", checkpoint->run, checkpoint->step),
    };
    checkpoint_pin(&call, checkpoint);
    if (export_tar(call.registry->blobs, files.items, files.count, checkpoint->created_us, &download.source, err))
        return err->code;
    return api_reply_download(req, &call, &resolved, download, err);
}

static enum rc get_sums(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct resolved resolved;
    struct files files;
    if (select_files(req, &call, &resolved, &files, err))
        return err->code;
    AUTO_BUF struct buf sums = { 0 };
    write_sums(&sums, &files);
    api_checkpoint_headers(req, &resolved);
    return reply_bytes(req, 200, "text/plain; charset=utf-8", sums.data, sums.length);
}

const struct route api_download_routes[] = {
    { .method = "GET",
      .path = CHECKPOINT_PATH "/file",
      .scope = SCOPE_READ,
      .query = REF_QUERY,
      .handle = get_only_file,
      .summary = "Download a checkpoint's only file",
      .returns = "200:bytes 206:bytes 304" },
    { .method = "GET",
      .path = CHECKPOINT_PATH "/files/{path...}",
      .scope = SCOPE_READ,
      .query = REF_QUERY,
      .handle = get_file,
      .summary = "Download one file",
      .returns = "200:bytes 206:bytes 304" },
    { .method = "GET",
      .path = CHECKPOINT_PATH "/tar",
      .scope = SCOPE_READ,
      .query = "include+ exclude+ " REF_QUERY,
      .handle = get_tar,
      .summary = "Download the files as a tar",
      .returns = "200:bytes 206:bytes 304" },
    { .method = "GET",
      .path = CHECKPOINT_PATH "/sha256sums",
      .scope = SCOPE_READ,
      .query = "include+ exclude+ " REF_QUERY,
      .handle = get_sums,
      .summary = "Get input for sha256sum -c",
      .returns = "200:text" },
    { 0 },
};
