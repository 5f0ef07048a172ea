/* How a curve's points are cut into chunks, and what a write does to them.
 *
 * A job that logs one point at a time rewrites only a short last chunk, which joins the one before it each time it
 * has grown to CHUNK_SHORT points. So a write stays small however long the curve is, and chunks still end up full. */
#pragma once

#include "server/db/db.h"
#include "server/model/curves.h"

enum {
    CHUNK_SHORT = 32,
    CHUNK_FULL = 256,
};

/* Applies edits to one attempt's chunks, and sets each one's `before`. They come grouped by curve, and within a curve
 * by ascending step, no step twice. Needs the run's lock. */
MUST_CHECK enum rc chunks_edit(struct sql *sql, int64_t attempt_id, struct edit *edits, size_t count, struct err *err);

/* Equal, with NaN equal to itself. */
bool values_equal(double a, double b);

/* A chunk with no points, to which chunk_note adds them by ascending step. */
struct chunk chunk_empty(void);
/* Updates the count and the extremes; `points` is left alone. */
void chunk_note(struct chunk *chunk, struct point point);
/* The same for all of `other`, which follows it. */
void chunk_note_all(struct chunk *chunk, const struct chunk *other);
