/* The `.metadata` of a distributed checkpoint: which shards it needs, and where each tensor's chunks are. */
#pragma once

#include "server/formats/reading.h"

bool dcp_starts_metadata(struct reading *reading);
/* The report gets `shards`, from file name to size (0 if not known). The tensors get their chunks. */
void read_dcp_metadata(struct reading *reading);

/* The entry of that name in the report's `shards`, made by `initial` if new. NULL once there are too many. */
json_t *shards_entry(struct reading *reading, const char *name, size_t length, json_t *(*initial)(void));
