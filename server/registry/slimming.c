#include "server/registry/slimming.h"

#include <inttypes.h>

#include "common/clock.h"
#include "server/registry/checkpoints.h"
#include "server/registry/protection.h"
#include "server/registry/runs.h"
#include "server/registry/slim_record.h"
#include "server/registry/slim_task.h"

enum {
    WAIT_STEP_MS = 100,
    /* A preview reads the files of this many, the newest first. For the rest it goes by their reports. */
    MOST_PLANNED = 50,
};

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
        rc = slim_try(call, checkpoint, by_policy, &busy, &out->why_whole, err);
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
    if (reads_files ? slim_make_plan(&call, checkpoint, &files, &plan, err)
                    : checkpoint_files(&call, checkpoint, true, &files, err))
        return err->code;
    if (!reads_files) {
        struct division division = export_divide(arena, &files);
        plan = (struct slim_plan){ .why_whole = division.why_whole, .saving = division.saving };
    }
    describe(caller->sql.arena, &plan, out);
    return RC_OK;
}

static enum rc preview_named(struct call *call, const struct run *run, struct slim_outcome *out, struct err *err)
{
    struct verdicts verdicts;
    unsigned reasons = 0;
    if (prune_preview(call, (struct run_name){ run->project.name, run->name }, NULL, &verdicts, err))
        return err->code;
    for (size_t i = 0; i < verdicts.checkpoints.count; i++)
        if (verdicts.checkpoints.items[i].pk == out->checkpoint.pk)
            reasons = verdicts.items[i].reasons;
    if (slim_why_in_use(call, run, &out->checkpoint, reasons, &out->why_whole, err))
        return err->code;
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
    if (protect_checkpoint(call, &run, &named, "slim", err))
        return err->code;
    if (dry_run)
        return preview_named(call, &run, out, err);
    if (slim_and_wait(call, &named, false, out, err) || !out->why_whole)
        return err->code;
    err_set(err, RC_CANNOT_SLIM, "the checkpoint at step %" PRId64 " stays whole: %s", named.step, out->why_whole);
    return err_hint(err,
                    "GET %s/retention says what each checkpoint is kept for; one that is not wanted can be deleted",
                    run_path(call->sql.arena, &run));
}

enum rc slimming_follow_verdicts(struct call *call, const struct verdicts *verdicts, bool wait,
                                 struct slim_outcome **out, struct err *err)
{
    size_t planned = 0;
    *out = ARENA_NEW(call->sql.arena, struct slim_outcome, verdicts->checkpoints.count);
    for (size_t i = verdicts->checkpoints.count; i-- > 0;) {
        const struct checkpoint *checkpoint = &verdicts->checkpoints.items[i];
        struct slim_outcome *outcome = &(*out)[i];
        if (verdicts->items[i].held_whole)
            outcome->why_whole = WHY_HELD_WHOLE;
        if (!verdicts->items[i].to_slim)
            continue;
        *outcome = (struct slim_outcome){ .checkpoint = *checkpoint, .why_whole = verdicts->items[i].slim_refusal };
        enum rc rc = outcome->why_whole ? RC_OK
                     : wait             ? slim_and_wait(call, checkpoint, true, outcome, err)
                                        : preview(call, checkpoint, planned++ < MOST_PLANNED, outcome, err);
        if (rc == RC_OVER_QUOTA) {
            outcome->why_whole = arena_strdup(call->sql.arena, err->message);
            rc = RC_OK;
        }
        /* What keeps one checkpoint's files from being read must not cost the list of them all. */
        if (rc != RC_OK && (wait || rc == RC_DATABASE))
            return rc;
        if (rc != RC_OK)
            outcome->why_whole = arena_printf(call->sql.arena, "its files cannot be read just now (%s)", rc_name(rc));
        err_clear(err);
    }
    return RC_OK;
}
