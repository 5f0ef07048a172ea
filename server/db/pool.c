/* The pool, and transactions on its connections. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "common/clock.h"
#include "common/lines.h"
#include "common/log.h"
#include "common/stats.h"
#include "common/text.h"
#include "server/db/connection.h"

enum {
    BORROW_TIMEOUT_S = 15,
    LOCK_PATIENCE_MS = 60 * 1000,
    MOST_COLLISIONS = 8,
    /* A peer that vanished without closing its socket looks healthy, so a connection idle for longer is tried first. */
    TRUSTED_IDLE_MS = 2000,
};

STAT_GAUGE(connections_open, "ckptd_db_connections", "Open database connections.");
STAT_GAUGE(connections_busy, "ckptd_db_connections_busy", "Database connections in use.");
STAT_COUNTER(borrow_waits, "ckptd_db_pool_waits_total", "Times that every database connection was in use.");
STAT_COUNTER(connections_lost, "ckptd_db_connections_lost_total", "Database connections found dead or broken.");

struct db {
    char *url;
    unsigned size;
    struct lines *runs;
    struct lines *projects;
    struct lines *patient; /* those that may wait long for a lock */
    pthread_mutex_t lock;
    pthread_cond_t freed;
    unsigned lent;              /* slots taken, with or without a connection yet */
    struct db_connection *idle; /* most recently used first, since its plans and caches are warm */
    int64_t last_loss_ms;
    atomic_uint generation; /* rises, under the lock, when the connections are retired */
};

static void discard(struct db_connection *connection)
{
    connection_close(connection);
    stat_add(&connections_open, -1);
}

/* Takes one of the pool's slots, with an idle connection if there is one. `out_trusted`: it needs no trial. */
static enum rc take_slot(struct db *db, struct db_connection **out, bool *out_trusted, struct err *err)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += BORROW_TIMEOUT_S;

    pthread_mutex_lock(&db->lock);
    if (db->lent == db->size)
        stat_add(&borrow_waits, 1);
    int waited = 0;
    while (db->lent == db->size && waited != ETIMEDOUT)
        waited = pthread_cond_timedwait(&db->freed, &db->lock, &deadline);
    bool taken = db->lent < db->size;
    if (taken) {
        db->lent++;
        *out = db->idle;
    }
    if (taken && db->idle) {
        int64_t since_ms = db->idle->idle_since_ms;
        *out_trusted = since_ms > db->last_loss_ms && clock_monotonic_ms() - since_ms < TRUSTED_IDLE_MS;
        db->idle = db->idle->next_idle;
    }
    pthread_mutex_unlock(&db->lock);

    if (!taken)
        return err_set(err, RC_DATABASE, "database: all %u connections stayed busy for %d s", db->size,
                       BORROW_TIMEOUT_S);
    stat_add(&connections_busy, 1);
    return RC_OK;
}

/* `connection` is NULL if it was lost, or never made. */
static void leave_slot(struct db *db, struct db_connection *connection)
{
    int64_t now_ms = clock_monotonic_ms();
    pthread_mutex_lock(&db->lock);
    if (!connection) {
        db->last_loss_ms = now_ms;
    } else if (connection->generation == db->generation) {
        connection->idle_since_ms = now_ms;
        connection->next_idle = db->idle;
        db->idle = TAKE(connection);
    }
    db->lent--;
    pthread_cond_signal(&db->freed);
    pthread_mutex_unlock(&db->lock);
    stat_add(&connections_busy, -1);
    if (connection)
        discard(connection);
}

static bool still_works(struct db_connection *connection, bool trusted)
{
    AUTO_ERR struct err ignored = { 0 };
    return !connection_is_stale(connection) && (trusted || connection_script(connection, "", NULL, &ignored) == RC_OK);
}

static enum rc borrow(struct db *db, struct db_connection **out, struct err *err)
{
    struct db_connection *connection = NULL;
    bool trusted = false;
    if (take_slot(db, &connection, &trusted, err))
        return err->code;

    if (connection && !still_works(connection, trusted)) {
        stat_add(&connections_lost, 1);
        discard(TAKE(connection));
    }
    if (!connection) {
        unsigned generation = db->generation;
        if (connection_open(db->url, &connection, err)) {
            leave_slot(db, NULL);
            return err->code;
        }
        connection->generation = generation;
        stat_add(&connections_open, 1);
    }
    connection->setback = SETBACK_NONE;
    *out = connection;
    return RC_OK;
}

static void give_back(struct db *db, struct db_connection *connection)
{
    if (connection->broken || PQtransactionStatus(connection->pg) != PQTRANS_IDLE) {
        stat_add(&connections_lost, 1);
        discard(TAKE(connection));
    } else if (connection->swollen) {
        discard(TAKE(connection));
    }
    leave_slot(db, connection);
}

/* A ckptd that froze or was cut off keeps its locks until its session ends. A live one is never silent for this long in
 * the middle of a write, and would only have to answer 503. */
static const char END_SILENT_WRITERS[] =
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database()"
    " AND usename = current_user AND application_name = current_setting('application_name')"
    " AND backend_xid IS NOT NULL AND wait_event_type = 'Client' AND state_change < now() - interval '10 s'";

static void end_silent_writers(struct db_connection *connection)
{
    AUTO_ERR struct err ignored = { 0 };
    AUTO_PGRESULT PGresult *result = NULL;
    if (connection_script(connection, END_SILENT_WRITERS, &result, &ignored) == RC_OK && PQntuples(result))
        log_warn("ended %d database sessions of another ckptd that held locks and had stopped working",
                 PQntuples(result));
}

/* A wait that is given up loses its turn in PostgreSQL's queue. So a few of the second tries wait longer. */
static enum rc use_patiently(struct db *db, struct db_connection *connection, pool_use_fn *use, void *context,
                             struct err *err)
{
    AUTO_ERR struct err ignored = { 0 };
    struct line *slot = lines_enter(db->patient, "", 0);
    enum rc rc = slot ? connection_script(connection, "SET lock_timeout = '4s'", NULL, err) : RC_OK;
    if (rc == RC_OK)
        rc = use(connection, context, err);
    if (slot && connection_script(connection, SET_LOCK_TIMEOUT, NULL, &ignored))
        connection->broken = true;
    line_leave(slot);
    return rc;
}

/* `setback` is that of the try before, and becomes this one's. */
static enum rc use_connection(struct db *db, pool_use_fn *use, void *context, enum setback *setback, struct err *err)
{
    bool was_locked = *setback == SETBACK_LOCKED;
    *setback = SETBACK_NONE;
    struct db_connection *connection = NULL;
    if (borrow(db, &connection, err))
        return err->code;
    enum rc rc = was_locked ? use_patiently(db, connection, use, context, err) : use(connection, context, err);
    *setback = rc == RC_OK || connection->broken ? SETBACK_NONE : connection->setback;
    if (*setback == SETBACK_LOCKED)
        end_silent_writers(connection);
    give_back(db, connection);
    return rc;
}

static enum rc wait_for_share(struct lines *lines, const char *whose, struct line **out, struct err *err)
{
    *out = whose ? lines_enter(lines, whose, (int64_t)BORROW_TIMEOUT_S * 1000) : NULL;
    if (*out || !whose)
        return RC_OK;
    return err_set(err, RC_DATABASE, "database: the connections of %s stayed busy for %d s", whose, BORROW_TIMEOUT_S);
}

static enum rc use_share(const struct sql *sql, pool_use_fn *use, void *context, enum setback *setback, struct err *err)
{
    struct line *of_run = NULL;
    struct line *of_project = NULL;
    enum rc rc = wait_for_share(sql->db->runs, sql->run, &of_run, err);
    if (rc == RC_OK)
        rc = wait_for_share(sql->db->projects, sql->project, &of_project, err);
    if (rc == RC_OK)
        rc = use_connection(sql->db, use, context, setback, err);
    else
        *setback = SETBACK_NONE;
    line_leave(of_project);
    line_leave(of_run);
    return rc;
}

enum rc pool_use(const struct sql *sql, pool_use_fn *use, void *context, struct err *err)
{
    int64_t until_ms = clock_monotonic_ms() + LOCK_PATIENCE_MS;
    enum setback setback = SETBACK_NONE;
    for (unsigned collisions = 0, waits = 0;;) {
        enum rc rc = use_share(sql, use, context, &setback, err);
        if (setback == SETBACK_COLLISION && ++collisions < MOST_COLLISIONS)
            clock_sleep_ms(clock_backoff_ms(collisions, 2, 200));
        else if (setback == SETBACK_LOCKED && clock_monotonic_ms() < until_ms)
            clock_sleep_ms(clock_backoff_ms(++waits, 100, 1000));
        else
            return rc;
        err_clear(err);
    }
}

static enum rc commit(struct db_connection *connection, struct err *err)
{
    AUTO_PGRESULT PGresult *result = NULL;
    if (connection_script(connection, "COMMIT", &result, err))
        return err->code;
    /* Committing a transaction in which a statement failed "succeeds", with the tag ROLLBACK. */
    if (!text_equal(PQcmdStatus(result), "COMMIT"))
        return err_set(err, RC_INTERNAL, "database: a transaction went on after an error and was rolled back");
    return RC_OK;
}

static void roll_back(struct db_connection *connection)
{
    AUTO_ERR struct err ignored = { 0 };
    if (PQtransactionStatus(connection->pg) != PQTRANS_IDLE &&
        connection_script(connection, "ROLLBACK", NULL, &ignored))
        connection->broken = true;
}

struct transaction {
    struct sql *sql;
    const char *begin;
    db_work_fn *work;
    void *context;
};

static enum rc try_transaction(struct db_connection *connection, void *context, struct err *err)
{
    const struct transaction *transaction = context;
    transaction->sql->connection = connection;
    enum rc rc = connection_script(connection, transaction->begin, NULL, err);
    if (rc == RC_OK)
        rc = transaction->work(transaction->sql, transaction->context, err);
    if (rc == RC_OK)
        rc = commit(connection, err);
    if (rc != RC_OK)
        roll_back(connection);
    transaction->sql->connection = NULL;
    return rc;
}

static enum rc transact(struct sql *sql, const char *begin, db_work_fn *work, void *context, struct err *err)
{
    if (sql->connection)
        return work(sql, context, err);
    return pool_use(sql, try_transaction, &(struct transaction){ sql, begin, work, context }, err);
}

enum rc db_transact(struct sql *sql, db_work_fn *work, void *context, struct err *err)
{
    return transact(sql, "BEGIN", work, context, err);
}

enum rc db_snapshot(struct sql *sql, db_work_fn *work, void *context, struct err *err)
{
    return transact(sql, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", work, context, err);
}

static enum rc check_server(struct db_connection *connection, void *context, struct err *err)
{
    (void)context;
    const char *encoding = PQparameterStatus(connection->pg, "server_encoding");
    if (PQserverVersion(connection->pg) < DB_OLDEST_MAJOR * 10000) {
        err_set(err, RC_DATABASE, "PostgreSQL %d is too old", PQserverVersion(connection->pg) / 10000);
        return err_hint(err, "Use PostgreSQL %d or later.", DB_OLDEST_MAJOR);
    }
    if (!text_equal(encoding, "UTF8") && !text_equal(encoding, "SQL_ASCII")) {
        err_set(err, RC_DATABASE, "the database's encoding, %s, cannot hold every file name", encoding);
        return err_hint(err, "Make one that can: createdb -E UTF8 -T template0 --locale=C ckptd");
    }
    AUTO_PGRESULT PGresult *result = NULL;
    if (connection_script(connection, "SHOW fsync", &result, err))
        return err->code;
    if (!text_equal(PQgetvalue(result, 0, 0), "on"))
        log_warn("PostgreSQL runs with fsync off: a power cut can lose checkpoints that were acknowledged");
    return RC_OK;
}

enum rc db_open(const char *url, unsigned pool_size, struct db **out, struct err *err)
{
    if (connection_check_url(url, err))
        return err->code;

    struct db *db = xcalloc(1, sizeof *db);
    db->url = xstrdup(url);
    db->size = pool_size ? pool_size : 1;
    db->runs = lines_new(max_u64(db->size / 4, 2), 0);
    db->patient = lines_new(db->size / 4, 0);
    db->projects = lines_new(db->size / 4, db->size * 3 / 4);
    pthread_mutex_init(&db->lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&db->freed, &monotonic);
    pthread_condattr_destroy(&monotonic);

    if (pool_use(&(struct sql){ .db = db }, check_server, NULL, err)) {
        db_close(db);
        return err->code;
    }
    *out = db;
    return RC_OK;
}

void pool_retire(struct db *db)
{
    pthread_mutex_lock(&db->lock);
    db->generation++;
    struct db_connection *idle = TAKE(db->idle);
    pthread_mutex_unlock(&db->lock);
    while (idle) {
        struct db_connection *connection = idle;
        idle = connection->next_idle;
        discard(connection);
    }
}

void db_close(struct db *db)
{
    if (!db)
        return;
    pool_retire(db);
    pthread_cond_destroy(&db->freed);
    pthread_mutex_destroy(&db->lock);
    lines_free(db->projects);
    lines_free(db->runs);
    lines_free(db->patient);
    free(db->url);
    free(db);
}

const char *pool_url(const struct db *db)
{
    return db->url;
}

unsigned db_pool_size(const struct db *db)
{
    return db->size;
}

static enum rc select_one(struct db_connection *connection, void *context, struct err *err)
{
    (void)context;
    return connection_script(connection, "SELECT 1", NULL, err);
}

enum rc db_ping(struct db *db, struct err *err)
{
    return pool_use(&(struct sql){ .db = db }, select_one, NULL, err);
}
