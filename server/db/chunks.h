/* Queries on the chunks that hold curves' points. Chunks come without their points until db_chunks_load. */
#pragma once

#include "server/db/db.h"
#include "server/model/curves.h"

/* For reading: up to `limit` chunks of a curve that reach into `stretches`, by the step at which they enter theirs. */
MUST_CHECK enum rc db_chunks_within(struct sql *sql, int64_t curve_id, struct stretches stretches, int64_t limit,
                                    struct chunks *out, struct err *err);

struct curve_range {
    int64_t curve_id;
    int64_t from;
    int64_t to;
};

/* For writing: for each range in turn, by step, the chunks that start inside it, the two before and the one after. */
MUST_CHECK enum rc db_chunks_around(struct sql *sql, int64_t attempt_id, const struct curve_range *ranges, size_t count,
                                    struct chunks *out, struct err *err);

/* Sets `points` of each, in the arena of `sql`. Needs the snapshot or the lock under which the chunks were found. */
MUST_CHECK enum rc db_chunks_load(struct sql *sql, struct chunk *const *chunks, size_t count, bool with_times,
                                  struct err *err);

/* Stores chunks of one attempt, each in place of any that starts at the same step. */
MUST_CHECK enum rc db_chunks_put(struct sql *sql, struct chunks chunks, struct err *err);
MUST_CHECK enum rc db_chunks_delete(struct sql *sql, struct chunk *const *chunks, size_t count, struct err *err);
