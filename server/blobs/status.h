/* The state of the stored bytes, for an operator. */
#pragma once

#include "server/blobs/blobs.h"

/* Sets the gauges that an operator alerts on. One that cannot be read keeps its last value. */
void blobs_measure(struct blobs *blobs);
/* The schema `Status`; the arena owns it. A store that is away is part of the answer, not a failure. */
MUST_CHECK enum rc blobs_status(struct blobs *blobs, struct arena *arena, json_t **out, struct err *err);
