/* Queries on open pushes and their tickets. Writes need the run's lock, unless they say otherwise. */
#pragma once

#include "server/db/db.h"
#include "server/model/pushes.h"

/* Reads `line`, `actor`, `by_admin`, `commit_id` and `awaits_more`, and sets `id`. */
MUST_CHECK enum rc db_push_add(struct sql *sql, struct push *push, struct strings paths, struct err *err);
MUST_CHECK enum rc db_push_find(struct sql *sql, int64_t id, struct push *out, struct err *err);
MUST_CHECK enum rc db_push_remove(struct sql *sql, int64_t id, struct err *err);

/* The pushes that a commit goes on with: for each of its files, the newest that announced it; and those that its clues
 * name. */
MUST_CHECK enum rc db_pushes_of_commit(struct sql *sql, struct push_line line, struct push_clues clues,
                                       struct push_matches *out, struct err *err);
/* Makes one of these, and of the line's later preuploads that have no commit yet. */
MUST_CHECK enum rc db_pushes_merge(struct sql *sql, struct push_line line, const int64_t *ids, size_t count,
                                   int64_t *out_id, struct err *err);
/* A change with no blob is a deletion. `puts` are all the files that the commit brought, even if it deleted them again.
 * The push keeps the header of its first commit. */
MUST_CHECK enum rc db_push_commit(struct sql *sql, int64_t id, struct commit_header header, const char *owner,
                                  const struct files *changes, const struct files *puts, struct err *err);
/* What has been committed, by path, with reports. */
MUST_CHECK enum rc db_push_changes(struct sql *sql, int64_t id, struct files *out, struct err *err);
MUST_CHECK enum rc db_push_mark_parked(struct sql *sql, int64_t id, struct err *err);
/* Of the line's older pushes that share a path with this one, ends those with commits and marks the rest as outrun. */
MUST_CHECK enum rc db_pushes_overtake(struct sql *sql, const struct push *push, struct err *err);
MUST_CHECK enum rc db_pushes_seal(struct sql *sql, int64_t run_id, const char *pusher, struct err *err);

/* These need no lock. */
/* Those that lack nothing, wait only for a further preupload, and have one of these paths. */
MUST_CHECK enum rc db_pushes_waiting(struct sql *sql, struct push_line line, struct strings paths, const int64_t **out,
                                     size_t *out_count, struct err *err);
/* The same on any branch, and with any paths. */
MUST_CHECK enum rc db_pushes_waiting_in_run(struct sql *sql, int64_t run_id, const char *pusher, const int64_t **out,
                                            size_t *out_count, struct err *err);
/* The sum of those sizes that can each be paired with a blob of the owner's. Reads all that it owns. */
MUST_CHECK enum rc db_push_bytes_perhaps_owned(struct sql *sql, const char *owner, const int64_t *sizes, size_t count,
                                               int64_t *out, struct err *err);
/* Those that have been quiet for `quiet_ms` with something to settle, or for `lifetime_ms`; and the overtaken. */
MUST_CHECK enum rc db_pushes_due(struct sql *sql, int64_t quiet_ms, int64_t lifetime_ms, const int64_t **out,
                                 size_t *out_count, struct err *err);
/* Notes that the pusher is at work in this run. */
MUST_CHECK enum rc db_pushes_touch(struct sql *sql, int64_t run_id, const char *pusher, struct err *err);

/* Also clears away those that have expired. */
MUST_CHECK enum rc db_push_ticket_add(struct sql *sql, const struct digest *secret, int64_t run_id,
                                      const char *token_id, int64_t lifetime_s, struct err *err);
MUST_CHECK enum rc db_push_ticket_find(struct sql *sql, const struct digest *secret, struct push_ticket *out,
                                       struct err *err);
