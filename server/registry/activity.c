#include "server/registry/activity.h"

#include "server/db/attempts.h"
#include "server/db/checkpoints.h"
#include "server/db/doubts.h"
#include "server/db/heartbeats.h"
#include "server/model/standing.h"
#include "server/registry/alerts.h"
#include "server/registry/attempts.h"
#include "server/registry/checkpoints.h"
#include "server/registry/runs.h"
#include "server/registry/succession.h"

struct beating {
    const char *attempt;
    const char *status;
    struct heartbeat *out;
};

static enum rc find_beater(struct call *call, const struct run *run, const struct beating *beating, struct err *err)
{
    struct heartbeat *out = beating->out;
    if (attempt_find(call, run, beating->attempt, &out->attempt, err))
        return err->code;
    if (out->attempt.id)
        return succession_superseded(call, run, &out->attempt, &out->superseded, err);
    err_set(err, RC_NOT_FOUND, "%s/%s has no attempt named '%s'", run->project.name, run->name, beating->attempt);
    return err_hint(err, "a heartbeat does not open an attempt: PUT the attempt first, or log or save under its name");
}

/* The heartbeats of the others say nothing about the run. */
static bool may_be_the_job(const struct heartbeat *heartbeat)
{
    return !attempt_is_side(&heartbeat->attempt) && !heartbeat->superseded.for_good;
}

/* Reports the run's activity, if it is that of one of these attempts. */
static enum rc report(struct call *call, const struct run *run, const int64_t *attempt_ids, size_t count,
                      struct err *err)
{
    struct job job;
    if (succession_give_back(call, run, false, err) || db_job_of_run(&call->sql, run->id, &job, err))
        return err->code;
    for (size_t i = 0; i < count && !run->trashed_us; i++)
        if (attempt_ids[i] == job.attempt_id && !text_equal(job.activity, "running"))
            return alert_activity(call, run, &job, err);
    return RC_OK;
}

static enum rc change_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    const struct beating *beating = context;
    struct attempt *attempt = &beating->out->attempt;
    if (find_beater(call, run, beating, err))
        return err->code;
    bool revives = text_equal(beating->status, "running");
    if (attempt->ended && !revives)
        return RC_OK;
    attempt->ended = revives ? NULL : beating->status;
    if (db_attempt_update(&call->sql, attempt, err) ||
        (may_be_the_job(beating->out) &&
         db_heartbeat_put(&call->sql, run->id, attempt, call->registry->lost_after_ms, err)))
        return err->code;
    return attempt->ended ? report(call, run, &attempt->id, 1, err) : RC_OK;
}

enum rc activity_heartbeat(struct call *call, struct run_name name, const char *attempt, const char *status,
                           struct heartbeat *out, struct err *err)
{
    struct beating beating = { attempt, status, out };
    struct run run;
    if (run_get(call, name, SCOPE_WRITE, &run, err) || run_check_trains(&run, err))
        return err->code;
    bool ends = text_equal(status, "finished") || text_equal(status, "failed");
    if (status && !ends && !text_equal(status, "running")) {
        err_set(err, RC_BAD_REQUEST, "status is '%s', but must be running, finished or failed", status);
        return err_hint(err,
                        "leave it out to say that the job is still running; for any other word, set the run's status");
    }
    if (find_beater(call, &run, &beating, err))
        return err->code;

    /* The usual heartbeat takes no lock, so it neither waits for a save nor delays one. */
    bool is_done = out->attempt.ended ? ends || !status : !ends && !may_be_the_job(out);
    if (!is_done && !ends && !out->attempt.ended &&
        db_heartbeat_renew(&call->sql, out->attempt.id, call->registry->lost_after_ms, &is_done, err))
        return err->code;
    return is_done ? RC_OK : run_write(call, name, SCOPE_WRITE, RUN_EXISTING, change_work, &beating, err);
}

enum rc activity_wrote(struct call *call, const struct run *run, const char *attempt, int64_t step,
                       struct supersession *out, struct err *err)
{
    struct attempt writer;
    if (db_attempt_find(&call->sql, run->id, attempt, &writer, err) ||
        succession_superseded(call, run, &writer, out, err))
        return err->code;
    return step < 0 ? RC_OK : db_heartbeat_note_step(&call->sql, writer.id, step, err);
}

static enum rc find_last_sound(struct call *call, struct run_status *status, struct err *err)
{
    const struct run *run = &status->run;
    const struct checkpoint *resume = &status->restart.resume.checkpoint;
    struct judged least = { 0 };
    if (resume->pk && checkpoint_standing(resume, &run->settings).doubt != DOUBT_NONE &&
        db_least_doubted(&call->sql, run->id, INT64_MAX, INT64_MAX, &least, err))
        return err->code;
    if (least.pk && checkpoint_load(call, least.pk, &status->last_sound, err))
        return err->code;
    if (checkpoint_standing(&status->last_sound, &run->settings).doubt != DOUBT_NONE)
        status->last_sound = (struct checkpoint){ 0 };
    return RC_OK;
}

struct asking {
    struct call *call;
    struct run_status *out;
};

static enum rc status_work(struct sql *sql, void *context, struct err *err)
{
    struct call *call = ((struct asking *)context)->call;
    struct run_status *out = ((struct asking *)context)->out;
    if (db_job_of_run(sql, out->run.id, &out->job, err) ||
        db_checkpoint_last_saved(sql, out->run.id, &out->last_save, err) ||
        restart_foresee(call, &out->run, &out->restart, err))
        return err->code;
    return find_last_sound(call, out, err);
}

enum rc activity_status(struct call *call, struct run_name name, struct run_status *out, struct err *err)
{
    *out = (struct run_status){ 0 };
    if (run_get(call, name, SCOPE_READ, &out->run, err))
        return err->code;
    return db_snapshot(&call->sql, status_work, &(struct asking){ call, out }, err);
}

static enum rc watch_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    (void)context;
    const int64_t *changed = NULL;
    size_t count = 0;
    if (db_heartbeats_note(&call->sql, run->id, &changed, &count, err))
        return err->code;
    return count ? report(call, run, changed, count, err) : RC_OK;
}

enum rc activity_watch(struct registry *registry, struct arena *arena, struct err *err)
{
    struct sql sql = db_sql(registry->db, arena);
    struct run_names names;
    return db_runs_with_news(&sql, &names, err) ? err->code : runs_write_each(registry, names, watch_work, NULL, err);
}

enum rc activity_excuse(struct registry *registry, struct arena *arena, struct err *err)
{
    struct sql sql = db_sql(registry->db, arena);
    return db_heartbeats_extend(&sql, registry->lost_after_ms, err);
}

enum rc activity_count(struct registry *registry, struct arena *arena, const struct strings *activities,
                       const int64_t **out, struct err *err)
{
    struct sql sql = db_sql(registry->db, arena);
    return db_runs_count_activity(&sql, activities, out, err);
}
