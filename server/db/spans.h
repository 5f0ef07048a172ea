/* Queries on which attempts have points at which steps, and how those show. Writes need the run's lock. */
#pragma once

#include "server/db/db.h"
#include "server/model/curves.h"

/* Oldest attempt first. */
MUST_CHECK enum rc db_spans(struct sql *sql, int64_t run_id, struct spans *out, struct err *err);
/* Lowers each span's `hidden_from` to the first step from which another attempt has taken one of its names. */
MUST_CHECK enum rc db_spans_add_taken_names(struct sql *sql, int64_t run_id, struct spans spans, struct err *err);
MUST_CHECK enum rc db_span_show(struct sql *sql, int64_t attempt_id, struct showing showing, struct err *err);
/* For each run, the step at which its curves end, or NO_STEP. */
MUST_CHECK enum rc db_spans_last_steps(struct sql *sql, const int64_t *run_ids, size_t run_count, const int64_t **out,
                                       struct err *err);

/* A span that has been widened. */
struct widened {
    struct showing showing;
    int64_t first_step;
    bool moved;   /* it is new, or starts earlier than it did */
    bool crowded; /* other attempts may bear on the stretch, or it on them: the curves' layers tell */
};

MUST_CHECK enum rc db_span_widen(struct sql *sql, int64_t run_id, struct stretch stretch, struct widened *out,
                                 struct err *err);

/* For each of the curves in turn, by first step. Layers that show nothing from step `from` on may be left out. */
MUST_CHECK enum rc db_layers(struct sql *sql, int64_t run_id, const int64_t *curve_ids, size_t count, int64_t from,
                             struct layers *out, struct err *err);
