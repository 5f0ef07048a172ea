/* Queries that find the marked blobs, to look at them again or to list their files. */
#pragma once

#include "common/digest.h"
#include "server/db/db.h"

struct blob_ids {
    const int64_t *items;
    size_t count;
};

MUST_CHECK enum rc db_damage_exists(struct sql *sql, bool *out, struct err *err);
MUST_CHECK enum rc db_damage_in_checkpoint(struct sql *sql, int64_t checkpoint_pk, struct blob_ids *out,
                                           struct err *err);
/* The next page, by id, of those whose turn has come in the last `since_ms`. A mark's turns are a quarter to a half
 * of its age apart, but at least 4 seconds and at most 68 minutes. */
MUST_CHECK enum rc db_damage_due(struct sql *sql, int64_t since_ms, int64_t after_id, struct blob_ids *out,
                                 struct err *err);
/* Replaces what a mark says, and keeps its time. */
MUST_CHECK enum rc db_damage_restate(struct sql *sql, int64_t id, const char *key, const char *damage, struct err *err);

/* A file of a checkpoint, whose blob is marked. */
struct damaged_file {
    int64_t checkpoint_pk;
    const char *path;
    const char *project;
    const char *run;
    int64_t step;
    const char *id;    /* NULL for a draft */
    const char *state; /* "trashed" also if its run is */
    struct digest digest;
    int64_t size;
    const char *damage;
    int64_t damaged_us;
};

struct damaged_files {
    struct damaged_file *items;
    size_t count;
    int64_t total; /* of all pages */
};

/* By checkpoint and path, after those of `after`. */
MUST_CHECK enum rc db_damaged_files(struct sql *sql, const struct damaged_file *after, int64_t limit,
                                    struct damaged_files *out, struct err *err);
