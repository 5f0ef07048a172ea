/* Reading checkpoints and their files. */
#pragma once

#include "server/registry/registry.h"

const char *checkpoint_new_id(struct arena *arena);
bool checkpoint_metric(const struct checkpoint *checkpoint, const char *name, double *out);
/* Its address by id, from /v1 on. */
const char *checkpoint_path(struct arena *arena, const struct checkpoint *checkpoint);
/* The first that is complete and holds its place, or NULL. */
const struct checkpoint *checkpoints_find_placed(const struct checkpoints *list);
/* Sets RC_NO_REF, for one that was there a moment ago. */
enum rc checkpoint_refuse_removed(struct err *err);
/* Sets RC_CONFLICT, with the way to restore it; RC_SLIMMED for a remnant. */
enum rc checkpoint_refuse_trashed(struct call *call, const struct checkpoint *checkpoint, struct err *err);

MUST_CHECK enum rc checkpoint_load(struct call *call, int64_t pk, struct checkpoint *out, struct err *err);
MUST_CHECK enum rc checkpoints_list(struct call *call, const struct run *run, const struct checkpoint_listing *listing,
                                    struct checkpoints *out, struct err *err);

/* All its files, never fewer: RC_NO_REF if it was removed meanwhile, RC_SLIMMED for a remnant. */
MUST_CHECK enum rc checkpoint_files(struct call *call, const struct checkpoint *checkpoint, bool with_reports,
                                    struct files *out, struct err *err);
/* One file, with its report; RC_NO_FILE if it has none at that path. */
MUST_CHECK enum rc checkpoint_file(struct call *call, const struct checkpoint *checkpoint, const char *path,
                                   struct file *out, struct err *err);
/* RC_DAMAGED_BLOB, saying how to heal it, if the file is marked as damaged. */
MUST_CHECK enum rc file_check_whole(const struct file *file, struct err *err);

/* The ranks of a draft that have not committed yet. */
MUST_CHECK enum rc draft_missing_ranks(struct call *call, const struct checkpoint *draft, const int64_t **out,
                                       size_t *out_count, struct err *err);
/* Those of these paths that it has. */
MUST_CHECK enum rc checkpoint_files_at(struct call *call, const struct checkpoint *checkpoint,
                                       const struct strings *paths, struct files *out, struct err *err);

const int64_t *checkpoints_pks(struct arena *arena, const struct checkpoints *checkpoints);
/* The "step" or "metric" of what its files call the job's best, or NULL. */
const json_t *checkpoint_job_best(const struct checkpoint *checkpoint, const char *member);
