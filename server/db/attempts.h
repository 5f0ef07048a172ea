/* Queries on attempts. Writes need the run's lock. */
#pragma once

#include "server/db/db.h"
#include "server/model/registry.h"

/* `name` NULL is the newest. `out->id` is 0 if there is none. */
MUST_CHECK enum rc db_attempt_find(struct sql *sql, int64_t run_id, const char *name, struct attempt *out,
                                   struct err *err);
/* The newest of the later attempts that have saved. */
MUST_CHECK enum rc db_attempt_saved_after(struct sql *sql, int64_t run_id, int64_t attempt_id, struct attempt *out,
                                          struct err *err);
/* Whether the newest attempt opened by PUT had nothing to resume, and the run has no restored or replaced checkpoint.
 */
MUST_CHECK enum rc db_attempts_began_afresh(struct sql *sql, int64_t run_id, bool *out, struct err *err);
MUST_CHECK enum rc db_attempts_all(struct sql *sql, int64_t run_id, struct attempt **out, size_t *out_count,
                                   struct err *err);
/* An id that is later than any drawn before, on any node. */
MUST_CHECK enum rc db_attempt_draw_id(struct sql *sql, int64_t *out, struct err *err);
MUST_CHECK enum rc db_attempt_create(struct sql *sql, int64_t run_id, int64_t id, const char *name, struct attempt *out,
                                     struct err *err);
/* Settles where it resumes; `resume->pk` is 0 for a fresh start. */
MUST_CHECK enum rc db_attempt_declare(struct sql *sql, int64_t attempt_id, const char *from,
                                      const struct checkpoint *resume, struct err *err);
MUST_CHECK enum rc db_attempt_mark_saved(struct sql *sql, int64_t attempt_id, struct err *err);
MUST_CHECK enum rc db_attempt_has_draft(struct sql *sql, int64_t attempt_id, bool *out, struct err *err);
/* Whether a later attempt resumed from before this place. */
MUST_CHECK enum rc db_place_is_abandoned(struct sql *sql, int64_t run_id, int64_t attempt_id, int64_t step, bool *out,
                                         struct err *err);
