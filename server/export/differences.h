/* What differs between the files, configs and metrics of two checkpoints. Each call returns a new JSON array, whose
 * items have a `status` of "added", "removed" or "changed", as seen from `theirs` to `ours`. */
#pragma once

#include "server/model/registry.h"

/* By path. */
json_t *differences_of_files(const struct files *ours, const struct files *theirs);
/* By name. */
json_t *differences_of_metrics(const struct metrics *ours, const struct metrics *theirs);
/* By dotted key; a list is one value. NULL is an empty config. Sets `*cut` if there was more than a reply can hold, and
 * otherwise leaves it alone. */
json_t *differences_of_configs(const json_t *ours, const json_t *theirs, bool *cut);
