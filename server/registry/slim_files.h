/* Writes the new files of a slim checkpoint to the store, and reads them back. Not for use in a transaction. */
#pragma once

#include "server/export/slim_plan.h"
#include "server/registry/staged.h"

/* Told of each piece that was written or read. Its error ends the work. */
typedef enum rc slim_progress_fn(void *context, size_t length, struct err *err);

/* The files are held until the call's arena is freed. */
MUST_CHECK enum rc slim_files_store(struct call *call, const char *project, const struct slim_plan *plan,
                                    slim_progress_fn *progress, void *context, struct staged_files *out,
                                    struct err *err);
