/* What uses the store, as JSON for GET /v1/admin/status. These read every file's row: they are for people. */
#pragma once

#include "common/json.h"
#include "server/db/db.h"

/* An object with `storage`, `projects`, `mirror`, `trash` and `damaged`; the arena owns it. */
MUST_CHECK enum rc db_usage(struct sql *sql, json_t **out, struct err *err);
