#include "server/registry/intake.h"

#include "server/db/projects.h"
#include "server/layouts/layouts.h"
#include "server/registry/projects.h"

static enum rc refuse_over_quota(const struct project *project, struct err *err)
{
    char quota[NUMBER_TEXT_SIZE];
    err_set(err, RC_OVER_QUOTA, "these bytes would take project %s past its quota of %s", project->name,
            format_size((uint64_t)project->quota_bytes, quota));
    return err_hint(err,
                    "delete checkpoints (they count until the trash expires), or have an admin PATCH "
                    "/v1/projects/%s with a higher quota_bytes",
                    project->name);
}

enum rc allowance_measure(struct call *call, const struct project *project, struct allowance *out, struct err *err)
{
    uint64_t used = 0;
    *out = (struct allowance){ .project = project, .room = UINT64_MAX };
    if (project->quota_bytes < 0)
        return RC_OK;
    if (project_used_bytes(call, project, &used, err))
        return err->code;
    out->room = (uint64_t)project->quota_bytes - min_u64(used, (uint64_t)project->quota_bytes);
    return RC_OK;
}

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

enum rc stored_blob_judge(struct call *call, struct blob *blob, const char *path, struct err *err)
{
    if (!blob->report && blobs_inspect(call->registry->blobs, call->sql.arena, blob, err))
        return err->code;
    return judge(blob, path, err);
}

enum rc intake_begin(struct call *call, struct intake *intake, const struct incoming *incoming, struct err *err)
{
    const struct project *project = intake->allowance->project;
    const char *owner = project_owner(call->sql.arena, project);
    bool limited = project->quota_bytes >= 0;
    struct blob had = { 0 };
    if (incoming->digest && (incoming->skippable || limited) &&
        blobs_find(call->registry->blobs, &call->sql, owner, incoming->digest, 1, &had, err))
        return err->code;
    if (had.id && incoming->skippable && blobs_probe(call->registry->blobs, &had, 1, err))
        return err->code;
    if (had.id && incoming->skippable && (incoming->size == had.size || incoming->size == SIZE_UNKNOWN)) {
        intake->blob = had;
        return intake->check ? stored_blob_judge(call, &intake->blob, intake->path, err) : RC_OK;
    }

    /* Bytes that the project turns out to have cost nothing, and only their digest can tell. */
    bool surely_new = incoming->digest && !had.id;
    intake->most = !limited || had.id ? UINT64_MAX
                   : surely_new       ? intake->allowance->room
                                      : (uint64_t)project->quota_bytes;
    intake->received = incoming->offset;
    if (incoming->size != SIZE_UNKNOWN && incoming->size > intake->most)
        return refuse_over_quota(project, err);

    const struct ingest_spec spec = {
        .owner = owner,
        .digest = incoming->digest,
        .size = incoming->size,
        .resumable = incoming->digest && incoming->size != SIZE_UNKNOWN,
        .offset = incoming->offset,
        .inspect = intake->check,
        .promise = intake->promise,
        .hold = intake->hold,
    };
    return ingest_begin(call->registry->blobs, &spec, &intake->ingest, err);
}

enum rc intake_write(struct intake *intake, const void *bytes, size_t length, struct err *err)
{
    intake->received += length;
    if (intake->received > intake->most)
        return refuse_over_quota(intake->allowance->project, err);
    return ingest_write(intake->ingest, bytes, length, err);
}

enum rc intake_check(struct intake *intake, struct err *err)
{
    if (ingest_check(intake->ingest, &intake->blob, err))
        return err->code;
    return intake->check ? judge(&intake->blob, intake->path, err) : RC_OK;
}

enum rc intake_seal(struct intake *intake, struct err *err)
{
    return intake_check(intake, err) ? err->code : ingests_store(&intake->ingest, 1, err);
}

/* Under the project's lock, so that uploads to different runs cannot both take the last of the room. */
static enum rc record_within_quota(struct call *call, struct intake *intake, struct err *err)
{
    struct project project = *intake->allowance->project;
    uint64_t before = 0;
    uint64_t after = 0;
    if (db_project_lock(&call->sql, &project, err) || project_used_bytes(call, &project, &before, err) ||
        ingest_record(intake->ingest, &call->sql, &intake->blob, err) ||
        project_used_bytes(call, &project, &after, err))
        return err->code;
    if (project.quota_bytes >= 0 && after > (uint64_t)project.quota_bytes && after > before)
        return refuse_over_quota(&project, err);
    return RC_OK;
}

static enum rc take_stored(struct call *call, struct intake *intake, struct err *err)
{
    const char *owner = project_owner(call->sql.arena, intake->allowance->project);
    struct blob locked;
    if (blobs_find(call->registry->blobs, &call->sql, owner, &intake->blob.digest, 1, &locked, err))
        return err->code;
    if (locked.id == intake->blob.id)
        return RC_OK;
    err_set(err, RC_BUSY, "the project's copy of these bytes went away just as it was to be reused");
    return err_hint(err, "send the same request again");
}

enum rc intake_record(struct call *call, struct intake *intake, struct err *err)
{
    struct allowance *allowance = intake->allowance;
    if (!intake->ingest)
        return take_stored(call, intake, err);
    /* Measuring costs a pass over the project's blobs: a tar's entries skip it while they clearly fit. */
    if (allowance->project->quota_bytes >= 0 && (!intake->hold || intake->blob.size > allowance->room))
        return record_within_quota(call, intake, err);
    allowance->room -= intake->blob.size;
    return ingest_record(intake->ingest, &call->sql, &intake->blob, err);
}

struct recording {
    struct call *call;
    struct intake *intake;
};

static enum rc record_work(struct sql *sql, void *context, struct err *err)
{
    (void)sql; /* it is the call's */
    const struct recording *recording = context;
    return intake_record(recording->call, recording->intake, err);
}

enum rc intake_record_alone(struct call *call, struct intake *intake, struct err *err)
{
    return intake->ingest ? db_transact(&call->sql, record_work, &(struct recording){ call, intake }, err) : RC_OK;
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
