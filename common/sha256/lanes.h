/* Lets threads that hash at the same time share a lane kernel.
 *
 * There is no hashing thread. A caller queues its blocks, and while few enough others are working it hashes what is
 * queued, its own or not, until its own are done. Only bytes that are already in memory are queued. A caller waits for
 * lanes to fill only while it would be queueing for a core anyway, and briefly, so a slow client holds up nobody. */
#pragma once

#include "common/sha256/kernel.h"

/* Hashes `blocks` blocks of `lane` and returns true, or does nothing if the caller is better off with OpenSSL. */
bool sha256_lanes_hash(struct sha256_lane *lane, size_t blocks);
/* How many bytes a lane kernel has hashed in this process. */
uint64_t sha256_lanes_bytes(void);
