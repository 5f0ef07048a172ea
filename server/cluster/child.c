#include "server/cluster/child.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"

enum {
    FOLDER_FD = 3,
    EXIT_CANNOT_RUN = 127,
};

/* A path through an inherited descriptor skips the permission checks on the folders above, such as /root. So the child
 * needs no capability, and no folder's mode has to change. */
#define FOLDER_BY_FD "/proc/self/fd/3"

/* Everything that the child needs, made beforehand: between fork and exec it may not allocate. */
struct launch {
    const struct child_plan *plan;
    const char *pgdata;
    const char *stale_pid;
    const char *unreachable; /* what to say if the folder cannot be reached by either path */
    pid_t parent;
    int folder_fd;
    int output_fd;
};

static _Noreturn void give_up(const char *message)
{
    ssize_t written = write(STDERR_FILENO, message, strlen(message));
    (void)written;
    _exit(EXIT_CANNOT_RUN);
}

static void reset_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < SIGRTMIN; number++)
        (void)signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void arrange_descriptors(const struct launch *launch)
{
    /* Copied upwards first, since either may sit on a number that is about to be replaced. */
    int folder = fcntl(launch->folder_fd, F_DUPFD, FOLDER_FD + 1);
    int output = fcntl(launch->output_fd, F_DUPFD, FOLDER_FD + 1);
    if (dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 ||
        dup2(output, STDERR_FILENO) < 0 || dup2(folder, FOLDER_FD) < 0)
        give_up("FATAL: cannot set up file descriptors\n");
#ifdef SYS_close_range
    if (syscall(SYS_close_range, FOLDER_FD + 1, ~0U, 0) == 0)
        return;
#endif
    for (int fd = FOLDER_FD + 1; fd < 4096; fd++)
        close(fd);
}

static _Noreturn void become_child(const struct launch *launch)
{
    const struct child_plan *plan = launch->plan;
    setsid(); /* Ctrl-C must reach only ckptd, which still needs the database while transfers finish */
    reset_signals();
    arrange_descriptors(launch);
    if (geteuid() == 0 && (setgroups(0, NULL) || setgid(plan->account.gid) || setuid(plan->account.uid)))
        give_up("FATAL: cannot leave the root account\n");
    /* After setuid, which would clear it. */
    if (prctl(PR_SET_PDEATHSIG, SIGINT) || getppid() != launch->parent || chdir("/"))
        give_up("FATAL: cannot tie PostgreSQL's life to ckptd's\n");

    const char *environment[] = { launch->pgdata, launch->stale_pid, "PATH=/usr/bin:/bin", "LC_ALL=C", "TZ=UTC", NULL };
    if (access(plan->folder, X_OK) != 0) {
        if (access("/proc/self/exe", F_OK) != 0 && errno == ENOENT)
            give_up(launch->unreachable);
        environment[0] = "PGDATA=" FOLDER_BY_FD;
    }
    execve(plan->argv[0], (char *const *)plan->argv, (char *const *)environment);
    give_up("FATAL: the account that runs PostgreSQL cannot execute its programs\n");
}

/* The first folder on the way to `folder` that the account may not enter. */
static const char *blocking_folder(struct arena *arena, const char *folder, struct account account)
{
    for (const char *slash = strchr(folder + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        const char *parent = arena_strndup(arena, folder, (size_t)(slash - folder));
        struct stat info;
        if (stat(parent, &info) == 0 && info.st_uid != account.uid &&
            !(info.st_mode & (info.st_gid == account.gid ? S_IXGRP : S_IXOTH)))
            return parent;
    }
    return folder;
}

enum rc child_start(const struct child_plan *plan, struct child *out, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_FD int folder_fd = open(plan->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int output[2];
    if (folder_fd < 0 || pipe2(output, O_CLOEXEC))
        return err_errno(err, "prepare to run %s in %s", plan->argv[0], plan->folder);
    AUTO_FD int write_end = output[1];

    struct launch launch = {
        .plan = plan,
        .pgdata = arena_printf(arena, "PGDATA=%s", plan->folder),
        /* PostgreSQL disregards a lock file that names this process, but still checks that no old backend is left. */
        .stale_pid = arena_printf(arena, "PG_GRANDPARENT_PID=%d", (int)plan->stale_pid),
        .unreachable = arena_printf(arena, "FATAL: user %u may not enter %s: chmod o+x it, or mount /proc\n",
                                    (unsigned)plan->account.uid, blocking_folder(arena, plan->folder, plan->account)),
        .parent = getpid(),
        .folder_fd = folder_fd,
        .output_fd = write_end,
    };
    pid_t pid = fork();
    if (pid == 0)
        become_child(&launch);
    if (pid < 0) {
        err_errno(err, "start %s", plan->argv[0]);
        close(output[0]);
        return err->code;
    }
    *out = (struct child){ .pid = pid, .output_fd = output[0] };
    return RC_OK;
}

static void report_line(struct child *child)
{
    child->line[child->line_length] = '\0';
    child->line_length = 0;
    const char *line = child->line;
    /* Refused connections are routine while the cluster starts or stops, and ckptd reports failed statements itself. */
    bool routine = strstr(line, "the database system is") || strstr(line, "terminating connection") ||
                   strstr(line, "connection to client lost") || strstr(line, "lock file \"postmaster.pid\" already");
    bool grave = strstr(line, "FATAL:") || strstr(line, "PANIC:") || strstr(line, "error:");
    if (line[0])
        log_printf(!routine && (grave || strstr(line, "WARNING:")) ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG, "postgres: %s",
                   line);
    if (grave && !strstr(line, "the database system is"))
        memcpy(child->complaint, line, sizeof child->complaint);
}

/* Returns whether anything arrived. */
static bool relay_output(struct child *child, int timeout_ms)
{
    struct pollfd output = { .fd = child->output_fd, .events = POLLIN };
    if (poll(&output, 1, timeout_ms) <= 0)
        return false;
    char bytes[4096];
    ssize_t length = read(child->output_fd, bytes, sizeof bytes);
    if (length == 0 && timeout_ms > 0)
        clock_sleep_ms(1); /* the pipe closes a moment before the process can be reaped */
    for (ssize_t i = 0; i < length; i++) {
        if (bytes[i] != '\n')
            child->line[child->line_length++] = bytes[i];
        if (bytes[i] == '\n' || child->line_length == sizeof child->line - 1)
            report_line(child);
    }
    return length > 0;
}

bool child_attend(struct child *child, int timeout_ms)
{
    if (!child->pid)
        return false;
    relay_output(child, timeout_ms);
    if (waitpid(child->pid, &child->status, WNOHANG) == 0)
        return true;
    while (relay_output(child, 0))
        continue;
    close(child->output_fd);
    child->pid = 0;
    return false;
}

void child_stop(struct child *child)
{
    /* Fast shutdown, immediate shutdown, force. The last two leave crash recovery to the next start. */
    static const struct {
        int signal;
        int64_t patience_ms;
    } STEPS[] = { { SIGINT, 60000 }, { SIGQUIT, 10000 }, { SIGKILL, 10000 } };

    for (size_t i = 0; i < COUNT_OF(STEPS) && child->pid; i++) {
        kill(child->pid, STEPS[i].signal);
        int64_t deadline_ms = clock_monotonic_ms() + STEPS[i].patience_ms;
        while (child_attend(child, 50) && clock_monotonic_ms() < deadline_ms)
            continue;
    }
}
