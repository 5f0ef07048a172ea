#include "server/metrics/chunking.h"

#include <math.h>

#include "server/db/chunks.h"

/* Some edits and the stored chunks that they are merged with. */
struct rewrite {
    struct edit *edits;
    size_t edit_count;
    struct chunk *sources; /* adjacent */
    size_t source_count;
    bool appends; /* to the end of the curve */
};

struct chunk_list {
    struct chunk **items;
    size_t count;
};

struct plan {
    struct arena *arena;
    int64_t attempt_id;
    struct rewrite *rewrites;
    size_t rewrite_count;
    struct chunk_list to_load;
    struct chunk_list to_delete;
    struct chunks to_put;
};

bool values_equal(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

struct chunk chunk_empty(void)
{
    struct point none = { .step = NO_STEP, .value = NAN };
    return (struct chunk){ .first = none, .last = none, .min = none, .max = none, .odd = none };
}

static void note_extreme(struct chunk *chunk, struct point point)
{
    if (point.step == NO_STEP)
        return;
    if (!isfinite(point.value)) {
        if (chunk->odd.step == NO_STEP)
            chunk->odd = point;
        return;
    }
    if (chunk->min.step == NO_STEP || point.value < chunk->min.value)
        chunk->min = point;
    if (chunk->max.step == NO_STEP || point.value > chunk->max.value)
        chunk->max = point;
}

void chunk_note(struct chunk *chunk, struct point point)
{
    if (chunk->count++ == 0)
        chunk->first = point;
    chunk->last = point;
    note_extreme(chunk, point);
}

void chunk_note_all(struct chunk *chunk, const struct chunk *other)
{
    if (other->count == 0)
        return;
    if (chunk->count == 0)
        chunk->first = other->first;
    chunk->count += other->count;
    chunk->last = other->last;
    note_extreme(chunk, other->min);
    note_extreme(chunk, other->max);
    note_extreme(chunk, other->odd);
}

static void list_add(struct arena *arena, struct chunk_list *list, struct chunk *chunk)
{
    list->items = arena_grow(arena, list->items, list->count, sizeof(struct chunk *));
    list->items[list->count++] = chunk;
}

static void add_rewrite(struct plan *plan, struct rewrite rewrite)
{
    plan->rewrites = arena_grow(plan->arena, plan->rewrites, plan->rewrite_count, sizeof rewrite);
    plan->rewrites[plan->rewrite_count++] = rewrite;
    for (size_t i = 0; i < rewrite.source_count; i++)
        list_add(plan->arena, &plan->to_load, &rewrite.sources[i]);
}

/* `rewrite` has the curve's last chunk as its source. `may_join`: the chunk before that is there and is left alone. */
static void choose_sources_of_append(struct rewrite *rewrite, bool may_join)
{
    size_t present = rewrite->sources->count;
    bool is_short = present < CHUNK_SHORT;
    rewrite->appends = true;
    if (present >= CHUNK_FULL || (!is_short && rewrite->edit_count < CHUNK_SHORT)) {
        rewrite->source_count = 0;
    } else if (is_short && present + rewrite->edit_count >= CHUNK_SHORT && may_join &&
               rewrite->sources[-1].count < CHUNK_FULL) {
        rewrite->sources--;
        rewrite->source_count = 2;
    }
}

/* An edit belongs to the last chunk that starts at or before its step, or else to the first. */
static void plan_curve(struct plan *plan, struct edit *edits, size_t count, struct chunks stored)
{
    if (stored.count == 0) {
        add_rewrite(plan, (struct rewrite){ .edits = edits, .edit_count = count, .appends = true });
        return;
    }
    const struct edit *end = edits + count;
    bool previous_is_untouched = false;
    for (size_t i = 0; i < stored.count && edits < end; i++) {
        bool is_last = i + 1 == stored.count;
        struct rewrite rewrite = { .edits = edits, .sources = &stored.items[i], .source_count = 1 };
        for (; edits < end && (is_last || edits->point.step < stored.items[i + 1].first.step); edits++)
            rewrite.edit_count++;
        if (rewrite.edit_count && is_last && rewrite.edits->point.step > stored.items[i].last.step)
            choose_sources_of_append(&rewrite, previous_is_untouched);
        if (rewrite.edit_count)
            add_rewrite(plan, rewrite);
        previous_is_untouched = rewrite.edit_count == 0;
    }
}

struct merged {
    struct point *points;
    size_t count;
    bool changed;
};

static void apply_edit(struct merged *merged, struct edit *edit, const struct point *before)
{
    edit->before = before ? *before : (struct point){ .step = NO_STEP };
    if (edit->remove) {
        merged->changed |= before != NULL;
        return;
    }
    bool same = before && values_equal(before->value, edit->point.value) &&
                (edit->keeps_time || before->time_us == edit->point.time_us);
    merged->points[merged->count++] = same ? *before : edit->point;
    merged->changed |= !same;
}

static struct merged merge(struct arena *arena, const struct rewrite *rewrite)
{
    size_t room = rewrite->edit_count;
    for (size_t i = 0; i < rewrite->source_count; i++)
        room += rewrite->sources[i].count;
    struct merged merged = { .points = ARENA_NEW(arena, struct point, room) };

    struct edit *edit = rewrite->edits;
    const struct edit *end = edit + rewrite->edit_count;
    for (size_t i = 0; i < rewrite->source_count; i++) {
        const struct chunk *source = &rewrite->sources[i];
        for (const struct point *old = source->points; old < source->points + source->count; old++) {
            while (edit < end && edit->point.step < old->step)
                apply_edit(&merged, edit++, NULL);
            if (edit < end && edit->point.step == old->step)
                apply_edit(&merged, edit++, old);
            else
                merged.points[merged.count++] = *old;
        }
    }
    while (edit < end)
        apply_edit(&merged, edit++, NULL);
    return merged;
}

/* At the end of a curve, full chunks and a remainder that will grow. Elsewhere equal parts, so no sliver is left. */
static void cut(struct plan *plan, const struct rewrite *rewrite, struct merged merged)
{
    size_t parts = (merged.count + CHUNK_FULL - 1) / CHUNK_FULL;
    for (size_t done = 0; done < merged.count; parts--) {
        size_t left = merged.count - done;
        size_t size = rewrite->appends || parts <= 1 ? min_u64(left, CHUNK_FULL) : (left + parts - 1) / parts;
        struct chunk chunk = chunk_empty();
        chunk.curve_id = rewrite->edits->curve->id;
        chunk.attempt_id = plan->attempt_id;
        chunk.points = merged.points + done;
        while (chunk.count < size)
            chunk_note(&chunk, merged.points[done++]);
        plan->to_put.items = arena_grow(plan->arena, plan->to_put.items, plan->to_put.count, sizeof chunk);
        plan->to_put.items[plan->to_put.count++] = chunk;
    }
}

static void carry_out(struct plan *plan, const struct rewrite *rewrite)
{
    struct merged merged = merge(plan->arena, rewrite);
    if (!merged.changed)
        return;
    size_t first_put = plan->to_put.count;
    cut(plan, rewrite, merged);
    for (size_t i = 0; i < rewrite->source_count; i++) {
        bool overwritten = false;
        for (size_t put = first_put; put < plan->to_put.count; put++)
            overwritten |= plan->to_put.items[put].first.step == rewrite->sources[i].first.step;
        if (!overwritten)
            list_add(plan->arena, &plan->to_delete, &rewrite->sources[i]);
    }
}

/* How many edits, from the first on, are of one curve. */
static size_t count_of_curve(const struct edit *edits, size_t count)
{
    size_t same = 1;
    while (same < count && edits[same].curve == edits->curve)
        same++;
    return same;
}

static enum rc find_stored(struct sql *sql, int64_t attempt_id, const struct edit *edits, size_t count,
                           struct chunks *out, struct err *err)
{
    struct curve_range *ranges = NULL;
    size_t range_count = 0;
    for (size_t at = 0; at < count;) {
        const struct edit *first = &edits[at];
        at += count_of_curve(first, count - at);
        ranges = arena_grow(sql->arena, ranges, range_count, sizeof *ranges);
        ranges[range_count++] = (struct curve_range){ first->curve->id, first->point.step, edits[at - 1].point.step };
    }
    return db_chunks_around(sql, attempt_id, ranges, range_count, out, err);
}

enum rc chunks_edit(struct sql *sql, int64_t attempt_id, struct edit *edits, size_t count, struct err *err)
{
    struct chunks stored;
    if (find_stored(sql, attempt_id, edits, count, &stored, err))
        return err->code;

    struct plan plan = { .arena = sql->arena, .attempt_id = attempt_id };
    size_t next_chunk = 0;
    for (size_t at = 0; at < count;) {
        struct chunks own = { .items = stored.items + next_chunk };
        for (; next_chunk < stored.count && stored.items[next_chunk].curve_id == edits[at].curve->id; next_chunk++)
            own.count++;
        size_t edit_count = count_of_curve(edits + at, count - at);
        plan_curve(&plan, edits + at, edit_count, own);
        at += edit_count;
    }

    if (db_chunks_load(sql, plan.to_load.items, plan.to_load.count, true, err))
        return err->code;
    for (size_t i = 0; i < plan.rewrite_count; i++)
        carry_out(&plan, &plan.rewrites[i]);
    if (db_chunks_delete(sql, plan.to_delete.items, plan.to_delete.count, err))
        return err->code;
    return db_chunks_put(sql, plan.to_put, err);
}
