#include "server/metrics/loose.h"

#include <stdlib.h>

#include "server/db/curves.h"
#include "server/metrics/chunking.h"

enum {
    WIDE_NAMES = 64,
    /* These bound the time and the memory that gathering takes. */
    MOST_POINTS = 1 << 17,
    MOST_BATCHES = 256,
};

static bool only_appends(const struct curve_change *change)
{
    for (const struct edit *edit = change->edits; edit < change->edits + change->count; edit++)
        if (edit->remove || edit->point.step <= edit->curve->summary.last_step)
            return false;
    return true;
}

/* Narrow rows between wide ones wait too, or each would make the others gather. */
bool loose_suits(const struct curve_change *change, const struct widened *span, const struct loose_total *total)
{
    bool joins = total->attempt_id == change->stretch.attempt_id;
    return (joins || (!total->attempt_id && change->curves.count >= WIDE_NAMES)) &&
           change->count < change->curves.count * CHUNK_SHORT && total->batches < MOST_BATCHES &&
           total->points + (int64_t)change->count <= MOST_POINTS && !span->moved && !span->crowded &&
           span->showing.hidden_from == NO_STEP && only_appends(change);
}

enum rc loose_write(struct sql *sql, const struct curve_change *change, struct err *err)
{
    for (struct edit *edit = change->edits; edit < change->edits + change->count; edit++) {
        edit->before.step = NO_STEP;
        curve_follow_edit(edit);
    }
    if (db_loose_add(sql, change->run->id, change->stretch.attempt_id, change->edits, change->count, err))
        return err->code;
    return db_curves_save_summaries(sql, change->curves, err);
}

static int by_curve_and_step(const void *left, const void *right)
{
    const struct loose_point *a = left;
    const struct loose_point *b = right;
    if (a->curve_id != b->curve_id)
        return a->curve_id > b->curve_id ? 1 : -1;
    return (a->point.step > b->point.step) - (a->point.step < b->point.step);
}

enum rc loose_gather(struct sql *sql, int64_t run_id, const struct loose_total *total, struct err *err)
{
    size_t count = (size_t)total->points;
    if (count == 0)
        return RC_OK;
    AUTO_ARENA struct arena *scratch = arena_new();
    struct sql own = *sql;
    own.arena = scratch;
    struct loose_point *points = ARENA_NEW(scratch, struct loose_point, count);
    if (db_loose_take(&own, run_id, total, points, err))
        return err->code;
    qsort(points, count, sizeof *points, by_curve_and_step);

    struct edit *edits = ARENA_NEW(scratch, struct edit, count);
    struct curve *curve = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!curve || curve->id != points[i].curve_id) {
            curve = ARENA_NEW(scratch, struct curve, 1);
            curve->id = points[i].curve_id;
        }
        edits[i] = (struct edit){ .curve = curve, .point = points[i].point };
    }
    return chunks_edit(&own, total->attempt_id, edits, count, err);
}
