/* Garbage collection. It runs beside uploads and reads, on any number of servers at once. */
#pragma once

#include "common/text.h"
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

/* GC for a few blobs, without a pass or a grace. Order: gc_off_reason; a release, in the transaction that removes the
 * references; gc_remove_dead, after the commit. If that last step is missed, the next pass does it. */
struct released {
    uint64_t owned_bytes;  /* that the owner no longer has */
    uint64_t stored_bytes; /* that nobody has any more */
    struct strings keys;   /* of those, dead now */
};

/* `*out` is NULL while GC is on. */
MUST_CHECK enum rc gc_off_reason(struct blobs *blobs, struct arena *arena, const char **out, struct err *err);
/* Ends the owner's claim on each of these blobs that it does not refer to, unless it is promised or held. */
MUST_CHECK enum rc gc_release(const struct blobs *blobs, struct sql *sql, const char *owner, const int64_t *ids,
                              size_t count, struct released *out, struct err *err);
/* Removes those dead keys from the store, or all for NULL. `*out_paused`: some may have to wait for a backup's end. */
MUST_CHECK enum rc gc_remove_dead(struct blobs *blobs, const struct strings *only, bool *out_paused, struct err *err);
