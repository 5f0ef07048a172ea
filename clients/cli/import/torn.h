/* Tells a torn checkpoint from a whole one by what is on disk, before any of it is sent.
 *
 * The server finds damage inside files. It cannot know that a rank is missing where no file records how many there
 * were; the checkpoints before and after can. They are compared by shape: the number of files of each name, with the
 * digits taken out, such as {"prank_#_optimizer.pt": 2, "meta.json": 1}. */
#pragma once

#include "clients/cli/import/survey.h"

struct neighbours {
    const json_t *before; /* the shape of the last whole one, or NULL */
    const json_t *after[2];
    int64_t ranks; /* if not 0, the number of ranks, whatever the neighbours have */
};

json_t *torn_shape(struct arena *arena, const struct local_files *files);
/* Each gives the reason, or NULL if nothing is amiss. */
const char *torn_by_itself(struct arena *arena, const struct candidate *candidate);
const char *torn_beside(struct arena *arena, const struct candidate *candidate, const struct neighbours *neighbours);
