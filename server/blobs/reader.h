/* The verified read path behind blobs_open, and its use for checking a whole blob. */
#pragma once

#include "server/blobs/internal.h"

struct verification {
    /* Called after each piece. Its error ends the reading. May be NULL. */
    enum rc (*on_read)(void *context, size_t length, struct err *err);
    void *context;
    bool recovered; /* out: it was marked, and is whole again */
};

/* Reads a blob from the store itself. With `full` it also checks the SHA-256, reads a marked blob, and clears the mark
 * of one that is whole. RC_DAMAGED_BLOB once it is marked; RC_NO_FILE if its row is gone. */
MUST_CHECK enum rc reader_verify(struct blobs *blobs, int64_t blob_id, struct verification *full, struct err *err);
/* The same for its size and its last block alone. */
MUST_CHECK enum rc reader_sample(struct blobs *blobs, int64_t blob_id, struct err *err);
