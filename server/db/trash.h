/* Queries that move things to the trash, back, and out for good. Writes need the run's lock. */
#pragma once

#include "server/db/db.h"
#include "server/model/registry.h"
#include "server/model/trash.h"

/* `cause` is "deleted", "retention" or "superseded". */
MUST_CHECK enum rc db_checkpoints_trash(struct sql *sql, const int64_t *pks, size_t count, const char *cause,
                                        struct err *err);
MUST_CHECK enum rc db_checkpoint_restore(struct sql *sql, int64_t pk, struct err *err);
MUST_CHECK enum rc db_run_set_trashed(struct sql *sql, int64_t run_id, bool trashed, struct err *err);

struct expiry {
    int64_t trash_ttl_ms;
    int64_t draft_ttl_ms;
    bool early; /* space is short: also what retention put in the trash and nobody has read for an hour */
};

/* The runs that have something to expire. */
MUST_CHECK enum rc db_expiring_runs(struct sql *sql, const struct expiry *expiry, struct run_names *out,
                                    struct err *err);
/* Removes what has expired in one run, or the run itself; with `dry_run` it only counts. */
MUST_CHECK enum rc db_run_expire(struct sql *sql, int64_t run_id, const struct expiry *expiry, bool dry_run,
                                 struct expired *out, struct err *err);

/* Removes the run if it went to the trash before that time, or else its checkpoints that did and are not in use. */
MUST_CHECK enum rc db_run_purge(struct sql *sql, int64_t run_id, int64_t before_us, struct trash_removal *out,
                                struct err *err);
/* Removes those of the victims that may still make way. */
MUST_CHECK enum rc db_run_give_way(struct sql *sql, int64_t run_id, const struct trash_victims *victims,
                                   struct trash_removal *out, struct err *err);
