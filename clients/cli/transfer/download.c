#include "clients/cli/transfer/download.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clients/cli/transfer/batch.h"
#include "clients/cli/transfer/destination.h"
#include "clients/cli/transfer/local.h"
#include "common/files.h"
#include "common/names.h"

enum {
    WRITE_BEHIND_BYTES = 8 << 20
};

struct fetching {
    const struct api *api;
    struct downloads *downloads;
    struct destination destination;
};

/* A staged file: `hash` has seen exactly its first `offset` bytes. */
struct receiver {
    struct task *task;
    const struct download *download;
    int fd;
    uint64_t offset;
    struct sha256 *hash;
    bool in_body;     /* of the current response */
    const char *etag; /* of the response that the staged bytes began with */
};

/* Named for its place and its content, so that a later pull continues it only with the same bytes. */
static const char *staged_name(struct arena *arena, const struct download *download)
{
    const char *content = download->size == SIZE_UNKNOWN ? download->route : DIGEST_HEX(&download->digest);
    const char *key = arena_printf(arena, "%s %s", content, download->path);
    struct digest digest = digest_of(key, strlen(key));
    return arena_strdup(arena, DIGEST_HEX(&digest));
}

static enum rc start_over(struct receiver *receiver, struct err *err)
{
    sha256_free(receiver->hash);
    receiver->hash = sha256_new();
    receiver->offset = 0;
    progress_jump(&receiver->task->part, 0);
    return ftruncate(receiver->fd, 0) ? err_errno(err, "truncate") : RC_OK;
}

static enum rc begin_body(struct receiver *receiver, const struct fetch_response *response, struct err *err)
{
    receiver->in_body = true;
    if (response->status != 206) {
        receiver->etag = fetch_header(response, "ETag");
        return start_over(receiver, err);
    }
    const char *range = fetch_header(response, "Content-Range");
    if (!range || !text_starts(range, arena_printf(receiver->task->arena, "bytes %" PRIu64 "-", receiver->offset)))
        return err_set(err, RC_BAD_CONTENT, "the server sent another range than was asked for");
    return RC_OK;
}

static enum rc receive(void *context, const struct fetch_response *response, const void *bytes, size_t length,
                       struct err *err)
{
    struct receiver *receiver = context;
    if (!receiver->in_body && begin_body(receiver, response, err))
        return err->code;
    if (length > receiver->download->size - receiver->offset)
        return err_set(err, RC_DIGEST_MISMATCH, "the server sent more than the %" PRIu64 " bytes that it listed",
                       receiver->download->size);
    if (file_write_at(receiver->fd, receiver->offset, bytes, length, err))
        return err->code;
    sha256_update(receiver->hash, bytes, length);
    /* The disk works while bytes arrive, which leaves little for the final sync to wait for. */
    if (receiver->offset / WRITE_BEHIND_BYTES != (receiver->offset + length) / WRITE_BEHIND_BYTES)
        sync_file_range(receiver->fd, 0, (off_t)receiver->offset, SYNC_FILE_RANGE_WRITE);
    receiver->offset += length;
    progress_advance(&receiver->task->part, receiver->offset);
    return RC_OK;
}

static enum rc receive_rest(struct receiver *receiver, struct fetch_response *response, struct err *err)
{
    const struct api *api = ((const struct fetching *)receiver->task->context)->api;
    struct arena *arena = receiver->task->arena;
    struct retry retry = { 0 };
    uint64_t furthest = receiver->offset;
    while (receiver->offset < receiver->download->size) {
        struct fetch_request request = { .url = receiver->download->route, .on_body = receive, .context = receiver };
        /* Two responses are joined only under a digest to check the whole against, or under one ETag. */
        if (receiver->offset && receiver->etag)
            strings_add(arena, &request.headers, arena_printf(arena, "If-Range: %s", receiver->etag));
        if (receiver->offset && (receiver->etag || receiver->download->size != SIZE_UNKNOWN))
            strings_add(arena, &request.headers, arena_printf(arena, "Range: bytes=%" PRIu64 "-", receiver->offset));
        receiver->in_body = false;
        if (api_exchange(api, arena, request, response, err) == RC_OK)
            return receiver->in_body ? RC_OK : start_over(receiver, err);
        if (receiver->offset > furthest) {
            furthest = receiver->offset;
            retry = (struct retry){ 0 };
        }
        if (!api_retry(api, &retry, err))
            return err->code;
    }
    return RC_OK;
}

static enum rc receive_and_verify(struct receiver *receiver, struct err *err)
{
    struct fetch_response response = { 0 };
    if (receive_rest(receiver, &response, err))
        return err->code;
    struct digest expected = receiver->download->digest;
    if (receiver->download->size == SIZE_UNKNOWN) {
        const char *announced = fetch_header(&response, "X-Checksum-Sha256");
        const char *length = fetch_header(&response, "Content-Length");
        if (!announced)
            return length ? RC_OK : err_set(err, RC_BAD_CONTENT, "the server gave neither its length nor its digest");
        if (digest_parse(announced, &expected, err))
            return err->code;
    }
    struct digest actual = sha256_finish(receiver->hash);
    if (digest_equal(&actual, &expected))
        return RC_OK;
    err_set(err, RC_DIGEST_MISMATCH, "what arrived has SHA-256 %s, not %s", DIGEST_HEX(&actual), DIGEST_HEX(&expected));
    return err_hint(err, "no file was changed; try again, and suspect any proxy or cache on the way");
}

static enum rc fill_staged(struct receiver *receiver, struct err *err)
{
    struct stat status;
    if (fstat(receiver->fd, &status))
        return err_errno(err, "stat");
    uint64_t size = receiver->download->size;
    if (status.st_size && size != SIZE_UNKNOWN && (uint64_t)status.st_size <= size) {
        receiver->offset = (uint64_t)status.st_size;
        if (local_hash_fd(receiver->fd, receiver->offset, receiver->hash, NULL, err))
            return err->code;
        progress_jump(&receiver->task->part, receiver->offset);
        /* What an earlier pull left may be bad, say after a power cut: that earns one try from the start. */
        enum rc rc = receive_and_verify(receiver, err);
        if (rc != RC_DIGEST_MISMATCH)
            return rc;
    }
    return start_over(receiver, err) ? err->code : receive_and_verify(receiver, err);
}

static enum rc fetch_one(struct task *task, struct err *err)
{
    const struct fetching *fetching = task->context;
    const struct download *download = &fetching->downloads->items[task->index];
    AUTO_FD int fd = -1;
    if (download->up_to_date)
        return RC_OK;
    if (destination_stage(&fetching->destination, staged_name(task->arena, download), &fd, err))
        return err->code;
    struct receiver receiver = { .task = task, .download = download, .fd = fd, .hash = sha256_new() };
    enum rc rc = fill_staged(&receiver, err);
    sha256_free(receiver.hash);
    if (rc == RC_OK && fsync(fd))
        rc = err_errno(err, "sync");
    return rc ? err_prefix(err, "%s", download->path) : RC_OK;
}

static enum rc refuse_long_name(const struct fetching *fetching, const struct download *download, struct err *err)
{
    err_set(err, RC_IO, "'%s' has a name of %zu bytes, which is too long for the file system of %s", download->path,
            path_longest_name(download->path), fetching->destination.place);
    return err_hint(err, "leave it out with --exclude, and fetch it under a shorter name: curl -f -o NAME %s%s",
                    fetching->api->url, download->route);
}

static enum rc compare_one(struct task *task, struct err *err)
{
    const struct fetching *fetching = task->context;
    struct download *download = &fetching->downloads->items[task->index];
    AUTO_FD int fd = -1;
    struct stat status;
    if (!destination_takes_names(&fetching->destination, download->path))
        return refuse_long_name(fetching, download, err);
    if (destination_peek(&fetching->destination, download->path, &fd, err))
        return err->code;
    if (fd >= 0 && fstat(fd, &status) == 0 && (uint64_t)status.st_size == download->size) {
        AUTO_ERR struct err unreadable = { 0 }; /* such a file is simply fetched again */
        struct digest digest;
        download->up_to_date = local_digest_fd(fd, download->size, &task->part, &digest, &unreadable) == RC_OK &&
                               digest_equal(&digest, &download->digest);
    }
    progress_jump(&task->part, download->size == SIZE_UNKNOWN ? 0 : download->size);
    return RC_OK;
}

static enum rc run_stage(struct fetching *fetching, struct batch batch, struct err *err)
{
    batch.context = fetching;
    batch.count = fetching->downloads->count;
    for (size_t i = 0; i < batch.count; i++) {
        const struct download *download = &fetching->downloads->items[i];
        if (!download->up_to_date && download->size != SIZE_UNKNOWN)
            batch.total_bytes += download->size;
    }
    enum rc rc = batch_run(&batch, err);
    fetching->downloads->received_bytes = batch.moved_bytes;
    return rc;
}

static enum rc fetch_and_publish(struct fetching *fetching, int64_t jobs, struct err *err)
{
    if (run_stage(fetching, (struct batch){ .label = "Comparing", .jobs = jobs, .work = compare_one }, err) ||
        run_stage(fetching, (struct batch){ .label = "Downloading", .jobs = jobs, .work = fetch_one }, err))
        return err->code;
    AUTO_ARENA struct arena *arena = arena_new();
    struct strings names = { 0 };
    struct strings paths = { 0 };
    for (size_t i = 0; i < fetching->downloads->count; i++) {
        const struct download *download = &fetching->downloads->items[i];
        if (!download->up_to_date) {
            strings_add(arena, &names, staged_name(arena, download));
            strings_add(arena, &paths, download->path);
        }
    }
    for (size_t i = 0; i < paths.count; i++)
        if (destination_publish(&fetching->destination, names.items[i], paths.items[i],
                                i + 1 < paths.count ? paths.items[i + 1] : NULL, err))
            return err->code;
    return RC_OK;
}

/* Records the path and its folders in `kinds`, as true and false. */
static bool path_fits(json_t *kinds, const char *path)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (json_is_true(json_get_counted(kinds, path, (size_t)(slash - path))))
            return false;
        json_set_counted(kinds, path, (size_t)(slash - path), json_false());
    }
    return !json_object_get(kinds, path) && json_object_set_new(kinds, path, json_true()) == 0;
}

static enum rc check_paths(const struct downloads *downloads, json_t *kinds, struct err *err)
{
    for (size_t i = 0; i < downloads->count; i++) {
        const char *path = downloads->items[i].path;
        if (path_check(path, PATH_MAX, err) || !path_fits(kinds, path)) {
            err_set(err, RC_BAD_CONTENT, "the server lists '%s', which is not a safe place for a file", path);
            return err_hint(err, "nothing was written; check that this is the server you meant");
        }
    }
    return RC_OK;
}

/* The first name that is used neither by this checkpoint nor by a file of an earlier one. It is the same at each try,
 * so that a cut pull can go on. */
static const char *choose_staging(struct arena *arena, const char *folder, const json_t *kinds)
{
    const char *name = STAGING_FOLDER;
    for (unsigned number = 1;; number++) {
        struct stat status;
        bool is_file = lstat(arena_printf(arena, "%s/%s", folder, name), &status) == 0 && S_ISREG(status.st_mode);
        if (!is_file && !json_object_get(kinds, name))
            return name;
        name = arena_printf(arena, STAGING_FOLDER "-%u", number);
    }
}

enum rc download_all(const struct api *api, struct downloads *downloads, const char *folder, int64_t jobs,
                     struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    json_t *kinds = arena_json(arena, json_object());
    if (check_paths(downloads, kinds, err))
        return err->code;
    struct fetching fetching = { .api = api, .downloads = downloads };
    enum rc rc = destination_open(&fetching.destination, folder, choose_staging(arena, folder, kinds), err);
    if (rc == RC_OK)
        rc = fetch_and_publish(&fetching, jobs, err);
    destination_close(&fetching.destination, rc != RC_OK && rc_status(rc) != 422 && rc != RC_DAMAGED_BLOB);
    return rc;
}
