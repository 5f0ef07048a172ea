/* Queries on what has been reported and is still so, by which one fault makes one event. A run with no name stands for
 * its project. */
#pragma once

#include "server/db/db.h"
#include "server/model/registry.h"

/* `*out_new` is false if the topic has this subject already. */
MUST_CHECK enum rc db_alert_raise(struct sql *sql, const struct run *run, const char *topic, const char *subject,
                                  bool *out_new, struct err *err);
/* Forgets the topics that start with one of these. The project's go too, once they are an hour old: they may stand for
 * the trouble of another of its runs. */
MUST_CHECK enum rc db_alerts_clear(struct sql *sql, const struct run *run, const struct strings *starts,
                                   struct err *err);

/* A number that changes whenever a blob is marked as damaged. */
MUST_CHECK enum rc db_damage_mark(struct sql *sql, int64_t *out, struct err *err);
/* Runs outside the trash with a complete checkpoint whose damage is newer than their last report of any. */
MUST_CHECK enum rc db_runs_newly_damaged(struct sql *sql, struct run_names *out, struct err *err);
/* The pks of those checkpoints in one run, last first. Notes that they are reported. */
MUST_CHECK enum rc db_damage_take(struct sql *sql, const struct run *run, const int64_t **out, size_t *out_count,
                                  struct err *err);
