/* Projects: their settings, quota, leaderboard and record of events. */
#pragma once

#include "server/registry/registry.h"

/* The permission check. Refuses a caller without `role` in the project, whether or not it exists, and a bad name. */
MUST_CHECK enum rc project_permit(struct call *call, const char *name, enum scope role, const struct permit **out,
                                  struct err *err);
/* Needs no role: it is for telling a project from a Hub namespace. Do not pass the answer on to one who has none. */
MUST_CHECK enum rc project_exists(struct call *call, const char *name, bool *out, struct err *err);
/* Sets RC_NO_PROJECT. */
MUST_CHECK enum rc project_refuse_absent(const char *name, struct err *err);
/* RC_PROJECT_DELETED if it is. */
MUST_CHECK enum rc project_check_alive(const struct project *project, struct err *err);
/* `out->id` is 0 if there is none. With the eval or the write role, a deleted one is refused. */
MUST_CHECK enum rc project_find(struct call *call, const char *name, enum scope role, struct project *out,
                                struct err *err);
/* RC_NO_PROJECT if there is none; the second also if it is deleted. */
MUST_CHECK enum rc project_get_even_deleted(struct call *call, const char *name, enum scope role, struct project *out,
                                            struct err *err);
MUST_CHECK enum rc project_get(struct call *call, const char *name, enum scope role, struct project *out,
                               struct err *err);
/* Inside a transaction: finds or creates it. */
MUST_CHECK enum rc project_ensure(struct call *call, const struct permit *permit, struct project *out, struct err *err);
/* RC_OK if the caller may create a project of this name. */
MUST_CHECK enum rc project_check_new(struct call *call, const char *name, struct err *err);
/* Sets the members of `changes` (settings.h, `quota_bytes` and `protected_tags`), creating the project if need be. Its
 * member `if` holds preconditions. */
MUST_CHECK enum rc project_patch(struct call *call, const char *name, json_t *changes, struct err *err);

/* Up to `limit` projects that the caller may read, by name, after `after` (NULL: from the start). */
MUST_CHECK enum rc projects_list(struct call *call, const char *after, size_t limit, struct project **out,
                                 size_t *out_count, struct err *err);

/* `out[i]` is for `projects[i]`. Trashed runs and checkpoints do not count. */
MUST_CHECK enum rc projects_total(struct call *call, const struct project *projects, size_t count,
                                  struct project_totals *out, struct err *err);
/* Loads it again, with its config and notes. */
MUST_CHECK enum rc project_load_texts(struct call *call, struct project *project, struct err *err);
/* What counts against its quota: the distinct bytes that it has, in the trash and in drafts too. */
MUST_CHECK enum rc project_used_bytes(struct call *call, const struct project *project, uint64_t *out, struct err *err);

/* The project's candidates for `best`, best first, after (`after_value`, `after_pk`); 0 is from the start.
 * Sets `rule->metric` if it was NULL. */
MUST_CHECK enum rc project_best(struct call *call, const struct project *project, struct best_rule *rule,
                                double after_value, int64_t after_pk, int64_t limit, struct checkpoints *out,
                                struct err *err);

MUST_CHECK enum rc project_events(struct call *call, const char *name, const struct event_listing *listing,
                                  struct event **out, size_t *out_count, struct err *err);
