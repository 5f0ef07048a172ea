/* Runs side by side: their order by a metric, and the summaries of their curves. */
#pragma once

#include "server/db/ranking.h"
#include "server/model/curves.h"
#include "server/registry/registry.h"

MUST_CHECK enum rc runs_rank(struct call *call, const struct run_listing *listing, const char *metric,
                             double after_value, struct ranks *out, struct err *err);

struct run_progress {
    int64_t last_step; /* where its curves end, or NO_STEP */
    struct curves curves;
};

/* `out[i]` is for `runs[i]`, with its curves among `names`; the name `*` stands for its first hundred. */
MUST_CHECK enum rc runs_progress(struct call *call, const struct run_summary *runs, size_t count,
                                 const struct strings *names, struct run_progress **out, struct err *err);
