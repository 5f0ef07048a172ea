/* Holds work to a number of bytes a second. Any number of threads may share one pace. */
#pragma once

#include <stdatomic.h>

#include "common/err.h"

struct pace {
    uint64_t bytes_per_s; /* 0: no limit */
    const _Atomic bool *interrupted;
    _Atomic int64_t due_us; /* when the bytes so far are paid for */
};

/* Sleeps until these bytes are paid for. RC_BUSY once it is interrupted. */
MUST_CHECK enum rc pace_spend(struct pace *pace, size_t bytes, struct err *err);
