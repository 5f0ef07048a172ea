/* Whether a request to upstream goes with the server's token.
 *
 * The token has the larger rate limits, but upstream answers it for gated and private repos too. So while a repo
 * counts as public, the token is used only for what an anonymous probe has shown to be public. If no probe can be had,
 * the request is anonymous itself, and can bring nothing that is not for everyone.
 *
 * The probe asks for the largest known file, since gated repos leave their model card open; a repo with only cards,
 * licences and images has nothing to probe with. A file needs a probe that was answered while the repo had its commit,
 * and a listing one that is newer than its commit. So what is committed after a repo was closed never becomes public
 * here. Each call may wait for a probe. */
#pragma once

#include "server/mirror/upstream.h"

/* For an API call or a HEAD. `repo` may have id 0, and `revision` may be NULL. */
MUST_CHECK enum rc clearance_for_metadata(struct mirror *mirror, struct sql *sql, const struct mirror_repo *repo,
                                          const char *revision, bool api, enum credentials *out, struct err *err);

struct file_clearance {
    enum credentials credentials;
    bool gated; /* the bytes are only for callers who may read gated repos */
};

/* For a file's bytes. */
MUST_CHECK enum rc clearance_for_file(struct mirror *mirror, struct sql *sql, const struct mirror_file *file,
                                      struct file_clearance *out, struct err *err);
/* Marks the repo if upstream wanted the token. Call it before any byte of the reply is kept or shown. */
MUST_CHECK enum rc clearance_note_reply(struct sql *sql, const struct mirror_file *file,
                                        const struct upstream_reply *reply, struct file_clearance *clearance,
                                        struct err *err);
