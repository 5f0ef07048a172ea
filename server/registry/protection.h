/* Protected tags: what only an admin of the project may do. On a versioned run, `main` counts as a tag on its newest
 * version, and any other branch as one on its head. Each check is RC_FORBIDDEN, with the tag as `protected_tag`. `deed`
 * completes "only an admin may". */
#pragma once

#include "server/registry/registry.h"

/* For setting, moving or removing these. */
MUST_CHECK enum rc protect_tags(struct call *call, const struct run *run, struct strings tags, struct err *err);
/* For whatever changes which version is the newest. */
MUST_CHECK enum rc protect_main(struct call *call, const struct run *run, const char *deed, struct err *err);
/* For changing a checkpoint that has such a tag, or that would have it once it is out of the trash. */
MUST_CHECK enum rc protect_checkpoint(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                                      const char *deed, struct err *err);
/* For changing a run that has one. */
MUST_CHECK enum rc protect_run(struct call *call, const struct run *run, const char *deed, struct err *err);

/* Checks a new value for the project's `protected_tags`, and the caller's right to set it. Null is none. */
MUST_CHECK enum rc protection_read(struct call *call, const char *project, json_t *value, struct strings *out,
                                   struct err *err);
