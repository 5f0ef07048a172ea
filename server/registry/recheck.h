/* Releases before 0.1.2 marked a checkpoint `nan` for NaN in any tensor, and kept no note of which. This reads the
 * files in question again, once, and clears the mark where the NaN is outside the weights and the optimizer. */
#pragma once

#include <stdatomic.h>

#include "server/registry/registry.h"

/* A checkpoint that cannot be read now is logged, and left for the next call. Any number of servers may call it. */
MUST_CHECK enum rc recheck_old_nan(struct registry *registry, const atomic_bool *stopping, struct err *err);
