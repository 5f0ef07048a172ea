/* Running PostgreSQL's programs for the embedded cluster. */
#pragma once

#include <sys/types.h>

#include "common/arena.h"
#include "common/err.h"

struct account {
    uid_t uid;
    gid_t gid;
};

struct child_plan {
    const char *const *argv;
    struct account account; /* becomes the child's if we are root, which PostgreSQL refuses to be */
    const char *folder;     /* absolute; the child finds it as PGDATA, even below a folder that it may not enter */
    pid_t stale_pid;        /* a process named in postmaster.pid that is known not to be PostgreSQL; or 0 */
};

struct child {
    pid_t pid; /* 0 once it has ended */
    int status;
    int output_fd;
    char line[1024]; /* output that awaits its line end */
    size_t line_length;
    char complaint[1024]; /* its last words, for an error message */
};

/* The child gets SIGINT when the calling thread ends, so that thread must outlive it. */
MUST_CHECK enum rc child_start(const struct child_plan *plan, struct child *out, struct err *err);
/* Passes the child's output to the log for up to `timeout_ms`. Returns whether it still runs. */
bool child_attend(struct child *child, int timeout_ms);
/* Asks for a fast shutdown, insists if need be, and waits for the end. */
void child_stop(struct child *child);
