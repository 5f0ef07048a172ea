/* Queries on the version numbers of a run. Writes need the run's lock. */
#pragma once

#include "server/db/db.h"

/* What a run's past says about making it versioned, or about undoing that. */
struct run_past {
    bool is_empty;       /* it has no attempt, and so no checkpoint or point */
    const char *job;     /* an attempt that was opened, has sent a heartbeat or has a draft; or NULL */
    int64_t shared_step; /* one that has two checkpoints, or -1 */
    bool gave_versions;  /* or has a branch, or a push under way */
};

MUST_CHECK enum rc db_run_past(struct sql *sql, int64_t run_id, struct run_past *out, struct err *err);
/* Its versions will follow its highest step. */
MUST_CHECK enum rc db_run_set_versioned(struct sql *sql, int64_t run_id, bool versioned, struct err *err);
MUST_CHECK enum rc db_run_take_version(struct sql *sql, int64_t run_id, int64_t *out, struct err *err);
