/* Finding and listing runs, and the transaction in which every write below a run happens. */
#pragma once

#include "server/registry/registry.h"

MUST_CHECK enum rc run_check_name(struct run_name name, struct err *err);
/* "/v1/runs/PROJECT/RUN", for hints. */
const char *run_path(struct arena *arena, const struct run *run);
/* Sets RC_NO_RUN. */
enum rc run_absent(struct run_name name, struct err *err);
/* RC_RUN_RENAMED if it was found by a former name. */
MUST_CHECK enum rc run_check_present_name(const struct run *run, struct err *err);
/* RC_RUN_VERSIONED unless jobs may write to it. */
MUST_CHECK enum rc run_check_trains(const struct run *run, struct err *err);

/* Replaces a former name by the present one. Leaves any other alone, and NULL too. */
MUST_CHECK enum rc run_present_name(struct call *call, const char *project, const char **name, struct err *err);
/* Finds it by a former name too. `out->id` is 0 if there is no such run; `out->project` is then still filled in if the
 * project exists. A trashed run is RC_RUN_TRASHED. */
MUST_CHECK enum rc run_find(struct call *call, struct run_name name, enum scope role, struct run *out, struct err *err);
/* Like run_find, but an absent run is RC_NO_RUN. */
MUST_CHECK enum rc run_get(struct call *call, struct run_name name, enum scope role, struct run *out, struct err *err);

enum run_access {
    RUN_CREATE,       /* makes the project and the run if need be */
    RUN_EXISTING,     /* RC_NO_RUN if it is absent */
    RUN_EVEN_TRASHED, /* like RUN_EXISTING, without RC_RUN_TRASHED */
};

/* May run more than once, like any transaction's work. */
typedef enum rc run_work_fn(struct call *call, const struct run *run, void *context, struct err *err);

/* Runs `work` in a transaction that holds the run's lock, if the caller has `role` in its project. Returns once that
 * is durable. */
MUST_CHECK enum rc run_write(struct call *call, struct run_name name, enum scope role, enum run_access access,
                             run_work_fn *work, void *context, struct err *err);
/* For the server's own chores: run_write on each of these that still exists, in the trash or not. */
MUST_CHECK enum rc runs_write_each(struct registry *registry, struct run_names names, run_work_fn *work, void *context,
                                   struct err *err);
/* Inside run_write: notes that the run is active. */
MUST_CHECK enum rc run_touch(struct call *call, const struct run *run, struct err *err);

/* For the lists of this folder: narrows `listing` to its `project`, or to those that the caller may read. */
MUST_CHECK enum rc runs_narrow(struct call *call, struct run_listing *listing, struct err *err);
MUST_CHECK enum rc runs_list(struct call *call, const struct run_listing *listing, struct run_summary **out,
                             size_t *out_count, struct err *err);
/* The summaries of these runs, in this order; those that are gone or that the caller may not read are left out. */
MUST_CHECK enum rc runs_summarise(struct call *call, const int64_t *ids, size_t count, struct run_summary **out,
                                  size_t *out_count, struct err *err);
