/* Lineage: where a checkpoint came from.
 *
 * A promoted or released checkpoint has a source, and any other has its run's parent. Each keeps a copy of the links
 * behind it, so a lineage outlives the checkpoints, runs and projects in it. */
#pragma once

#include "server/model/links.h"
#include "server/registry/registry.h"

/* What a new checkpoint is made of. */
struct origin {
    const struct checkpoint *checkpoint;
    struct ancestry ancestry;
};

/* The link to `checkpoint` and all that lies behind it, for a descendant to keep. */
MUST_CHECK enum rc lineage_copy(struct call *call, const char *relation, const struct checkpoint *checkpoint,
                                struct ancestry *out, struct err *err);
/* Borrows `source`. */
MUST_CHECK enum rc lineage_origin(struct call *call, const struct checkpoint *source, struct origin *out,
                                  struct err *err);

/* The checkpoint and its ancestors, as the API lists them. It ends at the first that the caller may not read, since
 * even the number of the others would tell of that project. The arena owns the array. */
MUST_CHECK enum rc lineage_list(struct call *call, const struct checkpoint *checkpoint, json_t **out, struct err *err);
