/* Files on this host that are to become a checkpoint.
 *
 * A file is identified when it is listed. If it is later found changed or gone, the step that notices fails with
 * RC_PRECONDITION_FAILED, so a checkpoint never mixes two versions of a folder. */
#pragma once

#include "clients/cli/ui/progress.h"
#include "common/digest.h"
#include "common/text.h"

/* How the name starts of the folder in which `pull` keeps unfinished downloads. */
#define STAGING_FOLDER ".ckpt-partial"

struct local_file {
    const char *path;  /* inside the checkpoint */
    const char *place; /* on this host */
    uint64_t size;
    uint64_t inode;
    int64_t modified_ns;
    int held_fd; /* -1 unless local_hold has opened it */
    bool hashed;
    struct digest digest;
};

struct local_files {
    struct local_file *items;
    size_t count;
};

/* Adds a file as `path`, or a folder's files below `path`, which may then be "". Symbolic links are followed,
 * and unfinished downloads are left out. */
MUST_CHECK enum rc local_add(struct arena *arena, struct local_files *files, const char *place, const char *path,
                             struct err *err);
/* Whether `name`, in a folder of the name `folder`, is one that `pull` gives to an unfinished download. */
bool local_is_staged(const char *folder, const char *name);
/* The names in a folder, sorted. */
MUST_CHECK enum rc local_names(struct arena *arena, const char *folder, struct strings *out, struct err *err);
/* Sorts by path, and refuses paths that a checkpoint cannot have. */
MUST_CHECK enum rc local_check_paths(struct local_files *files, struct err *err);
const struct local_file *local_find(const struct local_files *files, const char *path);
uint64_t local_total_bytes(const struct local_files *files);

/* Keeps the files open, as far as descriptors allow, until the arena is freed: they can then be read to their end
 * even if the training job renames or deletes them. */
MUST_CHECK enum rc local_hold(struct arena *arena, struct local_files *files, struct err *err);
/* The caller closes the descriptor. */
MUST_CHECK enum rc local_open(const struct local_file *file, int *out_fd, struct err *err);
MUST_CHECK enum rc local_check_unchanged(const struct local_file *file, struct err *err);

/* Fills in the digests that are missing. */
MUST_CHECK enum rc local_hash(struct local_files *files, int64_t jobs, struct err *err);
/* Feeds the first `size` bytes of a file to `hash`. `part` may be NULL. */
MUST_CHECK enum rc local_hash_fd(int fd, uint64_t size, struct sha256 *hash, struct progress_part *part,
                                 struct err *err);
MUST_CHECK enum rc local_digest_fd(int fd, uint64_t size, struct progress_part *part, struct digest *out,
                                   struct err *err);
