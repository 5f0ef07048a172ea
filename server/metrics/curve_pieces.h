/* Going through one curve by ascending step, where its points lie in the chunks of several attempts. */
#pragma once

#include "server/db/db.h"
#include "server/model/curves.h"

enum {
    CHUNKS_IN_MEMORY = 256
};

/* Adds the part of `stretch` that lies from step `from` to step `to`, if there is one. */
void stretches_add(struct arena *arena, struct stretches *stretches, struct stretch stretch, int64_t from, int64_t to);

/* A chunk, and the part of it that is in view. */
struct piece {
    struct chunk *chunk;
    int64_t from;
    int64_t to;
    int64_t rank;
};

/* By `from`. */
struct pieces {
    struct piece *items;
    size_t count;
};

/* The stretches are in the order of their `from`, and may overlap. */
MUST_CHECK enum rc pieces_find(struct sql *sql, int64_t curve_id, struct stretches stretches, struct pieces *out,
                               struct err *err);
/* About `wanted` pieces, which hold all the points before `*out_next_step`. That is NO_STEP if none follows. */
MUST_CHECK enum rc pieces_find_first(struct sql *sql, int64_t curve_id, struct stretches stretches, size_t wanted,
                                     struct pieces *out, int64_t *out_next_step, struct err *err);

/* Takes a curve by ascending step: as points, or as whole chunks where `takes_whole` (which may be NULL) agrees. */
struct point_sink {
    bool (*takes_whole)(void *context, const struct chunk *chunk);
    void (*chunk)(void *context, const struct chunk *chunk);
    void (*point)(void *context, struct point point);
    void *context;
};

/* Needs the snapshot or the lock under which the pieces were found. */
MUST_CHECK enum rc pieces_visit(const struct sql *sql, struct pieces pieces, const struct point_sink *sink,
                                struct err *err);
