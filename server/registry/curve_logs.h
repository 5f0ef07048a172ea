/* Takes the points that a job logs, and hands them to the checkpoints at their steps by the rules of curves.h. */
#pragma once

#include "server/registry/registry.h"

struct point_batch;

struct logged {
    const char *attempt;
    struct supersession superseded;
};

/* Stores the points, creating the run and the attempt (NULL: the job's) if need be. */
MUST_CHECK enum rc curves_log(struct call *call, struct run_name name, const char *attempt,
                              const struct point_batch *batch, struct logged *out, struct err *err);
