#include "server/registry/succession.h"

#include "server/db/attempts.h"
#include "server/db/checkpoint_writes.h"
#include "server/db/heartbeats.h"
#include "server/db/runs.h"
#include "server/registry/curves.h"
#include "server/registry/descent.h"
#include "server/registry/runs.h"

enum rc succession_settle(struct call *call, const struct run *run, struct err *err)
{
    struct attempts attempts;
    if (db_attempts_after(&call->sql, run->id, 0, &attempts, err) ||
        db_checkpoints_abandon(&call->sql, run->id, descent_of_checkpoints(call->sql.arena, attempts), err))
        return err->code;
    return curves_follow_descent(call, run, attempts, err);
}

static enum rc settle_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    (void)context;
    return succession_settle(call, run, err) ? err->code : db_run_mark_settled(&call->sql, run->id, err);
}

enum rc succession_settle_stored(struct registry *registry, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = db_sql(registry->db, arena);
    struct run_names names;
    if (db_runs_unsettled(&sql, &names, err))
        return err->code;
    return runs_write_each(registry, names, settle_work, NULL, err);
}

enum rc succession_give_back(struct call *call, const struct run *run, bool restarting, struct err *err)
{
    const int64_t *looks = NULL;
    size_t count = 0;
    if (db_attempts_find_looks(&call->sql, run->id, restarting, &looks, &count, err))
        return err->code;
    if (count == 0)
        return RC_OK;
    return db_attempts_give_back(&call->sql, looks, count, err) ? err->code : succession_settle(call, run, err);
}

enum rc succession_superseded(struct call *call, const struct run *run, const struct attempt *attempt,
                              struct supersession *out, struct err *err)
{
    struct attempts later = { 0 };
    *out = (struct supersession){ 0 };
    if ((attempt->declared || attempt->leads) && db_attempts_after(&call->sql, run->id, attempt->id, &later, err))
        return err->code;
    for (const struct attempt *other = later.items; other && other < later.items + later.count; other++) {
        bool holds = other->declared && !other->gave_back && !other->ended;
        if (other->leads || other->resume_ref || (holds && other->took_over))
            *out = (struct supersession){ other->name, true };
        else if (holds && !out->for_good)
            out->by = other->name;
    }
    return RC_OK;
}

/* The opened attempt that is running and that `attempt` writes beside, or 0. One that came later and has done nothing
 * yet may be a notebook, and makes no visitor of a job that nobody opened. */
static enum rc find_beside(struct call *call, const struct run *run, const struct attempt *attempt, int64_t *out,
                           struct err *err)
{
    struct live_jobs alive = { 0 };
    bool is_unopened = !attempt->declared;
    *out = 0;
    if ((is_unopened || (attempt->gave_back && !attempt->leads)) &&
        db_jobs_alive(&call->sql, run->id, attempt->id, &(struct launch){ 0 }, &alive, err))
        return err->code;
    for (size_t i = 0; i < alive.count; i++) {
        const struct live_job *live = &alive.items[i];
        bool is_older = live->job.attempt_id < attempt->id;
        bool is_beside = is_unopened ? is_older || live->has_worked || attempt_is_side(attempt)
                                     : is_older && live->has_worked && live->job.beat_us > attempt->opened_us;
        if (live->declared && is_beside && (!*out || live->has_worked))
            *out = live->job.attempt_id;
        if (*out && live->has_worked)
            break;
    }
    return RC_OK;
}

enum rc succession_log_begins(struct call *call, const struct run *run, struct attempt *attempt, struct err *err)
{
    int64_t beside_id = 0;
    struct attempt job = { 0 };
    if (attempt->declared || attempt->leads)
        return RC_OK;
    if (find_beside(call, run, attempt, &beside_id, err) ||
        (!beside_id && attempt->beside_id && db_attempt_find(&call->sql, run->id, NULL, &job, err)))
        return err->code;
    /* A side process that logs after the job has stopped is about its last attempt, even if it never met that one. */
    if (job.declared && job.id > attempt->beside_id)
        beside_id = job.id;
    if (!beside_id || beside_id == attempt->beside_id)
        return RC_OK;
    attempt->beside_id = beside_id;
    return db_attempt_update(&call->sql, attempt, err) ? err->code : succession_settle(call, run, err);
}

static enum rc is_abandoned(struct call *call, const struct run *run, const struct attempt *attempt, int64_t step,
                            bool *out, struct err *err)
{
    struct attempts attempts;
    *out = false;
    if (db_attempts_after(&call->sql, run->id, attempt->leads ? attempt->id : 0, &attempts, err))
        return err->code;
    if (attempts.count == 0)
        return RC_OK;
    if (attempt->leads && db_attempts_after(&call->sql, run->id, 0, &attempts, err))
        return err->code;
    struct reaches reaches = descent_of_checkpoints(call->sql.arena, attempts);
    for (size_t i = 0; i < reaches.count; i++)
        *out |= reaches.attempt_ids[i] == attempt->id && step > reaches.last_steps[i];
    return RC_OK;
}

enum rc succession_place_draft(struct call *call, const struct run *run, struct checkpoint *draft,
                               const struct checkpoint *replaced, struct err *err)
{
    struct attempt before;
    int64_t beside_id = 0;
    if (db_attempt_find(&call->sql, run->id, draft->attempt, &before, err) ||
        find_beside(call, run, &before, &beside_id, err))
        return err->code;
    draft->visitor = !draft->extra && (replaced ? replaced->visitor : beside_id != 0);

    struct attempt attempt = before;
    attempt.saved = true;
    attempt.leads |= !draft->extra && !draft->visitor;
    if (beside_id && !attempt.leads)
        attempt.beside_id = beside_id;
    bool changed = !before.saved || attempt.leads != before.leads || attempt.beside_id != before.beside_id;
    if (changed && (db_attempt_update(&call->sql, &attempt, err) || succession_settle(call, run, err)))
        return err->code;
    if (attempt.leads && !before.leads && db_heartbeats_drop_before(&call->sql, run->id, attempt.id, err))
        return err->code;
    draft->abandoned = false;
    return draft->extra ? RC_OK : is_abandoned(call, run, &attempt, draft->step, &draft->abandoned, err);
}
