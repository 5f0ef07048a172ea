/* Adding late files to a complete checkpoint. The checkpoint never changes: a new one, with a new id, takes over. */
#pragma once

#include "server/registry/save.h"

/* Settles which checkpoint the ref means, so that a slow upload does not follow `latest` to another. */
MUST_CHECK enum rc append_begin(struct call *call, struct save *save, struct err *err);
MUST_CHECK enum rc append_check(struct call *call, const struct save *save, const struct files *files,
                                bool digests_known, struct err *err);
/* Inside run_write. */
MUST_CHECK enum rc append_files(struct call *call, const struct run *run, const struct save *save,
                                const struct files *files, struct saved *out, struct err *err);
