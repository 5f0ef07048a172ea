/* The one row that says which registry this database belongs to. */
#pragma once

#include "server/db/db.h"

struct identity_row {
    const char *id; /* NULL: the database has none */
    bool marked;
    bool moved;          /* it is not the database in which the registry was made or last adopted */
    bool lacks_timeline; /* the database server withholds it, so `moved` misses a failover */
    int64_t generation;
    const char *gc_off_reason;
};

MUST_CHECK enum rc db_identity_get(struct sql *sql, struct identity_row *out, struct err *err);
/* Does nothing if there is a row. */
MUST_CHECK enum rc db_identity_propose(struct sql *sql, const char *id, struct err *err);
/* Takes back a proposal that lost the store to another registry. */
MUST_CHECK enum rc db_identity_withdraw(struct sql *sql, struct err *err);
MUST_CHECK enum rc db_identity_set_marked(struct sql *sql, struct err *err);
/* Returns the new generation, or 0 while GC is off. */
MUST_CHECK enum rc db_identity_advance(struct sql *sql, int64_t *out_generation, struct err *err);
/* Turns GC off, and records the event. Also ends all leases and forgets their keys, which the history that this copy
 * lacks may have published. Does nothing if GC is off already. */
MUST_CHECK enum rc db_identity_disown(struct sql *sql, const char *reason, struct err *err);
/* The same, unless the database has been adopted since it was seen to have moved. */
MUST_CHECK enum rc db_identity_disown_moved(struct sql *sql, const char *reason, struct err *err);
MUST_CHECK enum rc db_identity_adopt(struct sql *sql, int64_t generation, struct err *err);
