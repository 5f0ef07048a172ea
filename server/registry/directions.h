/* The metrics of many runs, and the one rule for whether more or less of each is better. */
#pragma once

#include "server/registry/registry.h"

struct direction {
    const char *metric;
    bool highest;
    const char *from; /* "project", "run" or "name" */
};

struct directions {
    struct direction *items;
    size_t count;
};

/* Up to `listing->limit` metrics of its `project`, or of all that the caller may read, by name, after `after` (NULL:
 * from the start). Its `search` narrows them. If `named` is not empty, those take the place of the ones logged. */
MUST_CHECK enum rc directions_list(struct call *call, const struct run_listing *listing, struct strings named,
                                   const char *after, struct directions *out, struct err *err);
