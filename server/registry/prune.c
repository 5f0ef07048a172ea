#include "server/registry/prune.h"

#include <math.h>

#include "common/failpoint.h"
#include "server/db/branches.h"
#include "server/db/checkpoint_writes.h"
#include "server/db/checkpoints.h"
#include "server/db/retention.h"
#include "server/db/slimming.h"
#include "server/registry/alerts.h"
#include "server/registry/checkpoints.h"
#include "server/registry/lasting.h"
#include "server/registry/refs.h"
#include "server/registry/runs.h"
#include "server/registry/settings.h"
#include "server/registry/trash.h"

/* Takes the values of the first of the rule's metrics that some candidate has. */
static void take_values(const struct best_rule *rule, const struct verdicts *verdicts)
{
    struct strings names = best_rule_metrics(rule);
    bool usable = false;
    for (size_t n = 0; n < names.count && !usable; n++) {
        for (size_t i = 0; i < verdicts->checkpoints.count; i++) {
            struct retention_item *item = &verdicts->items[i];
            if (!checkpoint_metric(&verdicts->checkpoints.items[i], names.items[n], &item->value))
                item->value = NAN;
            usable |= item->standing.may_be_best && isfinite(item->value);
        }
    }
}

static bool lacks_any(const struct checkpoint *checkpoint, const struct strings *names)
{
    double value;
    for (size_t i = 0; i < names->count; i++)
        if (!checkpoint_metric(checkpoint, names->items[i], &value))
            return true;
    return false;
}

/* Marks the step that the job's newest save names as its best. */
static void mark_job_best(const struct verdicts *verdicts)
{
    const json_t *step = NULL;
    for (size_t i = verdicts->checkpoints.count; i-- > 0;) {
        struct retention_item *item = &verdicts->items[i];
        if (!step && item->standing.may_be_best && !item->visitor)
            step = checkpoint_job_best(&verdicts->checkpoints.items[i], "step");
        item->job_best = step && json_integer_value(step) == item->step;
    }
}

/* The newest version is `latest` whatever its health, and a branch may be on any. */
static enum rc mark_versions(struct call *call, const struct run *run, const struct verdicts *verdicts, struct err *err)
{
    struct branches branches;
    AUTO_JSON json_t *heads = json_object();
    if (db_branches_all(&call->sql, run->id, &branches, err))
        return err->code;
    for (size_t i = 0; i < branches.count; i++)
        if (branches.items[i].head_id)
            json_object_set_new(heads, branches.items[i].head_id, json_true());
    for (size_t i = 0; i < verdicts->checkpoints.count; i++) {
        verdicts->items[i].standing.may_be_latest = verdicts->items[i].standing.current;
        verdicts->items[i].branched = json_object_get(heads, verdicts->checkpoints.items[i].id) != NULL;
    }
    return RC_OK;
}

static enum rc read_rules(struct arena *arena, const struct run *run, struct pruning_rules *out, struct err *err)
{
    if (settings_keep(arena, &run->settings, &out->policy, err))
        return err->code;
    return settings_best(arena, &run->settings, NULL, NULL, &out->best, err);
}

/* Gives a verdict on each of `out->checkpoints`. */
static enum rc judge(struct call *call, const struct run *run, const struct pruning_rules *rules, struct verdicts *out,
                     struct err *err)
{
    struct arena *arena = call->sql.arena;
    struct checkpoint resume;
    const struct checkpoint_use *uses = NULL;
    const char *const *refusals = NULL;
    const int64_t *pks = checkpoints_pks(arena, &out->checkpoints);
    if (db_checkpoint_awaited(&call->sql, run->id, &resume, err) ||
        db_retention_uses(&call->sql, pks, out->checkpoints.count, &uses, err) ||
        (rules->policy.full && db_slim_refusals(&call->sql, pks, out->checkpoints.count, &refusals, err)))
        return err->code;

    out->items = ARENA_NEW(arena, struct retention_item, out->checkpoints.count);
    for (size_t i = 0; i < out->checkpoints.count; i++) {
        const struct checkpoint *checkpoint = &out->checkpoints.items[i];
        out->items[i] = (struct retention_item){
            .step = checkpoint->step,
            .crash = checkpoint->crash,
            .extra = checkpoint->extra && checkpoint->placed,
            .visitor = checkpoint->passed_over,
            .standing = checkpoint_standing(checkpoint, &run->settings),
            .damaged = checkpoint->damaged,
            .tagged = checkpoint->tags.count > 0,
            .leased = uses[i].leased,
            .restored = checkpoint->restored,
            .promoted = checkpoint->source != NULL,
            .init = uses[i].init,
            .resume = checkpoint->root_pk == resume.root_pk,
            .slim = checkpoint->slim,
            .replaced = !checkpoint->placed,
            .slim_refusal = refusals ? refusals[i] : NULL,
            .unscored = lacks_any(checkpoint, &rules->policy.unscored),
        };
    }
    if (run->versioned && mark_versions(call, run, out, err))
        return err->code;
    take_values(&rules->best, out);
    if (!run->settings.best)
        mark_job_best(out);
    retention_decide(&rules->policy, rules->best.highest, out->items, out->checkpoints.count);
    return RC_OK;
}

static enum rc judge_all(struct call *call, const struct run *run, const struct pruning_rules *rules,
                         struct verdicts *out, struct err *err)
{
    const struct checkpoint_listing all = { .state = "complete", .limit = INT64_MAX };
    if (db_checkpoints_page(&call->sql, run->id, &all, &out->checkpoints, err))
        return err->code;
    return judge(call, run, rules, out, err);
}

static enum rc queue_slimming(struct call *call, const struct verdicts *verdicts, struct err *err)
{
    int64_t *pks = ARENA_NEW(call->sql.arena, int64_t, verdicts->checkpoints.count);
    size_t count = 0;
    for (size_t i = 0; i < verdicts->checkpoints.count; i++)
        if (verdicts->items[i].to_slim && !verdicts->items[i].slim_refusal)
            pks[count++] = verdicts->checkpoints.items[i].pk;
    return count ? db_slim_tasks_add(&call->sql, pks, count, err) : RC_OK;
}

static enum rc carry_out(struct call *call, const struct run *run, const struct verdicts *verdicts, bool crash_only,
                         struct err *err)
{
    struct checkpoints going = { 0 };
    for (size_t i = 0; i < verdicts->checkpoints.count; i++) {
        const struct checkpoint *checkpoint = &verdicts->checkpoints.items[i];
        if (verdicts->items[i].reasons || (crash_only && !checkpoint->crash))
            continue;
        going.items = arena_grow(call->sql.arena, going.items, going.count, sizeof *checkpoint);
        going.items[going.count++] = *checkpoint;
    }
    if (going.count &&
        (checkpoints_trash(call, run, &going, TRASH_RETENTION, err) || failpoint("prune.after_trash", err)))
        return err->code;
    size_t held = verdicts->checkpoints.count;
    while (held > 0 && !verdicts->items[held - 1].held_whole)
        held--;
    if (held && alert_stays_whole(call, run, &verdicts->checkpoints.items[held - 1], WHY_HELD_WHOLE, err))
        return err->code;
    return queue_slimming(call, verdicts, err) ? err->code : alert_retention(call, run, verdicts, err);
}

static enum rc judge_contenders(struct call *call, const struct run *run, const struct pruning_rules *rules,
                                struct verdicts *out, struct err *err)
{
    /* The contenders are chosen by the rules of a run that trains. */
    if (run->versioned)
        return judge_all(call, run, rules, out, err);
    if (lasting_find_contenders(call, run, rules, &out->checkpoints, err) ||
        (out->checkpoints.items && judge(call, run, rules, out, err)))
        return err->code;
    bool woke = false;
    if (out->checkpoints.items && lasting_wake_held(call, run, out, &woke, err))
        return err->code;
    if ((!out->checkpoints.items || woke || lasting_needs_all(out)) && judge_all(call, run, rules, out, err))
        return err->code;
    return lasting_record(call, run, &rules->policy, out, err);
}

enum rc prune_after_write(struct call *call, const struct run *run, bool crash_save, struct err *err)
{
    struct pruning_rules rules;
    struct verdicts verdicts = { 0 };
    if (json_object_size(run->settings.keep) == 0)
        return RC_OK;
    if (read_rules(call->sql.arena, run, &rules, err) || judge_contenders(call, run, &rules, &verdicts, err))
        return err->code;
    return carry_out(call, run, &verdicts, crash_save, err);
}

enum rc prune_judge_one(struct call *call, const struct run *run, const struct checkpoint *checkpoint, bool by_policy,
                        struct retention_item *out, struct err *err)
{
    struct pruning_rules rules;
    struct verdicts verdicts = { 0 };
    *out = (struct retention_item){ 0 };
    if (read_rules(call->sql.arena, run, &rules, err))
        return err->code;
    /* What is said to last must have been queued, so the others' verdicts are followed up too. */
    if (by_policy ? db_retention_set_lasting(&call->sql, &checkpoint->pk, &(int64_t){ LASTS_NOT }, 1, err) ||
                        judge_contenders(call, run, &rules, &verdicts, err) || queue_slimming(call, &verdicts, err)
                  : judge_all(call, run, &rules, &verdicts, err))
        return err->code;
    for (size_t i = 0; i < verdicts.checkpoints.count; i++)
        if (verdicts.checkpoints.items[i].pk == checkpoint->pk)
            *out = verdicts.items[i];
    return RC_OK;
}

enum rc prune_spare(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                    struct strings *warnings, struct err *err)
{
    struct retention_item verdict;
    if (!json_object_size(run->settings.keep) || prune_judge_one(call, run, checkpoint, false, &verdict, err) ||
        verdict.reasons)
        return err->code;
    strings_add(
        call->sql.arena, warnings,
        arena_printf(call->sql.arena,
                     "The retention policy of %s/%s would have pruned this checkpoint at once, so it is exempt from "
                     "retention. A project's policy does not apply to the versions that `ckpt release` makes.",
                     run->project.name, run->name));
    return db_checkpoint_exempt(&call->sql, checkpoint->pk, err);
}

enum rc prune_judge(struct call *call, const struct run *run, struct verdicts *out, struct err *err)
{
    struct pruning_rules rules;
    return read_rules(call->sql.arena, run, &rules, err) ? err->code : judge_all(call, run, &rules, out, err);
}

enum rc prune_carry_out(struct call *call, const struct run *run, const struct verdicts *verdicts, struct err *err)
{
    return carry_out(call, run, verdicts, false, err);
}

static enum rc prune_work(struct call *call, const struct run *run, void *verdicts, struct err *err)
{
    return prune_judge(call, run, verdicts, err) ? err->code : prune_carry_out(call, run, verdicts, err);
}

enum rc prune_now(struct call *call, struct run_name name, struct verdicts *out, struct err *err)
{
    return run_write(call, name, SCOPE_WRITE, RUN_EXISTING, prune_work, out, err);
}

enum rc prune_preview(struct call *call, struct run_name name, const json_t *changes, struct verdicts *out,
                      struct err *err)
{
    struct run run;
    if (run_get(call, name, SCOPE_READ, &run, err) ||
        (changes && settings_apply(call->sql.arena, changes, &run.own, NULL, err)))
        return err->code;
    run.settings = run_effective_settings(&run);
    return prune_judge(call, &run, out, err);
}

enum rc prune_warn(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                   struct strings *warnings, struct err *err)
{
    struct arena *arena = call->sql.arena;
    struct pruning_rules rules;
    if (read_rules(arena, run, &rules, err))
        return err->code;
    struct strings names = best_rule_metrics(&rules.best);
    struct checkpoints scored = { .count = rules.policy.best == 0 };
    for (size_t i = 0; i < names.count && !scored.count; i++) {
        const struct checkpoint_choice choice = { .run_id = run->id, .metric = names.items[i], .limit = 1 };
        if (db_checkpoints_choose(&call->sql, &choice, &scored, err))
            return err->code;
    }
    if (scored.count)
        return RC_OK;
    const char *own = json_string_value(checkpoint_job_best(checkpoint, "metric"));
    strings_add(arena, warnings,
                arena_printf(
                    arena,
                    "keep.best is set, but no checkpoint of the run has the metric %s, so the last %d are kept too "
                    "(awaiting_score). Save with m.%s=VALUE, or set the run's \"best\" to %s%s.",
                    rules.best.metric ? rules.best.metric : "val_loss or eval_loss", AWAITING_SCORE_COUNT,
                    names.items[0], own ? "what the job ranks by, which is " : "a metric that it has", own ? own : ""));
    return RC_OK;
}
