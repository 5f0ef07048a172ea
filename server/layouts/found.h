/* Merges what the reports of a checkpoint's files found into the one object that is kept as `meta.found`. */
#pragma once

#include "common/json.h"

struct found;

/* Lives in the arena. */
struct found *found_new(struct arena *arena, size_t file_count);
/* Once for each file. `path` must outlive the arena; `report` is NULL for a file that was stored unchecked. */
void found_add(struct found *found, const char *path, json_t *report);
/* Adds a warning that starts with the path. */
void found_warn(struct found *found, const char *path, const char *text);
/* The caller owns the result. NULL if no file was recognised and there is nothing to warn of. */
json_t *found_finish(struct found *found);
