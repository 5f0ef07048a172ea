#include "server/metrics/curve_reader.h"

#include "server/db/chunks.h"
#include "server/db/curves.h"
#include "server/metrics/chunking.h"
#include "server/metrics/thinning.h"

enum {
    CHUNKS_IN_MEMORY = 256,
    MOST_THINNED_POINTS = 100000,
};

struct curve_reader {
    struct db *db;
    const struct curve_view *view;
    int64_t curve_id;
    int64_t most_points;
    int64_t chunks_at_once;

    struct arena *arena; /* holds the current batch */
    struct point *batch;
    size_t batch_count;
    size_t at;
    int64_t next_step; /* where the next batch starts; NO_STEP if there is none */
};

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

/* A chunk, and the part of it that is in view. */
struct piece {
    struct chunk *chunk;
    int64_t from;
    int64_t to;
    bool is_whole;
};

struct pieces {
    struct piece *items;
    size_t count;
};

static enum rc find_pieces(struct sql *sql, int64_t curve_id, struct stretches stretches, int64_t limit,
                           struct pieces *out, struct err *err)
{
    struct chunks chunks;
    if (db_chunks_within(sql, curve_id, stretches, limit, &chunks, err))
        return err->code;
    *out = (struct pieces){ ARENA_NEW(sql->arena, struct piece, chunks.count), chunks.count };
    const struct stretch *stretch = stretches.items;
    for (size_t i = 0; i < chunks.count; i++) {
        struct chunk *chunk = &chunks.items[i];
        while (stretch->attempt_id != chunk->attempt_id)
            stretch++;
        struct piece *piece = &out->items[i];
        piece->chunk = chunk;
        piece->from = chunk->first.step < stretch->from ? stretch->from : chunk->first.step;
        piece->to = min_step(chunk->last.step, stretch->to);
        piece->is_whole = piece->from == chunk->first.step && piece->to == chunk->last.step;
    }
    return RC_OK;
}

/* Takes a curve by ascending step: as points, or as whole chunks where `takes_whole` (which may be NULL) agrees. */
struct visitor {
    bool (*takes_whole)(void *context, const struct chunk *chunk);
    void (*chunk)(void *context, const struct chunk *chunk);
    void (*point)(void *context, struct point point);
    void *context;
};

static void visit_piece(const struct piece *piece, const struct visitor *visitor)
{
    struct chunk *chunk = piece->chunk;
    if (!chunk->points) {
        visitor->chunk(visitor->context, chunk);
        return;
    }
    for (size_t i = 0; i < chunk->count; i++)
        if (chunk->points[i].step >= piece->from && chunk->points[i].step <= piece->to)
            visitor->point(visitor->context, chunk->points[i]);
    chunk->points = NULL;
}

static enum rc visit(const struct sql *sql, struct pieces pieces, const struct visitor *visitor, struct err *err)
{
    for (size_t done = 0; done < pieces.count;) {
        AUTO_ARENA struct arena *scratch = arena_new();
        struct sql loader = *sql;
        loader.arena = scratch;

        struct chunk *wanted[CHUNKS_IN_MEMORY];
        size_t wanted_count = 0;
        size_t end = done;
        for (; end < pieces.count && wanted_count < COUNT_OF(wanted); end++) {
            const struct piece *piece = &pieces.items[end];
            if (!piece->is_whole || !visitor->takes_whole || !visitor->takes_whole(visitor->context, piece->chunk))
                wanted[wanted_count++] = piece->chunk;
        }
        if (db_chunks_load(&loader, wanted, wanted_count, false, err))
            return err->code;
        while (done < end)
            visit_piece(&pieces.items[done++], visitor);
    }
    return RC_OK;
}

static bool always(void *context, const struct chunk *chunk)
{
    (void)context;
    (void)chunk;
    return true;
}

static void total_chunk(void *total, const struct chunk *chunk)
{
    chunk_note_all(total, chunk);
}

static void total_point(void *total, struct point point)
{
    chunk_note(total, point);
}

/* The count, ends and extremes of all the pieces. */
static enum rc total_of(const struct sql *sql, struct pieces pieces, struct chunk *out, struct err *err)
{
    *out = chunk_empty();
    return visit(sql, pieces, &(struct visitor){ always, total_chunk, total_point, out }, err);
}

struct summarising {
    const struct curve_view *view;
    struct curve *curve;
};

static enum rc summarise(struct sql *sql, void *context, struct err *err)
{
    const struct summarising *work = context;
    struct pieces pieces;
    struct chunk total;
    if (find_pieces(sql, work->curve->id, work->view->stretches, INT64_MAX, &pieces, err) ||
        total_of(sql, pieces, &total, err))
        return err->code;
    work->curve->summary = (struct curve_summary){
        .count = (int64_t)total.count,
        .last_step = total.last.step,
        .last = total.last.value,
        .min = total.min.value,
        .max = total.max.value,
    };
    return RC_OK;
}

enum rc curve_summarise(struct sql *sql, const struct curve_view *view, struct curve *curve, struct err *err)
{
    AUTO_ARENA struct arena *scratch = arena_new();
    struct sql own = *sql;
    own.arena = scratch;
    return db_snapshot(&own, summarise, &(struct summarising){ view, curve }, err);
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
    return visit(sql, pieces, &(struct visitor){ .point = keep_point, .context = reader }, err);
}

/* Each batch has a snapshot of its own and goes on by step, so writes in between cannot repeat or reorder points. */
static enum rc read_next_chunks(struct sql *sql, void *context, struct err *err)
{
    struct curve_reader *reader = context;
    struct stretches rest = { 0 };
    for (size_t i = 0; i < reader->view->stretches.count; i++)
        stretches_add(sql->arena, &rest, reader->view->stretches.items[i], reader->next_step, INT64_MAX);

    struct pieces pieces;
    if (find_pieces(sql, reader->curve_id, rest, reader->chunks_at_once, &pieces, err) ||
        read_all_of(sql, reader, pieces, err))
        return err->code;
    bool may_go_on = (int64_t)pieces.count == reader->chunks_at_once && pieces.items[pieces.count - 1].to < INT64_MAX;
    reader->next_step = may_go_on ? pieces.items[pieces.count - 1].to + 1 : NO_STEP;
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

static enum rc read_thinned(struct sql *sql, void *context, struct err *err)
{
    struct curve_reader *reader = context;
    struct pieces pieces;
    struct chunk total;
    if (find_pieces(sql, reader->curve_id, reader->view->stretches, INT64_MAX, &pieces, err) ||
        total_of(sql, pieces, &total, err))
        return err->code;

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
    if (visit(sql, pieces, &(struct visitor){ is_narrow, thin_chunk, thin_point, &thinner }, err))
        return err->code;
    reader->batch = ARENA_NEW(reader->arena, struct point, most_points);
    reader->batch_count = thinner_finish(&thinner, reader->batch);
    return RC_OK;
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
        .curve_id = curve_id,
        .most_points = most_points,
        .chunks_at_once = (int64_t)max_u64(CHUNKS_IN_MEMORY / readers, 1),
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
        if (db_snapshot(&sql, reader->most_points ? read_thinned : read_next_chunks, reader, err))
            return err->code;
    }
    *out = &reader->batch[reader->at];
    return RC_OK;
}

void curve_reader_advance(struct curve_reader *reader)
{
    reader->at++;
}
