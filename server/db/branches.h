/* Queries on branches. Writes need the run's lock. */
#pragma once

#include "server/db/db.h"
#include "server/model/pushes.h"

/* By name. */
MUST_CHECK enum rc db_branches_all(struct sql *sql, int64_t run_id, struct branches *out, struct err *err);
MUST_CHECK enum rc db_branch_find(struct sql *sql, int64_t run_id, const char *name, struct branch *out,
                                  struct err *err);
MUST_CHECK enum rc db_branch_set(struct sql *sql, int64_t run_id, struct branch branch, struct err *err);
MUST_CHECK enum rc db_branch_remove(struct sql *sql, int64_t run_id, const char *name, struct err *err);
/* Moves every branch that is on one id to another. */
MUST_CHECK enum rc db_branches_move(struct sql *sql, int64_t run_id, const char *from_id, const char *to_id,
                                    struct err *err);
/* The names of those that are on this id. */
MUST_CHECK enum rc db_branches_on(struct sql *sql, int64_t run_id, const char *id, struct strings *out,
                                  struct err *err);
