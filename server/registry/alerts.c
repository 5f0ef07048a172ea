#include "server/registry/alerts.h"

#include <inttypes.h>

#include "common/clock.h"
#include "common/log.h"
#include "server/db/alerts.h"
#include "server/db/checkpoints.h"
#include "server/registry/checkpoints.h"
#include "server/registry/events.h"
#include "server/registry/projects.h"
#include "server/registry/restart.h"
#include "server/registry/runs.h"

/* Takes over `data`. */
static enum rc tell(struct call *call, const struct run *run, const char *action, const struct checkpoint *checkpoint,
                    const char *sentence, json_t *data, struct err *err)
{
    AUTO_JSON json_t *owned = data;
    struct restart restart;
    if (restart_foresee(call, run, &restart, err))
        return err->code;
    const struct checkpoint *resume = &restart.resume.checkpoint;
    if (run->name && !run->versioned)
        json_object_set_new(owned, "restart",
                            json_pack("{s:s?, s:o?, s:s*}", "id", resume->id, "step",
                                      resume->pk ? json_integer(resume->step) : NULL, "error",
                                      restart.refusal ? rc_name(restart.refusal->code) : NULL));
    return event_record_data(call, run, action, checkpoint, sentence, TAKE(owned), err);
}

/* A fault that lasts, under the topic by which it is known and cleared. */
struct fault {
    const char *action;
    const char *topic;
    const char *subject; /* a new one is news; may be NULL */
    const struct checkpoint *checkpoint;
    const char *sentence;
    json_t *data; /* taken over */
};

static enum rc tell_once(struct call *call, const struct run *run, struct fault fault, struct err *err)
{
    AUTO_JSON json_t *data = fault.data;
    bool is_new = false;
    if (db_alert_raise(&call->sql, run, fault.topic, fault.subject ? fault.subject : "", &is_new, err))
        return err->code;
    return is_new ? tell(call, run, fault.action, fault.checkpoint, fault.sentence, TAKE(data), err) : RC_OK;
}

enum rc alert_activity(struct call *call, const struct run *run, const struct job *job, struct err *err)
{
    struct arena *arena = call->sql.arena;
    char time[TIME_TEXT_SIZE];
    const char *what = job->ended ? arena_printf(arena, "has %s", job->ended)
                       : text_equal(job->activity, "lost")
                           ? arena_printf(arena, "has sent no heartbeat since %s", clock_format(job->beat_us, time))
                           : arena_printf(arena, "is alive, but has reached no new step since %s",
                                          clock_format(job->stepped_us, time));
    const char *where =
        job->step < 0 ? "had not logged or saved" : arena_printf(arena, "had reached step %" PRId64, job->step);
    return tell(call, run, job->activity, NULL,
                arena_printf(arena, "Attempt '%s' %s. It %s.", job->attempt, what, where),
                json_pack("{s:s, s:s*, s:o?, s:o, s:o}", "attempt", job->attempt, "status", job->ended, "last_step",
                          job->step < 0 ? NULL : json_integer(job->step), "heartbeat_at", json_from_time(job->beat_us),
                          "stepped_at", json_from_time(job->stepped_us)),
                err);
}

enum rc alert_taken_over(struct call *call, const struct run *run, const char *attempt, struct supersession superseded,
                         struct err *err)
{
    struct arena *arena = call->sql.arena;
    const struct fault fault = {
        .action = "taken_over",
        .topic = arena_printf(arena, "taken_over %s", attempt),
        .subject = superseded.by,
        .sentence = arena_printf(
            arena, "Attempt '%s' has taken over from attempt '%s', which had not ended.%s", superseded.by, attempt,
            superseded.for_good ? ""
                                : " If the newer one ends without saving, it was only a look, and nothing is lost."),
        .data =
            json_pack("{s:s, s:s, s:b}", "attempt", attempt, "by", superseded.by, "should_stop", superseded.for_good),
    };
    return tell_once(call, run, fault, err);
}

static bool is_the_jobs(const struct checkpoint *checkpoint)
{
    return !checkpoint->extra && !checkpoint->passed_over;
}

enum rc alert_doubts(struct call *call, const struct run *run, const struct checkpoint *checkpoint, struct err *err)
{
    struct arena *arena = call->sql.arena;
    json_t *doubts = arena_json(arena, checkpoint_doubts(checkpoint));
    const json_t *fresh = NULL;
    for (size_t i = 0; i < json_array_size(doubts) && is_the_jobs(checkpoint); i++) {
        const json_t *doubt = json_array_get(doubts, i);
        bool is_new = false;
        if (db_alert_raise(&call->sql, run, arena_printf(arena, "doubted %s", json_member_text(doubt, "code")), "",
                           &is_new, err))
            return err->code;
        fresh = !fresh && is_new ? doubt : fresh;
    }
    if (!fresh)
        return RC_OK;
    return tell(call, run, "doubted", checkpoint,
                arena_printf(arena, "The checkpoint at step %" PRId64 " is in doubt (%s): %s.", checkpoint->step,
                             json_member_text(fresh, "code"), json_member_text(fresh, "message")),
                json_pack("{s:s, s:O}", "attempt", checkpoint->attempt, "doubts", doubts), err);
}

/* For a sound checkpoint. A job that logs its loss after each save shows a sound checkpoint every time, until the
 * loss arrives: so without a loss of its own, it proves nothing after one whose loss was not finite. */
static enum rc doubts_have_passed(struct call *call, const struct checkpoint *checkpoint, bool *out, struct err *err)
{
    bool has_loss = false;
    for (size_t i = 0; i < checkpoint->metrics.count; i++)
        has_loss |= metric_is_loss(checkpoint->metrics.names[i]);
    struct checkpoint before = { 0 };
    if (!has_loss && db_checkpoint_before(&call->sql, checkpoint, &before, err))
        return err->code;
    *out = !before.pk || !checkpoint_bad_loss(&before);
    return RC_OK;
}

enum rc alert_saved(struct call *call, const struct run *run, const struct checkpoint *checkpoint, struct err *err)
{
    struct arena *arena = call->sql.arena;
    struct standing standing = checkpoint_standing(checkpoint, &run->settings);
    struct strings passed = { 0 };
    if (!is_the_jobs(checkpoint))
        return RC_OK;
    strings_add(arena, &passed, "refused");
    if (standing.healthy)
        strings_add(arena, &passed, "unhealthy");
    bool is_sound = standing.healthy && standing.doubt == DOUBT_NONE;
    if (is_sound && doubts_have_passed(call, checkpoint, &is_sound, err))
        return err->code;
    if (is_sound)
        strings_add(arena, &passed, "doubted");
    if (db_alerts_clear(&call->sql, run, &passed, err))
        return err->code;
    if (standing.healthy)
        return alert_doubts(call, run, checkpoint, err);
    const struct fault fault = {
        .action = "unhealthy",
        .topic = "unhealthy",
        .checkpoint = checkpoint,
        .sentence = arena_printf(arena, "The checkpoint at step %" PRId64 " %s, and is passed over.", checkpoint->step,
                                 checkpoint->damaged ? "is damaged" : "holds NaN"),
        .data = json_pack("{s:s, s:s}", "attempt", checkpoint->attempt, "health", checkpoint_health(checkpoint)),
    };
    return tell_once(call, run, fault, err);
}

enum rc alert_retention(struct call *call, const struct run *run, const struct verdicts *verdicts, struct err *err)
{
    for (size_t i = verdicts->checkpoints.count; i-- > 0;) {
        unsigned reasons = verdicts->items[i].reasons;
        if (!reasons || reasons & ~FOR_WANT_OF_EVIDENCE)
            continue;
        const struct checkpoint *checkpoint = &verdicts->checkpoints.items[i];
        enum keep_reason reason = (enum keep_reason)__builtin_ctz(reasons);
        const struct fault fault = {
            .action = "retention_held",
            .topic = "retention_held",
            .checkpoint = checkpoint,
            .sentence = arena_printf(call->sql.arena, "Retention keeps step %" PRId64 " beyond the policy: %s.",
                                     checkpoint->step, keep_reason_text(reason)),
            .data = json_pack("{s:s}", "reason", keep_reason_name(reason)),
        };
        return tell_once(call, run, fault, err);
    }
    return db_alerts_clear(&call->sql, run, &(struct strings){ (const char *[]){ "retention_held" }, 1 }, err);
}

enum rc alert_stays_whole(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                          const char *why, struct err *err)
{
    const char *topic = "stays_whole";
    if (!checkpoint)
        return db_alerts_clear(&call->sql, run, &(struct strings){ &topic, 1 }, err);
    const struct fault fault = {
        .action = "retention_held",
        .topic = topic,
        .checkpoint = checkpoint,
        .sentence = arena_printf(call->sql.arena, "Step %" PRId64 " stays whole in spite of keep.full: %s.",
                                 checkpoint->step, why),
        .data = json_pack("{s:s}", "reason", "cannot_slim"),
    };
    return tell_once(call, run, fault, err);
}

struct refusing {
    struct call *call;
    struct run run;
    int64_t step;
    const char *what;
    const struct err *refusal;
};

static enum rc refused_work(struct sql *sql, void *context, struct err *err)
{
    const struct refusing *work = context;
    const struct err *refusal = work->refusal;
    const struct fault fault = {
        .action = "refused",
        .topic = arena_printf(sql->arena, "refused %s", rc_name(refusal->code)),
        .checkpoint = &(struct checkpoint){ .step = work->step },
        .sentence = arena_printf(sql->arena, "%s was refused: %s.", work->what, refusal->message),
        .data = json_pack("{s:s, s:o, s:o}", "code", rc_name(refusal->code), "message",
                          json_from_text(refusal->message), "hint", json_from_text(refusal->hint)),
    };
    return tell_once(work->call, &work->run, fault, err);
}

void alert_refused(struct call *call, struct run_name name, int64_t step, const struct err *refusal)
{
    unsigned status = rc_status(refusal->code);
    if (status != rc_status(RC_BAD_CONTENT) && status != rc_status(RC_NO_SPACE) && refusal->code != RC_TOO_LARGE &&
        !json_object_get(refusal->detail, "protected_tag"))
        return;
    AUTO_ERR struct err err = { 0 };
    struct refusing work = { .call = call, .step = step, .refusal = refusal };
    work.what = step < 0 ? "An upload" : arena_printf(call->sql.arena, "The save of step %" PRId64, step);
    if ((name.run ? run_find(call, name, SCOPE_WRITE, &work.run, &err)
                  : project_find(call, name.project, SCOPE_WRITE, &work.run.project, &err)) ||
        db_transact(&call->sql, refused_work, &work, &err))
        log_warn("a refusal could not be recorded: %s", err.message);
}

void alert_write_refused(struct call *call, struct run_name name, const struct err *refusal)
{
    AUTO_ERR struct err err = { 0 };
    struct refusing work = { .call = call, .step = -1, .what = "A write", .refusal = refusal };
    if (run_find(call, name, SCOPE_READ, &work.run, &err) ||
        (work.run.id && db_transact(&call->sql, refused_work, &work, &err)))
        log_warn("a refusal could not be recorded: %s", err.message);
}

void alert_push_refused(struct call *call, struct run_name name, const struct err *refusal)
{
    AUTO_ERR struct err err = { 0 };
    struct refusing work = { .call = call, .step = -1, .what = "A push", .refusal = refusal };
    bool may_pass =
        rc_status(refusal->code) >= rc_status(RC_INTERNAL) && rc_status(refusal->code) != rc_status(RC_NO_SPACE);
    /* Somebody without a token must not be able to raise alerts. */
    if (may_pass || call->caller->anonymous || run_find(call, name, SCOPE_READ, &work.run, &err) ||
        !work.run.project.id)
        return;
    if (db_transact(&call->sql, refused_work, &work, &err))
        log_warn("a refusal could not be recorded: %s", err.message);
}

enum rc alert_push_unfinished(struct call *call, const struct run *run, const struct push *push,
                              const struct checkpoint *kept, struct err *err)
{
    struct arena *arena = call->sql.arena;
    const char *branch = json_member_text(kept->meta, "branch");
    const char *where = kept->pk ? arena_printf(arena, "The %" PRId64 " files that it had brought are on branch %s.",
                                                kept->file_count, branch)
                                 : "It had brought no file.";
    return tell(
        call, run, "unfinished_push", kept->pk ? kept : NULL,
        arena_printf(arena, "A push to %s has not finished, so that branch is unchanged. %s", push->line.branch, where),
        json_pack("{s:s, s:s?, s:I}", "pushed_to", push->line.branch, "branch", branch, "missing_files",
                  (json_int_t)push->pending),
        err);
}

static enum rc damage_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    (void)context;
    const int64_t *pks = NULL;
    size_t count = 0;
    struct checkpoint last;
    if (db_damage_take(&call->sql, run, &pks, &count, err) || (count && checkpoint_load(call, pks[0], &last, err)))
        return err->code;
    if (count == 0)
        return RC_OK;
    const char *others = count > 1 ? arena_printf(call->sql.arena, " and of %zu before it", count - 1) : "";
    return tell(call, run, "damaged", &last,
                arena_printf(call->sql.arena,
                             "Stored bytes of the checkpoint at step %" PRId64
                             "%s are lost or changed. Uploading the same files again heals them.",
                             last.step, others),
                json_pack("{s:I}", "checkpoints", (json_int_t)count), err);
}

enum rc alerts_watch_damage(struct registry *registry, struct arena *arena, int64_t *mark, struct err *err)
{
    struct sql sql = db_sql(registry->db, arena);
    struct run_names names;
    int64_t now = 0;
    if (db_damage_mark(&sql, &now, err) || (now != *mark && (db_runs_newly_damaged(&sql, &names, err) ||
                                                             runs_write_each(registry, names, damage_work, NULL, err))))
        return err->code;
    *mark = now;
    return RC_OK;
}
