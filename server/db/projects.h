/* Queries on projects. */
#pragma once

#include "common/caller.h"
#include "server/db/db.h"
#include "server/model/registry.h"

struct rows;

/* `TEXTS` is one of these two. */
#define WITH_TEXTS(t) "true, " t ".config, " t ".notes"
#define WITHOUT_TEXTS(t) "false, NULL::json, NULL::text"
#define SETTINGS_COLUMNS(t, TEXTS)                                                                                     \
    TEXTS(t) ", " t ".status, " t ".best, " t ".keep, " t ".allow_nan, " t ".stall_after_s"
/* What db_read_project reads, from `projects p`. */
#define PROJECT_COLUMNS(TEXTS)                                                                                         \
    "p.id, p.name, " SETTINGS_COLUMNS(                                                                                 \
        "p", TEXTS) ", coalesce(p.quota_bytes, -1), coalesce(p.quota_ceiling_bytes, -1), p.created_at,"                \
                    " p.protected_tags, p.deleted_at"

void db_read_settings(struct rows *rows, struct run_settings *out);
void db_read_project(struct rows *rows, struct project *out);

MUST_CHECK enum rc db_project_exists(struct sql *sql, const char *name, bool *out, struct err *err);
/* `out->id` is 0 if there is none. */
MUST_CHECK enum rc db_project_find(struct sql *sql, const struct permit *permit, struct project *out, struct err *err);
/* Loads the project again, and keeps other lockers waiting until the transaction ends. Runs can still be added. */
MUST_CHECK enum rc db_project_lock(struct sql *sql, struct project *project, struct err *err);
/* Loads it again, with its config and notes. */
MUST_CHECK enum rc db_project_load_texts(struct sql *sql, struct project *project, struct err *err);
/* Does nothing if it exists. */
MUST_CHECK enum rc db_project_create(struct sql *sql, const struct permit *permit, struct err *err);
/* Sets the config and the notes only if they were loaded. */
MUST_CHECK enum rc db_project_update(struct sql *sql, const struct project *project, struct err *err);
/* Marks it as deleted, unless it has a run that is not in the trash. Until the transaction ends, no run can be added.
 */
MUST_CHECK enum rc db_project_delete(struct sql *sql, int64_t id, bool *out_deleted, struct err *err);
MUST_CHECK enum rc db_project_restore(struct sql *sql, int64_t id, struct err *err);
/* Removes a deleted project that has no runs at all, and ends its hold on blobs. */
MUST_CHECK enum rc db_project_remove(struct sql *sql, int64_t id, const char *owner, struct err *err);
/* The names of its runs: those in the trash, or the others. */
MUST_CHECK enum rc db_project_runs(struct sql *sql, int64_t id, bool trashed, struct strings *out, struct err *err);
/* Those that are not deleted, by name, after `after`. */
MUST_CHECK enum rc db_projects_page(struct sql *sql, const char *after, int64_t limit, struct project **out,
                                    size_t *out_count, struct err *err);
/* The id and name of each. */
MUST_CHECK enum rc db_project_names(struct sql *sql, struct project **out, size_t *out_count, struct err *err);
MUST_CHECK enum rc db_projects_total(struct sql *sql, const int64_t *ids, size_t count, struct project_totals *out,
                                     struct err *err);
