#include "server/registry/upload.h"

#include "common/failpoint.h"
#include "common/names.h"
#include "server/registry/projects.h"

struct upload {
    struct call call;
    struct save save;
    struct allowance allowance;
    struct intake intake;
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
    struct file file = { .path = path, .size = incoming->size };
    if (incoming->digest)
        file.digest = *incoming->digest;
    if (path_check(path, call->registry->max_path_bytes, err) ||
        digest_check_given(call->registry, incoming->digest, err) ||
        save_begin(&upload->call, request, &upload->save, err) ||
        save_check(&upload->call, &upload->save, &(struct files){ &file, 1 }, incoming->digest != NULL, err) ||
        start_intake(upload, incoming, err))
        return err->code;
    *out = upload;
    return RC_OK;
}

static enum rc begin_blob(struct upload *upload, const char *project, const struct incoming *incoming,
                          struct upload **out, struct err *err)
{
    struct project *found = &upload->save.run.project;
    struct blob had = { 0 };
    if (project_find(&upload->call, project, SCOPE_WRITE, found, err) ||
        (!found->id && project_check_new(&upload->call, project, err)) ||
        (incoming->digest && blobs_lookup(&upload->call.sql, project_owner(upload->call.sql.arena, found),
                                          incoming->digest, 1, &had, err)) ||
        start_intake(upload, incoming, err))
        return err->code;
    upload->had_bytes = had.id != 0;
    *out = upload;
    return RC_OK;
}

enum rc upload_begin_blob(const struct call *call, const char *project, bool check, const struct incoming *incoming,
                          struct upload **out, struct err *err)
{
    return begin_blob(new_upload(call, NULL, check), project, incoming, out, err);
}

enum rc upload_begin_pushed(const struct call *call, const char *project, const struct incoming *incoming,
                            struct upload **out, struct err *err)
{
    struct upload *upload = new_upload(call, NULL, true);
    upload->intake.judged_later = true;
    return begin_blob(upload, project, incoming, out, err);
}

enum rc upload_begin_inspection(const struct call *call, const char *project, const struct incoming *incoming,
                                struct upload **out, struct err *err)
{
    struct upload *upload = new_upload(call, NULL, true);
    upload->intake.look_only = true;
    if (project_find(&upload->call, project, SCOPE_WRITE, &upload->save.run.project, err) ||
        start_intake(upload, incoming, err))
        return err->code;
    *out = upload;
    return RC_OK;
}

bool upload_needs_body(const struct upload *upload)
{
    return upload->intake.ingest != NULL;
}

enum rc upload_write(struct upload *upload, const void *bytes, size_t length, struct err *err)
{
    return intake_write(&upload->call, &upload->intake, bytes, length, err);
}

static enum rc stage(struct upload *upload, struct staged_file *out, struct err *err)
{
    if (upload_needs_body(upload) && intake_seal(&upload->intake, err))
        return err->code;
    *out = (struct staged_file){ .file = intake_file(&upload->intake), .ingest = upload->intake.ingest };
    /* Dying here leaves bytes for GC, never a row without its bytes. */
    return failpoint("upload.before_row", err);
}

enum rc upload_finish_file(struct upload *upload, struct saved *out, struct file *out_file, struct err *err)
{
    struct staged_file staged = { 0 };
    enum rc rc = stage(upload, &staged, err);
    if (rc == RC_OK)
        rc = save_files(&upload->call, &upload->save, (struct staged_files){ &staged, 1 }, out, err);
    *out_file = staged.file;
    /* Before the reply, so that a client that is told "nothing was kept" can rely on it. */
    end_upload(upload);
    if (rc != RC_MISSING_BLOBS)
        return rc;
    /* The client was told not to send its body. At its next try it will be asked for it. */
    err_set(err, RC_BUSY, "the project's copy of these bytes went away just as it was to be reused");
    return err_hint(err, "send the same request again");
}

struct keeping {
    struct upload *upload;
    struct staged_file staged;
};

/* The project is loaded again, since its quota may have changed while the bytes came. */
static enum rc keep_work(struct sql *sql, void *context, struct err *err)
{
    (void)sql; /* it is the call's */
    struct keeping *keeping = context;
    struct upload *upload = keeping->upload;
    struct project project;
    if (project_find(&upload->call, upload->save.run.project.name, SCOPE_WRITE, &project, err) ||
        staged_record(&upload->call, &project, (struct staged_files){ &keeping->staged, 1 }, err))
        return err->code;
    upload->intake.blob.report = keeping->staged.file.report;
    return RC_OK;
}

static enum rc keep_bytes(struct call *call, void *keeping, struct err *err)
{
    return db_transact(&call->sql, keep_work, keeping, err);
}

/* Passes `rc` on. The report is copied, since it ends with the upload. */
static enum rc end_with_blob(struct upload *upload, enum rc rc, struct blob *out)
{
    if (rc == RC_OK) {
        *out = upload->intake.blob;
        out->report = arena_strdup(upload->call.sql.arena, out->report);
    }
    end_upload(upload);
    return rc;
}

enum rc upload_finish_blob(struct upload *upload, struct blob *out, bool *out_repeat, struct err *err)
{
    struct keeping keeping = { .upload = upload };
    struct way_made made;
    enum rc rc = stage(upload, &keeping.staged, err);
    if (rc == RC_OK && upload_needs_body(upload))
        rc = quota_write(&upload->call, upload->save.run.project.name, keep_bytes, &keeping, &made, err);
    *out_repeat = upload->had_bytes;
    return end_with_blob(upload, rc, out);
}

enum rc upload_finish_inspection(struct upload *upload, struct blob *out, struct err *err)
{
    return end_with_blob(upload, upload_needs_body(upload) ? intake_check(&upload->intake, err) : RC_OK, out);
}

enum rc upload_status(struct call *call, const char *project, const struct digest *digest, struct blob *out,
                      uint64_t *out_offset, struct err *err)
{
    struct project found;
    if (project_find(call, project, SCOPE_READ, &found, err))
        return err->code;
    const char *owner = project_owner(call->sql.arena, &found);
    /* A writer skips the upload on this answer, so the bytes must wait for its manifest. A reader has none to send. */
    if (caller_may(call->caller, SCOPE_WRITE, project) ? blobs_reserve(&call->sql, owner, digest, 1, out, err)
                                                       : blobs_lookup(&call->sql, owner, digest, 1, out, err))
        return err->code;
    *out_offset = out->id ? out->size : blobs_partial_offset(call->registry->blobs, owner, digest);
    return RC_OK;
}
