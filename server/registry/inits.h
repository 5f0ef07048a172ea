/* `init`: the checkpoint of another run that an attempt starts from when its own run has nothing to resume. */
#pragma once

#include "server/registry/registry.h"

/* What the reply to an opening says about it. */
struct init {
    struct checkpoint checkpoint; /* pk 0: there is none, or it is hidden */
    json_t *link;                 /* NULL: there is none */
};

/* For every opening that has one, so that the answer does not depend on what has been saved. */
MUST_CHECK enum rc init_permit(struct call *call, const char *locator, struct err *err);

/* These two are for use inside run_write. */
/* Finds it, and makes it the run's parent. Once an attempt has the link, the checkpoint stays until that has saved. */
MUST_CHECK enum rc init_choose(struct call *call, const struct run *run, const char *locator, struct init *out,
                               struct err *err);
/* For another rank, or a retry: what the attempt got first, or an error. `locator` may be NULL. */
MUST_CHECK enum rc init_recall(struct call *call, const struct attempt *attempt, const char *locator, struct init *out,
                               struct err *err);
