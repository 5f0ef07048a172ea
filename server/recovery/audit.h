/* Comparisons of the database with the store, for fsck and rebuild. Both are safe beside running servers. */
#pragma once

#include "server/recovery/recovery.h"

/* Marks each blob whose object is absent or has another size. Reads no others. */
MUST_CHECK enum rc audit_blob_sizes(const struct recovery *recovery, size_t *out_blob_count, struct err *err);

struct manifest_audit {
    size_t checked;
    size_t waiting; /* known to be out of date, and so not compared */
    size_t wrong;   /* missing, damaged or different */
    size_t unknown; /* in the store, for nothing that the database has */
};

/* With `mark`, the wrong ones are noted as out of date. Findings are named on `out`, unless that is NULL. */
MUST_CHECK enum rc audit_manifests(const struct recovery *recovery, bool mark, FILE *out, struct manifest_audit *result,
                                   struct err *err);

/* Names each checkpoint that has a damaged file, and counts them. */
MUST_CHECK enum rc audit_checkpoints(const struct recovery *recovery, size_t *out_damaged, struct err *err);
