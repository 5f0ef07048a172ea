#include "server/registry/quota.h"

#include "server/registry/projects.h"

enum rc quota_refuse(const struct project *project, struct err *err)
{
    char quota[NUMBER_TEXT_SIZE];
    err_set(err, RC_OVER_QUOTA, "these bytes would take project %s past its quota of %s", project->name,
            format_size((uint64_t)project->quota_bytes, quota));
    return err_hint(err,
                    "delete checkpoints (they count until the trash expires), or have an admin PATCH "
                    "/v1/projects/%s with a higher quota_bytes",
                    project->name);
}

static enum rc measure_room(struct call *call, struct allowance *allowance, struct err *err)
{
    uint64_t quota = (uint64_t)allowance->project.quota_bytes;
    uint64_t used = 0;
    allowance->room = UINT64_MAX;
    if (allowance->project.quota_bytes < 0)
        return RC_OK;
    if (project_used_bytes(call, &allowance->project, &used, err))
        return err->code;
    allowance->room = quota - min_u64(used, quota);
    return RC_OK;
}

enum rc allowance_measure(struct call *call, const struct project *project, struct allowance *out, struct err *err)
{
    *out = (struct allowance){ .project = *project };
    return measure_room(call, out, err);
}

/* A file that the project already stores does not count against the quota again, even if the stored copy is damaged.
 * Without a digest we cannot know that until the upload ends, so we let it run up to the size of the whole quota. */
enum rc allowance_most(struct call *call, const struct allowance *allowance, const struct digest *digest, uint64_t *out,
                       struct err *err)
{
    const struct project *project = &allowance->project;
    bool limited = project->quota_bytes >= 0;
    bool owned = false;
    if (limited && digest && blobs_owns(&call->sql, project_owner(call->sql.arena, project), digest, &owned, err))
        return err->code;
    if (!limited || owned)
        *out = UINT64_MAX;
    else
        *out = digest ? allowance->room : (uint64_t)project->quota_bytes;
    return RC_OK;
}

enum rc allowance_check(struct call *call, struct allowance *allowance, uint64_t bytes, struct err *err)
{
    uint64_t wanted = allowance->spent + bytes;
    if (wanted <= allowance->room)
        return RC_OK;
    struct project now;
    if (project_find(call, allowance->project.name, SCOPE_WRITE, &now, err))
        return err->code;
    allowance->project.quota_bytes = now.quota_bytes;
    if (measure_room(call, allowance, err))
        return err->code;
    return wanted <= allowance->room ? RC_OK : quota_refuse(&allowance->project, err);
}
