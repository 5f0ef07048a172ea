/* Runs one call for each index on a few threads. */
#pragma once

#include "common/err.h"

typedef enum rc parallel_fn(void *context, size_t index, struct err *err);

/* The caller's thread is one of the `threads`, so the work is done even if no other can start. After a failure no new
 * call begins, and the first failure is returned once the running ones end. */
MUST_CHECK enum rc parallel_for(size_t count, size_t threads, parallel_fn *work, void *context, struct err *err);
