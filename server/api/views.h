/* The registry's things as the API shows them. Each returns a new reference, and names no project that the `viewer` may
 * not read. */
#pragma once

#include "server/registry/save.h"

/* `files` may be NULL, as in lists. */
json_t *checkpoint_to_json(const struct caller *viewer, const struct checkpoint *checkpoint, const struct files *files);
/* With all its files, and for a draft the ranks that it waits for. */
MUST_CHECK enum rc checkpoint_to_full_json(struct call *call, const struct checkpoint *checkpoint, json_t **out,
                                           struct err *err);
/* Adds `missing_ranks` to `object` if the checkpoint is a draft that waits for ranks. */
MUST_CHECK enum rc json_add_missing_ranks(struct call *call, json_t *object, const struct checkpoint *checkpoint,
                                          struct err *err);
/* Each returns the object. The first sets `superseded_by`, and with it `should_stop`; the second, also any `warnings`.
 */
json_t *json_add_supersession(json_t *object, struct supersession superseded);
json_t *json_add_saved(json_t *object, const struct saved *saved);
/* Adds `expires_at` to a run or checkpoint that is in the trash, and returns it. */
json_t *json_add_expiry(const struct call *call, json_t *object, int64_t trashed_us);
/* Adds `skipped` to `object` if any checkpoint was passed over. */
void json_add_skipped(const struct caller *viewer, json_t *object, const struct checkpoints *skipped);

json_t *run_to_json(const struct caller *viewer, const struct run_summary *summary);
json_t *attempt_to_json(const struct caller *viewer, const struct attempt *attempt, const struct attempt_start *start,
                        bool is_live);
