#include "server/registry/curve_logs.h"

#include <math.h>
#include <stdlib.h>

#include "common/failpoint.h"
#include "common/stats.h"
#include "server/db/checkpoints.h"
#include "server/db/curve_scores.h"
#include "server/db/curves.h"
#include "server/db/early_points.h"
#include "server/metrics/chunking.h"
#include "server/metrics/curve_writer.h"
#include "server/metrics/metric_batch.h"
#include "server/registry/activity.h"
#include "server/registry/alerts.h"
#include "server/registry/attempts.h"
#include "server/registry/checkpoints.h"
#include "server/registry/curves.h"
#include "server/registry/news.h"
#include "server/registry/runs.h"
#include "server/registry/succession.h"

STAT_COUNTER(points_logged, "ckptd_metric_points_total", "Metric points received and stored.");

static int compare_steps(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* The steps with a checkpoint that a change can bear on, ascending. */
struct saved_steps {
    const int64_t *items;
    size_t count;
};

/* Whether a checkpoint has an early point depends on the points from two steps before it to one step after it. */
enum {
    STEPS_BEFORE = 2,
    STEPS_AFTER = 1,
};

static int64_t step_plus(int64_t step, int64_t distance)
{
    return step > INT64_MAX - distance ? INT64_MAX : step + distance;
}

static enum rc find_saved_steps(struct call *call, struct stretch stretch, struct saved_steps *out, struct err *err)
{
    stretch.from -= STEPS_AFTER;
    stretch.to = step_plus(stretch.to, STEPS_BEFORE);
    return db_steps_with_checkpoints(&call->sql, stretch, &out->items, &out->count, err);
}

static bool is_saved(struct saved_steps saved, int64_t step)
{
    return saved.count && bsearch(&step, saved.items, saved.count, sizeof step, compare_steps);
}

/* Hands points to the checkpoints at their steps, and drops from `change` those that a score hides. */
static enum rc meet_checkpoints(struct call *call, struct curve_change *change, struct saved_steps saved,
                                struct err *err)
{
    struct edit **meeting = NULL;
    size_t count = 0;
    for (size_t i = 0; saved.count && i < change->count; i++) {
        if (!is_saved(saved, change->edits[i].point.step))
            continue;
        meeting = arena_grow(call->sql.arena, meeting, count, sizeof(struct edit *));
        meeting[count++] = &change->edits[i];
    }
    if (count == 0)
        return RC_OK;

    bool *hidden = ARENA_NEW(call->sql.arena, bool, count);
    if (db_points_meet_checkpoints(&call->sql, change->stretch.attempt_id, meeting, count, hidden, err))
        return err->code;
    for (size_t i = 0; i < count; i++)
        if (hidden[i])
            meeting[i]->curve = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < change->count; i++)
        if (change->edits[i].curve)
            change->edits[kept++] = change->edits[i];
    change->count = kept;
    return RC_OK;
}

/* Whether the change has a point at that step on the curve of edit `at`, which is at most STEPS_BEFORE away from it. */
static bool also_edits(const struct curve_change *change, size_t at, int64_t step)
{
    for (size_t i = at - (at > 0); i < min_u64(at + STEPS_BEFORE + 1, change->count); i++)
        if (change->edits[i].curve == change->edits[at].curve && change->edits[i].point.step == step)
            return true;
    return false;
}

/* Runs once the change is stored. A point that was there already changes nothing, so a log that is sent again is cheap.
 */
static enum rc settle_early_points(struct call *call, const struct curve_change *change, struct saved_steps saved,
                                   struct err *err)
{
    struct curve_steps pairs = { 0 };
    for (size_t i = 0; saved.count && i < change->count; i++) {
        const struct edit *edit = &change->edits[i];
        if (edit->before.step != NO_STEP && values_equal(edit->before.value, edit->point.value))
            continue;
        int64_t last = step_plus(edit->point.step, STEPS_BEFORE);
        for (int64_t before = edit->point.step - STEPS_AFTER - 1; before < last; before++) {
            int64_t step = before + 1;
            bool is_listed = pairs.count && pairs.curve_ids[pairs.count - 1] == edit->curve->id &&
                             pairs.steps[pairs.count - 1] >= step;
            if (is_listed || !is_saved(saved, step) || also_edits(change, i, step))
                continue;
            pairs.curve_ids = arena_grow(call->sql.arena, pairs.curve_ids, pairs.count, sizeof(int64_t));
            pairs.steps = arena_grow(call->sql.arena, pairs.steps, pairs.count, sizeof(int64_t));
            pairs.curve_ids[pairs.count] = edit->curve->id;
            pairs.steps[pairs.count++] = step;
        }
    }
    return db_early_points_settle(&call->sql, change->stretch.attempt_id, pairs, err);
}

/* Points that reach a checkpoint may make it the best, or show that it diverged. */
static enum rc report_points(struct call *call, const struct curve_change *change, struct saved_steps saved,
                             struct err *err)
{
    if (saved.count == 0)
        return RC_OK;
    struct stretch touched = { .attempt_id = change->stretch.attempt_id,
                               .from = saved.items[0],
                               .to = saved.items[saved.count - 1] };
    int64_t odd_step = NO_STEP;
    for (const struct edit *edit = change->edits; edit < change->edits + change->count; edit++) {
        struct point point = edit->point;
        bool is_news = edit->before.step == NO_STEP || !values_equal(edit->before.value, point.value);
        if (!isfinite(point.value) && is_news && point.step > odd_step && is_saved(saved, point.step) &&
            metric_is_loss(edit->curve->name))
            odd_step = point.step;
    }
    struct checkpoints there = { 0 };
    if (odd_step != NO_STEP &&
        db_checkpoints_at_step(&call->sql, change->run->id, touched.attempt_id, odd_step, false, &there, err))
        return err->code;
    const struct checkpoint *diverged = checkpoints_find_placed(&there);
    if (diverged && alert_doubts(call, change->run, diverged, err))
        return err->code;
    return news_best(call, change->run, touched, err);
}

static enum rc store_points(struct call *call, struct curve_change *change, const struct point_batch *batch,
                            struct err *err)
{
    int64_t curve_count = 0;
    if (curve_change_name(&call->sql, change, &batch->names, &curve_count, err))
        return err->code;
    if (curve_count > RUN_MOST_CURVES)
        return batch_refuse_names(err);
    curve_change_add_points(call->sql.arena, change, batch);
    struct saved_steps saved;
    if (find_saved_steps(call, change->stretch, &saved, err) || meet_checkpoints(call, change, saved, err) ||
        curves_apply(call, change, saved.count == 0, err) || settle_early_points(call, change, saved, err) ||
        report_points(call, change, saved, err))
        return err->code;
    return failpoint("metrics.before_commit", err);
}

struct logging {
    const char *attempt_name;
    const struct point_batch *batch;
    struct logged *out;
};

static enum rc log_points(struct call *call, const struct run *run, void *context, struct err *err)
{
    const struct logging *work = context;
    struct attempt attempt;
    if (attempt_join(call, run, work->attempt_name, &attempt, err) || succession_log_begins(call, run, &attempt, err) ||
        run_touch(call, run, err))
        return err->code;
    struct curve_change change = { .run = run,
                                   .stretch = { .attempt_id = attempt.id, .from = INT64_MAX, .to = NO_STEP } };
    if (work->batch->count && store_points(call, &change, work->batch, err))
        return err->code;
    work->out->attempt = attempt.name;
    return activity_wrote(call, run, attempt.name, change.stretch.to, &work->out->superseded, err);
}

enum rc curves_log(struct call *call, struct run_name name, const char *attempt, const struct point_batch *batch,
                   struct logged *out, struct err *err)
{
    if (run_write(call, name, SCOPE_WRITE, RUN_CREATE, log_points, &(struct logging){ attempt, batch, out }, err))
        return err->code;
    stat_add(&points_logged, (int64_t)batch->count);
    return RC_OK;
}
