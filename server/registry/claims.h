/* Claims: an eval worker leases a checkpoint that lacks its metric, so that no other worker evaluates it too and
 * retention leaves it alone. A lease is taken under the run's lock, like retention's verdicts, so the two cannot race.
 */
#pragma once

#include "server/db/leases.h"
#include "server/registry/refs.h"

struct claim {
    struct run_name where; /* with a NULL run: the whole project */
    const char *metric;
    const char *worker;
    double lease_s;
};

struct claimed {
    struct checkpoint checkpoint; /* its pk is 0 if nothing is waiting, also in a run or project not yet created */
    int64_t expires_us;
    int64_t free_in_ms; /* with nothing waiting: how soon another worker's lease runs out; 0 if none will */
};

MUST_CHECK enum rc claim_check(const struct claim *claim, struct err *err);
/* Renews the lease that the worker holds, or takes one on the newest checkpoint that is waiting. Does not wait. */
MUST_CHECK enum rc claim_take(struct call *call, const struct claim *claim, struct claimed *out, struct err *err);
/* Ends the lease if there is one, and forgets its expiries. `worker` NULL is whoever holds it. */
MUST_CHECK enum rc claim_release(struct call *call, struct run_name name, const struct ref *ref, const char *metric,
                                 const char *worker, struct err *err);
MUST_CHECK enum rc claims_list(struct call *call, struct run_name name, int64_t after_pk, const char *after_metric,
                               int64_t limit, struct lease **out, size_t *out_count, struct err *err);
