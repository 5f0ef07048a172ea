#include "server/db/connection.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "common/text.h"

enum {
    PATIENCE_MS = 3000, /* silence after which the server is asked whether it is alive */
    BINARY = 1,
    STATEMENT_NAME_SIZE = 16,
};

/* Defaults come first, so that the address, which libpq expands in place of dbname, can override them. */
static const char *const OPTION_NAMES[] = {
    "connect_timeout",  "keepalives_idle",  "keepalives_interval",
    "keepalives_count", "tcp_user_timeout", "fallback_application_name",
    "dbname",           "client_encoding",  NULL,
};
#define OPTION_VALUES(url) ((const char *const[]){ "5", "10", "3", "3", "20000", "ckptd", (url), "UTF8", NULL })

/* Stronger values of synchronous_commit stay. */
static const char SESSION_SETUP[] = SET_LOCK_TIMEOUT
    "SET jit = off; SET statement_timeout = '15min';"
    "SET idle_in_transaction_session_timeout = '2min'; SET default_transaction_isolation = 'read committed';"
    "SET standard_conforming_strings = on; SET TimeZone = 'UTC';"
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

void pgresult_cleanup(PGresult **result)
{
    PQclear(*result);
}

/* An unescaped `@` or `/` in a password shifts pieces of it into options that libpq's messages quote. */
static bool holds_stray_password(const PQconninfoOption *option)
{
    if (!option->val || !option->val[0])
        return false;
    if (text_equal(option->keyword, "port"))
        return option->val[strspn(option->val, "0123456789,")] != '\0';
    if (text_equal(option->keyword, "host"))
        return option->val[0] != '/' && strchr(option->val + 1, '@');
    return text_equal(option->keyword, "dbname") && strchr(option->val, '@');
}

enum rc connection_check_url(const char *url, struct err *err)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    bool usable = options != NULL;
    for (const PQconninfoOption *option = options; usable && option->keyword; option++)
        usable = !holds_stray_password(option);
    PQconninfoFree(options);
    if (usable)
        return RC_OK;
    err_set(err, RC_BAD_REQUEST, "the database address is malformed (not shown, since it may hold a password)");
    return err_hint(err, "Write postgresql://USER:PASSWORD@HOST:5432/NAME, with @ / : %% in the password "
                         "percent-encoded, or give the password in PGPASSWORD.");
}

PGPing connection_ping(const char *url)
{
    return PQpingParams(OPTION_NAMES, OPTION_VALUES(url), 1);
}

static int first_line_length(const char *text)
{
    return (int)strcspn(text, "\n");
}

static enum rc lost(struct db_connection *connection, struct err *err)
{
    const char *reason = PQerrorMessage(connection->pg);
    connection->broken = true;
    return err_set(err, RC_DATABASE, "database: %.*s", first_line_length(reason), reason);
}

static void log_notice(void *context, const char *message)
{
    (void)context;
    log_debug("database: %.*s", first_line_length(message), message);
}

enum rc connection_open(const char *url, struct db_connection **out, struct err *err)
{
    struct db_connection *connection = xcalloc(1, sizeof *connection);
    connection->url = url;
    connection->pg = PQconnectdbParams(OPTION_NAMES, OPTION_VALUES(url), 1);
    PQsetNoticeProcessor(connection->pg, log_notice, NULL);

    bool connected = PQstatus(connection->pg) == CONNECTION_OK && PQsetnonblocking(connection->pg, 1) == 0;
    enum rc rc = connected ? connection_script(connection, SESSION_SETUP, NULL, err) : lost(connection, err);
    if (rc != RC_OK) {
        connection_close(connection);
        return rc;
    }
    *out = connection;
    return RC_OK;
}

void connection_close(struct db_connection *connection)
{
    PQfinish(connection->pg);
    free(connection->prepared);
    free(connection);
}

bool connection_is_stale(const struct db_connection *connection)
{
    struct pollfd socket = { .fd = PQsocket(connection->pg), .events = POLLIN };
    return socket.fd < 0 || poll(&socket, 1, 0) != 0;
}

enum rc connection_consume(struct db_connection *connection, struct err *err)
{
    return PQconsumeInput(connection->pg) ? RC_OK : lost(connection, err);
}

/* Waits until the socket is ready, and reads what has arrived. */
static enum rc await_socket(struct db_connection *connection, short events, struct err *err)
{
    struct pollfd socket = { .fd = PQsocket(connection->pg), .events = events };
    if (socket.fd < 0)
        return lost(connection, err);
    for (;;) {
        int ready = poll(&socket, 1, PATIENCE_MS);
        if (ready > 0)
            return connection_consume(connection, err);
        if (ready < 0 && errno == EINTR)
            continue;
        if (ready < 0 || (connection_ping(connection->url) == PQPING_NO_RESPONSE && poll(&socket, 1, 0) <= 0)) {
            connection->broken = true;
            return err_set(err, RC_DATABASE, "database: the server has stopped answering");
        }
    }
}

static enum rc flush(struct db_connection *connection, struct err *err)
{
    for (;;) {
        int pending = PQflush(connection->pg);
        if (pending <= 0)
            return pending == 0 ? RC_OK : lost(connection, err);
        if (await_socket(connection, POLLIN | POLLOUT, err))
            return err->code;
    }
}

struct translation {
    const char *sqlstate; /* a whole code, or a class */
    enum rc code;
    const char *message; /* for clients; NULL where only the log sees PostgreSQL's own */
    const char *hint;
};

static const struct translation TRANSLATIONS[] = {
    { "53100", RC_NO_SPACE, "the database's disk is full", "Free space on that disk, then send the request again." },
    { "55P03", RC_BUSY, "another request has held a lock for too long", "Send the request again." },
    { "40001", RC_BUSY, "the request kept colliding with others", "Send the request again." },
    { "40P01", RC_BUSY, "the request kept colliding with others", "Send the request again." },
    { "23505", RC_CONFLICT, "that already exists", "Read the current state, then send the request again." },
    { "22021", RC_BAD_REQUEST, "some text is not valid UTF-8", "Send text as UTF-8, without NUL characters." },
    { "22P05", RC_BAD_REQUEST, "some text cannot be stored", "Send text as UTF-8, without NUL characters." },
    { "54000", RC_TOO_LARGE, "a value is too large for the database", "Send a shorter one." },
    { "08", RC_DATABASE, NULL, NULL },    /* connection */
    { "25006", RC_DATABASE, NULL, NULL }, /* read-only: a standby, after a failover */
    { "25P03", RC_DATABASE, NULL, NULL }, /* idle in a transaction for too long */
    { "0A000", RC_DATABASE, NULL, NULL }, /* a prepared statement that another ckptd's migration outdated */
    { "53", RC_DATABASE, NULL, NULL },    /* out of resources */
    { "57", RC_DATABASE, NULL, NULL },    /* shutdown, or cancelled */
    { "58", RC_DATABASE, NULL, NULL },    /* I/O */
    { "", RC_INTERNAL, NULL, NULL },
};

static enum rc translate(struct db_connection *connection, const PGresult *result, const char *text, struct err *err)
{
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *reason = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!sqlstate || !reason)
        return lost(connection, err);

    const struct translation *match = TRANSLATIONS;
    while (!text_starts(sqlstate, match->sqlstate))
        match++;
    if (match->code == RC_BUSY)
        connection->setback = text_equal(sqlstate, "55P03") ? SETBACK_LOCKED : SETBACK_COLLISION;
    connection->broken |= match->code == RC_DATABASE;
    if (!match->message)
        return err_set(err, match->code, "database: %s (%s) in: %.160s", reason, sqlstate, text);
    log_printf(match->code == RC_BUSY ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARN, "database: %s (%s)", reason, sqlstate);
    err_set(err, match->code, "%s", match->message);
    return err_hint(err, "%s", match->hint);
}

static bool is_failure(const PGresult *result)
{
    return PQresultStatus(result) == PGRES_FATAL_ERROR || PQresultStatus(result) == PGRES_BAD_RESPONSE;
}

/* Finishes what a PQsend call began. Keeps the first failure, or else the last result. */
static enum rc collect(struct db_connection *connection, int sent, const char *text, PGresult **out, struct err *err)
{
    if (!sent)
        return lost(connection, err);
    if (flush(connection, err))
        return err->code;

    AUTO_PGRESULT PGresult *kept = NULL;
    for (;;) {
        while (PQisBusy(connection->pg))
            if (await_socket(connection, POLLIN, err))
                return err->code;
        PGresult *next = PQgetResult(connection->pg);
        if (!next)
            break;
        if (kept && is_failure(kept)) {
            PQclear(next);
        } else {
            PQclear(kept);
            kept = next;
        }
    }
    if (!kept)
        return lost(connection, err);
    if (is_failure(kept))
        return translate(connection, kept, text, err);
    if (out)
        *out = TAKE(kept);
    return RC_OK;
}

enum rc connection_script(struct db_connection *connection, const char *text, PGresult **out, struct err *err)
{
    if (connection->broken)
        return err_set(err, RC_DATABASE, "database: the connection was lost");
    return collect(connection, PQsendQuery(connection->pg, text), text, out, err);
}

/* The slot that holds `text`, or the empty one where it belongs. `slots` is a power of two. */
static struct prepared *find_slot(struct prepared *table, size_t slots, const char *text)
{
    size_t at = (size_t)(((uint64_t)(uintptr_t)text * 0x9e3779b97f4a7c15U) >> 40) & (slots - 1);
    while (table[at].text && table[at].text != text)
        at = (at + 1) & (slots - 1);
    return &table[at];
}

static void make_room_for_statement(struct db_connection *connection)
{
    if (connection->prepared_count < connection->prepared_slots / 2)
        return;
    size_t slots = connection->prepared_slots ? 2 * connection->prepared_slots : 64;
    struct prepared *table = xcalloc(slots, sizeof *table);
    for (size_t i = 0; i < connection->prepared_slots; i++)
        if (connection->prepared[i].text)
            *find_slot(table, slots, connection->prepared[i].text) = connection->prepared[i];
    free(connection->prepared);
    connection->prepared = table;
    connection->prepared_slots = slots;
}

static enum rc prepare(struct db_connection *connection, const char *text, char name[STATEMENT_NAME_SIZE],
                       struct err *err)
{
    make_room_for_statement(connection);
    struct prepared *slot = find_slot(connection->prepared, connection->prepared_slots, text);
    (void)snprintf(name, STATEMENT_NAME_SIZE, "s%u", slot->text ? slot->number : connection->prepared_count);
    if (slot->text)
        return RC_OK;
    if (collect(connection, PQsendPrepare(connection->pg, name, text, 0, NULL), text, NULL, err))
        return err->code;
    *slot = (struct prepared){ .text = text, .number = connection->prepared_count++ };
    return RC_OK;
}

static void note_size(struct db_connection *connection, const struct parameters *parameters, const PGresult *result)
{
    enum {
        SWOLLEN_BYTES = 4 << 20
    };
    size_t sent_bytes = 0;
    for (int i = 0; i < parameters->count; i++)
        sent_bytes += parameters->formats[i] || !parameters->values[i] ? (size_t)parameters->lengths[i]
                                                                       : strlen(parameters->values[i]);
    size_t row_bytes = result ? PQresultMemorySize(result) / max_u64(1, (uint64_t)PQntuples(result)) : 0;
    connection->swollen |= max_u64(sent_bytes, row_bytes) > SWOLLEN_BYTES;
}

enum rc connection_execute(struct db_connection *connection, const char *text, bool keep_plan,
                           const struct parameters *parameters, PGresult **out, struct err *err)
{
    if (connection->broken)
        return err_set(err, RC_DATABASE, "database: the connection was lost");

    char name[STATEMENT_NAME_SIZE];
    if (keep_plan && prepare(connection, text, name, err))
        return err->code;
    int sent = keep_plan ? PQsendQueryPrepared(connection->pg, name, parameters->count, parameters->values,
                                               parameters->lengths, parameters->formats, BINARY)
                         : PQsendQueryParams(connection->pg, text, parameters->count, NULL, parameters->values,
                                             parameters->lengths, parameters->formats, BINARY);
    enum rc rc = collect(connection, sent, text, out, err);
    note_size(connection, parameters, rc == RC_OK && out ? *out : NULL);
    return rc;
}
