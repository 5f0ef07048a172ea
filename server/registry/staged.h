/* Staged files: their bytes are durable, and are about to become a project's. Whichever way the bytes came, this is the
 * one place that records them, locks them against GC and checks the quota. */
#pragma once

#include "server/blobs/ingest.h"
#include "server/registry/registry.h"

/* With neither `ingest` nor `held`, the project has the bytes already. */
struct staged_file {
    struct file file;      /* its blob_id is known, unless it has an ingest */
    struct ingest *ingest; /* a sealed upload, which has no row yet */
    bool held;             /* it has a row that GC cannot take, but need not be the project's yet */
};

struct staged_files {
    struct staged_file *items;
    size_t count;
};

/* Files that have their blob ids already. */
struct staged_files staged_from_files(struct arena *arena, const struct files *files, bool held);

/* Inside a transaction, which must also have loaded `project`. Gives each file that has an ingest its blob id and its
 * report. RC_MISSING_BLOBS if bytes that the project had are gone. RC_OVER_QUOTA comes last, when all is recorded, and
 * the transaction must then roll back: quota_write tries it again once the trash has made way. */
MUST_CHECK enum rc staged_record(struct call *call, const struct project *project, struct staged_files staged,
                                 struct err *err);

/* RC_MISSING_BLOBS, with the digests to send, if any `blobs[i]` has no id. That one is for `files->items[i]`. */
MUST_CHECK enum rc files_check_stored(const struct files *files, const struct blob *blobs, struct err *err);
/* staged_record for files that `lender` has, which may be the same project. The caller must be able to read them all.
 */
MUST_CHECK enum rc staged_borrow(struct call *call, const struct project *project, const struct project *lender,
                                 const struct files *files, struct err *err);
