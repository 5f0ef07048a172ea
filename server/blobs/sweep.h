/* Sweepers: how the layers above let go of blobs. Each GC pass calls them first, and then collects what they let go.
 * None is called while GC is off. On one server they run one at a time; other servers run theirs at the same time. */
#pragma once

#include "server/blobs/blobs.h"

struct sweep {
    struct sql sql; /* outside any transaction */
    bool dry_run;   /* count, and change nothing */
    /* Past 0, an upload is about to be refused for lack of this many bytes: let go of what may go early. */
    uint64_t short_bytes;
    json_t *report;
};

typedef enum rc sweeper_fn(void *context, struct sweep *sweep, struct err *err);

/* Call before the server starts. A sweeper that fails is reported, and the pass goes on. */
void blobs_add_sweeper(struct blobs *blobs, sweeper_fn *sweeper, void *context);
/* Adds to the report's member of that name. */
void sweep_count(struct sweep *sweep, const char *name, int64_t amount);
