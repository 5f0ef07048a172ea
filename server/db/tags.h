/* Queries on tags. Writes need the run's lock. */
#pragma once

#include "server/db/db.h"
#include "server/model/registry.h"

/* By name; those on trashed checkpoints are left out. */
MUST_CHECK enum rc db_tags_all(struct sql *sql, int64_t run_id, struct tag **out, size_t *out_count, struct err *err);
MUST_CHECK enum rc db_tag_set(struct sql *sql, int64_t run_id, const char *name, int64_t pk, struct err *err);
MUST_CHECK enum rc db_tag_remove(struct sql *sql, int64_t run_id, const char *name, struct err *err);
