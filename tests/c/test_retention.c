/* Retention against a model that states each rule for one checkpoint at a time, by counting. */
#include <math.h>

#include "server/registry/retention.h"
#include "tests/c/check.h"

enum {
    ROUNDS = 20000,
    MOST_ITEMS = 18,
};

struct story {
    struct keep_policy policy;
    struct keep_schedule every[3];
    bool highest;
    struct retention_item items[MOST_ITEMS + 1];
    size_t count;
};

static bool one_in(uint64_t chances)
{
    return pick_below(chances) == 0;
}

static struct standing standing_of(const struct retention_item *item, bool abandoned, bool nan)
{
    const struct checkpoint checkpoint = {
        .state = STATE_COMPLETE,
        .placed = true,
        .abandoned = abandoned,
        .crash = item->crash,
        .damaged = item->damaged,
        .nan = nan,
    };
    return checkpoint_standing(&checkpoint, &(struct run_settings){ 0 });
}

static void pick_story(struct story *story)
{
    static const double values[] = { 0.1, 0.2, 0.2, 0.5, -1, NAN, NAN, INFINITY, -INFINITY };
    *story = (struct story){ .highest = one_in(2), .count = pick_below(MOST_ITEMS + 1) };
    story->policy = (struct keep_policy){
        .everything = one_in(30),
        .last = (int64_t)pick_below(4),
        .best = (int64_t)pick_below(3),
        .crash = 1 + (int64_t)pick_below(2),
        .every = story->every,
        .every_count = pick_below(COUNT_OF(story->every) + 1),
        .off_schedule = one_in(5),
    };
    for (size_t i = 0; i < COUNT_OF(story->every); i++)
        story->every[i] = (struct keep_schedule){ .steps = 2 + (int64_t)pick_below(4), .last = (int64_t)pick_below(3) };

    int64_t step = 0;
    bool scored = !one_in(4);
    for (size_t i = 0; i < story->count; i++) {
        step = one_in(5) ? (int64_t)pick_below(10) : step + 1 + (int64_t)pick_below(3); /* a new attempt, or on */
        struct retention_item *item = &story->items[i];
        *item = (struct retention_item){ .step = step, .value = PICK_FROM(values), .crash = one_in(5) };
        bool abandoned = one_in(6);
        item->damaged = one_in(12);
        item->standing = standing_of(item, abandoned, !item->damaged && one_in(8));
        item->standing.doubt = one_in(2) ? DOUBT_NONE : (enum doubt_level)pick_below(DOUBT_LOST_SOMETHING + 1);
        item->value = scored ? item->value : NAN;
        item->tagged = one_in(15);
        item->leased = one_in(15);
        item->restored = one_in(20);
        item->resume = one_in(20);
        item->unscored = one_in(12);
    }
}

static bool usable(const struct retention_item *item)
{
    return item->standing.current && item->standing.healthy;
}

static bool regular(const struct retention_item *item)
{
    return usable(item) && !item->crash;
}

/* Regular, and not saved again at the same step later. */
static bool fills_slot(const struct story *story, size_t at)
{
    for (size_t i = at + 1; i < story->count; i++)
        if (regular(&story->items[i]) && story->items[i].step == story->items[at].step)
            return false;
    return regular(&story->items[at]);
}

static int64_t later_slots(const struct story *story, size_t at, int64_t every)
{
    int64_t count = 0;
    for (size_t i = at + 1; i < story->count; i++)
        count += fills_slot(story, i) && story->items[i].step % every == 0;
    return count;
}

static bool model_keeps_by_step(const struct story *story, size_t at)
{
    const struct keep_policy *policy = &story->policy;
    bool kept = later_slots(story, at, 1) < policy->last;
    bool scheduled = false;
    for (const struct keep_schedule *rule = policy->every; rule < policy->every + policy->every_count; rule++) {
        if (story->items[at].step % rule->steps == 0) {
            scheduled = true;
            kept |= !rule->last || later_slots(story, at, rule->steps) < rule->last;
        }
    }
    return fills_slot(story, at) && (kept || (policy->off_schedule && !scheduled));
}

static bool model_keeps_by_value(const struct story *story, size_t at)
{
    const struct retention_item *item = &story->items[at];
    int64_t better = 0;
    for (size_t i = 0; i < story->count; i++) {
        double other = story->items[i].value;
        if (regular(&story->items[i]) && isfinite(other))
            better += other == item->value ? i > at : (other > item->value) == story->highest;
    }
    return regular(item) && isfinite(item->value) && (better == 0 || better < story->policy.best);
}

/* The last that passes `test` stays, and so does everything at a higher step; with none, all do. */
static bool model_keeps_by_last(const struct story *story, size_t at, bool (*test)(const struct retention_item *))
{
    for (size_t i = story->count; i-- > 0;)
        if (test(&story->items[i]))
            return i == at || story->items[at].step > story->items[i].step;
    return true;
}

/* Nothing is less doubted, and nothing as doubted comes before it in that order. */
static bool model_keeps_by_doubt(const struct story *story, size_t at, bool by_value)
{
    const struct retention_item *item = &story->items[at];
    for (size_t i = 0; i < story->count; i++) {
        const struct retention_item *other = &story->items[i];
        bool first = by_value && other->value != item->value ? (other->value > item->value) == story->highest : i > at;
        if (regular(other) && (!by_value || isfinite(other->value)) &&
            (other->standing.doubt < item->standing.doubt || (other->standing.doubt == item->standing.doubt && first)))
            return false;
    }
    return regular(item) && (!by_value || isfinite(item->value));
}

static bool model_awaits_score(const struct story *story, size_t at)
{
    for (size_t i = 0; i < story->count; i++)
        if (regular(&story->items[i]) && isfinite(story->items[i].value))
            return false;
    return story->policy.best > 0 && fills_slot(story, at) && later_slots(story, at, 1) < 10;
}

static bool model_keeps(const struct story *story, size_t at)
{
    const struct retention_item *item = &story->items[at];
    int64_t later_crashes = 0;
    for (size_t i = at + 1; i < story->count; i++)
        later_crashes += usable(&story->items[i]) && story->items[i].crash;
    return story->policy.everything || item->tagged || item->leased || item->damaged || item->restored ||
           item->resume || (regular(item) && item->unscored) || model_keeps_by_last(story, at, usable) ||
           (!item->crash && model_keeps_by_last(story, at, regular)) ||
           (item->crash && usable(item) && later_crashes < story->policy.crash) || model_keeps_by_value(story, at) ||
           model_keeps_by_step(story, at) || model_keeps_by_doubt(story, at, false) ||
           model_keeps_by_doubt(story, at, true) || model_awaits_score(story, at);
}

static void decide(struct story *story)
{
    retention_decide(&story->policy, story->highest, story->items, story->count);
}

TEST(verdicts_match_the_model)
{
    size_t verdicts[2] = { 0 };
    for (int round = 0; round < ROUNDS; round++) {
        struct story story;
        pick_story(&story);
        decide(&story);
        for (size_t i = 0; i < story.count; i++) {
            bool kept = story.items[i].reasons != 0;
            if (kept != model_keeps(&story, i))
                fail_msg("round %d, item %zu: reasons %#x", round, i, story.items[i].reasons);
            verdicts[kept]++;
        }
    }
    assert_true(verdicts[false] > ROUNDS / 2 && verdicts[true] > ROUNDS / 2);
}

static void drop_what_goes(struct story *story)
{
    size_t kept = 0;
    for (size_t i = 0; i < story->count; i++)
        if (story->items[i].reasons)
            story->items[kept++] = story->items[i];
    story->count = kept;
}

TEST(pruning_twice_removes_no_more)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct story story;
        pick_story(&story);
        decide(&story);
        drop_what_goes(&story);
        decide(&story);
        for (size_t i = 0; i < story.count; i++)
            if (!story.items[i].reasons)
                fail_msg("round %d: item %zu went in the second pass", round, i);
    }
}

TEST(an_unhealthy_save_costs_no_other_checkpoint)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct story story;
        pick_story(&story);
        decide(&story);
        struct story after = story;
        struct retention_item *added = &after.items[after.count++];
        *added = (struct retention_item){ .step = 100, .value = -5 };
        added->standing = standing_of(added, false, true);
        decide(&after);
        for (size_t i = 0; i < story.count; i++)
            assert_int_equal(after.items[i].reasons, story.items[i].reasons);
    }
}

TEST(no_history_of_saves_loses_its_last_sound_one)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct story all;
        pick_story(&all);
        struct story kept = all;
        kept.count = 0;
        int64_t last_sound = -1;
        for (size_t i = 0; i < all.count; i++) {
            /* The step tells the saves apart here. */
            all.items[i].step = (int64_t)(i * 7 % MOST_ITEMS);
            kept.items[kept.count++] = all.items[i];
            if (regular(&all.items[i]) && all.items[i].standing.doubt == DOUBT_NONE)
                last_sound = all.items[i].step;
            decide(&kept);
            drop_what_goes(&kept);
            bool is_kept = last_sound < 0;
            for (size_t j = 0; j < kept.count; j++)
                is_kept |= kept.items[j].step == last_sound;
            if (!is_kept)
                fail_msg("round %d: save %zu cost the last sound one", round, i);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(verdicts_match_the_model),
        cmocka_unit_test(no_history_of_saves_loses_its_last_sound_one),
        cmocka_unit_test(pruning_twice_removes_no_more),
        cmocka_unit_test(an_unhealthy_save_costs_no_other_checkpoint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
