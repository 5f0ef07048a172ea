/* Queries on runs. */
#pragma once

#include "server/db/db.h"
#include "server/db/model.h"

/* `out->id` is 0 if there is none, and `out->project.id` too if the project is absent. */
MUST_CHECK enum rc db_run_find(struct sql *sql, const char *project, const char *name, struct run *out,
                               struct err *err);
/* Takes the run's lock until the transaction ends. `out->id` is 0 if there is none. */
MUST_CHECK enum rc db_run_lock(struct sql *sql, const char *project, const char *name, struct run *out,
                               struct err *err);
/* Does nothing if it exists. */
MUST_CHECK enum rc db_run_create(struct sql *sql, int64_t project_id, const char *name, struct err *err);
MUST_CHECK enum rc db_run_update(struct sql *sql, int64_t run_id, const struct run_settings *own, struct err *err);
MUST_CHECK enum rc db_run_touch(struct sql *sql, int64_t run_id, struct err *err);

MUST_CHECK enum rc db_runs_page(struct sql *sql, const struct run_listing *listing, struct run_summary **out,
                                size_t *out_count, struct err *err);
MUST_CHECK enum rc db_runs_by_id(struct sql *sql, const int64_t *ids, size_t count, struct run_summary **out,
                                 size_t *out_count, struct err *err);
