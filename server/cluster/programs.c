#include "server/cluster/programs.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/program.h"
#include "common/text.h"
#include "server/db/db.h"

#define BEFORE_VERSION "(PostgreSQL) "

enum {
    VERSION_TIMEOUT_MS = 60000
};

static bool holds(struct arena *arena, const char *dir, const char *name)
{
    return dir[0] == '/' && access(arena_printf(arena, "%s/%s", dir, name), X_OK) == 0;
}

/* Asks the program, since only some folders' names tell. 0 if the folder does not hold it. */
static int major_version_in(struct arena *arena, const char *dir, const char *name)
{
    const char *argv[] = { arena_printf(arena, "%s/%s", dir, name), "--version", NULL };
    struct program program = { .argv = argv, .max_bytes = 64 * KIB, .timeout_ms = VERSION_TIMEOUT_MS };
    AUTO_BUF struct buf output = { 0 };
    AUTO_ERR struct err ignored = { 0 };
    if (!holds(arena, dir, name) || program_output(&program, &output, &ignored))
        return 0;
    const char *version = strstr(buf_text(&output), BEFORE_VERSION);
    return version ? (int)strtol(version + strlen(BEFORE_VERSION), NULL, 10) : 0;
}

static struct strings first_folders(struct arena *arena, const char *only_dir)
{
    struct strings folders = { 0 };
    if (only_dir) {
        AUTO_FREE char *chosen = realpath(only_dir, NULL);
        if (chosen)
            strings_add(arena, &folders, arena_strdup(arena, chosen));
        return folders;
    }
    glob_t found = { 0 };
    if (glob("/usr/{lib/postgresql/*,pgsql-*,local/pgsql}/bin", GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            strings_add(arena, &folders, arena_strdup(arena, found.gl_pathv[i]));
    globfree(&found);
    return folders;
}

static struct strings further_folders(struct arena *arena, const char *only_dir)
{
    const char *path = getenv("PATH");
    return path && !only_dir ? strings_split(arena, path, ':') : (struct strings){ 0 };
}

static const char *best_folder(struct arena *arena, struct strings folders, int major)
{
    const char *best = NULL;
    int best_major = DB_OLDEST_MAJOR - 1;
    for (size_t i = 0; i < folders.count; i++) {
        const char *dir = folders.items[i];
        int found = holds(arena, dir, "initdb") ? major_version_in(arena, dir, "postgres") : 0;
        if (found > best_major && (major == 0 || found == major)) {
            best = dir;
            best_major = found;
        }
    }
    return best;
}

enum rc cluster_find_programs(struct arena *arena, const char *only_dir, int major, const char **out_dir,
                              struct err *err)
{
    const char *dir = best_folder(arena, first_folders(arena, only_dir), major);
    if (!dir)
        dir = best_folder(arena, further_folders(arena, only_dir), major);
    if (dir) {
        *out_dir = dir;
        return RC_OK;
    }

    const char *where = only_dir ? only_dir : "/usr/lib/postgresql or on PATH";
    if (major) {
        err_set(err, RC_DATABASE, "the embedded database was made by PostgreSQL %d, which is not in %s", major, where);
        return err_hint(err, "Install it (apt-get install postgresql-%d), or name its folder with --postgres-bin.",
                        major);
    }
    err_set(err, RC_DATABASE, "no PostgreSQL %d or later (postgres and initdb) is in %s", DB_OLDEST_MAJOR, where);
    return err_hint(err, "Install it (apt-get install postgresql), or use a running server with --database URL.");
}

static void improve(struct arena *arena, struct strings folders, const char *name, int major,
                    struct client_program *best)
{
    for (size_t i = 0; i < folders.count && best->major != major; i++) {
        int found = major_version_in(arena, folders.items[i], name);
        if (best->major < major ? found > best->major : found >= major && found < best->major)
            *best = (struct client_program){ arena_printf(arena, "%s/%s", folders.items[i], name), found };
    }
}

struct client_program cluster_find_client(struct arena *arena, const char *only_dir, const char *name, int major)
{
    struct client_program best = { 0 };
    improve(arena, first_folders(arena, only_dir), name, major, &best);
    improve(arena, further_folders(arena, only_dir), name, major, &best);
    return best;
}
