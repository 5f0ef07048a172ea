/* The `.metadata` of a distributed checkpoint: which shards it needs, and where each tensor's chunks are. */
#pragma once

#include "server/formats/reading.h"

bool dcp_starts_metadata(struct reading *reading);
/* The tensors get their chunks. The report gets:
 *   shards       from file name to size, or to 0 if that is not known
 *   spared       from file name to [start, end, start, end, …] of the items that are only records
 *   unclear      the same for those that may or may not be weights
 *   transformed  true if an extension compressed or encrypted the items
 *   keys         see facts.h */
void read_dcp_metadata(struct reading *reading);

/* The entry of that name in the report's `shards`, made by `initial` if new. NULL once there are too many. */
json_t *shards_entry(struct reading *reading, const char *name, size_t length, json_t *(*initial)(void));
/* Notes that the shard is at least that long. False once there are too many. */
bool shards_note_size(struct reading *reading, const char *name, size_t length, uint64_t size);
