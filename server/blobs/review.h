/* Second looks at marked blobs, since one bad read may have been a passing fault.
 *
 * A look reads only the place that the mark names, so bytes that are truly damaged cost one block. If that place is
 * sound, the whole blob is read, once for all who ask on this server, and only then is the mark cleared.
 * The background job looks 4 seconds after a mark, and then ever less often, down to once in 68 minutes. A blob whose
 * blocks all match but whose SHA-256 does not is left to the scrub.
 *
 * Threads: any. Whoever waits for a reading carries it on, and the background job finishes what they leave. None of
 * this is for use in a transaction. */
#pragma once

#include "server/blobs/blobs.h"

struct reviews;

struct reviews *reviews_new(void);
void reviews_free(struct reviews *reviews);

/* Whether all these blobs are whole, by a look that began after the call did. It stops at the first that is not.
 * RC_BUSY if their reading takes longer than the configured wait; it then goes on in the background. */
MUST_CHECK enum rc blobs_review(struct blobs *blobs, const int64_t *ids, size_t count, bool *out_whole,
                                struct err *err);
/* Call often, from one thread: looks at the marks whose turn has come, and carries on the unfinished readings. */
MUST_CHECK enum rc blobs_review_due(struct blobs *blobs, struct err *err);
