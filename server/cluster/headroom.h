/* Keeps the embedded cluster able to write. PostgreSQL stops if its WAL finds no room, and then cannot start either.
 *
 * So the WAL is held to half of the disk's reserve, and two spare files in the cluster's folder hold a segment's room
 * each. One is given up when the disk runs out under the running cluster, and the other only to start it. */
#pragma once

#include "common/arena.h"
#include "common/disk_space.h"

/* The `max_wal_size` for this disk, in MiB. 0 if the cluster's own settings hold, because its operator has chosen one
 * or because the reserve has room for PostgreSQL's default. */
uint64_t headroom_wal_limit_mib(const char *folder, const struct disk_space *disk);

/* Gives up as many spare files as a start needs. False if a segment still does not fit. */
bool headroom_before_start(const char *folder);
/* The last resort, for a cluster that has just failed to start for lack of space, so that no process of it is left:
 * turns the zeros at the ends of its WAL files into holes, which read the same. False if that freed nothing. */
bool headroom_release_unwritten_wal(const char *folder);
/* Call often while the cluster runs: gives up a spare file, or makes the missing ones once there is room. */
void headroom_tend(const char *folder, uint64_t min_free_bytes);
