/* One libpq connection, and the pool that lends it. Private to the core of this folder: query files use query.h.
 *
 * No call here blocks for long on a server that is dead or frozen. While an answer is late, a second connection asks
 * whether the server is alive; if it is, the statement is merely slow and the wait goes on. */
#pragma once

#include <libpq-fe.h>

#include "server/db/db.h"

struct prepared {
    const char *text;
    unsigned number;
};

/* A longer wait for a lock goes on outside the pool. */
#define SET_LOCK_TIMEOUT "SET lock_timeout = '500ms';"

/* Why the last failure may not happen again. */
enum setback {
    SETBACK_NONE,
    SETBACK_COLLISION, /* a deadlock or a serialisation failure */
    SETBACK_LOCKED,
};

struct db_connection {
    PGconn *pg;
    const char *url;
    bool broken; /* must not be lent again */
    enum setback setback;
    unsigned generation; /* the pool's, when it was opened */
    int64_t idle_since_ms;
    struct db_connection *next_idle;

    struct prepared *prepared; /* a hash table by the address of the text */
    size_t prepared_slots;
    unsigned prepared_count;

    bool swollen; /* it has carried a large value, and libpq never shrinks its buffers */
};

struct parameters {
    int count;
    const char **values;
    int *lengths;
    int *formats;
};

void pgresult_cleanup(PGresult **result);
#define AUTO_PGRESULT __attribute__((cleanup(pgresult_cleanup)))

/* Refuses an address that libpq would quote, password and all, in its own complaint. */
MUST_CHECK enum rc connection_check_url(const char *url, struct err *err);
/* Whether a server at this address accepts connections now. */
PGPing connection_ping(const char *url);

/* `url` must outlive the connection. */
MUST_CHECK enum rc connection_open(const char *url, struct db_connection **out, struct err *err);
void connection_close(struct db_connection *connection);
/* Whether the server has spoken or hung up while the connection lay idle. Does not block. */
bool connection_is_stale(const struct db_connection *connection);

/* Reads what has arrived. Does not block. */
MUST_CHECK enum rc connection_consume(struct db_connection *connection, struct err *err);

/* Runs one or more statements without parameters. `out`, which may be NULL, gets the last result, as text. */
MUST_CHECK enum rc connection_script(struct db_connection *connection, const char *text, PGresult **out,
                                     struct err *err);
/* Runs one statement, with a binary result. With `keep_plan` it is prepared, and found again by its address. */
MUST_CHECK enum rc connection_execute(struct db_connection *connection, const char *text, bool keep_plan,
                                      const struct parameters *parameters, PGresult **out, struct err *err);

const char *pool_url(const struct db *db);
/* Closes every connection that is open now: the idle ones at once, and the others when they are given back. */
void pool_retire(struct db *db);
typedef enum rc pool_use_fn(struct db_connection *connection, void *context, struct err *err);
/* Lends `use` a working connection, after a bounded wait. After a setback it gives that back, pauses and tries again.
 */
MUST_CHECK enum rc pool_use(const struct sql *sql, pool_use_fn *use, void *context, struct err *err);
