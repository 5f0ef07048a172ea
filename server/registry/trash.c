#include "server/registry/trash.h"

#include <inttypes.h>

#include "common/failpoint.h"
#include "server/db/branches.h"
#include "server/db/checkpoint_writes.h"
#include "server/db/checkpoints.h"
#include "server/db/downloads.h"
#include "server/db/projects.h"
#include "server/db/retention.h"
#include "server/db/trash.h"
#include "server/registry/checkpoints.h"
#include "server/registry/curves.h"
#include "server/registry/events.h"
#include "server/registry/projects.h"
#include "server/registry/protection.h"
#include "server/registry/runs.h"
#include "server/registry/slim_swap.h"
#include "server/registry/tag_history.h"
#include "server/registry/tags.h"

enum rc checkpoints_trash(struct call *call, const struct run *run, const struct checkpoints *checkpoints,
                          enum trash_cause cause, struct err *err)
{
    static const struct {
        const char *stored;
        const char *action;
    } causes[] = {
        [TRASH_DELETED] = { "deleted", "deleted" },
        [TRASH_RETENTION] = { "retention", "pruned" },
        [TRASH_SUPERSEDED] = { "superseded", "superseded" },
    };
    if (db_checkpoints_trash(&call->sql, checkpoints_pks(call->sql.arena, checkpoints), checkpoints->count,
                             causes[cause].stored, err))
        return err->code;
    for (size_t i = 0; i < checkpoints->count; i++)
        if (event_record(call, run, causes[cause].action, &checkpoints->items[i], NULL, err))
            return err->code;
    return RC_OK;
}

enum rc checkpoint_trash(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                         enum trash_cause cause, struct err *err)
{
    struct checkpoint one = *checkpoint;
    return checkpoints_trash(call, run, &(struct checkpoints){ &one, 1 }, cause, err);
}

struct move {
    const struct ref *ref;
    struct consent consent;
    struct checkpoint *out;
    int64_t *out_run_id;
};

/* The other run may be in a project that the caller may not read, so it is not named. `pk` 0 is any of the run's. */
static enum rc check_not_awaited(struct call *call, const struct run *run, int64_t pk, struct err *err)
{
    const char *id = NULL;
    if (db_retention_find_init(&call->sql, run->id, pk, &id, err) || !id)
        return err->code;
    err_set(err, RC_AWAITED, "a job in another run starts from checkpoint %s, and has not saved yet", id);
    return err_hint(err, "wait for that job's first save, or add force=1");
}

static enum rc check_tags_are_named(const struct consent *consent, const struct strings *tags, struct err *err)
{
    for (size_t i = 0; consent->names_tags && i < tags->count; i++) {
        if (strings_contain(&consent->tags, tags->items[i]))
            continue;
        err_set(err, RC_PRECONDITION_FAILED, "nothing was deleted, since the tag '%s' would have gone along",
                tags->items[i]);
        err_detail(err, "tags", strings_to_json(tags));
        return err_hint(err, "error.tags lists all its tags; name them in tags= if they may go");
    }
    return RC_OK;
}

static bool lets_tags_go(const struct consent *consent)
{
    return consent->force || consent->names_tags;
}

static enum rc delete_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    const struct move *move = context;
    struct checkpoint *checkpoint = move->out;
    if (run_check_present_name(run, err) || ref_resolve_fixed(call, run, move->ref, checkpoint, err))
        return err->code;
    struct checkpoint heir;
    if (ref_follow_appends(call, checkpoint, &heir, err))
        return err->code;
    /* It may have been slimmed since the caller listed it, and the caller may mean either. */
    if (checkpoint->slimmed_to && heir.state == STATE_COMPLETE) {
        checkpoint_refuse_trashed(call, checkpoint, err);
        return err_hint(err, "to delete what is left of it, DELETE %s; a purge frees the whole one's bytes",
                        checkpoint_path(call->sql.arena, &heir));
    }
    if (checkpoint->state == STATE_TRASHED)
        return RC_OK;
    if (protect_checkpoint(call, run, checkpoint, "delete", err) ||
        check_tags_are_named(&move->consent, &checkpoint->tags, err))
        return err->code;
    struct strings branches = { 0 };
    if (run->versioned && !move->consent.force && db_branches_on(&call->sql, run->id, checkpoint->id, &branches, err))
        return err->code;
    if (branches.count) {
        err_set(err, RC_TAGGED, "checkpoint %s is the head of branch '%s'", checkpoint->id, branches.items[0]);
        return err_hint(err, "delete the branch with huggingface_hub's delete_branch, or add force=1");
    }
    if (checkpoint->tags.count && !lets_tags_go(&move->consent)) {
        err_set(err, RC_TAGGED, "the checkpoint at step %" PRId64 " is tagged '%s'", checkpoint->step,
                checkpoint->tags.items[0]);
        return err_hint(err, "move or delete its tags first, or add force=1");
    }
    if ((!move->consent.force && check_not_awaited(call, run, checkpoint->pk, err)) ||
        checkpoint_trash(call, run, checkpoint, TRASH_DELETED, err) ||
        tags_note_move(call, run, checkpoint->tags, checkpoint, NULL, "deleted", err))
        return err->code;
    return checkpoint_load(call, checkpoint->pk, checkpoint, err);
}

enum rc checkpoint_delete(struct call *call, struct run_name name, const struct ref *ref, struct consent consent,
                          struct checkpoint *out, struct err *err)
{
    return run_write(call, name, SCOPE_WRITE, RUN_EXISTING, delete_work,
                     &(struct move){ .ref = ref, .consent = consent, .out = out }, err);
}

static enum rc check_place_is_free(struct call *call, const struct checkpoint *checkpoint, struct err *err)
{
    struct checkpoints all;
    if (db_checkpoints_at_step(&call->sql, checkpoint->run_id, checkpoint->attempt_id, checkpoint->step, false, &all,
                               err))
        return err->code;
    for (const struct checkpoint *other = all.items; other < all.items + all.count; other++) {
        if (other->state == STATE_TRASHED || !other->placed)
            continue;
        err_set(err, RC_CONFLICT, "step %" PRId64 " of attempt '%s' is now taken by %s", other->step, other->attempt,
                other->id ? other->id : "a draft");
        return err_hint(err, "delete that first, or promote this one to another step or run with {\"from\": \"%s\"}",
                        checkpoint->id);
    }
    return RC_OK;
}

enum rc checkpoint_bring_back(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                              struct err *err)
{
    if (protect_checkpoint(call, run, checkpoint, "restore", err) ||
        (!checkpoint->extra && check_place_is_free(call, checkpoint, err)) ||
        db_checkpoint_restore(&call->sql, checkpoint->pk, err) ||
        event_record(call, run, "restored", checkpoint, NULL, err) ||
        tags_note_move(call, run, checkpoint->tags, NULL, checkpoint, "restored", err))
        return err->code;
    return curves_checkpoint_completed(call, run, checkpoint, err);
}

static enum rc restore_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    const struct move *move = context;
    struct checkpoint *checkpoint = move->out;
    if (ref_resolve_fixed(call, run, move->ref, checkpoint, err))
        return err->code;
    if (checkpoint->state == STATE_COMPLETE)
        return RC_OK;
    struct checkpoint heir;
    if (ref_follow_appends(call, checkpoint, &heir, err))
        return err->code;
    if (checkpoint->remnant || (checkpoint->slimmed_to && heir.state == STATE_COMPLETE))
        return slim_swap_back(call, run, &heir, checkpoint, err);
    if (checkpoint_bring_back(call, run, checkpoint, err))
        return err->code;
    return checkpoint_load(call, checkpoint->pk, checkpoint, err);
}

enum rc checkpoint_restore(struct call *call, struct run_name name, const struct ref *ref, struct checkpoint *out,
                           struct err *err)
{
    return run_write(call, name, SCOPE_WRITE, RUN_EXISTING, restore_work, &(struct move){ .ref = ref, .out = out },
                     err);
}

static enum rc draft_delete_work(struct call *call, const struct run *run, void *ref, struct err *err)
{
    struct checkpoint draft;
    if (ref_find_draft(call, run, ref, &draft, err))
        return err->code;
    if (!draft.pk)
        return RC_OK;
    if (db_draft_remove(&call->sql, &draft, true, err))
        return err->code;
    return event_record(call, run, "deleted_draft", &draft, draft.attempt, err);
}

enum rc draft_delete(struct call *call, struct run_name name, const struct ref *ref, struct err *err)
{
    return run_write(call, name, SCOPE_WRITE, RUN_EXISTING, draft_delete_work, (void *)ref, err);
}

static enum rc check_count(const struct consent *consent, const struct run *run, struct err *err)
{
    if (!consent->counts || run->checkpoint_count <= consent->most_checkpoints)
        return RC_OK;
    err_set(err, RC_PRECONDITION_FAILED, "nothing was deleted, since the run has %" PRId64 " checkpoints, not %" PRId64,
            run->checkpoint_count, consent->most_checkpoints);
    err_detail(err, "checkpoints", json_integer(run->checkpoint_count));
    return err_hint(err, "look at what was saved meanwhile; if it may go, send checkpoints=%" PRId64,
                    run->checkpoint_count);
}

static enum rc run_delete_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    const struct move *move = context;
    struct tag *tags = NULL;
    size_t tag_count = 0;
    *move->out_run_id = run->id;
    if (run_check_present_name(run, err) || run->trashed_us || protect_run(call, run, "delete", err) ||
        tags_list(call, run, &tags, &tag_count, err))
        return err->code;
    struct strings names = { 0 };
    for (size_t i = 0; i < tag_count; i++)
        strings_add(call->sql.arena, &names, tags[i].name);
    if (check_tags_are_named(&move->consent, &names, err) || check_count(&move->consent, run, err) ||
        (!move->consent.force && check_not_awaited(call, run, 0, err)))
        return err->code;
    if (tag_count && !lets_tags_go(&move->consent)) {
        err_set(err, RC_TAGGED, "the run's checkpoint at step %" PRId64 " is tagged '%s'", tags->step, tags->name);
        return err_hint(err, "promote what should stay to another run, or add force=1");
    }
    if (db_run_set_trashed(&call->sql, run->id, true, err))
        return err->code;
    return event_record(call, run, "deleted_run", NULL, NULL, err);
}

enum rc run_delete(struct call *call, struct run_name name, struct consent consent, int64_t *out_id, struct err *err)
{
    struct move move = { .consent = consent };
    move.out_run_id = out_id;
    return run_write(call, name, SCOPE_WRITE, RUN_EVEN_TRASHED, run_delete_work, &move, err);
}

static enum rc run_restore_work(struct call *call, const struct run *run, void *out_id, struct err *err)
{
    *(int64_t *)out_id = run->id;
    if (!run->trashed_us)
        return RC_OK;
    struct project project = run->project;
    if (protect_run(call, run, "restore", err) || db_project_lock(&call->sql, &project, err) ||
        project_check_alive(&project, err) || db_run_set_trashed(&call->sql, run->id, false, err))
        return err->code;
    return event_record(call, run, "restored_run", NULL, NULL, err);
}

enum rc run_restore(struct call *call, struct run_name name, int64_t *out_id, struct err *err)
{
    return run_write(call, name, SCOPE_WRITE, RUN_EVEN_TRASHED, run_restore_work, out_id, err);
}

struct sweep {
    struct expiry expiry;
    bool dry_run;
    struct expired in_run;
};

/* The conditions are tested again under the run's lock, so a restore or a write that got there first wins. */
static enum rc expire_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    struct sweep *sweep = context;
    if (db_run_expire(&call->sql, run->id, &sweep->expiry, sweep->dry_run, &sweep->in_run, err))
        return err->code;
    if (sweep->in_run.runs && !sweep->dry_run && event_record(call, run, "purged_run", NULL, NULL, err))
        return err->code;
    return failpoint("gc.after_expiry", err);
}

enum rc trash_expire(struct registry *registry, bool early, bool dry_run, struct expired *out, struct err *err)
{
    static const struct caller collector = { .name = "gc", .role = SCOPE_ADMIN, .all_projects = true };
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = db_sql(registry->db, arena);
    struct sweep sweep = { .expiry = { registry->trash_ttl_ms, registry->draft_ttl_ms, early }, .dry_run = dry_run };
    struct run_names runs;
    *out = (struct expired){ 0 };
    if ((!dry_run && db_downloads_forget_dead(&sql, err)) || db_expiring_runs(&sql, &sweep.expiry, &runs, err))
        return err->code;

    for (size_t i = 0; i < runs.count; i++) {
        AUTO_ARENA struct arena *scratch = arena_new();
        struct call call = registry_call(registry, scratch, &collector);
        enum rc rc = run_write(&call, runs.items[i], SCOPE_ADMIN, RUN_EVEN_TRASHED, expire_work, &sweep, err);
        if (rc == RC_NO_RUN) { /* another server was quicker */
            err_clear(err);
            continue;
        }
        if (rc != RC_OK)
            return rc;
        out->runs += sweep.in_run.runs;
        out->checkpoints += sweep.in_run.checkpoints;
        out->drafts += sweep.in_run.drafts;
    }
    return RC_OK;
}
