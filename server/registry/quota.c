#include "server/registry/quota.h"

#include "server/registry/projects.h"
#include "server/registry/trash_listing.h"

/* A write that has been made way for fails again only if another took the room. */
enum {
    MOST_TRIES = 100
};

static enum rc set_over_quota(const struct project *project, struct err *err)
{
    char quota[NUMBER_TEXT_SIZE];
    err_set(err, RC_OVER_QUOTA, "these bytes would take project %s past its quota of %s", project->name,
            format_size((uint64_t)project->quota_bytes, quota));
    return err_hint(err,
                    "delete checkpoints or drafts and have an admin run `ckpt purge %s`, or ask an admin to PATCH "
                    "/v1/projects/%s with a higher quota_bytes",
                    project->name, project->name);
}

enum rc quota_exceeded(const struct project *project, uint64_t bytes, struct err *err)
{
    set_over_quota(project, err);
    return err_detail(err, "wanted_bytes", json_integer((json_int_t)bytes));
}

enum rc quota_refuse(struct call *call, const struct project *project, struct err *err)
{
    uint64_t held = 0;
    uint64_t purgeable = 0;
    if (trash_quota_bytes(call, project->name, &held, &purgeable, err))
        return err->code;
    char size[NUMBER_TEXT_SIZE];
    set_over_quota(project, err);
    const char *hint = arena_strdup(call->sql.arena, err->hint);
    err_set(err, RC_OVER_QUOTA, "%s; its trash holds %s%s", err->message, format_size(held, size),
            purgeable < held ? ", some of it for checkpoints that are still in use" : "");
    err_detail(err, "trash_bytes", json_integer((json_int_t)held));
    if (!purgeable)
        return err_hint(err, "%s", hint);
    return err_hint(
        err,
        "an admin can free %s at once with `ckpt purge %s` (POST /v1/admin/purge), and `ckpt ls %s --trash` "
        "says when it expires; or ask an admin to PATCH /v1/projects/%s with a higher quota_bytes",
        format_size(purgeable, size), project->name, project->name, project->name);
}

enum rc quota_write(struct call *call, const char *project, quota_write_fn *write, void *context, struct way_made *out,
                    struct err *err)
{
    *out = (struct way_made){ .fits = true };
    for (int tries = 0; out->fits; tries++) {
        if (tries == MOST_TRIES) {
            err_set(err, RC_BUSY, "other saves kept taking the room that was made in project %s", project);
            return err_hint(err, "Send the request again.");
        }
        enum rc rc = write(call, context, err);
        if (rc != RC_OVER_QUOTA)
            return rc;
        uint64_t wanted = (uint64_t)json_integer_value(json_object_get(err->detail, "wanted_bytes"));
        struct way_made made;
        err_clear(err);
        if (trash_make_way(call, project, wanted, &made, err))
            return err->code;
        *out = (struct way_made){ made.fits, out->checkpoints + made.checkpoints, out->bytes + made.bytes };
    }
    struct project full;
    return project_find(call, project, SCOPE_WRITE, &full, err) ? err->code : quota_refuse(call, &full, err);
}

/* The trash counts if `wanted` bytes do not fit without it. What is used is then read again, so that the room seems
 * larger, not smaller, if the trash makes way for another save in between. */
static enum rc measure_room(struct call *call, const struct project *project, uint64_t wanted, uint64_t *out,
                            struct err *err)
{
    uint64_t quota = (uint64_t)project->quota_bytes;
    uint64_t spare = 0;
    uint64_t used = 0;
    *out = UINT64_MAX;
    if (project->quota_bytes < 0)
        return RC_OK;
    if (project_used_bytes(call, project, &used, err))
        return err->code;
    uint64_t within = min_u64(used, quota);
    if (wanted > quota - within &&
        (trash_spare_bytes(call, project, min_u64(wanted, quota) + (used - within), &spare, err) ||
         project_used_bytes(call, project, &used, err)))
        return err->code;
    *out = quota + spare - min_u64(used, quota + spare);
    return RC_OK;
}

enum rc allowance_measure(struct call *call, const struct project *project, struct allowance *out, struct err *err)
{
    *out = (struct allowance){ .project = *project };
    return measure_room(call, project, 0, &out->room, err);
}

/* A file that the project already stores does not count against the quota again, even if the stored copy is damaged.
 * Without a digest we cannot know that until the upload ends, so we let it run up to the size of the whole quota. */
enum rc allowance_most(struct call *call, const struct allowance *allowance, const struct digest *digest, uint64_t size,
                       uint64_t *out, struct err *err)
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
    return digest && size > *out ? measure_room(call, project, size, out, err) : RC_OK;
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
    if (measure_room(call, &allowance->project, wanted, &allowance->room, err))
        return err->code;
    return wanted <= allowance->room ? RC_OK : quota_refuse(call, &allowance->project, err);
}
