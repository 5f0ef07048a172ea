/* Gives the disk back what PostgreSQL holds and no longer needs. For the embedded cluster, where ckptd is the
 * superuser. None of this is for use in a transaction. */
#pragma once

#include "server/db/db.h"

/* A number that changes when rows are deleted from a table that is large enough to matter. */
MUST_CHECK enum rc db_shrink_deletions(struct sql *sql, int64_t *out, struct err *err);
/* Cuts the empty ends off those tables, and rewrites any that is mostly empty and whose rows fit in `room_bytes`. */
MUST_CHECK enum rc db_shrink_tables(struct sql *sql, uint64_t room_bytes, struct err *err);
/* Runs a checkpoint if the WAL has outgrown `max_wal_size`. */
MUST_CHECK enum rc db_shrink_wal(struct sql *sql, struct err *err);
/* An idle session keeps the segment of the WAL open that it last wrote, so the disk does not get that back when a
 * checkpoint removes it. This retires the pool's connections if there was a checkpoint after `*checkpoint_seen`. */
MUST_CHECK enum rc db_shrink_release_wal(struct sql *sql, int64_t *checkpoint_seen, struct err *err);
