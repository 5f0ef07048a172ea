/* What slimming makes of a checkpoint's files: which stay, which go, and the new files that take over from a split one.
 * Planning reads the structure of a file that is split, and no tensor. */
#pragma once

#include "server/blobs/blobs.h"
#include "server/layouts/division.h"
#include "server/model/registry.h"

enum {
    SLIM_MAX_NEW_FILES = 3
};

struct new_file {
    const char *path;
    struct source *source;
};

/* The arena owns all of it. */
struct slim_plan {
    const char *why_whole; /* if set, the rest means nothing */
    struct files kept;
    struct strings dropped;
    struct new_file new_files[SLIM_MAX_NEW_FILES];
    size_t new_count;
    uint64_t saving;
    const char *weights_key;  /* where the split file had what is now SLIM_WEIGHTS_PATH; NULL if that is not made */
    const char *weights_etag; /* of the weights as they were exported until now; NULL if they could not be */
};

/* `files` need their reports. The first goes by those alone, and may be given newer ones than are stored. The
 * second needs the stored ones, which decide what the weights are. */
struct division export_divide(struct arena *arena, const struct files *files);
MUST_CHECK enum rc export_plan_slim(struct blobs *blobs, struct arena *arena, const struct files *files,
                                    struct division division, struct slim_plan *out, struct err *err);
