#include "clients/cli/import/presence.h"

#include "clients/cli/ui/term.h"

enum rc presence_find_job(const struct presence *presence, struct running_job *out, struct err *err)
{
    AUTO_ARENA struct arena *scratch = arena_new();
    const char *path = presence->target->path;
    json_t *run = NULL;
    json_t *status = NULL;
    *out = (struct running_job){ 0 };
    if (api_get(presence->api, scratch, path, &run, err))
        return rc_status(err->code) == 404 ? RC_OK : err->code;
    const char *activity = member_text(run, "activity");
    if (!text_equal(activity, "running") && !text_equal(activity, "stalled"))
        return RC_OK;
    if (api_get(presence->api, scratch, arena_printf(scratch, "%s/status", path), &status, err))
        return err->code;
    out->attempt = arena_strdup(presence->arena, json_member_text(json_object_get(status, "job"), "attempt"));
    size_t index;
    const json_t *attempt;
    json_array_foreach (json_object_get(run, "attempts"), index, attempt)
        if (text_equal(member_text(attempt, "name"), out->attempt))
            out->opened = json_is_true(json_object_get(attempt, "declared"));
    return RC_OK;
}

enum rc presence_announce(struct presence *presence, struct err *err)
{
    struct running_job job;
    if (presence->has_announced)
        return RC_OK;
    if (presence_find_job(presence, &job, err))
        return err->code;
    presence->has_announced = true;
    if (job.attempt && (job.opened || !text_equal(job.attempt, presence->attempt)))
        term_line(stderr, STYLE_NOTICE,
                  "%s has a running job, and these saves join its attempt '%s': one at a higher step than the job's "
                  "becomes `latest`, which a restart loads. Another run would keep them apart",
                  presence->target->name, job.attempt);
    return RC_OK;
}

enum rc presence_enter(struct presence *presence, const char *attempt, struct err *err)
{
    struct running_job job;
    if (!presence->heartbeats || text_equal(attempt, presence->attempt))
        return RC_OK;
    if (presence_find_job(presence, &job, err))
        return err->code;
    presence->attempt = arena_strdup(presence->arena, attempt);
    /* Ours would hide that job's death. */
    bool has_its_own = job.opened && text_equal(job.attempt, attempt);
    heartbeats_follow(presence->heartbeats, presence->target, has_its_own ? NULL : attempt);
    return RC_OK;
}

void presence_leave(struct presence *presence)
{
    if (presence->heartbeats)
        heartbeats_end(presence->heartbeats, presence->target, "failed");
    presence->attempt = NULL;
}
