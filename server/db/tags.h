/* Queries on tags. Writes need the run's lock. */
#pragma once

#include "server/db/db.h"
#include "server/model/registry.h"

/* By name; those on trashed checkpoints are left out. */
MUST_CHECK enum rc db_tags_all(struct sql *sql, int64_t run_id, struct tag **out, size_t *out_count, struct err *err);
MUST_CHECK enum rc db_tag_set(struct sql *sql, int64_t run_id, const char *name, int64_t pk, struct err *err);
MUST_CHECK enum rc db_tag_remove(struct sql *sql, int64_t run_id, const char *name, struct err *err);

/* Adds `move` to the history of each of these tags. */
MUST_CHECK enum rc db_tag_moves_add(struct sql *sql, int64_t run_id, const struct strings *tags,
                                    const struct tag_move *move, struct err *err);
/* Newest first, from before that number; 0 is from the start. `by_hand`: only those that somebody asked for by name. */
MUST_CHECK enum rc db_tag_moves_page(struct sql *sql, int64_t run_id, const char *tag, bool by_hand, int64_t before,
                                     int64_t limit, struct tag_moves *out, struct err *err);
