#include "server/cluster/dump.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/log.h"
#include "server/cluster/programs.h"
#include "server/db/connection.h"
#include "server/db/query.h"

enum {
    VERSIONS_PER_MAJOR = 10000,
    EXIT_NOT_RUN = 127,
    PRIVATE_MASK = 0077,
};

struct tool {
    const char *name;
    bool needs_servers_version; /* or a later one */
    const char *path;
    int major;
    int server_major;
    const char *address; /* --dbname=…, without the password, which other users could read in a process list */
    const char *password;
};

static void add_setting(struct buf *address, const PQconninfoOption *option)
{
    buf_printf(address, "%s='", option->keyword);
    for (const char *next = option->val; *next; next++) {
        if (*next == '\'' || *next == '\\')
            buf_putc(address, '\\');
        buf_putc(address, *next);
    }
    buf_puts(address, "' ");
}

static enum rc split_address(struct arena *arena, const char *url, struct tool *tool, struct err *err)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    if (!options)
        return err_set(err, RC_BAD_REQUEST, "the database address is malformed");
    AUTO_BUF struct buf address = { 0 };
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        if (option->val && text_equal(option->keyword, "password"))
            tool->password = arena_strdup(arena, option->val);
        else if (option->val)
            add_setting(&address, option);
    }
    PQconninfoFree(options);
    tool->address = arena_printf(arena, "--dbname=%s", buf_text(&address));
    return RC_OK;
}

static enum rc name_package(const struct tool *tool, struct err *err)
{
    return err_hint(err,
                    "Install postgresql-client-%d (from apt.postgresql.org, if your release lacks it), or name the "
                    "folder of its %s with --postgres-bin.",
                    tool->server_major, tool->name);
}

static enum rc prepare(struct arena *arena, const struct db_connection *connection, const char *programs_dir,
                       struct tool *tool, struct err *err)
{
    tool->server_major = PQserverVersion(connection->pg) / VERSIONS_PER_MAJOR;
    struct client_program found = cluster_find_client(arena, programs_dir, tool->name, tool->server_major);
    tool->path = found.path;
    tool->major = found.major;
    if (!found.path)
        err_set(err, RC_DATABASE, "there is no %s in %s", tool->name,
                programs_dir ? programs_dir : "/usr/lib/postgresql or on PATH");
    else if (tool->needs_servers_version && found.major < tool->server_major)
        err_set(err, RC_DATABASE, "the database server is PostgreSQL %d, but the newest %s found is %d: %s",
                tool->server_major, tool->name, found.major, found.path);
    else
        return split_address(arena, connection->url, tool, err);
    return name_package(tool, err);
}

static char *const *environment_for(struct arena *arena, const struct tool *tool)
{
    struct strings variables = { 0 };
    if (tool->password)
        strings_add(arena, &variables, arena_printf(arena, "PGPASSWORD=%s", tool->password));
    for (char **variable = environ; *variable; variable++)
        if (!tool->password || !text_starts(*variable, "PGPASSWORD="))
            strings_add(arena, &variables, *variable);
    strings_add(arena, &variables, NULL);
    return (char *const *)variables.items;
}

/* Its complaints go to our standard error. */
static enum rc run(struct arena *arena, const struct tool *tool, const char *const *argv, struct err *err)
{
    char *const *environment = environment_for(arena, tool);
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        umask(PRIVATE_MASK);
        execve(tool->path, (char *const *)argv, environment);
        _exit(EXIT_NOT_RUN);
    }
    int status = 0;
    if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return err_errno(err, "run %s", tool->path);
    if (status == 0)
        return RC_OK;
    bool missing = WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NOT_RUN;
    err_set(err, RC_DATABASE, "%s %s", tool->path, missing ? "could not be run" : "failed");
    return err_hint(
        err,
        "Its own message is above. It is of PostgreSQL %d, and the server of %d. A restore needs both to be "
        "as new as the pg_dump that made the backup; --postgres-bin names the programs' folder.",
        tool->major, tool->server_major);
}

enum rc cluster_dump(struct sql *sql, const char *programs_dir, const char *path, struct err *err)
{
    struct tool tool = { .name = "pg_dump", .needs_servers_version = true };
    struct rows rows;
    if (prepare(sql->arena, sql->connection, programs_dir, &tool, err) ||
        sql_query(sql, "SELECT pg_export_snapshot(), set_config('idle_in_transaction_session_timeout', '0', true)",
                  NO_ARGS, &rows, err))
        return err->code;
    if (tool.major > tool.server_major)
        log_warn("this backup is made by pg_dump %d, and may need a PostgreSQL %d server to be restored. For one that "
                 "suits this server, install postgresql-client-%d",
                 tool.major, tool.major, tool.server_major);
    rows_next(&rows);
    const char *argv[] = {
        tool.path,
        tool.address,
        "--no-password",
        "--format=custom",
        arena_printf(sql->arena, "--snapshot=%s", row_text(&rows)),
        arena_printf(sql->arena, "--file=%s", path),
        NULL,
    };
    return run(sql->arena, &tool, argv, err);
}

struct preparing {
    const char *programs_dir;
    struct tool *tool;
};

static enum rc prepare_in_transaction(struct sql *sql, void *context, struct err *err)
{
    const struct preparing *work = context;
    return prepare(sql->arena, sql->connection, work->programs_dir, work->tool, err);
}

enum rc cluster_undump(struct sql *sql, const char *programs_dir, const char *path, struct err *err)
{
    struct tool tool = { .name = "pg_restore" };
    if (db_snapshot(sql, prepare_in_transaction, &(struct preparing){ programs_dir, &tool }, err))
        return err->code;
    const char *argv[] = {
        tool.path,    tool.address,      "--no-password",        "--clean", "--if-exists",
        "--no-owner", "--no-privileges", "--single-transaction", "--",      path,
        NULL,
    };
    return run(sql->arena, &tool, argv, err);
}
