/* The downloads that are running on any server, which keep what they read from leaving the trash. */
#pragma once

#include "server/db/db.h"

MUST_CHECK enum rc db_download_begin(struct sql *sql, int64_t id, int64_t checkpoint_pk, int64_t lease,
                                     struct err *err);
MUST_CHECK enum rc db_download_end(struct sql *sql, int64_t id, struct err *err);
/* Those whose server has died, or whose end was never recorded. */
MUST_CHECK enum rc db_downloads_forget_dead(struct sql *sql, struct err *err);
