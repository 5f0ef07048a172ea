/* Garbage collection. It runs beside uploads and reads, on any number of nodes at once. */
#pragma once

#include "server/blobs/blobs.h"

struct gc_options {
    bool dry_run;
    bool list_store; /* also look for objects that the database has no record of */
};

/* One pass. The report lives in the arena. While GC is off, it says why and nothing is removed. */
MUST_CHECK enum rc gc_run(struct blobs *blobs, struct arena *arena, const struct gc_options *options,
                          json_t **out_report, struct err *err);
/* A pass for a disk that is full: only promises protect unreferenced bytes. `short_bytes` is for the sweepers. */
MUST_CHECK enum rc gc_make_room(struct blobs *blobs, uint64_t short_bytes, struct err *err);
/* Asks for a pass in the background; and, for whoever runs those, tells once whether one was asked for. */
void gc_request(struct blobs *blobs);
bool gc_take_request(struct blobs *blobs);
