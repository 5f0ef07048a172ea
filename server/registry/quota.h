/* A project's quota as a running upload sees it, so that bytes which cannot fit are refused early. An allowance neither
 * locks nor reserves: the verdict that counts is staged_record's. The trash makes way only for that verdict, so an
 * upload that is cut or refused for another reason costs it nothing. */
#pragma once

#include "server/registry/make_way.h"

struct allowance {
    struct project project;
    uint64_t room;  /* the bytes that were left when it was last measured; if too few, with what can make way */
    uint64_t spent; /* the bytes that this request has brought, and that the project did not have */
};

MUST_CHECK enum rc allowance_measure(struct call *call, const struct project *project, struct allowance *out,
                                     struct err *err);
/* The largest that a file may be and still have a chance to fit, as far as that matters for one of `size`. `digest` is
 * NULL if it is not known yet. */
MUST_CHECK enum rc allowance_most(struct call *call, const struct allowance *allowance, const struct digest *digest,
                                  uint64_t size, uint64_t *out, struct err *err);
/* Refuses unless `bytes` fit on top of `spent`. Before it refuses it looks at the quota and the room again. */
MUST_CHECK enum rc allowance_check(struct call *call, struct allowance *allowance, uint64_t bytes, struct err *err);

/* Sets RC_OVER_QUOTA, and says what the trash holds and how to free it. */
enum rc quota_refuse(struct call *call, const struct project *project, struct err *err);
/* Sets RC_OVER_QUOTA without a query, for a transaction that holds the project's lock and would add `bytes`. */
enum rc quota_exceeded(const struct project *project, uint64_t bytes, struct err *err);

/* A whole transaction that calls staged_record. */
typedef enum rc quota_write_fn(struct call *call, void *context, struct err *err);
/* Runs `write`, and again for as long as it exceeds the quota and the project's trash can make way. */
MUST_CHECK enum rc quota_write(struct call *call, const char *project, quota_write_fn *write, void *context,
                               struct way_made *out, struct err *err);
