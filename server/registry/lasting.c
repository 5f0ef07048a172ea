#include "server/registry/lasting.h"

#include <stdlib.h>

#include "server/db/checkpoints.h"
#include "server/db/retention.h"
#include "server/registry/checkpoints.h"
#include "server/registry/settings.h"

/* The count is from before this write, which may have added one. */
static bool last_keeps_all(const struct run *run, const struct keep_policy *policy)
{
    return run->checkpoint_count < policy->last;
}

static enum rc note_settings(struct call *call, const struct run *run, const struct keep_policy *policy, bool *out_new,
                             struct err *err)
{
    struct arena *arena = call->sql.arena;
    const char *keep = json_text(arena, run->settings.keep);
    const char *settings = arena_printf(arena, "%s %d %d", keep ? keep : "", json_is_true(run->settings.allow_nan),
                                        last_keeps_all(run, policy));
    return db_retention_note_settings(&call->sql, run->id, settings, out_new, err);
}

static struct rivals rivals_under(struct arena *arena, const struct run *run, const struct pruning_rules *rules)
{
    const struct keep_policy *policy = &rules->policy;
    int64_t *steps = ARENA_NEW(arena, int64_t, policy->every_count + 1);
    int64_t *counts = ARENA_NEW(arena, int64_t, policy->every_count + 1);
    size_t count = 1;
    steps[0] = 1;
    counts[0] = (int64_t)max_u64(last_keeps_all(run, policy) ? 0 : (uint64_t)policy->last,
                                 policy->best ? AWAITING_SCORE_COUNT : 1);
    counts[0] = (int64_t)max_u64((uint64_t)counts[0], (uint64_t)policy->full);
    for (size_t i = 0; i < policy->every_count; i++) {
        steps[count] = policy->every[i].steps;
        counts[count] = policy->every[i].last;
        count += policy->every[i].last > 0;
    }
    return (struct rivals){ steps,
                            counts,
                            count,
                            best_rule_metrics(&rules->best),
                            rules->best.highest,
                            (int64_t)max_u64((uint64_t)policy->best, 1) };
}

enum rc lasting_find_contenders(struct call *call, const struct run *run, const struct pruning_rules *rules,
                                struct checkpoints *out, struct err *err)
{
    const struct rivals rivals = rivals_under(call->sql.arena, run, rules);
    const int64_t *pks = NULL;
    size_t count = 0;
    bool is_new = false;
    *out = (struct checkpoints){ 0 };
    if (note_settings(call, run, &rules->policy, &is_new, err))
        return err->code;
    if (is_new)
        return RC_OK;
    if (db_retention_contenders(&call->sql, run->id, &rivals, &pks, &count, err))
        return err->code;
    return db_checkpoints_by_pks(&call->sql, pks, count, out, err);
}

/* The least doubted of all may be one that lasts. */
bool lasting_needs_all(const struct verdicts *verdicts)
{
    for (size_t i = 0; i < verdicts->checkpoints.count; i++)
        if (verdicts->items[i].reasons & FOR_A_DOUBT && !(verdicts->items[i].reasons & ~FOR_WANT_OF_EVIDENCE))
            return true;
    return false;
}

enum rc lasting_wake_held(struct call *call, const struct run *run, const struct verdicts *verdicts, bool *out,
                          struct err *err)
{
    *out = false;
    for (size_t i = 0; i < verdicts->checkpoints.count; i++) {
        const struct checkpoint *bound = &verdicts->checkpoints.items[i];
        if (verdicts->items[i].bounds_full)
            return db_retention_held_before(&call->sql, run->id, bound->attempt_id, bound->step, out, err);
    }
    return RC_OK;
}

static bool has_lasting_reason(const struct run *run, const struct keep_policy *policy,
                               const struct retention_item *item)
{
    unsigned lasting = 1U << KEEP_EXTRA | 1U << KEEP_TAGGED | 1U << KEEP_RESTORED | 1U << KEEP_PROMOTED |
                       1U << KEEP_RULE_OFF_SCHEDULE | 1U << KEEP_RULE_UNSCORED | 1U << KEEP_EVERYTHING;
    /* Later saves may yet make it due for slimming. Once it is, the queue has it. */
    if (policy->full && !item->slim && !item->to_slim && !item->held_whole &&
        !(item->reasons & lasting & ~FOR_ITS_WEIGHTS))
        return false;
    if (last_keeps_all(run, policy))
        lasting |= 1U << KEEP_RULE_LAST;
    for (size_t i = 0; i < policy->every_count; i++)
        if (policy->every[i].last == 0 && item->step % policy->every[i].steps == 0)
            lasting |= 1U << KEEP_RULE_EVERY;
    return !item->crash && item->reasons & lasting;
}

static int by_slot(const void *left, const void *right)
{
    const struct checkpoint *a = *(const struct checkpoint *const *)left;
    const struct checkpoint *b = *(const struct checkpoint *const *)right;
    return a->step != b->step ? (a->step > b->step) - (a->step < b->step) : a->visitor - b->visitor;
}

/* A step that two attempts saved fills one slot, and which of them has it may change. */
static void unsettle_shared_steps(struct arena *arena, const struct verdicts *verdicts, int64_t *lastings)
{
    const struct checkpoint *first = verdicts->checkpoints.items;
    const struct checkpoint **current = ARENA_NEW(arena, const struct checkpoint *, verdicts->checkpoints.count);
    size_t count = 0;
    for (size_t i = 0; i < verdicts->checkpoints.count; i++)
        if (verdicts->items[i].standing.current)
            current[count++] = &first[i];
    qsort(current, count, sizeof(const struct checkpoint *), by_slot);
    for (size_t i = 1; i < count; i++)
        if (by_slot(&current[i - 1], &current[i]) == 0)
            lastings[current[i - 1] - first] = lastings[current[i] - first] = LASTS_NOT;
}

enum rc lasting_record(struct call *call, const struct run *run, const struct keep_policy *policy,
                       const struct verdicts *verdicts, struct err *err)
{
    struct arena *arena = call->sql.arena;
    size_t count = verdicts->checkpoints.count;
    int64_t *lastings = ARENA_NEW(arena, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        const struct retention_item *item = &verdicts->items[i];
        bool names_best = checkpoint_job_best(&verdicts->checkpoints.items[i], "step");
        if (!has_lasting_reason(run, policy, item))
            continue;
        /* A sound one among those that are held may yet be the bound, and must stay in sight. */
        if (item->held_whole)
            lastings[i] = names_best || item->standing.doubt == DOUBT_NONE ? LASTS_NOT : LASTS_UNTIL_SOUND;
        else
            lastings[i] = names_best ? LASTS_AND_NAMES_BEST : LASTS;
    }
    unsettle_shared_steps(arena, verdicts, lastings);
    return db_retention_set_lasting(&call->sql, checkpoints_pks(arena, &verdicts->checkpoints), lastings, count, err);
}
