/* The commands that check, copy and bring back a registry. Each says what it did on `out`, and can be run again after
 * any interruption. One that went through but met damage ends with RC_DAMAGED_BLOB. */
#pragma once

#include <stdio.h>

#include "server/blobs/service.h"

struct recovery {
    struct arena *arena;
    struct db *db;
    struct store *store;
    struct blobs *blobs;
    const char *postgres_dir; /* holds pg_dump and pg_restore; NULL: search */
    FILE *out;
};

/* Makes `folder` a backup of the registry as it is now, copying only what it lacks. Works beside running servers. */
MUST_CHECK enum rc recovery_backup(const struct recovery *recovery, const char *folder, bool database_only,
                                   struct err *err);
/* Into a database that holds no registry, and a store that is empty or the same registry's. `blobs` is not attached
 * yet. Objects pass through files in `spool_dir`. */
MUST_CHECK enum rc recovery_restore(const struct recovery *recovery, const char *folder, const char *spool_dir,
                                    struct err *err);
/* Adds to the database what the store's manifests describe. `blobs` is not attached yet. */
MUST_CHECK enum rc recovery_rebuild(const struct recovery *recovery, struct err *err);
/* `quick` compares sizes and reads no bytes; `repair` writes the manifests that are missing or wrong. */
MUST_CHECK enum rc recovery_fsck(const struct recovery *recovery, bool quick, bool repair, struct err *err);
/* Copies the disk store to `target`, and makes that the registry's store if no server is running (`alone`, and none
 * with another data folder either). Does not use `blobs`. */
MUST_CHECK enum rc recovery_migrate_store(const struct recovery *recovery, struct store *target, bool alone,
                                          struct err *err);
