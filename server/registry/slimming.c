#include "server/registry/slimming.h"

#include <inttypes.h>

#include "common/clock.h"
#include "common/failpoint.h"
#include "common/lines.h"
#include "common/log.h"
#include "common/stats.h"
#include "server/db/checkpoints.h"
#include "server/db/slimming.h"
#include "server/registry/alerts.h"
#include "server/registry/checkpoints.h"
#include "server/registry/make_way.h"
#include "server/registry/runs.h"
#include "server/registry/slim_files.h"
#include "server/registry/slim_record.h"
#include "server/registry/slim_swap.h"

enum {
    RENEW_EVERY_MS = 30 * 1000,
    WAIT_STEP_MS = 100,
    RETRY_AFTER_MS = 60 * 1000,
    /* That is found only once the new files are written. */
    RETRY_OVER_QUOTA_MS = 60 * 60 * 1000,
    /* A preview reads the files of this many, the newest first. For the rest it goes by their reports. */
    MOST_PLANNED = 50,
};

STAT_COUNTER(slimmed, "ckptd_checkpoints_slimmed_total", "Checkpoints slimmed on this node.");

/* One checkpoint on its way. */
struct task {
    struct call *call;
    struct run_name name;
    int64_t pk;
    bool by_policy;
    int64_t lease;
    int64_t renewed_ms;

    bool goes_on; /* it is whole, and may be slimmed */
    struct files files;
    struct slim_plan plan;
    struct staged_files new_files;
    struct slim_outcome *out;
};

static const char *why_in_use(struct arena *arena, const struct checkpoint *checkpoint, unsigned reasons)
{
    if (checkpoint->state != STATE_COMPLETE || !checkpoint->placed)
        return "it is in the trash, or has been replaced";
    if (!(reasons & NEEDED_WHOLE))
        return NULL;
    return arena_strdup(arena, keep_reason_text((enum keep_reason)__builtin_ctz(reasons & NEEDED_WHOLE)));
}

/* Inside run_write, before the work and again after it. */
static enum rc decide(struct call *call, const struct run *run, void *context, struct err *err)
{
    struct task *task = context;
    struct checkpoint *checkpoint = &task->out->checkpoint;
    struct retention_item verdict;
    task->goes_on = false;
    if (checkpoint_load(call, task->pk, checkpoint, err))
        return err->code;
    if (checkpoint->slimmed_to)
        return db_slim_task_end(&call->sql, task->pk, NULL, err) ? err->code
                                                                : ref_follow_appends(call, checkpoint, checkpoint, err);
    if (prune_judge_one(call, run, checkpoint, task->by_policy, &verdict, err))
        return err->code;
    task->out->why_whole = why_in_use(call->sql.arena, checkpoint, verdict.reasons);
    if (task->by_policy && (!verdict.to_slim || run->trashed_us) && !task->out->why_whole)
        task->out->why_whole = "keep.full no longer asks for it";
    task->goes_on = !task->out->why_whole;
    return task->goes_on ? RC_OK : db_slim_task_end(&call->sql, task->pk, NULL, err);
}

static enum rc refuse_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    const struct task *task = context;
    if (db_slim_task_end(&call->sql, task->pk, task->plan.why_whole, err))
        return err->code;
    return task->by_policy ? alert_stays_whole(call, run, &task->out->checkpoint, task->plan.why_whole, err) : RC_OK;
}

static enum rc swap_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    struct task *task = context;
    const struct slim_swap swap = { &task->files, &task->plan, task->new_files, task->by_policy };
    if (decide(call, run, task, err))
        return err->code;
    const struct checkpoint whole = task->out->checkpoint;
    if (task->goes_on && (slim_swap_in(call, run, &whole, &swap, &task->out->checkpoint, err) ||
                         db_slim_task_end(&call->sql, task->pk, NULL, err) || alert_stays_whole(call, run, NULL, NULL, err)))
        return err->code;
    return RC_OK;
}

static enum rc write_run(struct task *task, run_work_fn *work, struct err *err)
{
    return run_write(task->call, task->name, SCOPE_WRITE, task->by_policy ? RUN_EVEN_TRASHED : RUN_EXISTING, work, task, err);
}

static enum rc progress(void *context, size_t length, struct err *err)
{
    struct task *task = context;
    if (clock_monotonic_ms() - task->renewed_ms >= RENEW_EVERY_MS) {
        AUTO_ARENA struct arena *arena = arena_new();
        struct sql sql = db_sql(task->call->registry->db, arena);
        bool is_ours = false;
        task->renewed_ms = clock_monotonic_ms();
        if (db_slim_task_claim(&sql, task->pk, task->lease, &is_ours, err))
            return err->code;
        if (!is_ours)
            return err_set(err, RC_BUSY, "another node has taken over the slimming of this checkpoint");
    }
    return pace_spend(&task->call->registry->slim_pace, length, err);
}

static enum rc make_plan(struct call *call, const struct checkpoint *checkpoint, struct files *files,
                         struct slim_plan *plan, struct err *err)
{
    if (checkpoint_files(call, checkpoint, true, files, err))
        return err->code;
    return export_plan_slim(call->registry->blobs, call->sql.arena, files, plan, err);
}

/* Copies what outlives the plan into `arena`. */
static void describe(struct arena *arena, const struct slim_plan *plan, struct slim_outcome *out)
{
    out->why_whole = arena_strdup(arena, plan->why_whole);
    if (plan->why_whole)
        return;
    out->saving = plan->saving;
    for (size_t i = 0; i < plan->dropped.count; i++)
        strings_add(arena, &out->dropped, arena_strdup(arena, plan->dropped.items[i]));
    for (size_t i = 0; i < plan->new_count; i++)
        strings_add(arena, &out->made, plan->new_files[i].path);
}

static enum rc work(struct task *task, struct err *err)
{
    struct call *call = task->call;
    if (write_run(task, decide, err) || !task->goes_on)
        return err->code;
    if (make_plan(call, &task->out->checkpoint, &task->files, &task->plan, err) || failpoint("slim.after_plan", err))
        return err->code;
    enum rc rc = task->plan.why_whole
                     ? RC_OK
                     : slim_files_store(call, task->name.project, &task->plan, progress, task, &task->new_files, err);
    /* Only reading a shard shows that it is not what its metadata says. */
    if (export_refusal_lasts(rc)) {
        task->plan.why_whole = arena_strdup(call->sql.arena, err->message);
        err_clear(err);
    } else if (rc != RC_OK) {
        return rc;
    }
    if (task->plan.why_whole) {
        task->out->why_whole = task->plan.why_whole;
        return write_run(task, refuse_work, err);
    }
    uint64_t new_bytes = 0;
    struct way_made way;
    for (size_t i = 0; i < task->new_files.count; i++)
        new_bytes += task->new_files.items[i].file.size;
    if (failpoint("slim.after_verify", err) || (new_bytes && trash_make_way(call, task->name.project, new_bytes, &way, err)) || write_run(task, swap_work, err))
        return err->code;
    stat_add(&slimmed, task->goes_on);
    return RC_OK;
}

static enum rc claim_and_work(struct task *task, bool *out_busy, struct err *err)
{
    struct call *call = task->call;
    struct checkpoint still_there;
    bool is_ours = false;
    task->renewed_ms = clock_monotonic_ms();
    if (blobs_lease_id(call->registry->blobs, &task->lease, err) ||
        db_slim_task_claim(&call->sql, task->pk, task->lease, &is_ours, err))
        return err->code;
    *out_busy = !is_ours;
    if (!is_ours)
        return checkpoint_load(call, task->pk, &still_there, err);
    enum rc rc = work(task, err);
    AUTO_ERR struct err failure = { 0 };
    bool is_stopping = *call->registry->slim_pace.interrupted;
    int64_t pause_ms = rc == RC_OVER_QUOTA ? RETRY_OVER_QUOTA_MS : RETRY_AFTER_MS;
    if (db_slim_task_release(&call->sql, task->pk, task->lease, rc && !is_stopping ? pause_ms : 0, &failure))
        log_warn("could not give up the slimming of a checkpoint: %s", failure.message);
    return rc;
}

/* Does nothing but set `*out_busy` if another thread or node is at work on it. Only `out->why_whole` is set, in the
 * caller's arena, since the work's own may be large. */
static enum rc try_once(struct call *caller, const struct checkpoint *checkpoint, bool by_policy, bool *out_busy,
                        struct slim_outcome *out, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct call call = *caller;
    struct slim_outcome outcome = { 0 };
    call.sql.arena = arena;
    struct task task = { .call = &call,
                       .name = { checkpoint->project, checkpoint->run },
                       .pk = checkpoint->pk,
                       .by_policy = by_policy,
                       .out = &outcome };
    struct line *turn = lines_enter(call.registry->slimmers, checkpoint->id, 0);
    *out_busy = !turn;
    enum rc rc = turn ? claim_and_work(&task, out_busy, err) : RC_OK;
    line_leave(turn);
    out->why_whole = arena_strdup(caller->sql.arena, outcome.why_whole);
    return rc;
}

/* The outcome for a checkpoint that is slim. */
static enum rc recall(struct call *call, struct slim_outcome *out, struct err *err)
{
    struct slim_record record;
    uint64_t whole_size = 0;
    if (slim_record_load(call, &out->checkpoint, &record, err))
        return err->code;
    for (size_t i = 0; i < record.whole.count; i++)
        whole_size += record.whole.items[i].size;
    out->why_whole = NULL;
    out->dropped = record.dropped;
    out->made = record.made;
    out->saving = whole_size - min_u64(whole_size, out->checkpoint.size);
    return RC_OK;
}

static enum rc slim_and_wait(struct call *call, const struct checkpoint *checkpoint, bool by_policy,
                             struct slim_outcome *out, struct err *err)
{
    enum rc rc = RC_OK;
    *out = (struct slim_outcome){ .checkpoint = *checkpoint };
    for (bool busy = true; busy && rc == RC_OK;) {
        rc = try_once(call, checkpoint, by_policy, &busy, out, err);
        if (rc == RC_OK && busy) {
            clock_sleep_ms(WAIT_STEP_MS);
            rc = pace_spend(&(struct pace){ .interrupted = call->registry->slim_pace.interrupted }, 0, err);
        }
    }
    /* Whoever was quicker may have slimmed it, and the whole one may have left the trash already. */
    if (rc != RC_OK && rc != RC_NO_REF)
        return rc;
    err_clear(err);
    struct checkpoint now;
    if (checkpoint_find_by_id(call, checkpoint->project_id, checkpoint->id, &now, err) ||
        (now.slimmed_to && ref_follow_appends(call, &now, &out->checkpoint, err)))
        return err->code;
    if (!out->checkpoint.slim && !out->why_whole)
        out->why_whole = "it was removed meanwhile";
    return out->checkpoint.slim ? recall(call, out, err) : RC_OK;
}

static enum rc preview(struct call *caller, const struct checkpoint *checkpoint, bool reads_files,
                       struct slim_outcome *out, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct call call = *caller;
    struct files files;
    struct slim_plan plan = { 0 };
    call.sql.arena = arena;
    if (reads_files ? make_plan(&call, checkpoint, &files, &plan, err) : checkpoint_files(&call, checkpoint, true, &files, err))
        return err->code;
    if (!reads_files) {
        struct division division = export_divide(arena, &files);
        plan = (struct slim_plan){ .why_whole = division.why_whole, .saving = division.saving };
    }
    describe(caller->sql.arena, &plan, out);
    return RC_OK;
}

static enum rc preview_named(struct call *call, struct run_name name, struct slim_outcome *out, struct err *err)
{
    struct verdicts verdicts;
    unsigned reasons = 0;
    if (prune_preview(call, name, NULL, &verdicts, err))
        return err->code;
    for (size_t i = 0; i < verdicts.checkpoints.count; i++)
        if (verdicts.checkpoints.items[i].pk == out->checkpoint.pk)
            reasons = verdicts.items[i].reasons;
    out->why_whole = why_in_use(call->sql.arena, &out->checkpoint, reasons);
    return out->why_whole ? RC_OK : preview(call, &out->checkpoint, true, out, err);
}

enum rc checkpoint_slim(struct call *call, struct run_name name, const struct ref *ref, bool dry_run,
                        struct slim_outcome *out, struct err *err)
{
    struct run run;
    struct checkpoint named;
    *out = (struct slim_outcome){ 0 };
    if (run_get(call, name, SCOPE_WRITE, &run, err) || ref_resolve_fixed(call, &run, ref, &named, err))
        return err->code;
    out->checkpoint = named;
    if (named.slimmed_to && ref_follow_appends(call, &named, &out->checkpoint, err))
        return err->code;
    if (out->checkpoint.slim)
        return recall(call, out, err);
    if (dry_run)
        return preview_named(call, name, out, err);
    if (slim_and_wait(call, &named, false, out, err) || !out->why_whole)
        return err->code;
    err_set(err, RC_CANNOT_SLIM, "the checkpoint at step %" PRId64 " stays whole: %s", named.step, out->why_whole);
    return err_hint(err, "GET %s/retention says what each checkpoint is kept for; one that is not wanted can be deleted",
                    run_path(call->sql.arena, &run));
}

enum rc slimming_follow_verdicts(struct call *call, const struct verdicts *verdicts, bool wait, struct slim_outcome **out,
                                 struct err *err)
{
    size_t planned = 0;
    *out = ARENA_NEW(call->sql.arena, struct slim_outcome, verdicts->checkpoints.count);
    for (size_t i = verdicts->checkpoints.count; i-- > 0;) {
        const struct checkpoint *checkpoint = &verdicts->checkpoints.items[i];
        struct slim_outcome *outcome = &(*out)[i];
        if (!verdicts->items[i].to_slim)
            continue;
        *outcome = (struct slim_outcome){ .checkpoint = *checkpoint, .why_whole = verdicts->items[i].slim_refusal };
        enum rc rc = outcome->why_whole ? RC_OK
                     : wait             ? slim_and_wait(call, checkpoint, true, outcome, err)
                                        : preview(call, checkpoint, planned++ < MOST_PLANNED, outcome, err);
        /* What keeps one checkpoint's files from being read must not cost the list of them all. */
        if (rc != RC_OK && (wait || rc == RC_DATABASE))
            return rc;
        if (rc != RC_OK)
            outcome->why_whole = arena_printf(call->sql.arena, "its files cannot be read just now (%s)", rc_name(rc));
        err_clear(err);
    }
    return RC_OK;
}

enum rc slimming_catch_up(struct registry *registry, struct err *err)
{
    static const struct caller server = { .name = "ckptd", .role = SCOPE_ADMIN, .all_projects = true };
    for (bool busy = false; !busy && !*registry->slim_pace.interrupted;) {
        AUTO_ARENA struct arena *arena = arena_new();
        struct call call = registry_call(registry, arena, &server);
        struct checkpoint checkpoint;
        struct slim_outcome outcome;
        int64_t pk = 0;
        if (db_slim_task_next(&call.sql, &pk, err) || !pk || db_checkpoint_by_pk(&call.sql, pk, &checkpoint, err))
            return err->code;
        if (checkpoint.pk && try_once(&call, &checkpoint, true, &busy, &outcome, err))
            return err_prefix(err, "%s/%s, step %" PRId64, checkpoint.project, checkpoint.run, checkpoint.step);
    }
    return RC_OK;
}
