#include "server/registry/curves.h"

#include <stdlib.h>

#include "common/failpoint.h"
#include "common/stats.h"
#include "server/db/curve_scores.h"
#include "server/db/curves.h"
#include "server/metrics/curve_writer.h"
#include "server/registry/attempts.h"
#include "server/registry/runs.h"

STAT_COUNTER(points_logged, "ckptd_metric_points_total", "Metric points received and stored.");

enum rc curve_view_open(struct call *call, const struct run *run, struct curve_window window, struct curve_view *out,
                        struct err *err)
{
    struct attempt attempt = { 0 };
    if (window.attempt && attempt_find(call, run, window.attempt, &attempt, err))
        return err->code;
    if (window.attempt && !attempt.id) {
        err_set(err, RC_NOT_FOUND, "%s/%s has no attempt named '%s'", run->project.name, run->name, window.attempt);
        return err_hint(err, "GET /v1/runs/%s/%s/attempts lists them.", run->project.name, run->name);
    }

    *out = (struct curve_view){ .run_id = run->id, .attempt_id = attempt.id };
    if (db_spans(&call->sql, run->id, &out->spans, err))
        return err->code;
    for (size_t i = 0; i < out->spans.count; i++) {
        const struct span *span = &out->spans.items[i];
        struct stretch stretch = { span->attempt_id, span->first_step, span->last_step };
        if (!attempt.id && span->hidden_from != NO_STEP && span->hidden_from <= stretch.to)
            stretch.to = span->hidden_from - 1;
        if (!attempt.id || attempt.id == span->attempt_id)
            stretches_add(call->sql.arena, &out->stretches, stretch, window.from, window.to);
    }
    return RC_OK;
}

static enum rc summarise_live(struct call *call, const struct run *run, struct curves curves, struct err *err)
{
    if (curves.count == 0)
        return RC_OK;
    struct curve_view view;
    if (curve_view_open(call, run, WHOLE_CURVE, &view, err))
        return err->code;
    return curves_resummarise(&call->sql, &view, curves, err);
}

static enum rc apply(struct call *call, const struct curve_change *change, struct err *err)
{
    struct widened widened;
    struct curves stale;
    if (db_span_widen(&call->sql, change->run->id, change->stretch, &widened, err) ||
        curve_change_write(&call->sql, change, widened.hidden_from, &stale, err) ||
        summarise_live(call, change->run, stale, err))
        return err->code;
    if (widened.rewound_to == NO_STEP)
        return RC_OK;

    struct curves rewound;
    if (db_curves_reaching(&call->sql, change->run->id, widened.rewound_to, &rewound, err))
        return err->code;
    return summarise_live(call, change->run, rewound, err);
}

static int compare_steps(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Hands points to the checkpoints at their steps, and drops from `change` those that a score hides. */
static enum rc meet_checkpoints(struct call *call, struct curve_change *change, struct err *err)
{
    const int64_t *steps = NULL;
    size_t step_count = 0;
    if (db_steps_with_checkpoints(&call->sql, change->stretch, &steps, &step_count, err))
        return err->code;

    struct edit **meeting = NULL;
    size_t count = 0;
    for (size_t i = 0; step_count && i < change->count; i++) {
        if (!bsearch(&change->edits[i].point.step, steps, step_count, sizeof *steps, compare_steps))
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

struct logging {
    const char *attempt_name;
    const struct point_batch *batch;
    struct attempt attempt;
};

static enum rc log_points(struct call *call, const struct run *run, void *context, struct err *err)
{
    struct logging *work = context;
    if (attempt_join(call, run, work->attempt_name, &work->attempt, err) || run_touch(call, run, err))
        return err->code;
    if (work->batch->count == 0)
        return RC_OK;

    struct curve_change change = { .run = run, .stretch = { .attempt_id = work->attempt.id, .from = INT64_MAX } };
    int64_t curve_count = 0;
    if (curve_change_name(&call->sql, &change, &work->batch->names, &curve_count, err))
        return err->code;
    if (curve_count > RUN_MOST_CURVES) {
        err_set(err, RC_TOO_LARGE, "a run has at most %d metric names", RUN_MOST_CURVES);
        return err_hint(err, "Keep what changes, such as the step, out of the names.");
    }
    curve_change_add_points(call->sql.arena, &change, work->batch);
    if (meet_checkpoints(call, &change, err) || apply(call, &change, err))
        return err->code;
    return failpoint("metrics.before_commit", err);
}

enum rc curves_log(struct call *call, struct run_name name, const char *attempt, const struct point_batch *batch,
                   const char **out_attempt, struct err *err)
{
    struct logging work = { .attempt_name = attempt, .batch = batch };
    if (run_write(call, name, SCOPE_WRITE, RUN_CREATE, log_points, &work, err))
        return err->code;
    stat_add(&points_logged, (int64_t)batch->count);
    *out_attempt = work.attempt.name;
    return RC_OK;
}

static struct edit edit_for_score(struct curve *curve, const struct score_pair *pair)
{
    if (pair->wanted)
        return (struct edit){ .curve = curve, .point = pair->score, .keeps_time = pair->shown };
    if (pair->hidden.step != NO_STEP)
        return (struct edit){ .curve = curve, .point = pair->hidden };
    return (struct edit){ .curve = curve, .point = pair->score, .remove = true };
}

static enum rc record_score(struct call *call, int64_t attempt_id, struct score_pair pair, const struct edit *applied,
                            struct err *err)
{
    if (!pair.wanted)
        return db_score_withdraw(&call->sql, attempt_id, applied->curve->id, pair.score.step, err);
    if (!pair.shown)
        pair.hidden = applied->before;
    return db_score_show(&call->sql, attempt_id, applied->curve->id, &pair, err);
}

enum rc curves_scores_changed(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                              struct err *err)
{
    struct curve_change change = { .run = run,
                                   .stretch = { checkpoint->attempt_id, checkpoint->step, checkpoint->step } };
    struct score_pair *pairs = NULL;
    if (db_score_pairs(&call->sql, checkpoint->attempt_id, checkpoint->step, &pairs, &change.count, err))
        return err->code;
    if (change.count == 0)
        return RC_OK;

    /* The limit on names does not apply here: no save may fail for the sake of a chart. */
    struct strings names = { 0 };
    int64_t curve_count = 0;
    for (size_t i = 0; i < change.count; i++)
        strings_add(call->sql.arena, &names, pairs[i].name);
    if (curve_change_name(&call->sql, &change, &names, &curve_count, err))
        return err->code;

    change.edits = ARENA_NEW(call->sql.arena, struct edit, change.count);
    for (size_t i = 0; i < change.count; i++)
        change.edits[i] = edit_for_score(&change.curves.items[i], &pairs[i]);
    if (apply(call, &change, err))
        return err->code;
    for (size_t i = 0; i < change.count; i++)
        if (record_score(call, checkpoint->attempt_id, pairs[i], &change.edits[i], err))
            return err->code;
    return RC_OK;
}

enum rc curves_checkpoint_completed(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                                    struct err *err)
{
    if (db_checkpoint_take_points(&call->sql, checkpoint->pk, err))
        return err->code;
    return curves_scores_changed(call, run, checkpoint, err);
}
