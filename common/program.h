/* Runs another program for the sake of what it prints. */
#pragma once

#include <stdatomic.h>

#include "common/buf.h"
#include "common/err.h"

struct program {
    const char *const *argv; /* NULL ends it. A first word without a slash is looked for on PATH */
    size_t max_bytes;
    int64_t timeout_ms;
    const atomic_bool *cancelled; /* may be NULL */
};

/* Appends its standard output to `out`. It gets our environment and no input, and its standard error is dropped.
 * RC_IO unless it ends with status 0 within the limits. Messages name the program, but never its arguments or output.
 */
MUST_CHECK enum rc program_output(const struct program *program, struct buf *out, struct err *err);
