/* Which lane kernel this machine should use, and from how many streams on.
 *
 * A lane is slower than OpenSSL, so lanes only pay once the streams outnumber the cores by enough.
 * CKPTD_SHA256=openssl, shani, avx2 or avx512 overrides the measurement, and uses that kernel for any number of
 * streams. */
#pragma once

#include "common/sha256/kernel.h"

struct sha256_plan {
    const struct sha256_kernel *kernel; /* NULL: every thread uses OpenSSL for itself */
    size_t least_lanes;                 /* with fewer lanes filled, OpenSSL does the same work sooner */
    size_t lanes_worth_waiting;         /* this many repay the sleep of the threads that came first; 1: none do */
    size_t least_streams;               /* with fewer streams, OpenSSL on every core is faster */
    size_t cores;
};

/* Measures at the first call. */
const struct sha256_plan *sha256_plan(void);
/* The rule alone. Rates are for one core. */
struct sha256_plan sha256_plan_for(const struct sha256_kernel *kernel, double kernel_rate, double openssl_rate,
                                   size_t cores);
