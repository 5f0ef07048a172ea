/* Queries that find the marked blobs to look at again. */
#pragma once

#include "server/db/db.h"

struct blob_ids {
    const int64_t *items;
    size_t count;
};

MUST_CHECK enum rc db_damage_exists(struct sql *sql, bool *out, struct err *err);
MUST_CHECK enum rc db_damage_in_checkpoint(struct sql *sql, int64_t checkpoint_pk, struct blob_ids *out,
                                           struct err *err);
/* The next page, by id, of those whose turn has come in the last `since_ms`. A mark's turns are a quarter to a half
 * of its age apart, but at least 4 seconds and at most 68 minutes. */
MUST_CHECK enum rc db_damage_due(struct sql *sql, int64_t since_ms, int64_t after_id, struct blob_ids *out,
                                 struct err *err);
/* Replaces what a mark says, and keeps its time. */
MUST_CHECK enum rc db_damage_restate(struct sql *sql, int64_t id, const char *key, const char *damage, struct err *err);
