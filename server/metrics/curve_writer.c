#include "server/metrics/curve_writer.h"

#include <math.h>

#include "common/clock.h"
#include "server/db/curves.h"
#include "server/db/spans.h"
#include "server/metrics/chunking.h"

enum {
    /* A job that resumes may log its last steps again, which must not void the base. */
    BASE_MARGIN_STEPS = 16
};

enum rc curve_change_name(struct sql *sql, struct curve_change *change, const struct strings *names, int64_t *out_total,
                          struct err *err)
{
    struct curves *curves = &change->curves;
    *out_total = 0;
    curves->count = names->count;
    if (db_curves_by_name(sql, change->run->id, names, &curves->items, err))
        return err->code;
    for (size_t i = 0; i < curves->count; i++)
        if (!curves->items[i].id)
            return db_curves_create(sql, change->run, *curves, out_total, err);
    return RC_OK;
}

void curve_change_add_points(struct arena *arena, struct curve_change *change, const struct point_batch *batch)
{
    int64_t now_us = clock_unix_us();
    change->edits = ARENA_NEW(arena, struct edit, batch->count);
    for (const struct logged_point *point = batch->points; point < batch->points + batch->count; point++) {
        change->edits[change->count++] = (struct edit){
            .curve = &change->curves.items[point->name],
            .point = { point->step, point->value, point->time_us ? point->time_us : now_us },
            .keeps_time = !point->time_us,
        };
        if (point->step < change->stretch.from)
            change->stretch.from = point->step;
        if (point->step > change->stretch.to)
            change->stretch.to = point->step;
    }
}

bool curve_follow_edit(const struct edit *edit)
{
    struct curve_summary *summary = &edit->curve->summary;
    double value = edit->point.value;
    if (edit->point.step < edit->curve->base_step)
        edit->curve->base_step = 0;
    if (edit->remove)
        return false;
    if (edit->before.step == NO_STEP)
        summary->count++;
    else if (values_equal(edit->before.value, value))
        return true;
    else if (edit->before.value == summary->min || edit->before.value == summary->max)
        return false;

    if (edit->point.step >= summary->last_step) {
        summary->last_step = edit->point.step;
        summary->last = value;
    }
    if (isfinite(value)) {
        summary->min = fmin(summary->min, value);
        summary->max = fmax(summary->max, value);
    }
    return true;
}

/* How a change bears on one of its curves. */
struct bearing {
    int64_t hidden_from;
    bool is_stale;
    int64_t reaches_back_to; /* where it changes what shows before its own steps; else INT64_MAX */
};

/* `layers` are one curve's, with the change stored. */
static struct bearing bearing_among(struct layers layers, struct stretch changed, const struct widened *span,
                                    const struct curve *curve)
{
    const struct layer *own = NULL;
    bool meets_another = false;
    bool flips_another = false;
    for (const struct layer *layer = layers.items; layer < layers.items + layers.count; layer++) {
        struct stretch shown = layer_shown(layer);
        if (shown.attempt_id == changed.attempt_id) {
            own = layer;
            continue;
        }
        meets_another |= shown.from <= shown.to && shown.from <= changed.to && shown.to >= changed.from;
        flips_another |= layer->may_flip;
    }
    int64_t reach = flips_another                                       ? 0
                    : span->showing.takes_names && curve->summary.count ? span->first_step
                                                                        : INT64_MAX;
    if (!own)
        return (struct bearing){ NO_STEP, true, flips_another || span->showing.takes_names ? 0 : INT64_MAX };
    bool may_be_new = own->points.from >= changed.from && own->points.to <= changed.to;
    bool shows = own->hidden_from == NO_STEP || changed.from < own->hidden_from;
    if (may_be_new && reach != INT64_MAX)
        return (struct bearing){ own->hidden_from, true, reach };
    return (struct bearing){ own->hidden_from, shows && meets_another, INT64_MAX };
}

static enum rc find_bearings(struct sql *sql, const struct curve_change *change, const struct widened *span,
                             struct bearing *out, struct err *err)
{
    int64_t *ids = ARENA_NEW(sql->arena, int64_t, change->curves.count);
    struct layers layers = { 0 };
    for (size_t i = 0; i < change->curves.count; i++) {
        ids[i] = change->curves.items[i].id;
        out[i] = (struct bearing){ span->showing.hidden_from, false, INT64_MAX };
    }
    if (!span->crowded)
        return RC_OK;
    if (db_layers(sql, change->run->id, ids, change->curves.count, change->stretch.from, &layers, err))
        return err->code;
    for (size_t i = 0, start = 0, end = 0; i < change->curves.count; i++, start = end) {
        while (end < layers.count && layers.items[end].curve_id == ids[i])
            end++;
        out[i] = bearing_among((struct layers){ layers.items + start, end - start }, change->stretch, span,
                               &change->curves.items[i]);
    }
    return RC_OK;
}

enum rc curve_change_write(struct sql *sql, const struct curve_change *change, const struct widened *span,
                           struct err *err)
{
    struct bearing *bearings = ARENA_NEW(sql->arena, struct bearing, change->curves.count);
    if (chunks_edit(sql, change->stretch.attempt_id, change->edits, change->count, err) ||
        find_bearings(sql, change, span, bearings, err))
        return err->code;
    for (const struct edit *edit = change->edits; edit < change->edits + change->count; edit++) {
        struct bearing *bearing = &bearings[edit->curve - change->curves.items];
        if (bearing->reaches_back_to < edit->curve->base_step)
            edit->curve->base_step = 0;
        if (bearing->hidden_from == NO_STEP || edit->point.step < bearing->hidden_from)
            bearing->is_stale |= !curve_follow_edit(edit);
    }

    struct curves followed = { .items = ARENA_NEW(sql->arena, struct curve, change->curves.count) };
    struct curves stale = { .items = ARENA_NEW(sql->arena, struct curve, change->curves.count) };
    for (size_t i = 0; i < change->curves.count; i++) {
        struct curves *group = bearings[i].is_stale ? &stale : &followed;
        group->items[group->count++] = change->curves.items[i];
    }
    if (db_curves_save_summaries(sql, followed, err))
        return err->code;
    return curves_resummarise(sql, change->run->id, stale, change->stretch.from, err);
}

enum rc curves_resummarise(struct sql *sql, int64_t run_id, struct curves curves, int64_t changed_from, struct err *err)
{
    if (curves.count == 0)
        return RC_OK;
    if (db_curves_load_bases(sql, curves, err))
        return err->code;
    for (struct curve *curve = curves.items; curve < curves.items + curves.count; curve++) {
        const struct curve_view live = { .run_id = run_id, .from = curve->base_step, .to = INT64_MAX };
        int64_t base_step = changed_from - BASE_MARGIN_STEPS;
        if (curve_summarise(sql, &live, base_step > live.from ? base_step : live.from, curve, err))
            return err->code;
    }
    return db_curves_save_bases(sql, curves, err) ? err->code : db_curves_save_summaries(sql, curves, err);
}
