/* A whole folder in one request. Each entry takes the ingest path as it arrives; the checkpoint appears only once the
 * tar has ended properly and matches its digests.
 *
 * Order: begin, write for each piece, finish. The call's arena ends the upload, whether or not it finished. */
#pragma once

#include "server/registry/save.h"

struct tar_upload;

/* `digest`, of the tar itself, may be NULL; `file_count`, how many files it must hold, 0. */
MUST_CHECK enum rc tar_upload_begin(const struct call *call, const struct save_request *request,
                                    const struct digest *digest, int64_t file_count, struct tar_upload **out,
                                    struct err *err);
MUST_CHECK enum rc tar_upload_write(struct tar_upload *upload, const void *bytes, size_t length, struct err *err);
MUST_CHECK enum rc tar_upload_finish(struct tar_upload *upload, struct saved *out, struct err *err);
