/* Sending a checkpoint: each file goes to the project under its digest, then one manifest makes them a checkpoint.
 * Until the manifest nothing is visible, so a push can be cut and repeated at any point. */
#pragma once

#include "clients/cli/target.h"
#include "clients/cli/transfer/local.h"

struct uploader {
    const struct api *api;
    const struct target *target;
    int64_t jobs;
    bool unchecked;      /* the server is not to look inside the files */
    uint64_t sent_bytes; /* so far */
};

/* Hashes the files, and sends what the project lacks of them. */
MUST_CHECK enum rc upload_files(struct uploader *uploader, struct local_files *files, struct err *err);
/* What the server finds inside one file: `format`, `step`, `metrics`. It keeps the bytes only if `keep`. */
MUST_CHECK enum rc upload_look_inside(struct uploader *uploader, struct arena *arena, struct local_file *file,
                                      bool keep, json_t **out, struct err *err);
/* Saves uploaded files as a step. `manifest` has the request's other members, and gains `files`. */
MUST_CHECK enum rc upload_commit(struct uploader *uploader, struct arena *arena, struct local_files *files,
                                 int64_t step, json_t *manifest, bool replace, json_t **out_checkpoint,
                                 struct err *err);
