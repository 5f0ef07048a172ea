/* The spool: files that are still arriving, and the starts of cut uploads.
 *
 * A running upload is DIR/KEY.tmp. If it can be resumed, DIR/OWNER-DIGEST.part is a second name for the same file, and
 * its writer holds a lock on it. A start removes every .tmp, so after any crash only the .part is left.
 * The .part name goes before the store links the file, and a file with a second name is never resumed, so a resumed
 * upload cannot write into a blob. A .part is hashed again from the disk when it goes on.
 *
 * Beside the folder, DIR.id holds 16 random hex digits that name this server, so that a restart can end the lease of
 * the process before it. DIR.pieces/UPLOAD/ belongs to pieces.h. */
#pragma once

#include "common/digest.h"

struct spool;

struct spool_file {
    int fd; /* -1: none */
    char *path;
    char *partial_path; /* NULL: not resumable */
    bool named;         /* `partial_path` is this file */
};

/* RC_CONFLICT if another server has the folder. */
MUST_CHECK enum rc spool_open(const char *dir, struct spool **out, struct err *err);
void spool_free(struct spool *spool);
/* A random name that stays with the folder. */
const char *spool_id(const struct spool *spool);

/* `digest` is NULL for an upload that cannot be resumed. Past `offset` 0 this continues a cut one, or fails with
 * RC_BAD_OFFSET or RC_UPLOAD_BUSY. Close `file` whatever the result. */
MUST_CHECK enum rc spool_create(struct spool *spool, const char *key, const char *owner, const struct digest *digest,
                                uint64_t offset, struct spool_file *file, struct err *err);
/* From now on the file cannot be resumed. */
void spool_unname(struct spool *spool, struct spool_file *file);
void spool_close(struct spool *spool, struct spool_file *file, bool keep_partial);

uint64_t spool_partial_size(const struct spool *spool, const char *owner, const struct digest *digest);

struct spool_usage {
    int64_t files;
    int64_t bytes;
};

/* Counts, and removes if asked, the cut uploads that nobody has written to for `idle_ms`. */
struct spool_usage spool_sweep(struct spool *spool, int64_t idle_ms, bool remove);
