#include "server/registry/versions.h"

#include <inttypes.h>

#include "server/db/versions.h"
#include "server/registry/attempts.h"
#include "server/registry/draft.h"
#include "server/registry/protection.h"
#include "server/registry/runs.h"

static enum rc check_convertible(const struct run *run, const struct run_past *past, struct err *err)
{
    if (past->job) {
        err_set(err, RC_RUN_TRAINS, "run %s/%s cannot become versioned: a job has trained there as attempt '%s'",
                run->project.name, run->name, past->job);
        return err_hint(err, "release its checkpoints into a new run: ckpt release %s/%s@REF PROJECT/RUN",
                        run->project.name, run->name);
    }
    if (past->shared_step < 0)
        return RC_OK;
    err_set(err, RC_CONFLICT, "run %s/%s has two checkpoints at step %" PRId64 ", and a version can have only one",
            run->project.name, run->name, past->shared_step);
    return err_hint(err, "delete one of them by its id, and send this again");
}

enum rc versions_convert(struct call *call, const struct run *run, bool versioned, struct err *err)
{
    struct run_past past;
    if (db_run_past(&call->sql, run->id, &past, err) || (versioned && check_convertible(run, &past, err)) ||
        (!past.is_empty && protect_main(call, run, "change whether a run is versioned", err)))
        return err->code;
    if (!past.gave_versions)
        return db_run_set_versioned(&call->sql, run->id, versioned, err);
    err_set(err, RC_RUN_VERSIONED, "run %s/%s already has versions, so it stays versioned", run->project.name,
            run->name);
    return err_hint(err, "to train on from one, open an attempt in another run with {\"init\": \"%s/%s@REF\"}",
                    run->project.name, run->name);
}

enum rc versions_check(struct call *call, const struct run *run, struct err *err)
{
    struct run_past past;
    if (run_check_present_name(run, err) || run->versioned || db_run_past(&call->sql, run->id, &past, err) ||
        past.is_empty)
        return err->code;
    err_set(err, RC_RUN_TRAINS, "run %s/%s holds steps, not versions", run->project.name, run->name);
    return err_hint(
        err,
        "use a new run; if this one was filled by promoting, add --convert to `ckpt release`, or PATCH %s with "
        "{\"versioned\": true}",
        run_path(call->sql.arena, run));
}

enum rc versions_begin(struct call *call, const struct run *run, struct run *out, struct err *err)
{
    *out = *run;
    out->versioned = true;
    out->settings = run_effective_settings(out);
    if (versions_check(call, run, err) || run->versioned)
        return err->code;
    return db_run_set_versioned(&call->sql, run->id, true, err);
}

/* It joins the last attempt, so that the order of the run is that of its versions. */
static enum rc new_draft(struct call *call, const struct run *run, int64_t step, struct checkpoint *out,
                         struct err *err)
{
    struct attempts attempts;
    struct attempt attempt;
    if (attempts_list(call, run, &attempts, err) || (!attempts.count && attempt_create(call, run, NULL, &attempt, err)))
        return err->code;
    *out = draft_new(call, run, attempts.count ? &attempts.items[attempts.count - 1] : &attempt, step);
    return RC_OK;
}

enum rc versions_next_draft(struct call *call, const struct run *run, struct checkpoint *out, struct err *err)
{
    int64_t version = 0;
    return db_run_take_version(&call->sql, run->id, &version, err) ? err->code
                                                                   : new_draft(call, run, version, out, err);
}

enum rc versions_side_draft(struct call *call, const struct run *run, int64_t step, struct checkpoint *out,
                            struct err *err)
{
    enum rc rc = new_draft(call, run, step, out, err);
    out->extra = true;
    return rc;
}
