/* Queries on attempts. Writes need the run's lock. */
#pragma once

#include "server/db/db.h"
#include "server/model/registry.h"

/* `name` NULL is the job's: the newest, passing over side processes and looks if there is any other. `out->id` is 0 if
 * there is none. */
MUST_CHECK enum rc db_attempt_find(struct sql *sql, int64_t run_id, const char *name, struct attempt *out,
                                   struct err *err);
/* Oldest first. `attempt_id` 0 gives all. */
MUST_CHECK enum rc db_attempts_after(struct sql *sql, int64_t run_id, int64_t attempt_id, struct attempts *out,
                                     struct err *err);
/* Whether the newest attempt opened by PUT had nothing to resume, and the run has no restored, replaced or extra
 * checkpoint. */
MUST_CHECK enum rc db_attempts_began_afresh(struct sql *sql, int64_t run_id, bool *out, struct err *err);
/* An id that is later than any drawn before, on any server. */
MUST_CHECK enum rc db_attempt_draw_id(struct sql *sql, int64_t *out, struct err *err);
MUST_CHECK enum rc db_attempt_create(struct sql *sql, int64_t run_id, int64_t id, const char *name, struct attempt *out,
                                     struct err *err);
/* Settles where it resumes, and stores its `resume_ref`, `took_over` and `rewind`. `resume->pk` is 0 for a fresh start.
 */
MUST_CHECK enum rc db_attempt_declare(struct sql *sql, const struct attempt *attempt, const struct launch *launch,
                                      const struct checkpoint *resume, struct err *err);
/* Stores `saved`, `leads`, `beside_id` and `ended`. */
MUST_CHECK enum rc db_attempt_update(struct sql *sql, const struct attempt *attempt, struct err *err);
MUST_CHECK enum rc db_attempt_has_draft(struct sql *sql, int64_t attempt_id, bool *out, struct err *err);

/* The ids, ascending, of attempts that have turned out to be looks and have not given back yet. Such a one had no
 * `from` and has not saved; an attempt before it has saved or sent a heartbeat meanwhile; and it is over. That is so
 * once it has ended or is lost, once it is followed if it sends no heartbeats, and in any case if `restarting`. */
MUST_CHECK enum rc db_attempts_find_looks(struct sql *sql, int64_t run_id, bool restarting, const int64_t **out,
                                          size_t *out_count, struct err *err);
MUST_CHECK enum rc db_attempts_give_back(struct sql *sql, const int64_t *ids, size_t count, struct err *err);
