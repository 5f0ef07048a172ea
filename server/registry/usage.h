/* Where the bytes go, as far as the caller may know: a project that it may not read has no effect on any figure. */
#pragma once

#include "server/model/usage.h"
#include "server/registry/registry.h"

struct usage {
    struct usage_figures total;     /* of what was asked about */
    struct project_usage *projects; /* the largest first */
    size_t project_count;
    struct run_usage *runs;
    size_t run_count;
    int64_t uncounted; /* changes that the figures do not show yet */
};

/* Of a run, which may be in the trash; of a project, if `where.run` is NULL; or of everything, if both are. */
MUST_CHECK enum rc usage_measure(struct call *call, struct run_name where, struct usage_page page, struct usage *out,
                                 struct err *err);
