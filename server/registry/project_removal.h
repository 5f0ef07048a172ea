/* Deleting a project, bringing it back, and freeing its name. All need its admin.
 *
 * A deleted project keeps its row, and so its name and its trash. A job that still runs can then not start it afresh,
 * and a reader is not handed the Hub's model of the same name. */
#pragma once

#include "server/registry/registry.h"

struct project_removal {
    bool force;        /* its runs go to the trash */
    bool release_name; /* the name is free for a new project, or for the Hub's owner of that name */
};

MUST_CHECK enum rc project_delete(struct call *call, const char *name, struct project_removal removal,
                                  int64_t *out_trashed_runs, struct err *err);
/* Its runs stay in the trash. */
MUST_CHECK enum rc project_restore(struct call *call, const char *name, struct err *err);
