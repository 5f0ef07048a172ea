#include "server/cluster/cluster.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/failpoint.h"
#include "common/files.h"
#include "common/log.h"
#include "common/random.h"
#include "common/text.h"
#include "server/cluster/child.h"
#include "server/cluster/headroom.h"
#include "server/cluster/programs.h"
#include "server/db/connection.h"

enum {
    TICK_MS = 20,
    HANDOVER_TIMEOUT_MS = 60000, /* for the child of a killed ckptd to finish shutting down */
    GUEST_TIMEOUT_MS = 120000,   /* for another ckptd to bring the cluster up */
    DEFAULT_MIN_WAL_MIB = 80,
    LONGEST_SOCKET_FOLDER = 90, /* a socket's path has 107 bytes, its own name included */
};

#define UNFINISHED_PREFIX "postgres.new-"

/* Appended to postgresql.conf once, so that the operator's later changes there hold. */
static const char SETTINGS[] = "\n# Set by ckptd when it made this cluster.\n"
                               "listen_addresses = ''\n"
                               "max_connections = 200\n"
                               "shared_buffers = 256MB\n"
                               "work_mem = 16MB\n"
                               "random_page_cost = 1.1\n"
                               "max_parallel_workers_per_gather = 0\n"
                               "autovacuum_naptime = 15s\n"
                               "log_line_prefix = ''\n"
                               "log_min_error_statement = panic\n";

struct cluster {
    struct arena *arena;
    struct cluster_options options;
    const char *data_dir; /* absolute, like the next */
    const char *folder;
    const char *url;
    int lock_fd;
    int folder_fd;

    pthread_t keeper;
    bool keeper_started;
    atomic_bool stopping;
    atomic_bool opened;
    atomic_bool owned;    /* we hold the lock */
    atomic_int child_pid; /* 0: none of ours runs */
    atomic_bool failed;   /* set after `failure`, and only before `opened` */
    struct err failure;
};

/* What postmaster.pid says. */
struct postmaster {
    pid_t pid; /* 0: there is no such file */
    long port;
    bool ready;
};

/* The file's text, or "" if it cannot be read. */
static const char *read_small_file(struct arena *arena, const char *folder, const char *name)
{
    AUTO_BUF struct buf text = { 0 };
    AUTO_ERR struct err ignored = { 0 };
    if (file_load(arena_printf(arena, "%s/%s", folder, name), 64 * KIB, &text, &ignored))
        return "";
    return arena_strdup(arena, buf_text(&text));
}

static struct postmaster read_postmaster(const struct cluster *cluster)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct strings lines = strings_split(arena, read_small_file(arena, cluster->folder, "postmaster.pid"), '\n');
    if (lines.count < 4)
        return (struct postmaster){ 0 };
    return (struct postmaster){
        .pid = (pid_t)strtol(lines.items[0], NULL, 10),
        .port = strtol(lines.items[3], NULL, 10),
        .ready = text_equal(lines.items[lines.count - 1], "ready"),
    };
}

/* Whether `pid` is now an unreaped corpse, or another program that was given the number after a reboot. */
static bool is_surely_not_postgres(pid_t pid)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const char *status = read_small_file(arena, arena_printf(arena, "/proc/%d", (int)pid), "stat");
    return status[0] && (!strstr(status, "(post") || strstr(status, ") Z "));
}

/* An existing cluster stays with its owner. Root, which PostgreSQL refuses, hands a new one to another account. */
static enum rc choose_account(const struct cluster *cluster, struct account *out, struct err *err)
{
    struct stat info;
    if (geteuid() != 0) {
        *out = (struct account){ geteuid(), getegid() };
        return RC_OK;
    }
    if (stat(cluster->folder, &info) == 0 && info.st_uid != 0) {
        *out = (struct account){ info.st_uid, info.st_gid };
        return RC_OK;
    }
    const char *wanted = cluster->options.account;
    const char *names[] = { wanted ? wanted : "postgres", wanted ? wanted : "nobody" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct passwd entry;
        struct passwd *found = NULL;
        char strings[4096];
        if (getpwnam_r(names[i], &entry, strings, sizeof strings, &found) == 0 && found && found->pw_uid != 0) {
            *out = (struct account){ found->pw_uid, found->pw_gid };
            return RC_OK;
        }
    }
    err_set(err, RC_DATABASE, "PostgreSQL does not run as root, and there is no ordinary account named %s", names[0]);
    return err_hint(err, "Name an account with --postgres-user, or start ckptd as an ordinary user.");
}

static void remove_unfinished(struct arena *arena, const char *data_dir)
{
    DIR *listing = opendir(data_dir);
    if (!listing)
        return;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        AUTO_ERR struct err err = { 0 };
        if (text_starts(entry->d_name, UNFINISHED_PREFIX) &&
            dir_remove_tree(arena_printf(arena, "%s/%s", data_dir, entry->d_name), &err))
            log_debug("%s", err.message);
    }
    closedir(listing);
}

static enum rc append_settings(struct arena *arena, const char *folder, struct err *err)
{
    const char *path = arena_printf(arena, "%s/postgresql.conf", folder);
    AUTO_FD int fd = open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return err_errno(err, "open %s", path);
    if (file_write_all(fd, SETTINGS, strlen(SETTINGS), err))
        return err->code;
    return fsync(fd) == 0 ? RC_OK : err_errno(err, "sync %s", path);
}

static enum rc run_initdb(struct arena *arena, const char *programs, struct child_plan plan, struct err *err)
{
    const char *argv[] = {
        arena_printf(arena, "%s/initdb", programs),
        "--encoding=UTF8",
        "--locale=C",
        "--username=ckptd",
        "--auth-local=trust",
        "--auth-host=scram-sha-256",
        "--data-checksums",
        NULL,
    };
    plan.argv = argv;
    struct child child;
    if (child_start(&plan, &child, err))
        return err->code;
    while (child_attend(&child, 1000))
        continue;
    if (child.status == 0)
        return RC_OK;
    return err_set(err, RC_DATABASE, "initdb could not make the embedded database: %s", child.complaint);
}

static enum rc create(const struct cluster *cluster, struct arena *arena, struct account account, struct err *err)
{
    const char *programs = NULL;
    if (cluster_find_programs(arena, cluster->options.programs_dir, 0, &programs, err))
        return err->code;
    log_info("making the embedded database in %s", cluster->folder);
    remove_unfinished(arena, cluster->data_dir);

    char suffix[9];
    const char *unfinished =
        arena_printf(arena, "%s/" UNFINISHED_PREFIX "%s", cluster->data_dir, random_hex(suffix, 8));
    if (mkdir(unfinished, 0700) || (geteuid() == 0 && lchown(unfinished, account.uid, account.gid)))
        return err_errno(err, "make %s for user %u", unfinished, (unsigned)account.uid);
    if (run_initdb(arena, programs, (struct child_plan){ .account = account, .folder = unfinished }, err) ||
        append_settings(arena, unfinished, err) || failpoint("cluster.before_rename", err)) {
        remove_unfinished(arena, cluster->data_dir);
        return err->code;
    }
    if (rename(unfinished, cluster->folder))
        return err_errno(err, "rename %s to %s", unfinished, cluster->folder);
    return dir_sync(cluster->data_dir, err);
}

/* nftw passes no context. */
static _Thread_local struct account new_owner;

static int give_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info;
    (void)type;
    (void)place;
    return lchown(path, new_owner.uid, new_owner.gid);
}

/* Copying or mounting a data folder changes owners and modes in ways that PostgreSQL refuses. */
static enum rc repair_ownership(const struct cluster *cluster, struct account account, struct err *err)
{
    struct stat info;
    if (stat(cluster->folder, &info))
        return err_errno(err, "read %s", cluster->folder);
    if ((info.st_mode & 07777) != 0700 && chmod(cluster->folder, 0700))
        return err_errno(err, "make %s private", cluster->folder);
    new_owner = account;
    /* The top folder goes last: until then the account cannot reach in, and a crash leaves the job to be redone. */
    if (info.st_uid == 0 && nftw(cluster->folder, give_entry, 16, FTW_PHYS | FTW_DEPTH))
        return err_errno(err, "give %s to user %u", cluster->folder, (unsigned)account.uid);
    return RC_OK;
}

/* The limits go on the command line, so they follow the disk and --min-free, whichever release made the cluster. */
static void limit_wal(const struct cluster *cluster, struct arena *arena, struct strings *argv)
{
    AUTO_ERR struct err ignored = { 0 };
    struct disk_space disk;
    if (disk_space_measure(cluster->folder, cluster->options.min_free_bytes, &disk, &ignored))
        return;
    uint64_t limit_mib = headroom_wal_limit_mib(cluster->folder, &disk);
    if (limit_mib)
        strings_add(arena, argv, arena_printf(arena, "--max_wal_size=%" PRIu64 "MB", limit_mib));
    if (limit_mib && limit_mib < DEFAULT_MIN_WAL_MIB)
        strings_add(arena, argv, arena_printf(arena, "--min_wal_size=%" PRIu64 "MB", limit_mib));
}

static enum rc start_postgres(const struct cluster *cluster, struct child *out, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct child_plan plan = { .folder = cluster->folder };
    bool is_new = !cluster->opened && cluster->options.may_create && access(cluster->folder, F_OK) != 0;
    if (choose_account(cluster, &plan.account, err) || (is_new && create(cluster, arena, plan.account, err)))
        return err->code;

    int major = (int)strtol(read_small_file(arena, cluster->folder, "PG_VERSION"), NULL, 10);
    if (major <= 0) {
        err_set(err, RC_DATABASE, "%s is not a PostgreSQL cluster: it has no readable PG_VERSION", cluster->folder);
        return err_hint(err, "Restore that folder from a backup, or move it away to start an empty database.");
    }
    const char *programs = NULL;
    if (cluster_find_programs(arena, cluster->options.programs_dir, major, &programs, err) ||
        repair_ownership(cluster, plan.account, err))
        return err->code;

    /* The socket goes in the working directory, which is the cluster's folder, however long that path is. */
    const char *words[] = { arena_printf(arena, "%s/postgres", programs), "-k", ".", "-c", "fsync=on" };
    struct strings argv = { 0 };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        strings_add(arena, &argv, words[i]);
    limit_wal(cluster, arena, &argv);
    /* A new segment then takes only the room of what is written to it. */
    if (!headroom_before_start(cluster->folder))
        strings_add(arena, &argv, "--wal_init_zero=off");
    strings_add(arena, &argv, NULL);
    plan.argv = argv.items;
    pid_t previous = read_postmaster(cluster).pid;
    if (previous > 0 && is_surely_not_postgres(previous))
        plan.stale_pid = previous;
    return child_start(&plan, out, err);
}

/* Runs PostgreSQL until it ends, which is an error, or until the cluster is closed. */
static enum rc run_postgres(struct cluster *cluster, struct err *err)
{
    struct child child = { 0 };
    if (start_postgres(cluster, &child, err))
        return err->code;
    cluster->child_pid = child.pid;
    while (!cluster->stopping && child_attend(&child, 5 * TICK_MS)) {
        if (cluster->opened)
            headroom_tend(cluster->folder, cluster->options.min_free_bytes);
    }
    cluster->child_pid = 0;
    if (cluster->stopping) {
        child_stop(&child);
        return RC_OK;
    }
    if (WIFSIGNALED(child.status))
        return err_set(err, RC_DATABASE, "the embedded database was killed by signal %d", WTERMSIG(child.status));
    if (strstr(child.complaint, "No space left")) {
        /* Until it has its lock file, PostgreSQL has not made sure that the cluster is not running already. */
        bool is_alone = !strstr(child.complaint, "lock file") || read_postmaster(cluster).pid == 0;
        bool may_fit_now = is_alone && headroom_release_unwritten_wal(cluster->folder);
        err_set(err, may_fit_now ? RC_BUSY : RC_NO_SPACE, "the embedded database stopped: %s", child.complaint);
        return err_hint(err, "Free 40 MiB on the disk of %s, and start again. Remove nothing from that folder.",
                        cluster->folder);
    }
    bool predecessor_lives = strstr(child.complaint, "already exists") || strstr(child.complaint, "still in use");
    return err_set(err, predecessor_lives ? RC_BUSY : RC_DATABASE, "the embedded database stopped%s%s",
                   child.complaint[0] ? ": " : "", child.complaint);
}

static void rest(const struct cluster *cluster, int64_t duration_ms)
{
    for (int64_t rested_ms = 0; rested_ms < duration_ms && !cluster->stopping; rested_ms += TICK_MS)
        clock_sleep_ms(TICK_MS);
}

/* The thread that every child is forked from, since a child is told to stop when its forking thread ends. */
static void *keep_running(void *context)
{
    struct cluster *cluster = context;
    while (!cluster->stopping && !cluster->owned) {
        cluster->owned = flock(cluster->lock_fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
        if (!cluster->owned)
            rest(cluster, 100);
    }

    int64_t owned_ms = clock_monotonic_ms();
    unsigned failures = 0;
    while (!cluster->stopping) {
        AUTO_ERR struct err err = { 0 };
        int64_t started_ms = clock_monotonic_ms();
        if (run_postgres(cluster, &err) == RC_OK)
            break;
        failures = clock_monotonic_ms() - started_ms > 10000 ? 1 : failures + 1;
        if (cluster->opened) {
            log_warn("%s; starting it again", err.message);
        } else if (err.code != RC_BUSY || started_ms - owned_ms > HANDOVER_TIMEOUT_MS) {
            err_copy(&cluster->failure, &err);
            cluster->failed = true;
            break;
        }
        rest(cluster, clock_backoff_ms(failures, 50, cluster->opened ? 5000 : 500));
    }
    return NULL;
}

/* Signals meant for the server must not land on the keeper, whatever the main thread blocks later. */
static enum rc start_keeper(struct cluster *cluster, struct err *err)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(&cluster->keeper, NULL, keep_running, cluster);
    cluster->keeper_started = errno == 0;
    enum rc rc = cluster->keeper_started ? RC_OK : err_errno(err, "start a thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return rc;
}

static const char *make_url(struct cluster *cluster, long port)
{
    const char *host = cluster->folder;
    if (strlen(host) > LONGEST_SOCKET_FOLDER || strchr(host, ',')) { /* libpq splits hosts at commas */
        if (cluster->folder_fd < 0)
            cluster->folder_fd = open(cluster->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
        host = arena_printf(cluster->arena, "/proc/%d/fd/%d", (int)getpid(), cluster->folder_fd);
    }
    /* The rest overrides PG* variables that were meant for another server. */
    return arena_printf(cluster->arena,
                        "postgresql://ckptd@/postgres?host=%s&port=%ld&hostaddr=&options=&sslmode=disable"
                        "&gssencmode=disable&channel_binding=disable&target_session_attrs=any",
                        percent_encode(cluster->arena, host, true), port);
}

static enum rc await_ready(struct cluster *cluster, struct err *err)
{
    int64_t started_ms = clock_monotonic_ms();
    for (;; clock_sleep_ms(TICK_MS)) {
        if (cluster->failed)
            return err_copy(err, &cluster->failure);
        /* Trying the lock comes first, so that the dying child of a killed ckptd is not taken for a running one. */
        bool settled = cluster->owned || clock_monotonic_ms() - started_ms > 100;
        struct postmaster postmaster = read_postmaster(cluster);
        if (settled && postmaster.ready && (!cluster->owned || postmaster.pid == cluster->child_pid)) {
            cluster->url = make_url(cluster, postmaster.port);
            if (cluster->owned || connection_ping(cluster->url) == PQPING_OK)
                return RC_OK;
        }
        /* Our own child gets any time it needs: crash recovery can be long. */
        if (!cluster->owned && clock_monotonic_ms() - started_ms > GUEST_TIMEOUT_MS) {
            err_set(err, RC_DATABASE, "another ckptd holds %s, but its database does not answer", cluster->folder);
            return err_hint(err, "Read that process's log, or stop it.");
        }
    }
}

static enum rc locate(struct cluster *cluster, struct err *err)
{
    const char *given = cluster->options.data_dir;
    const char *folder = arena_printf(cluster->arena, "%s/postgres", given);
    if (!cluster->options.may_create && access(folder, F_OK) != 0 && errno == ENOENT) {
        err_set(err, RC_NOT_FOUND, "there is no registry in %s: it has no embedded database", given);
        return err_hint(err, "Check --data and that its volume is mounted, or give --database URL. "
                             "`ckptd serve` without --no-init makes a new registry.");
    }
    if (dir_make(given, 0700, err))
        return err->code;
    AUTO_FREE char *absolute = realpath(given, NULL);
    if (!absolute)
        return err_errno(err, "resolve %s", given);
    cluster->data_dir = arena_strdup(cluster->arena, absolute);
    cluster->folder = arena_printf(cluster->arena, "%s/postgres", absolute);

    if (access(cluster->folder, X_OK) != 0 && errno == EACCES) {
        err_set(err, RC_DATABASE, "%s belongs to another user", cluster->folder);
        return err_hint(err, "Run ckptd as the user who made it, or take it over: sudo chown -R \"$USER\" %s",
                        shell_quote(cluster->arena, absolute));
    }
    const char *lock = arena_printf(cluster->arena, "%s/postgres.lock", absolute);
    cluster->lock_fd = open(lock, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return cluster->lock_fd < 0 ? err_errno(err, "open %s", lock) : RC_OK;
}

enum rc cluster_open(const struct cluster_options *options, struct cluster **out, struct err *err)
{
    struct cluster *cluster = xcalloc(1, sizeof *cluster);
    cluster->arena = arena_new();
    cluster->options = *options;
    cluster->options.programs_dir = arena_strdup(cluster->arena, options->programs_dir);
    cluster->options.account = arena_strdup(cluster->arena, options->account);
    cluster->lock_fd = -1;
    cluster->folder_fd = -1;
    if (locate(cluster, err) || start_keeper(cluster, err) || await_ready(cluster, err)) {
        cluster_close(cluster);
        return err->code;
    }
    cluster->opened = true;
    *out = cluster;
    return RC_OK;
}

const char *cluster_url(const struct cluster *cluster)
{
    return cluster->url;
}

const char *cluster_folder(const struct cluster *cluster)
{
    return cluster->folder;
}

void cluster_close(struct cluster *cluster)
{
    if (!cluster)
        return;
    cluster->stopping = true;
    if (cluster->keeper_started)
        pthread_join(cluster->keeper, NULL);
    cleanup_fd(&cluster->folder_fd);
    cleanup_fd(&cluster->lock_fd);
    err_clear(&cluster->failure);
    arena_free(cluster->arena);
    free(cluster);
}
