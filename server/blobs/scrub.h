/* Scrub: reads every blob from the store, and checks its blocks and its SHA-256. It marks what is lost or changed,
 * clears the mark of what is whole again, and marks nothing that it could not read. */
#pragma once

#include "server/blobs/blobs.h"

/* Checks everything now, at full speed. The report lives in the arena. RC_IO if the store as a whole is away. */
MUST_CHECK enum rc scrub_now(struct blobs *blobs, struct arena *arena, json_t **out_report, struct err *err);
/* Makes the background pass due. */
MUST_CHECK enum rc scrub_request(struct blobs *blobs, struct arena *arena, struct err *err);
/* Runs the background pass, if it is due and no other server has it. A pass that was cut goes on where it was.
 * An `interval_ms` of 0 runs only those that were asked for. */
MUST_CHECK enum rc scrub_if_due(struct blobs *blobs, struct arena *arena, int64_t interval_ms, uint64_t bytes_per_s,
                                struct err *err);
