#include "server/registry/claims.h"

#include <string.h>

#include "common/failpoint.h"
#include "common/names.h"
#include "server/registry/checkpoints.h"
#include "server/registry/projects.h"
#include "server/registry/runs.h"

enum {
    WORKER_MAX_BYTES = 256
};

enum rc claim_check(const struct claim *claim, struct err *err)
{
    if ((claim->where.run ? run_check_name(claim->where, err) : name_check_project(claim->where.project, err)) ||
        name_check_metric(claim->metric, err))
        return err->code;
    size_t length = strlen(claim->worker);
    if (length > 0 && length <= WORKER_MAX_BYTES && !text_has_control(claim->worker, length))
        return RC_OK;
    err_set(err, RC_BAD_NAME, "a worker's name has 1 to %d bytes and no control characters", WORKER_MAX_BYTES);
    return err_hint(err, "Give each worker a name of its own, such as its host and process id.");
}

struct taking {
    const struct claim *claim;
    struct lease_search search;
    struct claimed *claimed;
};

/* Looks again, now under the lock. */
static enum rc take_in_run(struct call *call, const struct run *run, void *context, struct err *err)
{
    const struct taking *work = context;
    struct lease_search search = work->search;
    search.run_id = run->id;
    struct lease_target target;
    *work->claimed = (struct claimed){ 0 };
    if (db_lease_find_target(&call->sql, &search, &target, err))
        return err->code;
    if (!target.checkpoint_pk)
        return RC_OK;
    if (db_lease_take(&call->sql, target.checkpoint_pk, &search, work->claim->lease_s, &work->claimed->expires_us, err))
        return err->code;
    return checkpoint_load(call, target.checkpoint_pk, &work->claimed->checkpoint, err);
}

enum rc claim_take(struct call *call, const struct claim *claim, struct claimed *out, struct err *err)
{
    struct run run = { 0 };
    if (claim->where.run ? run_find(call, claim->where, SCOPE_EVAL, &run, err)
                         : project_find(call, claim->where.project, SCOPE_EVAL, &run.project, err))
        return err->code;
    *out = (struct claimed){ 0 };
    if (!(claim->where.run ? run.id : run.project.id))
        return RC_OK;

    /* Idle workers look without a lock, so that they cost a running job nothing. A round is lost only to another
     * worker or a removal, each of which leaves one checkpoint fewer to try. */
    struct taking work = { claim, { run.project.id, run.id, claim->metric, claim->worker, 0 }, out };
    if (db_lease_open_queue(&call->sql, &work.search, err))
        return err->code;
    while (!out->checkpoint.pk) {
        struct lease_target target;
        if (db_lease_find_target(&call->sql, &work.search, &target, err))
            return err->code;
        if (!target.checkpoint_pk)
            return db_lease_next_expiry(&call->sql, &work.search, &out->free_in_ms, err);
        if (failpoint("claim.before_lock", err))
            return err->code;
        enum rc rc = run_write(call, (struct run_name){ claim->where.project, target.run }, SCOPE_EVAL, RUN_EXISTING,
                               take_in_run, &work, err);
        bool run_left = !claim->where.run && (rc == RC_RUN_TRASHED || rc == RC_NO_RUN);
        if (rc != RC_OK && !run_left)
            return rc;
        err_clear(err);
    }
    return RC_OK;
}

struct releasing {
    const struct ref *ref;
    const char *metric;
    const char *worker;
};

static enum rc release_in_run(struct call *call, const struct run *run, void *context, struct err *err)
{
    const struct releasing *work = context;
    struct checkpoint named;
    struct checkpoint holder;
    if (ref_resolve_fixed(call, run, work->ref, &named, err) || ref_follow_appends(call, &named, &holder, err))
        return err->code;
    return db_lease_release(&call->sql, holder.pk, work->metric, work->worker, err);
}

enum rc claim_release(struct call *call, struct run_name name, const struct ref *ref, const char *metric,
                      const char *worker, struct err *err)
{
    if (name_check_metric(metric, err))
        return err->code;
    return run_write(call, name, SCOPE_EVAL, RUN_EXISTING, release_in_run, &(struct releasing){ ref, metric, worker },
                     err);
}

enum rc claims_list(struct call *call, struct run_name name, int64_t after_pk, const char *after_metric, int64_t limit,
                    struct lease **out, size_t *out_count, struct err *err)
{
    struct run run;
    if (run_get(call, name, SCOPE_READ, &run, err))
        return err->code;
    return db_leases_page(&call->sql, run.id, after_pk, after_metric, limit, out, out_count, err);
}
