/* Keeps uploads out of the last of a disk, which the database may share.
 * A writer books a few MiB at a time, so one that announces much and sends little keeps nobody out. */
#pragma once

#include "common/disk_space.h"
#include "server/blobs/internal.h"

/* Learns whether the store is a folder, and on which disk. */
void space_survey(struct blobs *blobs);
/* Of the spool's disk. */
MUST_CHECK enum rc space_measure(const struct blobs *blobs, struct disk_space *out, struct err *err);

/* If `bytes` do not fit, both remove whatever may go early, which can mean a pass of GC, and give RC_NO_SPACE if that
 * is not enough. Not for use in a transaction. The second is for a store on a disk of its own, to which a finished
 * upload is copied; otherwise it does nothing. */
MUST_CHECK enum rc space_make_room(struct blobs *blobs, uint64_t bytes, struct err *err);
MUST_CHECK enum rc space_make_room_in_store(struct blobs *blobs, uint64_t bytes, struct err *err);

/* For a writer that has written `filled` of `size` bytes: sees to it that `*booked` covers the next `length`. It gives
 * them back once they are written, and the rest when it ends. */
MUST_CHECK enum rc space_book(struct blobs *blobs, uint64_t *booked, uint64_t filled, uint64_t size, size_t length,
                              struct err *err);
void space_unbook(struct blobs *blobs, uint64_t *booked, uint64_t bytes);
