/* Queries on heartbeats. Migration 0014 says what an attempt's activity is, and whose is the run's. */
#pragma once

#include "server/db/db.h"
#include "server/model/registry.h"

/* Needs no lock, and does not wait for the disk. `*out_known` is false if the attempt has ended or has no row. */
MUST_CHECK enum rc db_heartbeat_renew(struct sql *sql, int64_t attempt_id, int64_t lost_after_ms, bool *out_known,
                                      struct err *err);
/* Gives the attempts that were not lost at the last look at least this long from now. Needs no lock. */
MUST_CHECK enum rc db_heartbeats_extend(struct sql *sql, int64_t lost_after_ms, struct err *err);

/* These four need the run's lock. The first is for a first heartbeat, a last one, or one that revives. */
MUST_CHECK enum rc db_heartbeat_put(struct sql *sql, int64_t run_id, const struct attempt *attempt,
                                    int64_t lost_after_ms, struct err *err);
MUST_CHECK enum rc db_heartbeat_note_step(struct sql *sql, int64_t attempt_id, int64_t step, struct err *err);
MUST_CHECK enum rc db_heartbeats_drop_before(struct sql *sql, int64_t run_id, int64_t attempt_id, struct err *err);
/* Notes the present activity of the run's attempts, and gives those for which it is news. */
MUST_CHECK enum rc db_heartbeats_note(struct sql *sql, int64_t run_id, const int64_t **out, size_t *out_count,
                                      struct err *err);
/* The runs in which that would find any. */
MUST_CHECK enum rc db_runs_with_news(struct sql *sql, struct run_names *out, struct err *err);

/* The attempt whose activity is the run's. */
MUST_CHECK enum rc db_job_of_run(struct sql *sql, int64_t run_id, struct job *out, struct err *err);
/* Newest first, without `attempt_id`. */
MUST_CHECK enum rc db_jobs_alive(struct sql *sql, int64_t run_id, int64_t attempt_id, const struct launch *launch,
                                 struct live_jobs *out, struct err *err);
/* `out[i]` is how many runs outside the trash have `activities[i]`. */
MUST_CHECK enum rc db_runs_count_activity(struct sql *sql, const struct strings *activities, const int64_t **out,
                                          struct err *err);
