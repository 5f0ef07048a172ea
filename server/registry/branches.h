/* The branches of a versioned run. `main` is its newest version. Any other names a checkpoint, and its own commits are
 * extras, so they take no number and leave `main` alone. A branch and a tag never share a name. */
#pragma once

#include "server/model/pushes.h"
#include "server/registry/refs.h"

/* The id of the empty commit that a versioned run begins with. No checkpoint has it. */
const char *run_empty_commit(struct arena *arena, const struct run *run);
/* ref_resolve_in for a revision of the Hub. For the empty commit, `out` has that id, and its pk is 0. */
MUST_CHECK enum rc revision_resolve(struct call *call, const struct run *run, const char *revision,
                                    struct checkpoint *out, struct err *err);
/* The branch that a commit to this revision goes to, if the caller may move it. It need not exist yet. */
MUST_CHECK enum rc branch_check_writable(struct call *call, const struct run *run, const char *revision,
                                         const char **out, struct err *err);
/* As revision_resolve gives it. A branch that does not exist yet starts from `main`. */
MUST_CHECK enum rc branch_head(struct call *call, const struct run *run, const char *branch, struct checkpoint *out,
                               struct err *err);
/* Those besides `main`. */
MUST_CHECK enum rc branches_list(struct call *call, const struct run *run, struct branches *out, struct err *err);

/* RC_CONFLICT if it exists. */
MUST_CHECK enum rc branch_create(struct call *call, struct run_name name, const char *branch, const char *start,
                                 struct err *err);
MUST_CHECK enum rc branch_delete(struct call *call, struct run_name name, const char *branch, struct err *err);

/* These two are for use inside run_write. */
MUST_CHECK enum rc branch_move(struct call *call, const struct run *run, const char *branch,
                               const struct checkpoint *head, struct err *err);
/* Its own commits go to the trash, back to the first that something else names. `*out_existed` may be NULL. */
MUST_CHECK enum rc branch_remove(struct call *call, const struct run *run, const char *branch, bool *out_existed,
                                 struct err *err);
