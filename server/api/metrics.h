/* The routes for a run's curves. */
#pragma once

#include "server/http/reply.h"
#include "server/registry/curves.h"

extern const struct route api_metrics_routes[];

/* `{"count", "last_step", "last", "min", "max"}`, added to `object`, which is returned. */
json_t *json_add_summary(json_t *object, const struct curve_summary *summary);
/* JSON null for NO_STEP. */
json_t *json_from_step(int64_t step);
/* From the query's `attempt`, `from` and `to`. */
MUST_CHECK enum rc api_curve_window(const struct request *req, struct curve_window *out, struct err *err);
