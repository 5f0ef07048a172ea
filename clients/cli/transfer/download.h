/* Fetching files into a folder: all of them arrive, verified, or the folder's files stay as they were. */
#pragma once

#include "clients/cli/api.h"
#include "common/digest.h"

struct download {
    const char *path;  /* below the folder */
    const char *route; /* on the server; it names the checkpoint by id */
    /* SIZE_UNKNOWN for a file that the server makes on request. Its digest is then the reply's, if that has one. */
    uint64_t size;
    struct digest digest;
    bool up_to_date; /* the result: the folder had it already */
};

struct downloads {
    struct download *items;
    size_t count;
    uint64_t received_bytes; /* the result */
};

MUST_CHECK enum rc download_all(const struct api *api, struct downloads *downloads, const char *folder, int64_t jobs,
                                struct err *err);
