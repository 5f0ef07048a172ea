/* Uploads of one body: a file of a checkpoint, bytes for a later manifest, or bytes that are only looked at.
 *
 * Order: one of the begin calls; unless upload_needs_body is false, upload_write for each piece; then the matching
 * finish. The call's arena ends the upload, whether or not it finished. */
#pragma once

#include "server/registry/intake.h"
#include "server/registry/save.h"

struct upload;

MUST_CHECK enum rc upload_begin_file(const struct call *call, const struct save_request *request, const char *path,
                                     const struct incoming *incoming, struct upload **out, struct err *err);
MUST_CHECK enum rc upload_begin_blob(const struct call *call, const char *project, bool check,
                                     const struct incoming *incoming, struct upload **out, struct err *err);
/* A blob that is judged only once a commit names it, since a Hub client shows no other refusal. */
MUST_CHECK enum rc upload_begin_pushed(const struct call *call, const char *project, const struct incoming *incoming,
                                       struct upload **out, struct err *err);
/* The bytes are judged and dropped, so the quota does not apply. */
MUST_CHECK enum rc upload_begin_inspection(const struct call *call, const char *project,
                                           const struct incoming *incoming, struct upload **out, struct err *err);

bool upload_needs_body(const struct upload *upload);
MUST_CHECK enum rc upload_write(struct upload *upload, const void *bytes, size_t length, struct err *err);

MUST_CHECK enum rc upload_finish_file(struct upload *upload, struct saved *out, struct file *out_file, struct err *err);
MUST_CHECK enum rc upload_finish_blob(struct upload *upload, struct blob *out, bool *out_repeat, struct err *err);
MUST_CHECK enum rc upload_finish_inspection(struct upload *upload, struct blob *out, struct err *err);

/* `out->id` is 0 unless the project has the bytes; `out_offset` is then how much of a cut upload this server has.
 * For a caller who may write, bytes that are found are reserved. */
MUST_CHECK enum rc upload_status(struct call *call, const char *project, const struct digest *digest, struct blob *out,
                                 uint64_t *out_offset, struct err *err);
