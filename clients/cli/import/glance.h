/* Has the server judge files by a small part of them, before any is sent whole. */
#pragma once

#include "clients/cli/transfer/upload.h"

/* RC_DAMAGED_FILE if the two ends of a file of `least_bytes` or more show that it is broken, as by being cut short. */
MUST_CHECK enum rc glance_for_damage(const struct uploader *uploader, const struct local_files *files,
                                     uint64_t least_bytes, struct err *err);
/* What a small file says of the job's best, as in a checkpoint's `meta.found.best`. NULL if that cannot be learnt. */
json_t *glance_for_best(const struct uploader *uploader, struct arena *arena, const struct local_file *file);
