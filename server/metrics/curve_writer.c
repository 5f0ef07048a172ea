#include "server/metrics/curve_writer.h"

#include <math.h>

#include "common/clock.h"
#include "server/db/curves.h"
#include "server/metrics/chunking.h"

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

/* Returns false if the summary cannot follow without reading the curve: an extreme or the last point may be gone. */
static bool follow_edit(struct curve_summary *summary, const struct edit *edit)
{
    double value = edit->point.value;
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

enum rc curve_change_write(struct sql *sql, const struct curve_change *change, int64_t hidden_from,
                           struct curves *out_stale, struct err *err)
{
    if (chunks_edit(sql, change->stretch.attempt_id, change->edits, change->count, err))
        return err->code;
    bool *is_stale = ARENA_NEW(sql->arena, bool, change->curves.count);
    for (const struct edit *edit = change->edits; edit < change->edits + change->count; edit++)
        if ((hidden_from == NO_STEP || edit->point.step < hidden_from) && !follow_edit(&edit->curve->summary, edit))
            is_stale[edit->curve - change->curves.items] = true;

    struct curves followed = { .items = ARENA_NEW(sql->arena, struct curve, change->curves.count) };
    *out_stale = (struct curves){ .items = ARENA_NEW(sql->arena, struct curve, change->curves.count) };
    for (size_t i = 0; i < change->curves.count; i++) {
        struct curves *group = is_stale[i] ? out_stale : &followed;
        group->items[group->count++] = change->curves.items[i];
    }
    return db_curves_save_summaries(sql, followed, err);
}

enum rc curves_resummarise(struct sql *sql, const struct curve_view *view, struct curves curves, struct err *err)
{
    for (size_t i = 0; i < curves.count; i++)
        if (curve_summarise(sql, view, &curves.items[i], err))
            return err->code;
    return db_curves_save_summaries(sql, curves, err);
}
