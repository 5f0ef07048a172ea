/* Queries on the names of metrics across runs. Runs in the trash do not count. */
#pragma once

#include "server/db/db.h"
#include "server/model/registry.h"

/* The distinct names in the listing's projects, in byte order, after `after`; only those with its `search` in them. */
MUST_CHECK enum rc db_metric_names(struct sql *sql, const struct run_listing *listing, const char *after,
                                   struct strings *out, struct err *err);

/* The setting `best` that speaks for a metric. */
struct naming_rule {
    json_t *best; /* NULL: none names it */
    bool of_project;
};

/* `(*out)[i]` is for `names->items[i]`. A project's comes before a run's, and then the one that was updated last. */
MUST_CHECK enum rc db_metric_rules(struct sql *sql, const struct run_listing *listing, const struct strings *names,
                                   struct naming_rule **out, struct err *err);
