/* Which part of a checkpoint is weights and which is the optimizer's, and what slimming may do with each file.
 * A pure function of the files' names and reports. */
#pragma once

#include "server/layouts/layouts.h"

/* What a file is split into. */
#define SLIM_WEIGHTS_PATH "model.safetensors"
#define SLIM_TENSORS_PATH "other_tensors.safetensors"
#define SLIM_VALUES_PATH "values.json"

enum file_fate {
    FATE_STAYS,
    FATE_DROPPED, /* it is known to hold only the state of an optimizer, a scheduler, an RNG or a loader */
    FATE_SPLIT,   /* a torch file or a DCP's metadata, with an optimizer among other things */
    FATE_SHARD,   /* of the metadata that is split */
};

/* The bytes of a file that are neither count as "other". */
struct file_share {
    uint64_t weights;
    uint64_t optimizer;
    enum file_fate fate;
};

struct division {
    struct file_share *shares; /* by file */
    const char *why_whole;     /* NULL if it may be slimmed. Otherwise every file stays */
    uint64_t saving;           /* about how much smaller slimming makes it */
    size_t split;              /* the index of the one file that is split, or the number of files */
};

/* `files` are sorted by path. Only the bytes of a file that is to be split can tell whether that is safe. */
struct division layouts_divide(struct arena *arena, const struct layout_file *files, size_t count);
/* Whether a release made this report that did not look for an optimizer, or gave up sooner. Such a file stays. */
bool layouts_needs_reading(const json_t *report);
