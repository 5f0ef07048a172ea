/* Reads the `where=` parameters of the list of runs. docs/reference/loading.md describes the language. */
#pragma once

#include "common/err.h"
#include "common/text.h"
#include "server/model/run_filter.h"

/* Each text is one condition. A mistake is RC_BAD_REQUEST, with a hint. The result lives in the arena. */
MUST_CHECK enum rc run_filter_parse(struct arena *arena, const struct strings *texts, struct run_filter *out,
                                    struct err *err);
/* Adds the metrics that the filter names, unless `names` has them already. */
void run_filter_add_metrics(struct arena *arena, const struct run_filter *filter, struct strings *names);
