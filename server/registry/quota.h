/* A project's quota as a running upload sees it, so that bytes which cannot fit are refused early. Nothing here locks
 * or reserves: the verdict that counts is staged_record's. */
#pragma once

#include "server/registry/registry.h"

struct allowance {
    struct project project;
    uint64_t room;  /* the bytes that were left when it was last measured */
    uint64_t spent; /* the bytes that this request has brought, and that the project did not have */
};

MUST_CHECK enum rc allowance_measure(struct call *call, const struct project *project, struct allowance *out,
                                     struct err *err);
/* The largest that a file may be and still have a chance to fit. `digest` is NULL if it is not known yet. */
MUST_CHECK enum rc allowance_most(struct call *call, const struct allowance *allowance, const struct digest *digest,
                                  uint64_t *out, struct err *err);
/* Refuses unless `bytes` fit on top of `spent`. Before it refuses it looks at the quota and the room again. */
MUST_CHECK enum rc allowance_check(struct call *call, struct allowance *allowance, uint64_t bytes, struct err *err);

/* Sets RC_OVER_QUOTA. */
enum rc quota_refuse(const struct project *project, struct err *err);
