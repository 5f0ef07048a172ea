#include "server/registry/curves.h"

#include "server/db/attempts.h"
#include "server/db/curve_scores.h"
#include "server/db/curves.h"
#include "server/db/early_points.h"
#include "server/metrics/curve_pieces.h"
#include "server/metrics/curve_writer.h"
#include "server/metrics/loose.h"
#include "server/registry/attempts.h"
#include "server/registry/descent.h"
#include "server/registry/runs.h"

static enum rc gather(struct call *call, int64_t run_id, struct err *err)
{
    struct loose_total loose;
    return db_loose_total(&call->sql, run_id, &loose, err) ? err->code : loose_gather(&call->sql, run_id, &loose, err);
}

static enum rc gather_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    (void)context;
    return gather(call, run->id, err);
}

static enum rc gather_for_reading(struct call *call, const struct run *run, struct err *err)
{
    struct loose_total loose;
    if (db_loose_total(&call->sql, run->id, &loose, err))
        return err->code;
    const struct run_name name = { run->project.name, run->name };
    return loose.points ? run_write(call, name, SCOPE_READ, RUN_EXISTING, gather_work, NULL, err) : RC_OK;
}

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

    *out = (struct curve_view){ run->id, attempt.id, window.from, window.to };
    /* The summaries of the live curves count loose points already. */
    return window.names_only && !window.attempt ? RC_OK : gather_for_reading(call, run, err);
}

enum rc curves_spans(struct call *call, const struct run *run, struct spans *out, struct err *err)
{
    if (db_spans(&call->sql, run->id, out, err))
        return err->code;
    for (size_t i = 0; i < out->count; i++)
        if (out->items[i].showing.takes_names)
            return db_spans_add_taken_names(&call->sql, run->id, *out, err);
    return RC_OK;
}

/* The step from which an attempt's points may show otherwise than they did; or NO_STEP. */
static int64_t first_difference(struct showing a, struct showing b)
{
    if (a.tier != b.tier || a.takes_names != b.takes_names || a.spare != b.spare)
        return 0;
    if (a.hidden_from == b.hidden_from)
        return NO_STEP;
    return (int64_t)min_u64((uint64_t)a.hidden_from, (uint64_t)b.hidden_from); /* NO_STEP becomes the highest */
}

/* Stores how each attempt shows. `changed` gains the stretches whose curves need new summaries. */
static enum rc show_spans(struct call *call, const struct run *run, struct attempts attempts, struct stretches *changed,
                          struct err *err)
{
    const struct showing *showings = descent_of_curves(call->sql.arena, attempts);
    struct spans spans;
    if (db_spans(&call->sql, run->id, &spans, err))
        return err->code;
    const struct span *span = spans.items;
    for (size_t i = 0; i < attempts.count && span < spans.items + spans.count; i++) {
        if (span->attempt_id != attempts.items[i].id)
            continue;
        int64_t from = first_difference(span->showing, showings[i]);
        if (from != NO_STEP) {
            /* Whether spare points show, at any step, depends on all the others. */
            const struct stretch own = { .attempt_id = span->attempt_id,
                                         .from = span->showing.spare == showings[i].spare ? span->first_step : 0,
                                         .to = span->last_step };
            stretches_add(call->sql.arena, changed, own, from, INT64_MAX);
            if (db_span_show(&call->sql, span->attempt_id, showings[i], err))
                return err->code;
        }
        span++;
    }
    return RC_OK;
}

static enum rc summarise_changed(struct call *call, const struct run *run, struct stretches changed, struct err *err)
{
    struct curves curves = { 0 };
    if (changed.count == 0)
        return RC_OK;
    if (gather(call, run->id, err) || db_curves_reaching(&call->sql, run->id, changed, &curves, err))
        return err->code;
    int64_t from = INT64_MAX;
    for (size_t i = 0; i < changed.count; i++)
        from = changed.items[i].from < from ? changed.items[i].from : from;
    for (size_t i = 0; i < curves.count; i++)
        if (from < curves.items[i].base_step)
            curves.items[i].base_step = 0;
    return curves_resummarise(&call->sql, run->id, curves, from, err);
}

enum rc curves_follow_descent(struct call *call, const struct run *run, struct attempts attempts, struct err *err)
{
    struct stretches changed = { 0 };
    return show_spans(call, run, attempts, &changed, err) ? err->code : summarise_changed(call, run, changed, err);
}

/* An attempt's first point, or an earlier one than it had, may change the descent. */
enum rc curves_apply(struct call *call, const struct curve_change *change, bool may_stay_loose, struct err *err)
{
    const struct run *run = change->run;
    struct widened span;
    struct attempts attempts;
    struct stretches changed = { 0 };
    struct loose_total loose;
    if (db_span_widen(&call->sql, run->id, change->stretch, &span, err) ||
        db_loose_total(&call->sql, run->id, &loose, err))
        return err->code;
    if (may_stay_loose && loose_suits(change, &span, &loose))
        return loose_write(&call->sql, change, err);
    if (loose_gather(&call->sql, run->id, &loose, err))
        return err->code;
    if (span.moved) {
        if (span.showing.takes_names)
            stretches_add(call->sql.arena, &changed, change->stretch, 0, INT64_MAX);
        if (db_attempts_after(&call->sql, run->id, 0, &attempts, err) ||
            show_spans(call, run, attempts, &changed, err) ||
            db_span_widen(&call->sql, run->id, change->stretch, &span, err))
            return err->code;
    }
    return curve_change_write(&call->sql, change, &span, err) ? err->code : summarise_changed(call, run, changed, err);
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
    struct curve_change change = {
        .run = run,
        .stretch = { .attempt_id = checkpoint->attempt_id, .from = checkpoint->step, .to = checkpoint->step }
    };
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
    if (curves_apply(call, &change, false, err))
        return err->code;
    for (size_t i = 0; i < change.count; i++)
        if (record_score(call, checkpoint->attempt_id, pairs[i], &change.edits[i], err))
            return err->code;
    return RC_OK;
}

enum rc curves_checkpoint_completed(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                                    struct err *err)
{
    if (checkpoint->extra)
        return RC_OK;
    if (gather(call, run->id, err) || db_checkpoint_take_points(&call->sql, checkpoint->pk, err) ||
        db_early_points_settle_around(&call->sql, checkpoint, err))
        return err->code;
    return curves_scores_changed(call, run, checkpoint, err);
}

enum rc curves_draft_inherited(struct call *call, const struct checkpoint *draft, struct err *err)
{
    return gather(call, draft->run_id, err) ? err->code : db_early_points_take_back(&call->sql, draft->pk, err);
}
