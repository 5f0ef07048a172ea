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

/* A second look at a marked blob. The first call reads only the place that the mark names, and gives RC_DAMAGED_BLOB
 * if that is still bad. Otherwise `*out` is the reading that can clear the mark, or NULL if it is gone already. */
struct reading_through;
MUST_CHECK enum rc reader_revisit(struct blobs *blobs, int64_t blob_id, struct reading_through **out, struct err *err);
/* Reads on until the monotonic clock reaches `until_ms`. At the end it clears the mark and sets `*out_whole`. After
 * that or an error, the reading may only be freed. */
MUST_CHECK enum rc reading_through_advance(struct reading_through *reading, int64_t until_ms, bool *out_whole,
                                           struct err *err);
void reading_through_free(struct reading_through *reading);
