/* The state of the stored bytes, for an operator. */
#pragma once

#include "server/blobs/blobs.h"
#include "server/db/damage.h"

/* Sets the gauges that an operator alerts on. One that cannot be read keeps its last value. */
void blobs_measure(struct blobs *blobs);
/* The schema `Status`; the arena owns it. A store that is away is part of the answer, not a failure. */
MUST_CHECK enum rc blobs_status(struct blobs *blobs, struct arena *arena, json_t **out, struct err *err);
/* A page of the damaged files of all projects. `after` is all zero for the first. */
MUST_CHECK enum rc blobs_list_damage(struct blobs *blobs, struct arena *arena, const struct damaged_file *after,
                                     int64_t limit, struct damaged_files *out, struct err *err);
