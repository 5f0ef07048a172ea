#include "server/metrics/curve_reader.h"

#include <math.h>

#include "server/db/curves.h"
#include "server/db/spans.h"
#include "server/metrics/chunking.h"
#include "server/metrics/curve_pieces.h"
#include "server/metrics/thinning.h"

enum {
    MOST_THINNED_POINTS = 100000,
};

struct curve_reader {
    struct db *db;
    const struct curve_view *view;
    int64_t curve_id;
    int64_t most_points;
    size_t chunks_at_once;

    struct arena *home;         /* holds the reader and its stretches */
    struct stretches stretches; /* found with the first batch */
    bool has_stretches;

    struct arena *arena; /* holds the current batch */
    struct point *batch;
    size_t batch_count;
    size_t at;
    int64_t next_step; /* where the next batch starts; NO_STEP if there is none */
};

enum rc curve_view_list(struct sql *sql, const struct curve_view *view, const char *after, int64_t limit,
                        struct curves *out, struct err *err)
{
    return db_curves_page(sql, view->run_id, view->attempt_id, after, limit, out, err);
}

enum rc curve_view_find(struct sql *sql, const struct curve_view *view, const struct strings *names, struct curves *out,
                        struct err *err)
{
    struct strings distinct = { 0 };
    for (size_t i = 0; i < names->count; i++)
        if (!strings_contain(&distinct, names->items[i]))
            strings_add(sql->arena, &distinct, names->items[i]);
    out->count = distinct.count;
    return db_curves_by_name(sql, view->run_id, &distinct, &out->items, err);
}

static enum rc find_stretches(struct sql *sql, struct arena *arena, const struct curve_view *view, int64_t curve_id,
                              struct stretches *out, struct err *err)
{
    struct layers layers = { 0 };
    *out = (struct stretches){ 0 };
    if (view->attempt_id)
        stretches_add(arena, out, (struct stretch){ .attempt_id = view->attempt_id, .to = INT64_MAX }, view->from,
                      view->to);
    else if (db_layers(sql, view->run_id, &curve_id, 1, view->from, &layers, err))
        return err->code;
    for (size_t i = 0; i < layers.count; i++)
        stretches_add(arena, out, layer_shown(&layers.items[i]), view->from, view->to);
    return RC_OK;
}

/* The count, ends and extremes of the points before a step, and of the others. */
struct totals {
    int64_t step;
    struct chunk before;
    struct chunk rest;
};

static bool is_on_one_side(void *context, const struct chunk *chunk)
{
    const struct totals *totals = context;
    return chunk->last.step < totals->step || chunk->first.step >= totals->step;
}

static void total_chunk(void *context, const struct chunk *chunk)
{
    struct totals *totals = context;
    chunk_note_all(chunk->first.step < totals->step ? &totals->before : &totals->rest, chunk);
}

static void total_point(void *context, struct point point)
{
    struct totals *totals = context;
    chunk_note(point.step < totals->step ? &totals->before : &totals->rest, point);
}

static enum rc totals_of(const struct sql *sql, struct pieces pieces, int64_t step, struct totals *out, struct err *err)
{
    *out = (struct totals){ step, chunk_empty(), chunk_empty() };
    return pieces_visit(sql, pieces, &(struct point_sink){ is_on_one_side, total_chunk, total_point, out }, err);
}

/* `later` is of points that follow those of `earlier`. */
static struct curve_summary summary_plus(struct curve_summary earlier, const struct chunk *later)
{
    if (later->count == 0)
        return earlier;
    return (struct curve_summary){
        .count = earlier.count + (int64_t)later->count,
        .last_step = later->last.step,
        .last = later->last.value,
        .min = fmin(earlier.min, later->min.value),
        .max = fmax(earlier.max, later->max.value),
    };
}

struct summarising {
    const struct curve_view *view;
    int64_t curve_id;
    int64_t base_step;
    struct totals totals;
};

static enum rc summarise(struct sql *sql, void *context, struct err *err)
{
    struct summarising *work = context;
    struct pieces pieces;
    struct stretches stretches;
    if (find_stretches(sql, sql->arena, work->view, work->curve_id, &stretches, err) ||
        pieces_find(sql, work->curve_id, stretches, &pieces, err))
        return err->code;
    return totals_of(sql, pieces, work->base_step, &work->totals, err);
}

enum rc curve_summarise(struct sql *sql, const struct curve_view *view, int64_t base_step, struct curve *curve,
                        struct err *err)
{
    AUTO_ARENA struct arena *scratch = arena_new();
    struct sql own = *sql;
    own.arena = scratch;
    struct summarising work = { .view = view, .curve_id = curve->id, .base_step = base_step };
    if (db_snapshot(&own, summarise, &work, err))
        return err->code;
    const struct curve_summary nothing = { 0, NO_STEP, NAN, NAN, NAN };
    bool follows_base = view->from > 0 && view->from == curve->base_step && !view->attempt_id;
    curve->base = summary_plus(follows_base ? curve->base : nothing, &work.totals.before);
    curve->base_step = base_step;
    curve->summary = summary_plus(curve->base, &work.totals.rest);
    return RC_OK;
}

static void keep_point(void *context, struct point point)
{
    struct curve_reader *reader = context;
    reader->batch[reader->batch_count++] = point;
}

static enum rc read_all_of(struct sql *sql, struct curve_reader *reader, struct pieces pieces, struct err *err)
{
    size_t room = 0;
    for (size_t i = 0; i < pieces.count; i++)
        room += pieces.items[i].chunk->count;
    reader->batch = ARENA_NEW(reader->arena, struct point, room);
    reader->batch_count = 0;
    return pieces_visit(sql, pieces, &(struct point_sink){ .point = keep_point, .context = reader }, err);
}

/* Each batch has a snapshot of its own and goes on by step, so writes in between cannot repeat or reorder points. */
static enum rc read_next_chunks(struct sql *sql, struct curve_reader *reader, struct err *err)
{
    struct stretches rest = { 0 };
    for (size_t i = 0; i < reader->stretches.count; i++)
        stretches_add(sql->arena, &rest, reader->stretches.items[i], reader->next_step, INT64_MAX);

    struct pieces pieces;
    int64_t next_step = NO_STEP;
    if (pieces_find_first(sql, reader->curve_id, rest, reader->chunks_at_once, &pieces, &next_step, err) ||
        read_all_of(sql, reader, pieces, err))
        return err->code;
    reader->next_step = next_step;
    return RC_OK;
}

static bool is_narrow(void *thinner, const struct chunk *chunk)
{
    return thinner_needs_only_extremes(thinner, chunk);
}

static void thin_chunk(void *thinner, const struct chunk *chunk)
{
    thinner_add_extremes(thinner, chunk);
}

static void thin_point(void *thinner, struct point point)
{
    thinner_add(thinner, point);
}

static enum rc read_thinned(struct sql *sql, struct curve_reader *reader, struct err *err)
{
    struct pieces pieces;
    struct totals totals;
    if (pieces_find(sql, reader->curve_id, reader->stretches, &pieces, err) || totals_of(sql, pieces, 0, &totals, err))
        return err->code;

    const struct chunk total = totals.rest;
    size_t most_points = min_u64((uint64_t)reader->most_points, MOST_THINNED_POINTS);
    if (total.count > most_points && total.count <= (uint64_t)reader->most_points) {
        reader->most_points = 0; /* nothing to thin, but too much for one batch */
        return RC_OK;
    }
    reader->next_step = NO_STEP;
    if (total.count <= most_points)
        return read_all_of(sql, reader, pieces, err);

    struct thinner thinner =
        thinner_new(sql->arena, most_points, total.first.step, total.last.step, total.odd.step != NO_STEP);
    if (pieces_visit(sql, pieces, &(struct point_sink){ is_narrow, thin_chunk, thin_point, &thinner }, err))
        return err->code;
    reader->batch = ARENA_NEW(reader->arena, struct point, most_points);
    reader->batch_count = thinner_finish(&thinner, reader->batch);
    return RC_OK;
}

static enum rc read_batch(struct sql *sql, void *context, struct err *err)
{
    struct curve_reader *reader = context;
    if (!reader->has_stretches &&
        find_stretches(sql, reader->home, reader->view, reader->curve_id, &reader->stretches, err))
        return err->code;
    reader->has_stretches = true;
    return reader->most_points ? read_thinned(sql, reader, err) : read_next_chunks(sql, reader, err);
}

static void drop_batch(void *context)
{
    struct curve_reader *reader = context;
    arena_free(TAKE(reader->arena));
    reader->batch_count = 0;
    reader->at = 0;
}

struct curve_reader *curve_reader_new(struct sql *sql, const struct curve_view *view, int64_t curve_id,
                                      int64_t most_points, size_t readers)
{
    struct curve_reader *reader = ARENA_NEW(sql->arena, struct curve_reader, 1);
    *reader = (struct curve_reader){
        .db = sql->db,
        .view = view,
        .home = sql->arena,
        .curve_id = curve_id,
        .most_points = most_points,
        .chunks_at_once = max_u64(CHUNKS_IN_MEMORY / readers, 1),
        .next_step = curve_id ? 0 : NO_STEP,
    };
    arena_defer(sql->arena, drop_batch, reader);
    return reader;
}

enum rc curve_reader_peek(struct curve_reader *reader, const struct point **out, struct err *err)
{
    while (reader->at == reader->batch_count) {
        drop_batch(reader);
        if (reader->next_step == NO_STEP) {
            *out = NULL;
            return RC_OK;
        }
        reader->arena = arena_new();
        AUTO_ARENA struct arena *scratch = arena_new();
        struct sql sql = db_sql(reader->db, scratch);
        if (db_snapshot(&sql, read_batch, reader, err))
            return err->code;
    }
    *out = &reader->batch[reader->at];
    return RC_OK;
}

void curve_reader_advance(struct curve_reader *reader)
{
    reader->at++;
}
