#include "server/registry/upload.h"

#include "common/failpoint.h"
#include "common/names.h"
#include "server/registry/projects.h"

struct upload {
    struct call call;
    struct save save;
    struct allowance allowance;
    struct intake intake;
    struct file file;
    bool had_bytes;
};

static void end_upload(void *upload)
{
    intake_end(&((struct upload *)upload)->intake);
}

static struct upload *new_upload(const struct call *call, const char *path, bool check)
{
    struct upload *upload = ARENA_NEW(call->sql.arena, struct upload, 1);
    upload->call = *call;
    upload->intake = (struct intake){ .allowance = &upload->allowance, .path = path, .check = check, .promise = !path };
    arena_defer(call->sql.arena, end_upload, upload);
    return upload;
}

static enum rc start_intake(struct upload *upload, const struct incoming *incoming, struct err *err)
{
    if (allowance_measure(&upload->call, &upload->save.run.project, &upload->allowance, err))
        return err->code;
    return intake_begin(&upload->call, &upload->intake, incoming, err);
}

enum rc upload_begin_file(const struct call *call, const struct save_request *request, const char *path,
                          const struct incoming *incoming, struct upload **out, struct err *err)
{
    struct upload *upload = new_upload(call, path, request->check);
    upload->file = (struct file){ .path = path, .size = incoming->size };
    if (incoming->digest)
        upload->file.digest = *incoming->digest;
    if (path_check(path, call->registry->max_path_bytes, err) ||
        digest_check_given(call->registry, incoming->digest, err) ||
        save_begin(&upload->call, request, &upload->save, err) ||
        save_check(&upload->call, &upload->save, &(struct files){ &upload->file, 1 }, incoming->digest != NULL, err) ||
        start_intake(upload, incoming, err))
        return err->code;
    *out = upload;
    return RC_OK;
}

enum rc upload_begin_blob(const struct call *call, const char *project, bool check, const struct incoming *incoming,
                          struct upload **out, struct err *err)
{
    struct upload *upload = new_upload(call, NULL, check);
    struct project *found = &upload->save.run.project;
    struct blob had = { 0 };
    uint64_t offset = 0;
    if (project_find(&upload->call, project, SCOPE_WRITE, found, err) ||
        (!found->id && project_check_new(&upload->call, project, err)) ||
        (incoming->digest && upload_status(&upload->call, project, incoming->digest, &had, &offset, err)) ||
        start_intake(upload, incoming, err))
        return err->code;
    upload->had_bytes = had.id != 0;
    *out = upload;
    return RC_OK;
}

bool upload_needs_body(const struct upload *upload)
{
    return upload->intake.ingest != NULL;
}

enum rc upload_write(struct upload *upload, const void *bytes, size_t length, struct err *err)
{
    return intake_write(&upload->intake, bytes, length, err);
}

static enum rc seal(struct upload *upload, struct err *err)
{
    if (upload_needs_body(upload) && intake_seal(&upload->intake, err))
        return err->code;
    /* Dying here leaves bytes for GC, never a row without its bytes. */
    return failpoint("upload.before_row", err);
}

static enum rc record_file(void *context, struct err *err)
{
    struct upload *upload = context;
    if (intake_record(&upload->call, &upload->intake, err))
        return err->code;
    upload->file = intake_file(&upload->intake);
    return RC_OK;
}

enum rc upload_finish_file(struct upload *upload, struct saved *out, struct file *out_file, struct err *err)
{
    enum rc rc = seal(upload, err);
    if (rc == RC_OK)
        rc = save_files(&upload->call, &upload->save, &(struct files){ &upload->file, 1 }, record_file, upload, out,
                        err);
    *out_file = upload->file;
    /* Before the reply, so that a client that is told "nothing was kept" can rely on it. */
    end_upload(upload);
    return rc;
}

enum rc upload_finish_blob(struct upload *upload, bool keep, struct blob *out, bool *out_repeat, struct err *err)
{
    enum rc rc = seal(upload, err);
    if (rc == RC_OK && keep)
        rc = intake_record_alone(&upload->call, &upload->intake, err);
    if (rc == RC_OK) {
        *out = upload->intake.blob;
        out->report = arena_strdup(upload->call.sql.arena, out->report);
        *out_repeat = upload->had_bytes;
    }
    end_upload(upload);
    return rc;
}

enum rc upload_status(struct call *call, const char *project, const struct digest *digest, struct blob *out,
                      uint64_t *out_offset, struct err *err)
{
    struct project found;
    if (project_find(call, project, SCOPE_READ, &found, err))
        return err->code;
    const char *owner = project_owner(call->sql.arena, &found);
    if (blobs_find(call->registry->blobs, &call->sql, owner, digest, 1, out, err))
        return err->code;
    *out_offset = out->id ? out->size : blobs_partial_offset(call->registry->blobs, owner, digest);
    return RC_OK;
}
