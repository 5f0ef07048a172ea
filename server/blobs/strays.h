/* Objects in the store that the database has no record of. They are reported, and never removed. */
#pragma once

#include "server/blobs/blobs.h"

/* Lists the whole store, and adds `unknown_objects`, `unknown_bytes` and the first `unknown_keys` to the report. */
MUST_CHECK enum rc strays_report(struct blobs *blobs, json_t *report, struct err *err);
