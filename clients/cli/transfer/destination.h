/* The folder that `pull` writes to.
 *
 * Everything below it is reached through descriptors, one checked segment at a time and never through a symbolic link,
 * so neither a hostile listing nor a planted link can lead outside. Downloads gather in a hidden staging folder and
 * are renamed into place only when all of them are verified and synced. */
#pragma once

#include "common/arena.h"
#include "common/err.h"

struct destination {
    const char *place;
    const char *staging; /* the name of the staging folder */
    int fd;
    int staging_fd;
    bool created;
};

/* Makes the folder if need be, and waits for any other pull into it. Always follow with destination_close. */
MUST_CHECK enum rc destination_open(struct destination *destination, const char *place, const char *staging,
                                    struct err *err);
/* Keeps staged bytes only if `resumable`. A folder that was made for nothing is removed. */
void destination_close(struct destination *destination, bool resumable);

/* Whether the file system takes each name in the path. */
bool destination_takes_names(const struct destination *destination, const char *path);
/* Opens the regular file at `path` for reading, or gives -1 if there is none. Fails if a file could not be put there.
 */
MUST_CHECK enum rc destination_peek(const struct destination *destination, const char *path, int *out_fd,
                                    struct err *err);
/* Opens or makes a staged file. */
MUST_CHECK enum rc destination_stage(const struct destination *destination, const char *name, int *out_fd,
                                     struct err *err);
/* Renames a staged file into place. `next_path`, or NULL, is the one that follows: a folder is synced after its last.
 */
MUST_CHECK enum rc destination_publish(const struct destination *destination, const char *name, const char *path,
                                       const char *next_path, struct err *err);
