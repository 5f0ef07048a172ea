#include "common/program.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"

enum {
    TICK_MS = 20
};

/* In a process group of its own, so that what it starts can be ended with it. Returns an errno. */
static int spawn(const char *const *argv, int output_fd, pid_t *out)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
#if __GLIBC_PREREQ(2, 34)
    /* libcurl opens sockets of its own without close-on-exec. */
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
#endif

    sigset_t signals;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

    int failure = posix_spawnp(out, argv[0], &files, &attributes, (char *const *)argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

/* Returns whether anything arrived. */
static bool read_some(int fd, int timeout_ms, struct buf *out)
{
    if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) <= 0)
        return false;
    char bytes[4096];
    ssize_t length = read(fd, bytes, sizeof bytes);
    if (length > 0)
        buf_add(out, bytes, (size_t)length);
    else if (timeout_ms)
        clock_sleep_ms(1); /* the pipe closes before the process can be reaped */
    return length > 0;
}

/* Waits for the process and not for the pipe, which a helper that it leaves behind may keep open. */
static enum rc attend(const struct program *program, pid_t pid, int fd, struct buf *out, struct err *err)
{
    const char *name = program->argv[0];
    int64_t deadline_ms = clock_monotonic_ms() + program->timeout_ms;
    size_t start = out->length;
    siginfo_t end = { 0 };
    while (read_some(fd, end.si_pid ? 0 : TICK_MS, out) || !end.si_pid) {
        if (out->length - start > program->max_bytes)
            return err_set(err, RC_IO, "%s printed more than %zu bytes", name, program->max_bytes);
        if (program->cancelled && atomic_load(program->cancelled))
            return err_set(err, RC_IO, "%s was cancelled", name);
        if (clock_monotonic_ms() > deadline_ms)
            return err_set(err, RC_IO, "%s did not end within %d s", name, (int)(program->timeout_ms / 1000));
        if (waitid(P_PID, (id_t)pid, &end, WEXITED | WNOHANG | WNOWAIT) != 0)
            return err_errno(err, "wait for %s", name);
    }
    if (end.si_code == CLD_EXITED && end.si_status == 0)
        return RC_OK;
    return err_set(err, RC_IO, "%s ended with %s %d", name, end.si_code == CLD_EXITED ? "status" : "signal",
                   end.si_status);
}

enum rc program_output(const struct program *program, struct buf *out, struct err *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return err_errno(err, "run %s", program->argv[0]);
    AUTO_FD int read_end = ends[0];
    pid_t pid = 0;
    int failure = spawn(program->argv, ends[1], &pid);
    close(ends[1]);
    if (failure) {
        errno = failure;
        return err_errno(err, "run %s", program->argv[0]);
    }
    enum rc rc = attend(program, pid, read_end, out, err);
    if (rc != RC_OK)
        kill(-pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return rc;
}
