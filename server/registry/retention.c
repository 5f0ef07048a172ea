#include "server/registry/retention.h"

#include <math.h>
#include <stdlib.h>

#define KEEP_REASON_WORDS(name, wire, text) [name] = { wire, text },
static const struct {
    const char *name;
    const char *text;
} words[] = { KEEP_REASONS(KEEP_REASON_WORDS) };

const char *keep_reason_name(enum keep_reason reason)
{
    return words[reason].name;
}

const char *keep_reason_text(enum keep_reason reason)
{
    return words[reason].text;
}

static void keep_if(struct retention_item *item, bool condition, enum keep_reason reason)
{
    if (condition)
        item->reasons |= 1U << reason;
}

/* Pointers into the items, so comparing two of them compares their places in the run. */
struct selection {
    struct retention_item **items;
    size_t count;
};

static int later_first(const void *left, const void *right)
{
    const struct retention_item *a = *(struct retention_item *const *)left;
    const struct retention_item *b = *(struct retention_item *const *)right;
    return (a < b) - (a > b);
}

static int by_step(const void *left, const void *right)
{
    int64_t a = (*(struct retention_item *const *)left)->step;
    int64_t b = (*(struct retention_item *const *)right)->step;
    return a == b ? later_first(left, right) : (a > b) - (a < b);
}

static int best_first(const void *left, const void *right, void *highest)
{
    double a = (*(struct retention_item *const *)left)->value;
    double b = (*(struct retention_item *const *)right)->value;
    if (a == b)
        return later_first(left, right);
    return (a > b) == *(const bool *)highest ? -1 : 1;
}

/* A doubt moves no ref, so the first choice stays in any case. This keeps the first of the least doubted as well. */
static void keep_least_doubted(struct selection first_choice_first, enum keep_reason if_sound)
{
    struct retention_item *least = NULL;
    for (size_t i = 0; i < first_choice_first.count; i++)
        if (!least || first_choice_first.items[i]->standing.doubt < least->standing.doubt)
            least = first_choice_first.items[i];
    if (least)
        keep_if(least, least != first_choice_first.items[0],
                least->standing.doubt == DOUBT_NONE ? if_sound : KEEP_LEAST_DOUBTED);
}

/* False if no candidate has a value. `names_best`: the first of these is what the ref names. */
static bool keep_best(const struct keep_policy *policy, bool highest, bool names_best, struct selection candidates)
{
    AUTO_FREE struct retention_item **scored = xcalloc(candidates.count + 1, sizeof(struct retention_item *));
    size_t count = 0;
    for (size_t i = 0; i < candidates.count; i++)
        if (isfinite(candidates.items[i]->value))
            scored[count++] = candidates.items[i];
    qsort_r(scored, count, sizeof(struct retention_item *), best_first, &highest);
    for (size_t i = 0; i < count; i++) {
        keep_if(scored[i], i == 0 && names_best, KEEP_BEST);
        keep_if(scored[i], (int64_t)i < policy->best, KEEP_RULE_BEST);
    }
    keep_least_doubted((struct selection){ scored, count }, KEEP_BEST_SOUND);
    return count > 0;
}

/* A step that two attempts saved fills one slot, with the later save. Leaves the selection last first. */
static void drop_repeated_steps(struct selection *candidates)
{
    qsort(candidates->items, candidates->count, sizeof(struct retention_item *), by_step);
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++)
        if (kept == 0 || candidates->items[kept - 1]->step != candidates->items[i]->step)
            candidates->items[kept++] = candidates->items[i];
    candidates->count = kept;
    qsort(candidates->items, kept, sizeof(struct retention_item *), later_first);
}

static void keep_by_step(const struct keep_policy *policy, bool awaits_score, struct selection last_first)
{
    AUTO_FREE int64_t *matches = xcalloc(policy->every_count + 1, sizeof *matches);
    for (size_t i = 0; i < last_first.count; i++) {
        struct retention_item *item = last_first.items[i];
        bool scheduled = false;
        for (size_t rule = 0; rule < policy->every_count; rule++) {
            const struct keep_schedule *schedule = &policy->every[rule];
            if (item->step % schedule->steps != 0)
                continue;
            scheduled = true;
            keep_if(item, schedule->last == 0 || matches[rule]++ < schedule->last, KEEP_RULE_EVERY);
        }
        keep_if(item, (int64_t)i < policy->last, KEEP_RULE_LAST);
        keep_if(item, awaits_score && i < AWAITING_SCORE_COUNT, KEEP_AWAITING_SCORE);
        keep_if(item, policy->off_schedule && !scheduled, KEEP_RULE_OFF_SCHEDULE);
    }
}

/* A crash save may be `latest`, but must not cost a regular save its protection: for those, the last regular one
 * counts as latest too. With nothing healthy to resume from, everything is ahead. */
static void keep_around_latest(const struct keep_policy *policy, struct retention_item *items, size_t count)
{
    struct retention_item *latest = NULL;
    struct retention_item *last_regular = NULL;
    int64_t crashes = 0;
    for (size_t i = count; i-- > 0;) {
        struct retention_item *item = &items[i];
        if (!item->standing.may_be_latest)
            continue;
        if (!latest)
            latest = item;
        if (!last_regular && !item->crash)
            last_regular = item;
        keep_if(item, item->crash && crashes++ < policy->crash, KEEP_RULE_CRASH);
    }
    for (struct retention_item *item = items; item < items + count; item++) {
        keep_if(item, item == latest, KEEP_LATEST);
        keep_if(item, item == last_regular && item != latest, KEEP_LAST_REGULAR);
        keep_if(item, !latest || item->step > latest->step, KEEP_AHEAD);
        keep_if(item, !item->crash && (!last_regular || item->step > last_regular->step), KEEP_AHEAD);
    }
}

/* Leaves out the slim ones. */
static struct selection whole_ones(struct selection all, struct retention_item **room)
{
    struct selection whole = { room, 0 };
    for (size_t i = 0; i < all.count; i++)
        if (!all.items[i]->slim)
            room[whole.count++] = all.items[i];
    return whole;
}

/* Returns the earliest of those that stay whole, or NULL while there are too few. */
static const struct retention_item *keep_full(const struct keep_policy *policy, struct selection last_first)
{
    int64_t count = 0;
    for (size_t i = 0; i < last_first.count && count < policy->full; i++) {
        if (last_first.items[i]->standing.doubt != DOUBT_NONE)
            continue;
        keep_if(last_first.items[i], true, KEEP_RULE_FULL);
        if (++count == policy->full)
            return last_first.items[i];
    }
    return NULL;
}

void retention_decide(const struct keep_policy *policy, bool highest, struct retention_item *items, size_t count)
{
    AUTO_FREE struct retention_item **chosen = xcalloc(count + 1, sizeof(struct retention_item *));
    AUTO_FREE struct retention_item **visiting = xcalloc(count + 1, sizeof(struct retention_item *));
    struct selection candidates = { chosen, 0 };
    struct selection visitors = { visiting, 0 };
    struct retention_item *last_visitor = NULL;
    for (struct retention_item *item = items; item < items + count; item++) {
        item->reasons = 0;
        keep_if(item, policy->everything, KEEP_EVERYTHING);
        keep_if(item, item->resume, KEEP_RESUME);
        keep_if(item, item->init, KEEP_INIT);
        keep_if(item, item->extra, KEEP_EXTRA);
        keep_if(item, item->tagged, KEEP_TAGGED);
        keep_if(item, item->branched, KEEP_BRANCH);
        keep_if(item, item->leased, KEEP_LEASED);
        keep_if(item, item->damaged, KEEP_DAMAGED);
        keep_if(item, item->restored, item->promoted ? KEEP_PROMOTED : KEEP_RESTORED);
        if (item->visitor && item->standing.current && item->standing.healthy)
            last_visitor = item;
        if (item->standing.may_be_best) {
            keep_if(item, item->unscored, KEEP_RULE_UNSCORED);
            keep_if(item, item->job_best && policy->best > 0, KEEP_JOB_BEST);
            chosen[candidates.count++] = item;
        }
    }
    keep_around_latest(policy, items, count);
    bool any_scored = keep_best(policy, highest, true, candidates);

    /* Visitors may be the best, but have slots of their own, so that they push out none of the job's. */
    size_t own_count = 0;
    for (size_t i = 0; i < candidates.count; i++) {
        if (chosen[i]->visitor)
            visiting[visitors.count++] = chosen[i];
        else
            chosen[own_count++] = chosen[i];
    }
    candidates.count = own_count;
    if (last_visitor)
        keep_if(last_visitor, true, KEEP_VISITOR);
    if (visitors.count) {
        any_scored = keep_best(policy, highest, false, candidates);
        drop_repeated_steps(&visitors);
        keep_by_step(policy, false, visitors);
    }
    qsort(candidates.items, candidates.count, sizeof(struct retention_item *), later_first);
    struct selection whole = whole_ones(candidates, visiting);
    keep_least_doubted(whole, KEEP_LAST_SOUND);
    keep_least_doubted(candidates, KEEP_LAST_SOUND); /* a slim one, if every later save is in doubt */
    const struct retention_item *earliest_full = keep_full(policy, whole);
    drop_repeated_steps(&candidates);
    keep_by_step(policy, policy->best > 0 && !any_scored, candidates);
    const struct retention_item *if_all_sound =
        policy->full && (int64_t)whole.count >= policy->full ? whole.items[policy->full - 1] : NULL;
    for (struct retention_item *item = items; item < items + count; item++) {
        bool may_slim = !item->slim && !item->replaced && item->reasons && !(item->reasons & ~FOR_ITS_WEIGHTS);
        item->to_slim = may_slim && earliest_full && item < earliest_full;
        item->held_whole = may_slim && !item->to_slim && if_all_sound && item < if_all_sound;
        item->bounds_full = item == earliest_full;
    }
}
