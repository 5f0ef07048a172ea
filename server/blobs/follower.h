/* Hashes a spool file as it grows. A small file is hashed by its writer. A large one gets a thread that reads it back
 * from the page cache, so that receiving, writing and hashing overlap; that thread also catches up on a resumed file.
 */
#pragma once

#include "server/blobs/copy.h"

struct follower;

/* Borrows both. The file has `filled` bytes already. */
struct follower *follower_new(struct copy *copy, int fd, uint64_t filled);
/* These bytes have just been appended to the file. Waits while the hashing is far behind. */
MUST_CHECK enum rc follower_feed(struct follower *follower, const void *bytes, size_t length, struct err *err);
/* Returns once the copy has seen the whole file. */
MUST_CHECK enum rc follower_finish(struct follower *follower, struct err *err);
void follower_free(struct follower *follower);
