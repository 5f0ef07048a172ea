/* Queries on runs. */
#pragma once

#include "common/caller.h"
#include "server/db/db.h"
#include "server/model/registry.h"

/* For the query files, given a listing's `trashed` as $3 and `search` as $4. The last two are conditions on `runs r`.
 */
#define RUNS_FOUND "SELECT run_id FROM run_texts WHERE strpos(folded, lower($4)) > 0"
#define RUN_HAS_LISTED_STATE "(r.trashed_at IS NOT NULL) = $3"
#define RUN_IS_LISTED RUN_HAS_LISTED_STATE " AND ($4::text IS NULL OR r.id = ANY (ARRAY(" RUNS_FOUND ")))"
/* A condition on the nearest `project_id`, given `all_projects` as $1 and `project_ids` as $2. */
const char *db_in_listed_projects(const struct run_listing *listing);

/* For the query files: the statement for db_run_names, from one that selects ids. */
#define NAMES_OF_RUNS(ids)                                                                                             \
    "SELECT p.name, r.name FROM runs r JOIN projects p ON p.id = r.project_id WHERE r.id IN (" ids ")"
struct args;
MUST_CHECK enum rc db_run_names(struct sql *sql, const char *text, struct args args, struct run_names *out,
                                struct err *err);

/* `out->id` is 0 if there is none, and `out->project.id` too if the project is absent. This and the next also find a
 * run by a former name. */
MUST_CHECK enum rc db_run_find(struct sql *sql, const struct permit *permit, const char *name, struct run *out,
                               struct err *err);
/* Takes the run's lock until the transaction ends. `out->id` is 0 if there is none. */
MUST_CHECK enum rc db_run_lock(struct sql *sql, const struct permit *permit, const char *name, struct run *out,
                               struct err *err);
/* Does nothing if it exists. */
MUST_CHECK enum rc db_run_create(struct sql *sql, int64_t project_id, const char *name, struct err *err);
/* The name must be free. A trigger keeps the old one, and moves the run's events along. */
MUST_CHECK enum rc db_run_rename(struct sql *sql, int64_t run_id, const char *name, struct err *err);
/* With its config and notes. The run must exist. */
MUST_CHECK enum rc db_run_own_settings(struct sql *sql, int64_t run_id, struct run_settings *out, struct err *err);
/* Sets the config and the notes only if they were loaded. */
MUST_CHECK enum rc db_run_update(struct sql *sql, int64_t run_id, const struct run_settings *own, struct err *err);
MUST_CHECK enum rc db_run_touch(struct sql *sql, int64_t run_id, struct err *err);

MUST_CHECK enum rc db_runs_page(struct sql *sql, const struct run_listing *listing, struct run_summary **out,
                                size_t *out_count, struct err *err);
MUST_CHECK enum rc db_runs_by_id(struct sql *sql, const int64_t *ids, size_t count, struct run_summary **out,
                                 size_t *out_count, struct err *err);

/* Those in which what is live was last worked out by an earlier release, or before a rebuild. */
MUST_CHECK enum rc db_runs_unsettled(struct sql *sql, struct run_names *out, struct err *err);
MUST_CHECK enum rc db_run_mark_settled(struct sql *sql, int64_t run_id, struct err *err);
