/* Making way under a quota: what retention put in a project's trash leaves it early, as it does for a full disk. */
#pragma once

#include "server/registry/registry.h"

struct way_made {
    bool fits;
    int64_t checkpoints; /* removed for good */
    uint64_t bytes;      /* that the project stopped using */
};

/* Removes checkpoints, oldest first and no more than needed, until the project has `wanted_bytes` of its quota left;
 * with 0, until it is within its quota. Their bytes leave the store at once. Nothing goes if that cannot be reached, or
 * while GC is off. The room is not reserved, so another writer may take it.
 *
 * Needs the role `write`. Not for use in a transaction: it locks each run that gives something up, then the project. */
MUST_CHECK enum rc trash_make_way(struct call *call, const char *project, uint64_t wanted_bytes, struct way_made *out,
                                  struct err *err);
/* The most that trash_make_way could free now. It may stop counting at `enough_bytes`. */
MUST_CHECK enum rc trash_spare_bytes(struct call *call, const struct project *project, uint64_t enough_bytes,
                                     uint64_t *out, struct err *err);
