/* What is in the trash, and which bytes removing it would free. These only read.
 *
 * A project's claim on a blob is freed once every file that refers to it has gone, unless a running tar holds the blob
 * or it was promised to a writer in the last `promise_ttl_ms`. That is the rule of db_garbage_release. */
#pragma once

#include "server/db/db.h"
#include "server/model/registry.h"
#include "server/model/trash.h"

/* The clock by which things go to the trash. */
MUST_CHECK enum rc db_trash_clock(struct sql *sql, int64_t *out_us, struct err *err);

/* Oldest first. */
MUST_CHECK enum rc db_trash_page(struct sql *sql, const struct trash_selection *selection, int64_t promise_ttl_ms,
                                 const struct trash_page *page, struct trash_items *out, struct err *err);
MUST_CHECK enum rc db_trash_count(struct sql *sql, const struct trash_selection *selection, int64_t *out,
                                  struct err *err);
/* `with_unused` adds the bytes of the selected projects that nothing refers to any more. */
MUST_CHECK enum rc db_trash_totals(struct sql *sql, const struct trash_selection *selection, int64_t promise_ttl_ms,
                                   bool with_unused, struct trash_totals *out, struct err *err);
/* The runs that have something in the selection. */
MUST_CHECK enum rc db_trash_runs(struct sql *sql, const struct trash_selection *selection, struct run_names *out,
                                 struct err *err);
/* The owner's blobs that nothing refers to. */
MUST_CHECK enum rc db_trash_unused_blobs(struct sql *sql, const char *owner, const int64_t **out, size_t *out_count,
                                         struct err *err);

/* The bytes of a project's quota that making way could free. It may stop counting at `enough_bytes`. */
MUST_CHECK enum rc db_trash_spare_bytes(struct sql *sql, int64_t project_id, int64_t promise_ttl_ms,
                                        uint64_t enough_bytes, uint64_t *out, struct err *err);
/* The oldest checkpoints that may make way and together free `bytes`, by run. One that would add nothing to that is
 * left out. There are none if all of them would not be enough. */
MUST_CHECK enum rc db_trash_victims(struct sql *sql, int64_t project_id, int64_t promise_ttl_ms, uint64_t bytes,
                                    struct trash_victims **out, size_t *out_count, struct err *err);
