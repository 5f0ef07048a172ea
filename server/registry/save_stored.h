/* Saving a checkpoint out of bytes that the project has already: by a list of digests, or by promotion. */
#pragma once

#include "server/registry/save.h"

/* Each file has a path and a digest, and a size or SIZE_UNKNOWN. RC_MISSING_BLOBS lists the digests to send. */
MUST_CHECK enum rc save_listed(struct call *call, const struct save_request *request, struct files *files,
                               struct saved *out, struct err *err);
/* From a checkpoint of any run of the project. The same weights have the same scores, so its metrics and meta come
 * along, under those that were sent. */
MUST_CHECK enum rc save_promoted(struct call *call, const struct save_request *request, const char *from_id,
                                 struct saved *out, struct err *err);

/* Whether `blobs[i]` is still in the store, and fit to be `files->items[i]`. Not for use in a transaction. */
MUST_CHECK enum rc stored_files_check(struct call *call, const struct files *files, struct blob *blobs,
                                      struct err *err);
/* The same for files that have a path, a digest, and a size or SIZE_UNKNOWN. Gives each its blob, and reserves that. */
MUST_CHECK enum rc stored_files_find(struct call *call, const struct project *project, struct files *files,
                                     struct err *err);
