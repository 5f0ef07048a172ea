/* Finds a request's row in the route tables. Read-only once built, so any thread may use it. */
#pragma once

#include "server/http/route.h"

struct router_entry {
    const struct route *route;
    const struct route_table *table;
    struct strings segments; /* of the row's path */
    struct strings query;    /* the words of the row's query */
};

struct router {
    struct router_entry *entries;
    size_t count;
};

struct router router_build(struct arena *arena, const struct route_table *tables, size_t table_count);

/* The first row for this method and path, or NULL. A path under /v1 never matches a row that starts with a wildcard. */
const struct router_entry *router_find(const struct router *router, const char *method, const struct strings *segments);
/* After router_find failed: RC_BAD_METHOD with the value of `Allow` in `out_allow`, or RC_NO_ROUTE. */
enum rc router_explain(const struct router *router, struct arena *arena, const char *method,
                       const struct strings *segments, const char **out_allow, struct err *err);
/* What `{name}` or `{name...}` matched, or NULL. */
const char *router_param(const struct router_entry *entry, struct arena *arena, const struct strings *segments,
                         const char *name);
