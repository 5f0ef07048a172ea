/* What every command has: the data folder with its lock, and the log. */
#include "server/app/core.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/log.h"
#include "server/app/features.h"
#include "server/app/signals.h"

enum {
    /* A server that was just killed, or a short command, lets go within this time. */
    LOCK_WAIT_MS = 2000,
    LOCK_RETRY_MS = 20,
    /* The embedded database may run as another user, who must pass through. What is inside has its own modes. */
    DATA_MODE = 0711,
};

static struct settings settings = { .min_free_bytes = 512 * MIB };
static const char *log_format;
static const char *log_level;
static int lock_fd = -1;

static const struct flag flags[] = {
    { .name = "data",
      .type = FLAG_TEXT,
      .target = &settings.data_dir,
      .initial = "./data",
      .value = "DIR",
      .help = "The folder for stored files, uploads in progress and the embedded database. One server uses it at a "
              "time; its lock ends with the process." },
    { .name = "draft-ttl",
      .type = FLAG_DURATION,
      .target = &settings.draft_ttl_ms,
      .initial = "24h",
      .help = "How long unfinished checkpoints and unused uploads are kept." },
    { .name = "trash-ttl",
      .type = FLAG_DURATION,
      .target = &settings.trash_ttl_ms,
      .initial = "24h",
      .help = "How long deleted checkpoints and runs can be restored." },
    { .name = "log-format",
      .type = FLAG_CHOICE,
      .target = &log_format,
      .initial = "text",
      .value = "text|json",
      .help = "The form of the log's lines, on standard error." },
    { .name = "log-level",
      .type = FLAG_CHOICE,
      .target = &log_level,
      .initial = "info",
      .value = "debug|info|warn|error",
      .help = "The least important events to log." },
    { 0 },
};

static enum rc core_configure(struct app *app, struct err *err)
{
    static const char *const levels[] = {
        [LOG_LEVEL_DEBUG] = "debug",
        [LOG_LEVEL_INFO] = "info",
        [LOG_LEVEL_WARN] = "warn",
        [LOG_LEVEL_ERROR] = "error",
    };
    for (size_t level = 0; level < COUNT_OF(levels); level++) {
        if (text_equal(levels[level], log_level))
            log_configure((enum log_level)level, text_equal(log_format, "json"));
    }

    app->settings = settings;
    if (settings.data_dir[0] != '/') {
        AUTO_FREE char *here = getcwd(NULL, 0);
        if (!here)
            return err_errno(err, "cannot find the current folder");
        const char *relative = settings.data_dir + (text_starts(settings.data_dir, "./") ? 2 : 0);
        app->settings.data_dir = arena_printf(app->arena, "%s/%s", here, relative);
    }
    return RC_OK;
}

/* The sign is a record lock on the folder, which is independent of flock and also ends with the process. */
void core_announce_leaving(void)
{
    if (fcntl(lock_fd, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK }) != 0)
        log_debug("cannot tell the next server to wait: %s", strerror(errno));
}

static bool holder_is_leaving(int fd)
{
    struct flock sign = { .l_type = F_WRLCK };
    return fcntl(fd, F_OFD_GETLK, &sign) == 0 && sign.l_type == F_RDLCK;
}

static enum rc lock_folder(struct app *app, int fd, struct err *err)
{
    bool shared = app->command->data == DATA_SHARED;
    int64_t until_ms = clock_monotonic_ms() + LOCK_WAIT_MS;
    bool has_waited = false;
    while (flock(fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return err_errno(err, "cannot lock %s", app->settings.data_dir);
        if (shared)
            return RC_OK;
        if (holder_is_leaving(fd)) {
            if (!has_waited)
                log_info("waiting for the ckptd that uses %s to stop", app->settings.data_dir);
            has_waited = true;
            until_ms = clock_monotonic_ms() + LOCK_WAIT_MS;
        }
        if (clock_monotonic_ms() > until_ms) {
            err_set(err, RC_CONFLICT, "another ckptd is already using the data folder %s", app->settings.data_dir);
            return err_hint(err, "Stop it first, or choose another folder with --data DIR.");
        }
        if (signals_wait_for_stop(LOCK_RETRY_MS))
            return err_set(err, RC_CONFLICT, "stopped while waiting for the data folder %s", app->settings.data_dir);
    }
    app->owns_data = true;
    return RC_OK;
}

static enum rc core_start(struct app *app, struct err *err)
{
    const char *folder = app->settings.data_dir;
    if (app->command->data == DATA_CREATE && dir_make(folder, DATA_MODE, err))
        return err_hint(err, "Choose a folder that you may write to with --data DIR.");

    char resolved[PATH_MAX];
    if (!realpath(folder, resolved)) {
        if (errno == ENOENT && app->command->data == DATA_SHARED)
            return RC_OK;
        err_errno(err, "cannot use the data folder %s", folder);
        return err_hint(err, "Name the server's folder with --data DIR.");
    }
    app->settings.data_dir = arena_strdup(app->arena, resolved);

    /* A lock file could be deleted under a running server, or be left owned by root after a command under sudo. */
    lock_fd = open(resolved, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock_fd < 0) {
        err_errno(err, "cannot open the data folder %s", resolved);
        return err_hint(err, "Run this as the user that owns it, or choose another folder with --data DIR.");
    }
    return lock_folder(app, lock_fd, err);
}

static void core_stop(struct app *app)
{
    (void)app;
    cleanup_fd(&lock_fd);
}

const struct feature core_feature = {
    .name = "core",
    .title = "General",
    .flags = flags,
    .configure = core_configure,
    .start = core_start,
    .stop = core_stop,
};
