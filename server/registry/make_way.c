#include "server/registry/make_way.h"

#include "common/failpoint.h"
#include "common/log.h"
#include "server/db/projects.h"
#include "server/db/trash.h"
#include "server/db/trash_contents.h"
#include "server/registry/projects.h"
#include "server/registry/purge.h"
#include "server/registry/runs.h"

/* A plan falls short only if another request changed the project while it was carried out. */
enum {
    MOST_PLANS = 100
};

struct plan {
    struct call call;
    const char *project;
    uint64_t wanted_bytes;
    uint64_t missing_bytes;
    struct trash_victims *victims;
    size_t run_count;
};

static enum rc measure_missing(struct call *call, const struct project *project, uint64_t wanted_bytes, uint64_t *out,
                               struct err *err)
{
    uint64_t used = 0;
    *out = 0;
    if (project->quota_bytes < 0)
        return RC_OK;
    if (project_used_bytes(call, project, &used, err))
        return err->code;
    uint64_t total = used + min_u64(wanted_bytes, UINT64_MAX - used);
    *out = total - min_u64(total, (uint64_t)project->quota_bytes);
    return RC_OK;
}

static enum rc plan_work(struct sql *sql, void *context, struct err *err)
{
    struct plan *plan = context;
    struct project project;
    plan->run_count = 0;
    if (project_find(&plan->call, plan->project, SCOPE_WRITE, &project, err) ||
        measure_missing(&plan->call, &project, plan->wanted_bytes, &plan->missing_bytes, err))
        return err->code;
    if (!plan->missing_bytes)
        return RC_OK;
    return db_trash_victims(sql, project.id, plan->call.registry->draft_ttl_ms, plan->missing_bytes, &plan->victims,
                            &plan->run_count, err);
}

struct eviction {
    const struct plan *plan;
    const struct trash_victims *victims;
    struct trash_removal removal;
    struct released released;
};

/* The ranks of a job meet the quota together. Under the project's lock, all but the first find that there is room. */
static enum rc evict_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    struct eviction *eviction = context;
    struct project project = run->project;
    uint64_t missing = 0;
    eviction->removal = (struct trash_removal){ 0 };
    if (db_project_lock(&call->sql, &project, err) ||
        measure_missing(call, &project, eviction->plan->wanted_bytes, &missing, err) ||
        (missing && db_run_give_way(&call->sql, run->id, eviction->victims, &eviction->removal, err)))
        return err->code;
    return purge_settle(call, run, &eviction->removal, true, &eviction->released, err);
}

/* The quota has its room already, so a store that fails here only leaves work for GC. */
static void remove_from_store(struct blobs *blobs, const struct strings *keys)
{
    AUTO_ERR struct err err = { 0 };
    bool paused = false;
    if (keys->count && gc_remove_dead(blobs, keys, &paused, &err))
        log_warn("left for GC: %s", err.message);
}

static enum rc carry_out(struct plan *plan, struct way_made *out, struct err *err)
{
    for (size_t i = 0; i < plan->run_count; i++) {
        struct eviction eviction = { .plan = plan, .victims = &plan->victims[i] };
        struct run_name name = { plan->project, eviction.victims->run };
        enum rc rc = run_write(&plan->call, name, SCOPE_WRITE, RUN_EVEN_TRASHED, evict_work, &eviction, err);
        if (rc == RC_NO_RUN) {
            err_clear(err);
            continue;
        }
        if (rc != RC_OK)
            return rc;
        out->checkpoints += eviction.removal.checkpoints;
        out->bytes += eviction.released.owned_bytes;
        remove_from_store(plan->call.registry->blobs, &eviction.released.keys);
    }
    return RC_OK;
}

enum rc trash_make_way(struct call *call, const char *project, uint64_t wanted_bytes, struct way_made *out,
                       struct err *err)
{
    const struct permit *permit = NULL;
    *out = (struct way_made){ 0 };
    if (project_permit(call, project, SCOPE_WRITE, &permit, err))
        return err->code;
    for (int i = 0; i < MOST_PLANS; i++) {
        AUTO_ARENA struct arena *scratch = arena_new();
        struct plan plan = { .call = *call, .project = project, .wanted_bytes = wanted_bytes };
        const char *off_reason = NULL;
        plan.call.sql.arena = scratch;
        if (db_snapshot(&plan.call.sql, plan_work, &plan, err) ||
            (plan.run_count && gc_off_reason(call->registry->blobs, scratch, &off_reason, err)))
            return err->code;
        out->fits = plan.missing_bytes == 0;
        if (!plan.run_count || off_reason)
            return RC_OK;
        if (failpoint("quota.after_plan", err) || carry_out(&plan, out, err))
            return err->code;
    }
    return RC_OK;
}

enum rc trash_spare_bytes(struct call *call, const struct project *project, uint64_t enough_bytes, uint64_t *out,
                          struct err *err)
{
    return db_trash_spare_bytes(&call->sql, project->id, call->registry->draft_ttl_ms, enough_bytes, out, err);
}
