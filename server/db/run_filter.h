/* Finds the runs that meet a listing's filter. Only for the query files that list runs. */
#pragma once

#include "server/db/query.h"
#include "server/model/registry.h"

/* Conditions on `runs r` and on `curves v`, given the result of db_filter_runs as $9. Each costs one lookup in a hash
 * table, and leaves the plan of the list as it is without a filter. */
#define PASSES_FILTER(id) "($9::int8[] IS NULL OR " id " IN (SELECT unnest((SELECT $9::int8[]))))"
#define RUN_PASSES_FILTER PASSES_FILTER("r.id")
#define CURVE_PASSES_FILTER PASSES_FILTER("v.run_id")

/* The ids of those in the listed projects, in any state; SQL NULL if the listing has no conditions. */
MUST_CHECK enum rc db_filter_runs(struct sql *sql, const struct run_listing *listing, struct arg *out, struct err *err);
