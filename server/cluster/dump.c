#include "server/cluster/dump.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "server/cluster/child.h"
#include "server/db/connection.h"
#include "server/db/query.h"

enum {
    VERSIONS_PER_MAJOR = 10000,
    EXIT_NOT_RUN = 127,
    PRIVATE_MASK = 0077,
};

struct tool {
    const char *name;
    const char *path;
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

static enum rc prepare(struct arena *arena, const struct db_connection *connection, const char *programs_dir,
                       struct tool *tool, struct err *err)
{
    AUTO_ERR struct err not_installed = { 0 };
    int major = PQserverVersion(connection->pg) / VERSIONS_PER_MAJOR;
    /* A client package has these tools without the server that cluster_find_programs looks for. */
    if (!programs_dir && cluster_find_programs(arena, NULL, major, &programs_dir, &not_installed))
        programs_dir = NULL;
    tool->path = programs_dir ? arena_printf(arena, "%s/%s", programs_dir, tool->name) : tool->name;
    return split_address(arena, connection->url, tool, err);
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
        execvpe(tool->path, (char *const *)argv, environment);
        _exit(EXIT_NOT_RUN);
    }
    int status = 0;
    if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return err_errno(err, "run %s", tool->path);
    if (status == 0)
        return RC_OK;
    bool missing = WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NOT_RUN;
    err_set(err, RC_DATABASE, "%s %s", tool->path, missing ? "could not be run" : "failed");
    return err_hint(err,
                    "%s must be as new as the database server: install postgresql-client of that version, or name "
                    "its folder with --postgres-bin.",
                    tool->name);
}

enum rc cluster_dump(struct sql *sql, const char *programs_dir, const char *path, struct err *err)
{
    struct tool tool = { .name = "pg_dump" };
    struct rows rows;
    if (prepare(sql->arena, sql->connection, programs_dir, &tool, err) ||
        sql_query(sql, "SELECT pg_export_snapshot(), set_config('idle_in_transaction_session_timeout', '0', true)",
                  NO_ARGS, &rows, err))
        return err->code;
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
