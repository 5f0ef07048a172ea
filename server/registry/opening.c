#include "server/registry/opening.h"

#include <inttypes.h>

#include "server/db/attempts.h"
#include "server/db/checkpoint_writes.h"
#include "server/db/checkpoints.h"
#include "server/db/damage.h"
#include "server/db/heartbeats.h"
#include "server/db/lineage.h"
#include "server/registry/alerts.h"
#include "server/registry/attempts.h"
#include "server/registry/checkpoints.h"
#include "server/registry/events.h"
#include "server/registry/projects.h"
#include "server/registry/restart.h"
#include "server/registry/runs.h"
#include "server/registry/second_look.h"
#include "server/registry/succession.h"

#define NEW_NAME_HINT                                                                                                  \
    "give the attempt a new name each time the job starts, such as \"$SLURM_JOB_ID.${SLURM_RESTART_COUNT:-0}\""

/* Another rank, or a retry: the answer is the first one, or an error, and never a different checkpoint. */
static enum rc repeat_opening(struct call *call, const struct run *run, const struct attempt *attempt,
                              const struct opening *opening, struct resolved *out, struct err *err)
{
    if (opening->from && !text_equal(opening->from, attempt->resume_ref)) {
        if (restart_choose(call, run, opening->from, out, err))
            return err->code;
        if (!text_equal(out->checkpoint.id, attempt->resume_id)) {
            err_set(err, RC_CONFLICT, "attempt '%s' is already open and resumes from %s, not from '%s'", attempt->name,
                    attempt->resume_id ? attempt->resume_id : "nothing", opening->from);
            return err_hint(err, "send the same \"from\" from every rank, or open an attempt with a new name");
        }
    }
    *out = (struct resolved){ .run = *run, .weights_only = attempt->weights_only };
    if (!attempt->resume_id)
        return RC_OK;
    if (db_checkpoint_by_id(&call->sql, run->project.id, attempt->resume_id, &out->checkpoint, err))
        return err->code;
    if (out->checkpoint.pk && !out->checkpoint.damaged)
        return RC_OK;
    err_set(err, RC_CONFLICT, "attempt '%s' resumes from checkpoint %s, which has since been %s", attempt->name,
            attempt->resume_id, out->checkpoint.pk ? "damaged" : "removed");
    return err_hint(err, "open an attempt with a new name to resume from what is latest now");
}

static enum rc check_unused(struct call *call, const struct run *run, const struct attempt *attempt, struct err *err)
{
    struct attempts later;
    bool has_draft = false;
    if (db_attempt_has_draft(&call->sql, attempt->id, &has_draft, err) ||
        db_attempts_after(&call->sql, run->id, attempt->id, &later, err))
        return err->code;
    /* A draft counts as a save: under the old name, a restarted job would finish it with files of its own. */
    if (attempt->saved || has_draft) {
        err_set(err, RC_ATTEMPT_REUSED, "attempt '%s' has already saved, so its name did not change at the restart",
                attempt->name);
        return err_hint(err, NEW_NAME_HINT);
    }
    /* Its old answer, which may be a fresh start, would pass over that work, and its saves could never be latest. */
    for (size_t i = later.count; i-- > 0;) {
        if (!later.items[i].leads)
            continue;
        err_set(err, RC_ATTEMPT_REUSED, "the name '%s' was used before attempt '%s', which has saved since",
                attempt->name, later.items[i].name);
        return err_hint(err, NEW_NAME_HINT);
    }
    return RC_OK;
}

static bool holds_the_run(const struct live_job *live)
{
    return live->has_worked && !live->is_earlier_start && text_equal(live->job.activity, "running");
}

static enum rc refuse_busy(struct call *call, const struct run *run, const struct live_job *holder,
                           struct live_jobs alive, struct err *err)
{
    json_t *holders = json_array();
    for (size_t i = 0; i < alive.count; i++)
        if (holds_the_run(&alive.items[i]))
            json_array_append_new(holders, json_string(alive.items[i].job.attempt));
    err_set(err, RC_RUN_BUSY, "attempt '%s' is running in %s/%s", holder->job.attempt, run->project.name, run->name);
    err_detail(err, "holder", json_string(holder->job.attempt));
    err_detail(err, "holders", holders);
    err_detail(err, "heartbeat_at", json_from_time(holder->job.beat_us));
    err_detail(err, "lost_in_s", json_real(holder->lost_in_s));
    err_detail(err, "lost_after_s", json_real((double)call->registry->lost_after_ms / 1000));
    return err_hint(err,
                    "to only read, GET %s/checkpoints/latest; for another job, use another run name; if that attempt "
                    "was killed, try again in %.0f s; to take over from it, send \"takeover\": true",
                    run_path(call->sql.arena, run), holder->lost_in_s + 0.5);
}

/* Sets the attempt's `took_over`. `out` is the live job that it takes over from, or NULL. */
static enum rc meet_others(struct call *call, const struct run *run, const struct opening *opening,
                           struct attempt *attempt, const struct live_job **out, struct err *err)
{
    struct live_jobs alive;
    if (db_jobs_alive(&call->sql, run->id, attempt->id, &opening->launch, &alive, err))
        return err->code;
    bool has_stranger = false;
    bool has_earlier_start = false;
    *out = NULL;
    for (const struct live_job *live = alive.items; live < alive.items + alive.count; live++) {
        bool holds = holds_the_run(live);
        if (holds && opening->exclusive && !opening->takeover)
            return refuse_busy(call, run, live, alive, err);
        has_stranger |= holds;
        has_earlier_start |= live->is_earlier_start;
        if (!*out || (live->has_worked && !(*out)->has_worked))
            *out = live;
    }
    attempt->took_over = opening->takeover || (has_earlier_start && !has_stranger);
    return RC_OK;
}

static bool goes_back(const struct checkpoint *chosen, const struct checkpoint *usual)
{
    if (chosen->root_pk == usual->root_pk)
        return false;
    return chosen->abandoned || (usual->pk && (chosen->attempt_id < usual->attempt_id || chosen->step <= usual->step));
}

/* Sets the attempt's `rewind`, and its `weights_only`, which it may also have inherited with its resume point. */
static enum rc choose_resume(struct call *call, const struct run *run, const struct opening *opening,
                             struct attempt *attempt, struct resolved *out, struct err *err)
{
    struct restart usual;
    if (restart_choose(call, run, opening->from, out, err) ||
        (opening->from && restart_foresee(call, run, &usual, err)))
        return err->code;
    attempt->rewind = opening->from && goes_back(&out->checkpoint, &usual.resume.checkpoint);
    attempt->weights_only = out->weights_only = out->checkpoint.pk && (out->weights_only || opening->weights_only);
    if (!out->checkpoint.slim || out->weights_only)
        return RC_OK;
    err_set(err, RC_WEIGHTS_ONLY, "the checkpoint at step %" PRId64 " is slim: it has weights, but no optimizer",
            out->checkpoint.step);
    return err_hint(err, "to train on from its weights with a new optimizer, add \"weights_only\": true");
}

struct work {
    const struct opening *opening;
    struct opened *out;
};

/* Returns the `data` of the event, or NULL. */
static json_t *data_of(const struct call *call, const struct init *init)
{
    return init->link ? json_pack("{s:o}", "init", link_show(call->caller, init->link)) : NULL;
}

static enum rc open_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    const struct opening *opening = ((struct work *)context)->opening;
    struct resolved *out = &((struct work *)context)->out->resume;
    struct init *init = &((struct work *)context)->out->init;
    struct attempt attempt;
    *init = (struct init){ 0 };
    if (attempt_join(call, run, opening->attempt, &attempt, err) || check_unused(call, run, &attempt, err))
        return err->code;
    /* Where every rank opens the attempt, the one that sends the context may not be the first. */
    if (attempt.declared && opening->context && db_attempt_fill_context(&call->sql, attempt.id, opening->context, err))
        return err->code;
    if (attempt.declared && (repeat_opening(call, run, &attempt, opening, out, err) || out->checkpoint.pk))
        return err->code;
    if (attempt.declared)
        return init_recall(call, &attempt, opening->init, init, err);

    const struct checkpoint *resume = &out->checkpoint;
    const struct live_job *running = NULL;
    attempt.resume_ref = opening->from;
    if (meet_others(call, run, opening, &attempt, &running, err) || succession_give_back(call, run, true, err) ||
        choose_resume(call, run, opening, &attempt, out, err) ||
        (opening->init && !resume->pk && init_choose(call, run, opening->init, init, err)) ||
        ((init->link || opening->context) &&
         db_attempt_set_start(&call->sql, attempt.id, (struct attempt_start){ init->link, opening->context }, err)) ||
        db_attempt_declare(&call->sql, &attempt, &opening->launch, resume, err) ||
        (resume->passed_over && db_checkpoint_adopt(&call->sql, resume->pk, err)) ||
        succession_settle(call, run, err) || run_touch(call, run, err) ||
        event_record_data(call, run, "opened", resume->pk ? resume : NULL, attempt.name, data_of(call, init), err))
        return err->code;

    const struct supersession superseded = { attempt.name, attempt.took_over || opening->from };
    if ((superseded.for_good && db_heartbeats_drop_before(&call->sql, run->id, attempt.id, err)) ||
        (running && alert_taken_over(call, run, running->job.attempt, superseded, err)))
        return err->code;
    return resume->pk ? checkpoint_load(call, resume->pk, &out->checkpoint, err) : RC_OK;
}

/* Makes the choice that the opening will make, for the second looks that this takes outside the run's lock. */
static enum rc rehearse(struct call *call, const struct opening *opening, struct err *err)
{
    struct run run;
    struct attempt attempt;
    struct restart restart = { 0 };
    if (run_find(call, opening->name, SCOPE_WRITE, &run, err) ||
        attempt_find(call, &run, opening->attempt, &attempt, err))
        return err->code;
    if (!attempt.declared)
        return opening->from ? restart_choose(call, &run, opening->from, &restart.resume, err)
                             : restart_foresee(call, &run, &restart, err);
    struct checkpoint *resume = &restart.resume.checkpoint;
    if (attempt.resume_id && db_checkpoint_by_id(&call->sql, run.project.id, attempt.resume_id, resume, err))
        return err->code;
    return checkpoint_look_again(call, resume, err);
}

enum rc attempt_open(struct call *call, const struct opening *opening, struct opened *out, struct err *err)
{
    const struct permit *permit = NULL;
    bool has_damage = false;
    if (project_permit(call, opening->name.project, SCOPE_WRITE, &permit, err) ||
        (opening->init && init_permit(call, opening->init, err)) || db_damage_exists(&call->sql, &has_damage, err))
        return err->code;
    /* A refusal is left to the opening itself, which decides under the lock. */
    if (has_damage && rehearse(call, opening, err) && rc_status(err->code) >= rc_status(RC_INTERNAL))
        return err->code;
    err_clear(err);
    return run_write(call, opening->name, SCOPE_WRITE, RUN_CREATE, open_work, &(struct work){ opening, out }, err);
}
