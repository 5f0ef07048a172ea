#include "server/registry/upload_tar.h"

#include <inttypes.h>

#include "common/failpoint.h"
#include "common/names.h"
#include "common/sha256sums.h"
#include "server/blobs/untar.h"
#include "server/registry/file_set.h"
#include "server/registry/intake_batch.h"

#define SUMS_PATH "SHA256SUMS"
#define SUMS_MAX_BYTES (32 * MIB)

struct tar_upload {
    struct call call;
    struct save save;
    struct allowance allowance;
    struct blob_hold *hold;
    struct untar *untar;
    struct sha256 *hash; /* of the tar itself, if it came with a digest */
    struct digest digest;
    int64_t file_count;

    struct intake entry;
    struct intake_batch arrived;
    struct files files;
    json_t *positions; /* path to index in `files`, for hard links */
};

static void end_tar(void *context)
{
    struct tar_upload *upload = context;
    untar_free(TAKE(upload->untar));
    intake_end(&upload->entry);
    intake_batch_end(&upload->arrived);
    if (upload->hold)
        blob_hold_free(TAKE(upload->hold));
    if (upload->hash)
        sha256_free(TAKE(upload->hash));
}

static enum rc admit_entry(struct tar_upload *upload, const char *path, uint64_t size, struct err *err)
{
    const struct registry *registry = upload->call.registry;
    if (path_check(path, registry->max_path_bytes, err))
        return err_prefix(err, "in the tar");
    if (text_equal(path, SUMS_PATH) && size > SUMS_MAX_BYTES) {
        err_set(err, RC_TOO_LARGE, SUMS_PATH " is larger than 32 MiB");
        return err_hint(err, "leave it out, and send the digest of the tar itself as sha256=");
    }
    return file_set_check_count(registry, upload->files.count + upload->arrived.count + 1, err);
}

static void add_file(struct tar_upload *upload, struct file file)
{
    json_object_set_new(upload->positions, file.path, json_integer((json_int_t)upload->files.count));
    file_set_add(upload->call.sql.arena, &upload->files, file);
}

static enum rc begin_entry(void *context, const char *path, uint64_t size, struct err *err)
{
    struct tar_upload *upload = context;
    if (admit_entry(upload, path, size, err))
        return err->code;
    upload->entry = (struct intake){
        .allowance = &upload->allowance,
        .path = arena_strdup(upload->call.sql.arena, path),
        .check = upload->save.request.check,
        .hold = upload->hold,
    };
    return intake_begin(&upload->call, &upload->entry, &(struct incoming){ .size = size }, err);
}

static enum rc write_entry(void *context, const void *bytes, size_t length, struct err *err)
{
    struct tar_upload *upload = context;
    return intake_write(&upload->call, &upload->entry, bytes, length, err);
}

static enum rc hold_arrived(struct tar_upload *upload, struct err *err)
{
    AUTO_ARENA struct arena *scratch = arena_new();
    struct call call = registry_call(upload->call.registry, scratch, upload->call.caller);
    if (intake_batch_hold(&call, &upload->arrived, &upload->allowance, err))
        return err->code;
    for (size_t i = 0; i < upload->arrived.count; i++)
        add_file(upload, intake_file(&upload->arrived.items[i]));
    intake_batch_end(&upload->arrived);
    return failpoint("tar.after_entry", err);
}

static enum rc end_entry(void *context, struct err *err)
{
    struct tar_upload *upload = context;
    if (intake_check(&upload->entry, err))
        return err->code;
    return intake_batch_add(&upload->arrived, &upload->entry) ? hold_arrived(upload, err) : RC_OK;
}

/* For a failure to read a file of this tar back. It is gone only if the hold ended with this server's lease. */
static enum rc explain_lost(struct err *err)
{
    if (err->code != RC_NO_FILE)
        return err->code;
    err_set(err, RC_BUSY, "stored bytes of this tar were collected before it ended");
    return err_hint(err, "send the same request again");
}

/* The bytes were judged under their first name; a rule that goes by the extension must see the second too. */
static enum rc judge_link(struct tar_upload *upload, const struct file *file, struct err *err)
{
    AUTO_ARENA struct arena *scratch = arena_new();
    struct call call = registry_call(upload->call.registry, scratch, upload->call.caller);
    struct blob blob = { .id = file->blob_id, .size = file->size };
    return blob_inspect_and_judge(&call, &blob, file->path, err) ? explain_lost(err) : RC_OK;
}

static enum rc link_entry(void *context, const char *path, const char *target, struct err *err)
{
    struct tar_upload *upload = context;
    if (hold_arrived(upload, err))
        return err->code;
    const json_t *position = json_object_get(upload->positions, target);
    if (!position) {
        err_set(err, RC_BAD_TAR, "'%s' is a hard link to '%s', which the tar does not hold", path, target);
        return err_hint(err, "make the tar with --hard-dereference");
    }
    struct file file = upload->files.items[json_integer_value(position)];
    file.path = arena_strdup(upload->call.sql.arena, path);
    if (admit_entry(upload, path, file.size, err) || (file.checked && judge_link(upload, &file, err)))
        return err->code;
    add_file(upload, file);
    return RC_OK;
}

enum rc tar_upload_begin(const struct call *call, const struct save_request *request, const struct digest *digest,
                         int64_t file_count, struct tar_upload **out, struct err *err)
{
    struct arena *arena = call->sql.arena;
    struct tar_upload *upload = ARENA_NEW(arena, struct tar_upload, 1);
    upload->call = *call;
    upload->file_count = file_count;
    upload->positions = arena_json(arena, json_object());
    if (digest) {
        upload->digest = *digest;
        upload->hash = sha256_new();
    }
    arena_defer(arena, end_tar, upload);

    const struct untar_handler handler = { upload, begin_entry, write_entry, end_entry, link_entry };
    if (file_set_check_count(call->registry, (uint64_t)file_count, err) ||
        save_begin(&upload->call, request, &upload->save, err) ||
        save_check(&upload->call, &upload->save, &upload->files, false, err) ||
        allowance_measure(&upload->call, &upload->save.run.project, &upload->allowance, err) ||
        blob_hold_new(call->registry->blobs, &upload->hold, err) || untar_begin(&handler, &upload->untar, err))
        return err->code;
    *out = upload;
    return RC_OK;
}

enum rc tar_upload_write(struct tar_upload *upload, const void *bytes, size_t length, struct err *err)
{
    if (upload->hash)
        sha256_update(upload->hash, bytes, length);
    return untar_write(upload->untar, bytes, length, err);
}

static enum rc refuse_mismatch(const char *what, const struct digest *expected, const struct digest *actual,
                               struct err *err)
{
    err_set(err, RC_DIGEST_MISMATCH, "%s should have SHA-256 %s, but has %s", what, DIGEST_HEX(expected),
            DIGEST_HEX(actual));
    err_detail(err, "expected", json_string(DIGEST_HEX(expected)));
    err_detail(err, "actual", json_string(DIGEST_HEX(actual)));
    return err_hint(err, "it changed after it was hashed, or on its way here: hash it again and send it again");
}

/* From the store, since a list that came as a hard link had its bytes pass under another name. */
static enum rc read_sums(struct tar_upload *upload, const struct file *list, struct sums *out, struct err *err)
{
    AUTO_SOURCE struct source *source = NULL;
    AUTO_FREE char *text = xmalloc(list->size + 1);
    if (blobs_open(upload->call.registry->blobs, list->blob_id, &source, err) ||
        source_read(source, 0, text, list->size, err))
        return explain_lost(err);
    return sha256sums_parse(upload->call.sql.arena, text, list->size, out, err) ? err_prefix(err, SUMS_PATH) : RC_OK;
}

/* Counts the files that the list vouches for. `sha256sum * >SHA256SUMS` may list the list itself, half written. */
static enum rc check_sums(struct tar_upload *upload, size_t *out_covered, struct err *err)
{
    struct arena *arena = upload->call.sql.arena;
    bool *covered = ARENA_NEW(arena, bool, upload->files.count);
    const struct file *list = file_set_find(&upload->files, SUMS_PATH);
    struct sums sums = { 0 };
    if (list && read_sums(upload, list, &sums, err))
        return err->code;
    *out_covered = list != NULL;
    for (const struct sum *sum = sums.items; sum < sums.items + sums.count; sum++) {
        const struct file *file = file_set_find(&upload->files, sum->path);
        if (text_equal(sum->path, SUMS_PATH))
            continue;
        if (!file) {
            err_set(err, RC_INCOMPLETE_CHECKPOINT, SUMS_PATH " lists '%s', which the tar does not hold", sum->path);
            return err_hint(err, "write " SUMS_PATH " from inside the folder, with paths relative to it");
        }
        if (!digest_equal(&file->digest, &sum->digest))
            return refuse_mismatch(arena_printf(arena, "'%s'", sum->path), &sum->digest, &file->digest, err);
        *out_covered += !covered[file - upload->files.items];
        covered[file - upload->files.items] = true;
    }
    return RC_OK;
}

static enum rc check_contents(struct tar_upload *upload, struct err *err)
{
    const struct files *files = &upload->files;
    size_t covered = 0;
    if (!files->count) {
        err_set(err, RC_BAD_TAR, "the tar holds no file");
        return err_hint(err, "check the folder's name: tar c -C FOLDER . | curl -T - …");
    }
    if (upload->file_count && upload->file_count != (int64_t)files->count) {
        err_set(err, RC_INCOMPLETE_CHECKPOINT, "the tar holds %zu files, not the %" PRId64 " that files= says",
                files->count, upload->file_count);
        return err_hint(err, "wait until every rank has written its files, or correct the count");
    }
    if (check_sums(upload, &covered, err))
        return err->code;
    if (covered < files->count && digest_check_given(upload->call.registry, upload->hash ? &upload->digest : NULL, err))
        return err_hint(err, "put a " SUMS_PATH " that lists every file at the tar's root, or send the tar's own "
                             "digest as sha256=");
    return RC_OK;
}

static enum rc check_own_digest(struct tar_upload *upload, struct err *err)
{
    struct digest actual = upload->hash ? sha256_finish(upload->hash) : upload->digest;
    return digest_equal(&actual, &upload->digest) ? RC_OK : refuse_mismatch("the tar", &upload->digest, &actual, err);
}

enum rc tar_upload_finish(struct tar_upload *upload, struct saved *out, struct err *err)
{
    struct arena *arena = upload->call.sql.arena;
    bool failed = check_own_digest(upload, err) || untar_finish(upload->untar, err) || hold_arrived(upload, err) ||
                  file_set_settle(arena, &upload->files, err) || check_contents(upload, err) ||
                  save_files(&upload->call, &upload->save, staged_from_files(arena, &upload->files, true), out, err);
    end_tar(upload);
    return failed ? err->code : RC_OK;
}
