/* What a checkpoint's files amount to, by their names and their reports (server/formats/formats.h). Pure functions:
 * no byte of a file is read here. */
#pragma once

#include "common/json.h"

struct layout_file {
    const char *path; /* NULL for bytes that have no name yet */
    uint64_t size;
    const char *report; /* JSON text; NULL if the file is stored unchecked */
};

/* RC_DAMAGED_FILE if the file is provably broken, or is empty or all zero under a checkpoint's extension. */
MUST_CHECK enum rc layouts_judge_file(const struct layout_file *file, struct err *err);

struct layout_set {
    bool nan;
    json_t *found; /* step, metrics, config, parameters, warnings; NULL if nothing was. The caller owns it */
};

/* Judges the files, sorted by path in byte order, as one checkpoint: RC_INCOMPLETE_CHECKPOINT if a shard that a
 * `.metadata` or `*.index.json` names is missing or does not fit. */
MUST_CHECK enum rc layouts_judge_set(const struct layout_file *files, size_t count, struct layout_set *out,
                                     struct err *err);

/* The path that a shard's `name` means in the list at the path `from`. The caller frees it. */
char *layouts_path_beside(const char *from, const char *name);
