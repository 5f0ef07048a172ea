/* The settings of runs and projects: config, notes, status, best, keep, allow_nan and stall_after_s. */
#pragma once

#include "server/registry/registry.h"
#include "server/registry/retention.h"

/* Checks `changes` and lays it over `settings`; a null member unsets one. `quota_bytes` is a field only where the
 * pointer is not NULL. */
MUST_CHECK enum rc settings_apply(struct arena *arena, const json_t *changes, struct run_settings *settings,
                                  int64_t *quota_bytes, struct err *err);

/* The `best` setting, with `metric` and `mode` in its place where they are not NULL. */
MUST_CHECK enum rc settings_best(struct arena *arena, const struct run_settings *settings, const char *metric,
                                 const char *mode, struct best_rule *out, struct err *err);
/* The metrics that `rule` means, to be tried in order. */
struct strings best_rule_metrics(const struct best_rule *rule);

MUST_CHECK enum rc settings_keep(struct arena *arena, const struct run_settings *settings, struct keep_policy *out,
                                 struct err *err);
/* Whether the changes concern the config or the notes, which must then be loaded first. */
bool settings_change_texts(const json_t *changes);
/* `changes` without the members that only a run or only a project has. `names` ends with NULL. */
json_t *settings_without(struct arena *arena, json_t *changes, const char *const *names);
/* The names of those that differ. */
struct strings settings_changed(struct arena *arena, const struct run_settings *before,
                                const struct run_settings *after);

/* Each adds the settings to `object`, as GET shows them and `if` names them. */
void settings_show_project(json_t *object, const struct project *project);
void settings_show_run(json_t *object, const struct caller *viewer, const struct run *run);
