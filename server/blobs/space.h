/* Keeps uploads out of the last of the spool's disk, which the database may share.
 * A writer books a few MiB at a time, so one that announces much and sends little keeps nobody out. */
#pragma once

#include "server/blobs/internal.h"

struct disk_space {
    uint64_t total_bytes;
    uint64_t free_bytes;
    uint64_t reserve_bytes;
};

MUST_CHECK enum rc space_measure(const struct blobs *blobs, struct disk_space *out, struct err *err);
/* RC_NO_SPACE unless `bytes` fit now, or after everything that may go early has gone. Not for use in a transaction. */
MUST_CHECK enum rc space_require(struct blobs *blobs, uint64_t bytes, struct err *err);
