/* HEAD and GET on /{repo}/resolve/{revision}/{path}. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/names.h"
#include "server/http/range.h"
#include "server/hub/repo.h"

static enum rc read_nothing(struct source *source, uint64_t offset, void *out, size_t length, struct err *err)
{
    (void)source;
    (void)offset;
    (void)out;
    (void)length;
    return err_set(err, RC_INTERNAL, "a reply without a body tried to read one");
}

static void free_source(struct source *source)
{
    free(source);
}

/* For a reply that is made from metadata alone. */
static struct source *source_of_size(uint64_t size)
{
    struct source *source = xmalloc(sizeof *source);
    *source = (struct source){ .size = size, .read = read_nothing, .free = free_source };
    return source;
}

/* A client's GET goes where its HEAD ended. Left on a name that moves, it could cache new bytes under the old ETag. */
static enum rc redirect_to_commit(const struct hub_repo *repo, const struct mirror_entry *file)
{
    struct request *req = repo->req;
    const char *prefix = strchr(strstr(req->base_url, "://") + strlen("://"), '/'); /* where a proxy mounts us */
    reply_header(req, "Location", "%s/%s/resolve/%s/%s", prefix ? prefix : "", repo->name, repo->commit,
                 percent_encode(req->arena, file->path, true));
    reply_header(req, "X-Linked-Etag", "\"%s\"", file->etag);
    reply_header(req, "X-Linked-Size", "%" PRIu64, file->size);
    return reply_empty(req, 307);
}

static enum rc send_file(struct hub_repo *repo, const char *revision, const char *path, struct err *err)
{
    struct request *req = repo->req;
    struct mirror_entry file;
    if (repo->ops->find_file(repo, revision, path, &file, err))
        return err->code;
    if (!file.etag)
        return hub_no_entry(repo, path, err);

    bool is_head = text_equal(req->method, "HEAD");
    reply_header(req, "X-Repo-Commit", "%s", repo->commit);
    if (is_head && !text_equal(revision, repo->commit))
        return redirect_to_commit(repo, &file);
    if (hub_etag_is_sha256(file.etag))
        reply_header(req, "X-Checksum-Sha256", "%s", file.etag);

    const char *held = request_header(req, "If-None-Match");
    struct download download = { .etag = file.etag, .file_name = path_base(path), .hides_ranges = repo->hides_ranges };
    if (is_head || (held && etag_listed(held, file.etag, true)))
        download.source = source_of_size(file.size);
    if ((download.source || repo->ops->open(repo, &file, &download, err) == RC_OK) &&
        reply_download(req, &download, err) == RC_OK)
        return RC_OK;
    /* Bytes that went just now do not make the file an absent one, which a client would load without. */
    return err->code == RC_NO_FILE ? err_set(err, RC_BUSY, "%s was removed while it was being opened", path)
                                   : err->code;
}

enum rc hub_resolve(struct request *req, struct err *err)
{
    const struct repo_kind *kind = mirror_repo_kind(req->route->path + 1);
    size_t count = request_param(req, "owner") ? 2 : 1;
    struct hub_repo *repo = NULL;
    if (hub_repo_at(req, kind, *kind->prefix ? 1 : 0, count, &repo, err))
        return err->code;
    return send_file(repo, request_param(req, "revision"), request_param(req, "path"), err);
}
