#include "server/registry/intake.h"

#include "server/layouts/layouts.h"

enum rc digest_check_given(const struct registry *registry, const struct digest *digest, struct err *err)
{
    if (digest || !registry->require_digest)
        return RC_OK;
    err_set(err, RC_DIGEST_REQUIRED, "this server takes no upload without its SHA-256");
    return err_hint(err, "add sha256=$(sha256sum <FILE | cut -c-64) to the query");
}

static enum rc judge(const struct blob *blob, const char *path, struct err *err)
{
    return layouts_judge_file(&(struct layout_file){ .path = path, .size = blob->size, .report = blob->report }, err);
}

enum rc blob_inspect_and_judge(struct call *call, struct blob *blob, const char *path, struct err *err)
{
    return blobs_ensure_report(call->registry->blobs, call->sql.arena, blob, err) ? err->code : judge(blob, path, err);
}

/* If the client can be spared sending the bytes, sets the blob, and reserves it unless it is only to be looked at. */
static enum rc reuse_stored(struct call *call, struct intake *intake, const char *owner,
                            const struct incoming *incoming, struct err *err)
{
    struct blob *stored = &intake->blob;
    if (!incoming->digest || !incoming->skippable)
        return RC_OK;
    if ((intake->look_only ? blobs_lookup(&call->sql, owner, incoming->digest, 1, stored, err)
                           : blobs_reserve(&call->sql, owner, incoming->digest, 1, stored, err)) ||
        blobs_probe(call->registry->blobs, stored, 1, err))
        return err->code;
    if (incoming->size != stored->size && incoming->size != SIZE_UNKNOWN)
        stored->id = 0;
    return RC_OK;
}

enum rc intake_begin(struct call *call, struct intake *intake, const struct incoming *incoming, struct err *err)
{
    const struct project *project = &intake->allowance->project;
    const char *owner = project_owner(call->sql.arena, project);
    if (reuse_stored(call, intake, owner, incoming, err))
        return err->code;
    if (intake->blob.id)
        return intake->check && !intake->judged_later ? blob_inspect_and_judge(call, &intake->blob, intake->path, err)
                                                      : RC_OK;

    intake->received = incoming->offset;
    intake->most = UINT64_MAX;
    if (!intake->look_only &&
        allowance_most(call, intake->allowance, incoming->digest, incoming->size, &intake->most, err))
        return err->code;
    if (incoming->size != SIZE_UNKNOWN && incoming->size > intake->most)
        return quota_refuse(call, project, err);

    const struct ingest_spec spec = {
        .owner = owner,
        .digest = incoming->digest,
        .size = incoming->size,
        .resumable = incoming->digest && incoming->size != SIZE_UNKNOWN,
        .offset = incoming->offset,
        .inspect = intake->check,
        .look_only = intake->look_only,
        .promise = intake->promise,
        .hold = intake->hold,
    };
    return ingest_begin(call->registry->blobs, &spec, &intake->ingest, err);
}

enum rc intake_write(struct call *call, struct intake *intake, const void *bytes, size_t length, struct err *err)
{
    intake->received += length;
    if (intake->received > intake->most)
        return quota_refuse(call, &intake->allowance->project, err);
    return ingest_write(intake->ingest, bytes, length, err);
}

enum rc intake_check(struct intake *intake, struct err *err)
{
    if (ingest_check(intake->ingest, &intake->blob, err))
        return err->code;
    return intake->check && !intake->judged_later ? judge(&intake->blob, intake->path, err) : RC_OK;
}

enum rc intake_seal(struct intake *intake, struct err *err)
{
    return intake_check(intake, err) ? err->code : ingests_store(&intake->ingest, 1, err);
}

void intake_end(struct intake *intake)
{
    ingest_free(TAKE(intake->ingest));
}

struct file intake_file(const struct intake *intake)
{
    const struct blob *blob = &intake->blob;
    return (struct file){
        .path = intake->path, .blob_id = blob->id, .digest = blob->digest, .size = blob->size, .checked = intake->check
    };
}
