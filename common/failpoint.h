/* Named gaps between durable steps, for crash and race tests. In build/ckptd a failpoint does nothing.
 *
 * In build/ckptd-test, CKPTD_FAILPOINTS="name=action[@N],…" arms points, on every hit or only on the Nth:
 *   kill        SIGKILL this process
 *   fail        return RC_IO
 *   pause:PATH  create PATH.reached, then wait until PATH exists
 * A point that fires logs "failpoint fired: NAME" first. Pass the name as a literal: tests find the points by search.
 */
#pragma once

#include "common/err.h"

MUST_CHECK enum rc failpoint(const char *name, struct err *err);
