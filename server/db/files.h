/* Queries on the files of checkpoints. Results are sorted by path. */
#pragma once

#include "server/db/db.h"
#include "server/model/registry.h"

MUST_CHECK enum rc db_files_all(struct sql *sql, int64_t pk, bool with_reports, struct files *out, struct err *err);
/* Those at these paths, with their reports. */
MUST_CHECK enum rc db_files_at(struct sql *sql, int64_t pk, const struct strings *paths, struct files *out,
                               struct err *err);
/* Finds a file for which one of `paths` is a folder; `*out` is NULL if there is none. */
MUST_CHECK enum rc db_file_below(struct sql *sql, int64_t pk, const struct strings *paths, const char **out,
                                 struct err *err);
/* RC_BUSY if GC has just taken one of the blobs. */
MUST_CHECK enum rc db_files_add(struct sql *sql, int64_t pk, const char *owner, const struct files *files,
                                struct err *err);

/* For the query files. The statement selects path, blob id, digest, size, checked, damaged and report. */
struct args;
MUST_CHECK enum rc db_query_files(struct sql *sql, const char *text, struct args args, struct files *out,
                                  struct err *err);

struct file_columns {
    const char **paths;
    int64_t *blob_ids;
    bool *checked;
    size_t count;
};

struct file_columns db_file_columns(struct arena *arena, const struct files *files);
