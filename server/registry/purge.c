#include "server/registry/purge.h"

#include <inttypes.h>

#include "common/failpoint.h"
#include "common/names.h"
#include "server/db/projects.h"
#include "server/db/runs.h"
#include "server/db/trash.h"
#include "server/db/trash_contents.h"
#include "server/registry/events.h"
#include "server/registry/projects.h"
#include "server/registry/runs.h"
#include "server/registry/trash_listing.h"

enum {
    MOST_ITEMS_SHOWN = 100
};

static enum rc record_removal(struct call *call, const struct run *run, const struct trash_removal *removal,
                              bool for_quota, uint64_t bytes, struct err *err)
{
    json_t *data = json_pack("{s:s, s:I, s:o, s:I}", "reason", for_quota ? "quota" : "purge", "checkpoints",
                             (json_int_t)removal->checkpoints, "ids", strings_to_json(&removal->ids),
                             "freed_quota_bytes", (json_int_t)bytes);
    if (removal->run)
        return event_record_data(call, run, "purged_run", NULL, NULL, data, err);
    char size[NUMBER_TEXT_SIZE];
    const char *detail =
        arena_printf(call->sql.arena, "%s removed %" PRId64 " checkpoint%s from the trash for good%s, which freed %s.",
                     for_quota ? "Retention" : call->caller->name, removal->checkpoints, plural(removal->checkpoints),
                     for_quota ? " to keep within the project's quota" : "", format_size(bytes, size));
    return event_record_data(call, run, "purged", NULL, detail, data, err);
}

/* Of two transactions that each remove one of a blob's last two files, the second to get the lock sees both gone. */
enum rc purge_settle(struct call *call, const struct run *run, const struct trash_removal *removal, bool for_quota,
                     struct released *out, struct err *err)
{
    struct project project = run->project;
    *out = (struct released){ 0 };
    if (!removal->run && !removal->checkpoints)
        return RC_OK;
    if (db_project_lock(&call->sql, &project, err) ||
        gc_release(call->registry->blobs, &call->sql, project_owner(call->sql.arena, &project), removal->blob_ids,
                   removal->blob_count, out, err))
        return err->code;
    return record_removal(call, run, removal, for_quota, out->owned_bytes, err);
}

struct step {
    struct call call;
    int64_t before_us;
    struct project project;
    struct trash_removal removal;
    struct released released;
};

static void add_step(struct purged *purged, const struct step *step)
{
    purged->runs += step->removal.run;
    purged->checkpoints += step->removal.checkpoints;
    purged->freed.quota_bytes += step->released.owned_bytes;
    purged->freed.store_bytes += step->released.stored_bytes;
}

/* The conditions are tested again under the run's lock, so a restore or a claim that got there first wins. */
static enum rc purge_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    struct step *step = context;
    if (db_run_purge(&call->sql, run->id, step->before_us, &step->removal, err))
        return err->code;
    return purge_settle(call, run, &step->removal, false, &step->released, err);
}

static enum rc purge_runs(struct call *call, const struct trash_selection *selection, struct purged *out,
                          struct err *err)
{
    struct run_names names;
    if (db_trash_runs(&call->sql, selection, &names, err))
        return err->code;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_ARENA struct arena *scratch = arena_new();
        struct step step = { .call = *call, .before_us = selection->before_us };
        step.call.sql.arena = scratch;
        enum rc rc = run_write(&step.call, names.items[i], SCOPE_ADMIN, RUN_EVEN_TRASHED, purge_work, &step, err);
        if (rc == RC_OK)
            add_step(out, &step);
        else if (rc == RC_NO_RUN) /* GC or another purge was quicker */
            err_clear(err);
        else
            return rc;
    }
    return RC_OK;
}

static enum rc release_work(struct sql *sql, void *context, struct err *err)
{
    struct step *step = context;
    if (db_project_lock(sql, &step->project, err))
        return err->code;
    return gc_release(step->call.registry->blobs, sql, project_owner(sql->arena, &step->project),
                      step->removal.blob_ids, step->removal.blob_count, &step->released, err);
}

/* Such as the files of a deleted draft, which GC would leave for the draft TTL. `only` has no id for all projects. */
static enum rc release_unused(struct call *call, struct project *only, struct purged *out, struct err *err)
{
    struct project *projects = only;
    size_t count = 1;
    if (!only->id && db_project_names(&call->sql, &projects, &count, err))
        return err->code;
    for (size_t i = 0; i < count; i++) {
        AUTO_ARENA struct arena *scratch = arena_new();
        struct step step = { .call = *call, .project = projects[i] };
        step.call.sql.arena = scratch;
        if (db_trash_unused_blobs(&step.call.sql, project_owner(scratch, &step.project), &step.removal.blob_ids,
                                  &step.removal.blob_count, err) ||
            (step.removal.blob_count && db_transact(&step.call.sql, release_work, &step, err)))
            return err->code;
        add_step(out, &step);
    }
    return RC_OK;
}

static enum rc carry_out(struct call *call, struct project *project, const struct trash_selection *selection,
                         struct purged *out, struct err *err)
{
    bool paused = false;
    /* Dying before the last step leaves dead keys, which a repeat or the next GC removes. */
    if (purge_runs(call, selection, out, err) || (!selection->run && release_unused(call, project, out, err)) ||
        failpoint("purge.after_rows", err) || gc_remove_dead(call->registry->blobs, NULL, &paused, err))
        return err->code;
    if (paused)
        strings_add(call->sql.arena, &out->warnings,
                    "The store is being copied, for a backup or a move, so the freed bytes stay in it until the first "
                    "GC after that.");
    return RC_OK;
}

static enum rc preview(struct call *call, const struct trash_selection *selection, struct purged *out, struct err *err)
{
    struct trash_totals totals;
    if (db_trash_totals(&call->sql, selection, call->registry->draft_ttl_ms, !selection->run, &totals, err))
        return err->code;
    out->runs = totals.runs;
    out->checkpoints = totals.checkpoints;
    out->freed = totals.frees;
    return trash_list(call, *selection, &(struct trash_page){ .limit = MOST_ITEMS_SHOWN }, &out->going, err);
}

static enum rc tell_what_stays(struct call *call, struct trash_selection selection, struct purged *out, struct err *err)
{
    selection.use = TRASH_USED;
    if (db_trash_count(&call->sql, &selection, &out->kept_count, err) ||
        trash_list(call, selection, &(struct trash_page){ .limit = MOST_ITEMS_SHOWN }, &out->kept, err))
        return err->code;
    int64_t older = 0;
    int64_t all = 0;
    selection.use = TRASH_USED_OR_NOT;
    if (db_trash_count(&call->sql, &selection, &older, err))
        return err->code;
    selection.before_us = 0;
    if (db_trash_count(&call->sql, &selection, &all, err))
        return err->code;
    out->newer_count = all > older ? all - older : 0;
    return RC_OK;
}

static enum rc check_gc_is_on(struct call *call, struct err *err)
{
    const char *reason = NULL;
    if (gc_off_reason(call->registry->blobs, call->sql.arena, &reason, err))
        return err->code;
    if (!reason)
        return RC_OK;
    err_set(err, RC_CONFLICT, "nothing is removed while GC is off: %s", reason);
    return err_hint(err, "run `ckptd adopt` once no other copy of the database uses this store");
}

enum rc purge_permit(struct call *call, const char *project, struct err *err)
{
    const struct permit *permit = NULL;
    if (project)
        return project_permit(call, project, SCOPE_ADMIN, &permit, err);
    if (caller_require(call->caller, SCOPE_ADMIN, NULL, err))
        return err->code;
    if (caller_may_everywhere(call->caller, SCOPE_ADMIN))
        return RC_OK;
    err_set(err, RC_FORBIDDEN, "this would purge every project, and the token covers only some");
    return err_hint(err, "name one of them, with project=NAME or as `ckpt purge PROJECT`");
}

/* Like any delete, a purge does not go by a former name. */
static enum rc check_present_name(struct call *call, struct run_name where, struct err *err)
{
    const struct permit *permit = NULL;
    struct run run;
    if (!where.project || !where.run)
        return RC_OK;
    if (project_permit(call, where.project, SCOPE_ADMIN, &permit, err) || name_check_run(where.run, err) ||
        db_run_find(&call->sql, permit, where.run, &run, err))
        return err->code;
    return run_check_present_name(&run, err);
}

enum rc trash_purge(struct call *call, const struct purge_request *request, struct purged *out, struct err *err)
{
    struct trash_selection selection = { .project = request->where.project,
                                         .run = request->where.run,
                                         .use = TRASH_UNUSED };
    struct project project = { 0 };
    int64_t now_us = 0;
    *out = (struct purged){ 0 };
    if (purge_permit(call, selection.project, err) ||
        (selection.project && project_get_even_deleted(call, selection.project, SCOPE_ADMIN, &project, err)) ||
        check_present_name(call, request->where, err) || trash_narrow(call, &selection, err) ||
        check_gc_is_on(call, err) || db_trash_clock(&call->sql, &now_us, err))
        return err->code;
    /* Replies give times in milliseconds, and this one must mean the same when it is sent back. */
    now_us -= now_us % 1000;
    out->before_us = request->before_us < now_us ? request->before_us : now_us;
    selection.before_us = out->before_us = out->before_us > 0 ? out->before_us : 1;
    if (request->dry_run ? preview(call, &selection, out, err) : carry_out(call, &project, &selection, out, err))
        return err->code;
    trash_hide_others(call, &out->freed);
    return tell_what_stays(call, selection, out, err);
}
