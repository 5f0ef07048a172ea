#include "server/registry/save.h"

#include <inttypes.h>

#include "common/names.h"
#include "common/stats.h"
#include "server/registry/activity.h"
#include "server/registry/alerts.h"
#include "server/registry/append.h"
#include "server/registry/checkpoints.h"
#include "server/registry/draft.h"
#include "server/registry/file_set.h"
#include "server/registry/place.h"
#include "server/registry/projects.h"
#include "server/registry/protection.h"
#include "server/registry/quota.h"
#include "server/registry/runs.h"

enum {
    SAVE_MAX_TAGS = 100
};

STAT_COUNTER(completed, "ckptd_checkpoints_completed_total", "Checkpoints completed on this server.");

void saved_count(const struct saved *saved)
{
    stat_add(&completed, !saved->repeat && saved->checkpoint.state != STATE_DRAFT);
}

void saved_warn_of_way(struct arena *arena, struct saved *saved, const struct way_made *made)
{
    if (made->checkpoints)
        strings_add(arena, &saved->warnings,
                    arena_printf(arena,
                                 "Project %s is at its quota, so %" PRId64 " pruned checkpoint%s left its trash early.",
                                 saved->checkpoint.project, made->checkpoints, plural(made->checkpoints)));
}

enum rc saved_conclude(struct call *call, const struct run *run, struct saved *saved, struct err *err)
{
    const struct checkpoint *checkpoint = &saved->checkpoint;
    if (checkpoint->visitor)
        strings_add(call->sql.arena, &saved->warnings,
                    arena_printf(call->sql.arena,
                                 "Nobody opened attempt '%s', and a job was running in %s/%s, so this is a visitor's "
                                 "checkpoint: latest and restarts pass over it. Save an export or an average with "
                                 "kind=extra; to take over from the job, open an attempt.",
                                 checkpoint->attempt, run->project.name, run->name));
    if (activity_wrote(call, run, checkpoint->attempt, checkpoint->id ? checkpoint->step : -1, &saved->superseded, err))
        return err->code;
    /* A job that sends no heartbeats shows only now that it was alive. */
    if (!checkpoint->id || checkpoint->extra || saved->repeat || !saved->superseded.by)
        return RC_OK;
    return alert_taken_over(call, run, checkpoint->attempt, saved->superseded, err);
}

enum rc save_needs_attempt(struct err *err)
{
    err_set(err, RC_ATTEMPT_REQUIRED,
            "a checkpoint sent in several requests needs an attempt: without one, a restarted job could finish the "
            "draft of a dead one");
    return err_hint(err, "send attempt=\"$SLURM_JOB_ID.${SLURM_RESTART_COUNT:-0}\", or any name that all ranks share "
                         "and that changes at each restart");
}

enum rc save_marks_check(const struct save_marks *marks, struct err *err)
{
    if (marks->tags.count > SAVE_MAX_TAGS) {
        err_set(err, RC_TOO_LARGE, "one save sets at most %d tags", SAVE_MAX_TAGS);
        return err_hint(err, "put labels that need not be refs under meta");
    }
    for (size_t i = 0; i < marks->tags.count; i++)
        if (name_check_tag(marks->tags.items[i], err))
            return err->code;
    return RC_OK;
}

static enum rc check_request(const struct registry *registry, const struct save_request *request, struct err *err)
{
    if (request->mode == SAVE_APPEND && (request->replace || request->marks.crash || request->marks.extra)) {
        err_set(err, RC_BAD_REQUEST, "append=1 adds files to a checkpoint, and cannot replace it or change its kind");
        return err_hint(err, "leave out %s", request->replace ? "replace or append" : "kind");
    }
    if (request->mode != SAVE_APPEND && request->ref.kind != REF_STEP) {
        err_set(err, RC_BAD_REQUEST, "a checkpoint is saved under its step, and '%s' is not one", request->ref.text);
        return err_hint(err, "save to checkpoints/STEP and add tag=NAME if you want a name; to add a late file to a "
                             "checkpoint, add append=1");
    }
    if ((request->mode == SAVE_COUNTED || request->mode == SAVE_DRAFT) && !request->attempt)
        return save_needs_attempt(err);
    if (file_set_check_count(registry, (uint64_t)request->file_count, err))
        return err->code;
    return save_marks_check(&request->marks, err);
}

/* Without an attempt, a replacement means the checkpoint that the step names, even if an older attempt saved it.
 * Not an abandoned one or a visitor's, though: the job is saving that step again, and must not land where `latest`
 * never looks. */
static enum rc attempt_to_replace(struct call *call, const struct save *save, const char **out, struct err *err)
{
    struct resolved resolved;
    enum rc rc = ref_resolve_in(call, &save->run, &save->request.ref, &resolved, err);
    if (rc == RC_OK && !resolved.checkpoint.abandoned && !resolved.checkpoint.passed_over)
        *out = resolved.checkpoint.attempt;
    if (rc != RC_NO_REF)
        return rc;
    err_clear(err);
    return RC_OK;
}

enum rc save_begin(struct call *call, const struct save_request *request, struct save *out, struct err *err)
{
    *out = (struct save){ .request = *request };
    if (run_find(call, request->name, SCOPE_WRITE, &out->run, err) || check_request(call->registry, request, err) ||
        protect_tags(call, &out->run, request->marks.tags, err))
        return err->code;
    if (request->mode == SAVE_APPEND)
        return append_begin(call, out, err);

    const char *attempt = request->attempt;
    if ((!out->run.project.id && project_check_new(call, request->name.project, err)) ||
        (!attempt && request->replace && !request->marks.extra && out->run.id &&
         attempt_to_replace(call, out, &attempt, err)))
        return err->code;
    return attempt_ticket(call, &out->run, attempt, &out->ticket, err);
}

enum rc save_check(struct call *call, const struct save *save, const struct files *files, bool digests_known,
                   struct err *err)
{
    if (save->request.mode == SAVE_APPEND)
        return append_check(call, save, files, digests_known, err);
    struct place place;
    struct plan plan;
    if (!save->ticket.exists)
        return RC_OK;
    if (place_load_for(call, save->run.id, save->ticket.id, &save->request, files, digests_known, &place, err) ||
        place_plan(call, &place, &save->request, files, digests_known, &plan, err))
        return err->code;
    return place.placed && !plan.repeats ? protect_checkpoint(call, &save->run, place.placed, "replace", err) : RC_OK;
}

static enum rc save_at_step(struct call *call, const struct run *run, const struct save *save,
                            const struct files *files, struct saved *out, struct err *err)
{
    const struct save_request *request = &save->request;
    struct attempt attempt;
    struct place place;
    struct plan plan;
    if (attempt_redeem(call, run, &save->ticket, &attempt, err) ||
        place_load_for(call, run->id, attempt.id, request, files, true, &place, err) ||
        place_plan(call, &place, request, files, true, &plan, err))
        return err->code;
    if (plan.repeats)
        return save_repeat(call, run, plan.repeats, &request->marks, out, err);

    struct checkpoint draft = place.draft ? *place.draft : draft_new(call, run, &attempt, request->ref.step);
    if (request->mode != SAVE_DRAFT)
        draft.expected_files = request->mode == SAVE_COUNTED ? request->file_count : (int64_t)files->count;
    draft.replaces |= request->replace;
    if (draft_add(call, run, &draft, &plan.added, &request->marks, err) ||
        (save->origin && draft_set_origin(call, &draft, save->origin, err)))
        return err->code;
    if (draft.file_count == draft.expected_files)
        return draft_complete(call, run, &draft, &place, out, err);
    return draft_keep(call, run, &draft, out, err);
}

struct saving {
    const struct save *save;
    struct staged_files staged;
    struct saved *out;
};

static enum rc save_recorded(struct call *call, const struct run *run, const struct saving *saving, struct err *err)
{
    const struct staged_files staged = saving->staged;
    const struct files files = { ARENA_NEW(call->sql.arena, struct file, staged.count), staged.count };
    for (size_t i = 0; i < staged.count; i++)
        files.items[i] = staged.items[i].file;
    if (saving->save->request.mode == SAVE_APPEND)
        return append_files(call, run, saving->save, &files, saving->out, err);
    if (save_at_step(call, run, saving->save, &files, saving->out, err))
        return err->code;
    return saved_conclude(call, run, saving->out, err);
}

/* The quota has the last word, so that the trash makes no way for a save that would be refused anyway. */
static enum rc save_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    const struct saving *saving = context;
    AUTO_ERR struct err recording = { 0 };
    enum rc rc = staged_record(call, &run->project, saving->staged, &recording);
    if ((rc == RC_OK || rc == RC_OVER_QUOTA) && save_recorded(call, run, saving, err))
        return err->code;
    return rc == RC_OK ? RC_OK : err_copy(err, &recording);
}

static enum rc write_save(struct call *call, void *context, struct err *err)
{
    const struct save_request *request = &((const struct saving *)context)->save->request;
    enum run_access access = request->mode == SAVE_APPEND ? RUN_EXISTING : RUN_CREATE;
    return run_write(call, request->name, SCOPE_WRITE, access, save_work, context, err);
}

enum rc save_files(struct call *call, const struct save *save, struct staged_files staged, struct saved *out,
                   struct err *err)
{
    struct way_made made;
    if (quota_write(call, save->request.name.project, write_save, &(struct saving){ save, staged, out }, &made, err))
        return err->code;
    saved_warn_of_way(call->sql.arena, out, &made);
    for (size_t i = 0; i < staged.count; i++)
        strings_add(call->sql.arena, &out->paths, staged.items[i].file.path);
    saved_count(out);
    return RC_OK;
}
