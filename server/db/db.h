/* The database as the rest of the server sees it: a pool, and transactions. Queries are named functions in this
 * folder's other headers; they take a `struct sql` and return plain structs in its arena.
 *
 * Outside a transaction each statement borrows a connection and gives it back, so none is held between calls.
 * Errors: RC_DATABASE when the server is away or the pool stays empty, RC_NO_SPACE when its disk is full. */
#pragma once

#include "common/arena.h"
#include "common/err.h"

enum {
    DB_OLDEST_MAJOR = 13
};

struct db;
struct db_connection;

struct sql {
    struct db *db;
    struct arena *arena;              /* owns the results */
    struct db_connection *connection; /* set only inside a transaction */
    /* Whom it works for, or NULL. No project or run gets more than its share of the pool. */
    const char *project;
    const char *run; /* as PROJECT/RUN */
};

static inline struct sql db_sql(struct db *db, struct arena *arena)
{
    return (struct sql){ .db = db, .arena = arena };
}

/* May run more than once, so it starts from its inputs each time, sends no reply and moves no blob. */
typedef enum rc db_work_fn(struct sql *sql, void *context, struct err *err);

/* Runs `work` in a READ COMMITTED transaction, on the same `sql`; commits durably if it returns RC_OK, else rolls
 * back. Retries on deadlock, and while a lock is taken, holding no connection in between. Inside a transaction it only
 * calls `work`. A connection lost during commit has an unknown outcome: make writes safe to repeat. */
MUST_CHECK enum rc db_transact(struct sql *sql, db_work_fn *work, void *context, struct err *err);
/* The same for reads that must agree with each other: read-only, on one snapshot. */
MUST_CHECK enum rc db_snapshot(struct sql *sql, db_work_fn *work, void *context, struct err *err);

/* Connects once, so that a wrong address fails here. */
MUST_CHECK enum rc db_open(const char *url, unsigned pool_size, struct db **out, struct err *err);
void db_close(struct db *db);
unsigned db_pool_size(const struct db *db);
MUST_CHECK enum rc db_ping(struct db *db, struct err *err);
/* Whether no ckptd has ever used this database. */
MUST_CHECK enum rc db_is_empty(struct db *db, bool *out, struct err *err);
/* Applies the built-in migrations under a lock. Refuses a database that a later release has migrated. */
MUST_CHECK enum rc db_migrate(struct db *db, struct err *err);
