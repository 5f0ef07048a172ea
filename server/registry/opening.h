/* Opening an attempt: the job starts, and learns where to resume. */
#pragma once

#include "server/registry/inits.h"
#include "server/registry/refs.h"

struct opening {
    struct run_name name;
    const char *attempt;
    const char *from; /* NULL: where the run stands */
    bool exclusive;   /* RC_RUN_BUSY while another job is at work */
    bool takeover;
    bool weights_only; /* it takes only the weights, so a slim checkpoint will do */
    struct launch launch;
    const char *init; /* a locator, or NULL */
    json_t *context;
};

struct opened {
    struct resolved resume; /* its checkpoint's pk is 0 if there is nothing to resume */
    struct init init;       /* only then */
};

/* Settles where it resumes, and abandons what lies past that. */
MUST_CHECK enum rc attempt_open(struct call *call, const struct opening *opening, struct opened *out, struct err *err);
