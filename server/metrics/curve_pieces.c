#include "server/metrics/curve_pieces.h"

#include <stdlib.h>
#include <string.h>

#include "server/db/chunks.h"

static int64_t min_step(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

void stretches_add(struct arena *arena, struct stretches *stretches, struct stretch stretch, int64_t from, int64_t to)
{
    stretch.to = min_step(stretch.to, to);
    if (stretch.from < from)
        stretch.from = from;
    if (stretch.from > stretch.to)
        return;
    stretches->items = arena_grow(arena, stretches->items, stretches->count, sizeof stretch);
    stretches->items[stretches->count++] = stretch;
}

static enum rc find_some(struct sql *sql, int64_t curve_id, struct stretches stretches, int64_t limit,
                         struct pieces *out, struct err *err)
{
    struct chunks chunks;
    if (db_chunks_within(sql, curve_id, stretches, limit, &chunks, err))
        return err->code;
    *out = (struct pieces){ ARENA_NEW(sql->arena, struct piece, chunks.count), chunks.count };
    for (size_t i = 0; i < chunks.count; i++) {
        struct chunk *chunk = &chunks.items[i];
        const struct stretch *stretch = &stretches.items[chunk->stretch];
        out->items[i] = (struct piece){
            .chunk = chunk,
            .from = chunk->first.step < stretch->from ? stretch->from : chunk->first.step,
            .to = min_step(chunk->last.step, stretch->to),
            .rank = stretch->rank,
        };
    }
    return RC_OK;
}

enum rc pieces_find(struct sql *sql, int64_t curve_id, struct stretches stretches, struct pieces *out, struct err *err)
{
    return find_some(sql, curve_id, stretches, INT64_MAX, out, err);
}

/* Each stretch has at most one piece that starts at any one step. So one more piece than there are stretches shows a
 * later step to go on from. */
enum rc pieces_find_first(struct sql *sql, int64_t curve_id, struct stretches stretches, size_t wanted,
                          struct pieces *out, int64_t *out_next_step, struct err *err)
{
    size_t used = min_u64(wanted, stretches.count);
    while (used < stretches.count && stretches.items[used].from == stretches.items[0].from)
        used++;
    int64_t next_step = used < stretches.count ? stretches.items[used].from : NO_STEP;
    stretches.count = used;
    if (find_some(sql, curve_id, stretches, (int64_t)max_u64(wanted, used) + 1, out, err))
        return err->code;

    int64_t last_from = out->count > max_u64(wanted, used) ? out->items[out->count - 1].from : NO_STEP;
    if (last_from != NO_STEP && (next_step == NO_STEP || last_from < next_step))
        next_step = last_from;
    while (next_step != NO_STEP && out->count && out->items[out->count - 1].from >= next_step)
        out->count--;
    for (size_t i = 0; next_step != NO_STEP && i < out->count; i++)
        out->items[i].to = min_step(out->items[i].to, next_step - 1);
    *out_next_step = next_step;
    return RC_OK;
}

/* Pieces seldom overlap. Where they do, their points wait here until all that could come before them have been seen. */
struct waiting {
    struct ranked_point {
        struct point point;
        int64_t rank;
    } * items;
    size_t count;
    size_t room;
    size_t done;
};

static void waiting_free(struct waiting *waiting)
{
    free(waiting->items);
}

static bool is_in_view(const struct piece *piece, struct point point)
{
    return point.step >= piece->from && point.step <= piece->to;
}

static int by_step_and_rank(const void *left, const void *right)
{
    const struct ranked_point *a = left;
    const struct ranked_point *b = right;
    if (a->point.step != b->point.step)
        return a->point.step > b->point.step ? 1 : -1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

/* Takes the points of those pieces that are `chosen`. */
static void waiting_add(struct waiting *waiting, struct pieces pieces, const bool *chosen)
{
    size_t before = waiting->count;
    for (const struct piece *piece = pieces.items; piece < pieces.items + pieces.count; piece++) {
        if (!chosen[piece - pieces.items])
            continue;
        if (waiting->count + piece->chunk->count > waiting->room) {
            waiting->room = 2 * (waiting->count + piece->chunk->count);
            waiting->items = xrealloc(waiting->items, waiting->room * sizeof *waiting->items);
        }
        for (size_t i = 0; i < piece->chunk->count; i++)
            if (is_in_view(piece, piece->chunk->points[i]))
                waiting->items[waiting->count++] = (struct ranked_point){ piece->chunk->points[i], piece->rank };
        piece->chunk->points = NULL;
    }
    if (waiting->count == before)
        return;
    waiting->count -= waiting->done;
    memmove(waiting->items, waiting->items + waiting->done, waiting->count * sizeof *waiting->items);
    waiting->done = 0;
    qsort(waiting->items, waiting->count, sizeof *waiting->items, by_step_and_rank);
}

static void waiting_visit_up_to(struct waiting *waiting, int64_t step, const struct point_sink *sink)
{
    for (int64_t last = NO_STEP; waiting->done < waiting->count; waiting->done++) {
        struct point point = waiting->items[waiting->done].point;
        if (point.step > step)
            return;
        if (point.step != last)
            sink->point(sink->context, point);
        last = point.step;
    }
}

static bool needs_points(const struct piece *piece, const struct point_sink *sink)
{
    return piece->from != piece->chunk->first.step || piece->to != piece->chunk->last.step || !sink->takes_whole ||
           !sink->takes_whole(sink->context, piece->chunk);
}

static void visit_piece(const struct piece *piece, const struct point_sink *sink)
{
    struct chunk *chunk = piece->chunk;
    if (!chunk->points) {
        sink->chunk(sink->context, chunk);
        return;
    }
    for (size_t i = 0; i < chunk->count; i++)
        if (is_in_view(piece, chunk->points[i]))
            sink->point(sink->context, chunk->points[i]);
    chunk->points = NULL;
}

static enum rc load_chosen(struct sql *sql, struct pieces pieces, const bool *chosen, struct err *err)
{
    struct chunk **chunks = ARENA_NEW(sql->arena, struct chunk *, pieces.count);
    size_t count = 0;
    for (size_t i = 0; i < pieces.count; i++)
        if (chosen[i])
            chunks[count++] = pieces.items[i].chunk;
    return db_chunks_load(sql, chunks, count, false, err);
}

/* A piece that reaches into the next is broken up first. Each of the others is broken up only if a point that waits
 * falls inside it, so a few stray points do not cost the reading of a whole curve.
 * The piece after the window starts at step `last_step` + 1. */
static enum rc visit_window(struct sql *sql, struct pieces window, int64_t last_step, struct waiting *waiting,
                            const struct point_sink *sink, struct err *err)
{
    bool *reaches = ARENA_NEW(sql->arena, bool, window.count);
    bool *is_hit = ARENA_NEW(sql->arena, bool, window.count);
    bool *is_wanted = ARENA_NEW(sql->arena, bool, window.count);
    for (size_t i = 0; i < window.count; i++)
        reaches[i] = window.items[i].to > (i + 1 < window.count ? window.items[i + 1].from - 1 : last_step);
    if (load_chosen(sql, window, reaches, err))
        return err->code;
    waiting_add(waiting, window, reaches);

    for (size_t i = 0, next = waiting->done; i < window.count; i++) {
        while (next < waiting->count && waiting->items[next].point.step < window.items[i].from)
            next++;
        is_hit[i] = !reaches[i] && next < waiting->count && waiting->items[next].point.step <= window.items[i].to;
        is_wanted[i] = is_hit[i] || (!reaches[i] && needs_points(&window.items[i], sink));
    }
    if (load_chosen(sql, window, is_wanted, err))
        return err->code;
    waiting_add(waiting, window, is_hit);

    for (size_t i = 0; i < window.count; i++) {
        if (reaches[i] || is_hit[i])
            continue;
        waiting_visit_up_to(waiting, window.items[i].from, sink);
        visit_piece(&window.items[i], sink);
    }
    waiting_visit_up_to(waiting, last_step, sink);
    return RC_OK;
}

enum rc pieces_visit(const struct sql *sql, struct pieces pieces, const struct point_sink *sink, struct err *err)
{
    __attribute__((cleanup(waiting_free))) struct waiting waiting = { 0 };
    bool overlap = false;
    for (size_t i = 1; i < pieces.count; i++)
        overlap |= pieces.items[i].from <= pieces.items[i - 1].to;

    for (size_t start = 0, end = 0; start < pieces.count; start = end) {
        AUTO_ARENA struct arena *scratch = arena_new();
        struct sql loader = *sql;
        loader.arena = scratch;
        for (size_t loaded = 0; end < pieces.count && loaded < CHUNKS_IN_MEMORY; end++)
            loaded += overlap || needs_points(&pieces.items[end], sink);
        int64_t last_step = end < pieces.count ? pieces.items[end].from - 1 : INT64_MAX;
        if (visit_window(&loader, (struct pieces){ pieces.items + start, end - start }, last_step, &waiting, sink, err))
            return err->code;
    }
    return RC_OK;
}
