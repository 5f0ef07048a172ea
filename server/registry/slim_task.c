#include "server/registry/slim_task.h"

#include <inttypes.h>

#include "common/clock.h"
#include "common/failpoint.h"
#include "common/lines.h"
#include "common/log.h"
#include "common/stats.h"
#include "server/db/checkpoints.h"
#include "server/db/slimming.h"
#include "server/export/weights.h"
#include "server/registry/alerts.h"
#include "server/registry/checkpoints.h"
#include "server/registry/make_way.h"
#include "server/registry/projects.h"
#include "server/registry/protection.h"
#include "server/registry/quota.h"
#include "server/registry/restart.h"
#include "server/registry/runs.h"
#include "server/registry/slim_files.h"
#include "server/registry/slim_swap.h"

enum {
    RENEW_EVERY_MS = 30 * 1000,
    RETRY_AFTER_MS = 60 * 1000,
    /* That is found only once the new files are written. */
    RETRY_OVER_QUOTA_MS = 60 * 60 * 1000,
};

STAT_COUNTER(slimmed, "ckptd_checkpoints_slimmed_total", "Checkpoints slimmed on this server.");

/* One checkpoint on its way. */
struct task {
    struct call *call;
    struct run_name name;
    int64_t pk;
    bool by_policy;
    int64_t lease;
    int64_t renewed_ms;

    struct checkpoint checkpoint;
    const char *why_whole;
    bool goes_on; /* it is whole, and may be slimmed */
    struct files files;
    struct slim_plan plan;
    struct staged_files new_files;
};

enum rc slim_why_in_use(struct call *call, const struct run *run, const struct checkpoint *checkpoint, unsigned reasons,
                        const char **out, struct err *err)
{
    struct restart restart;
    *out = NULL;
    if (checkpoint->state != STATE_COMPLETE || !checkpoint->placed)
        *out = "it is in the trash, or has been replaced";
    else if (reasons & NEEDED_WHOLE)
        *out = keep_reason_text((enum keep_reason)__builtin_ctz(reasons & NEEDED_WHOLE));
    /* Somebody who only looks has abandoned it, and is about to give it back. */
    if (*out || !checkpoint->abandoned || restart_foresee(call, run, &restart, err))
        return err->code;
    if (restart.resume.checkpoint.pk == checkpoint->pk)
        *out = "a restart would resume from it";
    return RC_OK;
}

/* Inside run_write, before the work and again after it. */
static enum rc decide(struct call *call, const struct run *run, void *context, struct err *err)
{
    struct task *task = context;
    struct checkpoint *checkpoint = &task->checkpoint;
    struct retention_item verdict;
    task->goes_on = false;
    if (checkpoint_load(call, task->pk, checkpoint, err))
        return err->code;
    if (checkpoint->slimmed_to || run->trashed_us)
        return db_slim_task_end(&call->sql, task->pk, NULL, err);
    if ((!task->by_policy && protect_checkpoint(call, run, checkpoint, "slim", err)) ||
        prune_judge_one(call, run, checkpoint, task->by_policy, &verdict, err) ||
        slim_why_in_use(call, run, checkpoint, verdict.reasons, &task->why_whole, err))
        return err->code;
    if (task->by_policy && !verdict.to_slim && !task->why_whole)
        task->why_whole = "keep.full no longer asks for it";
    task->goes_on = !task->why_whole;
    /* Without a refusal, retention would queue it again at once. */
    return task->goes_on ? RC_OK
                         : db_slim_task_end(&call->sql, task->pk, verdict.to_slim ? task->why_whole : NULL, err);
}

static enum rc refuse_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    const struct task *task = context;
    if (db_slim_task_end(&call->sql, task->pk, task->plan.why_whole, err))
        return err->code;
    return task->by_policy ? alert_stays_whole(call, run, &task->checkpoint, task->plan.why_whole, err) : RC_OK;
}

static enum rc swap_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    struct task *task = context;
    const struct slim_swap swap = { &task->files, &task->plan, task->new_files, task->by_policy };
    if (decide(call, run, task, err))
        return err->code;
    const struct checkpoint whole = task->checkpoint;
    if (task->goes_on &&
        (slim_swap_in(call, run, &whole, &swap, &task->checkpoint, err) ||
         db_slim_task_end(&call->sql, task->pk, NULL, err) || alert_stays_whole(call, run, NULL, NULL, err)))
        return err->code;
    return RC_OK;
}

static enum rc write_run(struct task *task, run_work_fn *work, struct err *err)
{
    return run_write(task->call, task->name, SCOPE_WRITE, task->by_policy ? RUN_EVEN_TRASHED : RUN_EXISTING, work, task,
                     err);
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
            return err_set(err, RC_BUSY, "another server has taken over the slimming of this checkpoint");
    }
    return pace_spend(&task->call->registry->slim_pace, length, err);
}

enum rc slim_make_plan(struct call *call, const struct checkpoint *checkpoint, struct files *files,
                       struct slim_plan *plan, struct err *err)
{
    struct arena *arena = call->sql.arena;
    if (checkpoint_files(call, checkpoint, true, files, err))
        return err->code;
    const struct files as_stored = { ARENA_NEW(arena, struct file, files->count), files->count };
    for (size_t i = 0; i < files->count; i++) {
        AUTO_ARENA struct arena *scratch = arena_new();
        struct file *file = &files->items[i];
        as_stored.items[i] = *file;
        if (!text_ends(file->path, ".distcp") && layouts_needs_reading(json_parse_stored(scratch, file->report)) &&
            blobs_read_structure(call->registry->blobs, arena, file->blob_id, &file->report, err))
            return err->code;
    }
    return export_plan_slim(call->registry->blobs, arena, &as_stored, export_divide(arena, files), plan, err);
}

static enum rc finish(struct task *task, struct err *err)
{
    struct call *call = task->call;
    uint64_t new_bytes = 0;
    struct way_made way;
    struct project full;
    for (size_t i = 0; i < task->new_files.count; i++)
        new_bytes += task->new_files.items[i].file.size;
    if (new_bytes && trash_make_way(call, task->name.project, new_bytes, &way, err))
        return err->code;
    enum rc rc = write_run(task, swap_work, err);
    stat_add(&slimmed, rc == RC_OK && task->goes_on);
    if (rc != RC_OVER_QUOTA)
        return rc;
    err_clear(err);
    return project_find(call, task->name.project, SCOPE_WRITE, &full, err) ? err->code : quota_refuse(call, &full, err);
}

static enum rc work(struct task *task, struct err *err)
{
    struct call *call = task->call;
    if (write_run(task, decide, err) || !task->goes_on)
        return err->code;
    if (slim_make_plan(call, &task->checkpoint, &task->files, &task->plan, err) || failpoint("slim.after_plan", err))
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
        task->why_whole = task->plan.why_whole;
        return write_run(task, refuse_work, err);
    }
    return failpoint("slim.after_verify", err) ? err->code : finish(task, err);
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

enum rc slim_try(struct call *caller, const struct checkpoint *checkpoint, bool by_policy, bool *out_busy,
                 const char **out_why_whole, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct call call = *caller;
    call.sql.arena = arena;
    struct task task = {
        .call = &call, .name = { checkpoint->project, checkpoint->run }, .pk = checkpoint->pk, .by_policy = by_policy
    };
    struct line *turn = lines_enter(call.registry->slimmers, checkpoint->id, 0);
    *out_busy = !turn;
    enum rc rc = turn ? claim_and_work(&task, out_busy, err) : RC_OK;
    line_leave(turn);
    *out_why_whole = arena_strdup(caller->sql.arena, task.why_whole);
    return rc;
}

enum rc slimming_catch_up(struct registry *registry, struct err *err)
{
    static const struct caller server = { .name = "ckptd", .role = SCOPE_ADMIN, .all_projects = true };
    for (bool busy = false; !busy && !*registry->slim_pace.interrupted;) {
        AUTO_ARENA struct arena *arena = arena_new();
        struct call call = registry_call(registry, arena, &server);
        struct checkpoint checkpoint;
        const char *why_whole = NULL;
        int64_t pk = 0;
        if (db_slim_task_next(&call.sql, &pk, err) || !pk || db_checkpoint_by_pk(&call.sql, pk, &checkpoint, err))
            return err->code;
        if (checkpoint.pk && slim_try(&call, &checkpoint, true, &busy, &why_whole, err))
            return err_prefix(err, "%s/%s, step %" PRId64, checkpoint.project, checkpoint.run, checkpoint.step);
    }
    return RC_OK;
}
