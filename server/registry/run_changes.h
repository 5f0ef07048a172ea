/* Changing a run itself: its settings and its name. */
#pragma once

#include "server/registry/registry.h"

/* Sets the members of `changes` (settings.h, `versioned` and `parent`), creating the run if need be. Its member `if`
 * holds preconditions. With `prunes`, retention is applied in the same transaction. */
MUST_CHECK enum rc run_patch(struct call *call, struct run_name name, json_t *changes, bool prunes, struct err *err);
MUST_CHECK enum rc run_rename(struct call *call, struct run_name name, const char *to, struct err *err);
