/* SHA-256 of one stream, on a core of its own when there is one to spare.
 *
 * SHA-256 costs as much as all else that an upload does. So a long stream is copied into a ring that a second thread
 * hashes, while its caller goes on receiving and writing. A short stream, or one of so many that the cores are busy
 * anyway, is hashed in place, and needs neither thread nor ring. */
#pragma once

#include "common/digest.h"

struct hasher;

struct hasher *hasher_new(void);
void hasher_update(struct hasher *hasher, const void *bytes, size_t length);
struct digest hasher_finish(struct hasher *hasher);
void hasher_free(struct hasher *hasher);
