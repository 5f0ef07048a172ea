/* Versioned runs: becoming one, and the place of the next version. Inside run_write. */
#pragma once

#include "server/registry/registry.h"

/* For PATCH. */
MUST_CHECK enum rc versions_convert(struct call *call, const struct run *run, bool versioned, struct err *err);
/* What versions_begin would refuse. It needs no lock, and the run need not exist. */
MUST_CHECK enum rc versions_check(struct call *call, const struct run *run, struct err *err);
/* For a write that adds a version. Makes an empty run versioned, and gives the run as it then is. RC_RUN_TRAINS for any
 * other that is not versioned. */
MUST_CHECK enum rc versions_begin(struct call *call, const struct run *run, struct run *out, struct err *err);
/* Gives out the next number, as the step of a draft that is not stored yet. */
MUST_CHECK enum rc versions_next_draft(struct call *call, const struct run *run, struct checkpoint *out,
                                       struct err *err);
/* The same for an extra, which takes no number. */
MUST_CHECK enum rc versions_side_draft(struct call *call, const struct run *run, int64_t step, struct checkpoint *out,
                                       struct err *err);
