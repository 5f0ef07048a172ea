#include "clients/cli/transfer/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clients/cli/transfer/local.h"
#include "clients/cli/ui/term.h"
#include "common/files.h"
#include "common/names.h"

enum {
    FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC
};

static enum rc in_the_way(const struct destination *destination, const char *path, const char *what, struct err *err)
{
    err_set(err, RC_CONFLICT, "%s/%s is %s", destination->place, path, what);
    return err_hint(err, "move it away, or pull into another folder");
}

/* Opens the folder that holds `path`. Without `make`, one that is absent gives -1. */
static enum rc open_parent(const struct destination *destination, const char *path, bool make, int *out_fd,
                           struct err *err)
{
    AUTO_FREE char *walked = xstrdup(path);
    AUTO_FD int fd = fcntl(destination->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return err_errno(err, "open %s", destination->place);
    for (char *segment = walked, *slash = NULL; fd >= 0 && (slash = strchr(segment, '/')); segment = slash + 1) {
        *slash = '\0';
        if (make && (mkdirat(fd, segment, 0777) == 0 ? fsync(fd) != 0 : errno != EEXIST))
            return err_errno(err, "make %s/%s", destination->place, walked);
        int inner = openat(fd, segment, FOLDER_FLAGS | O_NOFOLLOW);
        if (inner < 0 && (errno == ELOOP || errno == ENOTDIR))
            return in_the_way(destination, walked, "a symbolic link or a file, where the checkpoint has a folder", err);
        if (inner < 0 && (make || errno != ENOENT))
            return err_errno(err, "open %s/%s", destination->place, walked);
        close(fd);
        fd = inner;
        *slash = '/';
    }
    *out_fd = fd;
    fd = -1;
    return RC_OK;
}

enum rc destination_open(struct destination *destination, const char *place, const char *staging, struct err *err)
{
    *destination = (struct destination){
        .place = place, .staging = staging, .fd = -1, .staging_fd = -1, .created = access(place, F_OK) != 0
    };
    if (dir_make(place, 0777, err))
        return err->code;
    destination->fd = open(place, FOLDER_FLAGS);
    if (destination->fd < 0)
        return err_errno(err, "open the folder %s", place);
    /* Some network file systems cannot lock a folder. The pull then goes ahead alone. */
    if (flock(destination->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
        term_notice("waiting for another pull into %s", place);
        if (flock(destination->fd, LOCK_EX))
            return err_errno(err, "lock %s", place);
    }
    AUTO_FREE char *inside = xasprintf("%s/", staging);
    return open_parent(destination, inside, true, &destination->staging_fd, err);
}

static void empty_staging(const struct destination *destination, bool resumable)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err ignored = { 0 };
    struct strings names = { 0 };
    if (local_names(arena, arena_printf(arena, "%s/%s", destination->place, destination->staging), &names, &ignored))
        return;
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        /* An earlier checkpoint may have had files of its own here. */
        if (!local_is_staged(destination->staging, names.items[i]))
            continue;
        if (!resumable || fstatat(destination->staging_fd, names.items[i], &status, AT_SYMLINK_NOFOLLOW) ||
            !status.st_size)
            unlinkat(destination->staging_fd, names.items[i], 0);
    }
}

void destination_close(struct destination *destination, bool resumable)
{
    if (destination->staging_fd >= 0) {
        empty_staging(destination, resumable);
        unlinkat(destination->fd, destination->staging, AT_REMOVEDIR);
    }
    if (destination->created)
        rmdir(destination->place);
    cleanup_fd(&destination->staging_fd);
    cleanup_fd(&destination->fd);
}

bool destination_takes_names(const struct destination *destination, const char *path)
{
    return path_longest_name(path) <= (size_t)fpathconf(destination->fd, _PC_NAME_MAX);
}

enum rc destination_peek(const struct destination *destination, const char *path, int *out_fd, struct err *err)
{
    AUTO_FD int parent = -1;
    struct stat status;
    *out_fd = -1;
    if (open_parent(destination, path, false, &parent, err))
        return err->code;
    if (parent < 0)
        return RC_OK;
    if (fstatat(parent, path_base(path), &status, AT_SYMLINK_NOFOLLOW))
        return errno == ENOENT ? RC_OK : err_errno(err, "look at %s/%s", destination->place, path);
    if (S_ISDIR(status.st_mode))
        return in_the_way(destination, path, "a folder, where the checkpoint has a file", err);
    if (S_ISREG(status.st_mode))
        *out_fd = openat(parent, path_base(path), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return RC_OK;
}

enum rc destination_stage(const struct destination *destination, const char *name, int *out_fd, struct err *err)
{
    /* Only a file of our own is continued: writing to a link would change what it leads to. */
    struct stat status;
    if (fstatat(destination->staging_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        (!S_ISREG(status.st_mode) || status.st_nlink != 1) && unlinkat(destination->staging_fd, name, 0))
        return err_errno(err, "remove %s/%s/%s", destination->place, destination->staging, name);
    *out_fd = openat(destination->staging_fd, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    return *out_fd < 0 ? err_errno(err, "write in %s/%s", destination->place, destination->staging) : RC_OK;
}

enum rc destination_publish(const struct destination *destination, const char *name, const char *path,
                            const char *next_path, struct err *err)
{
    size_t folder_length = (size_t)(path_base(path) - path);
    bool more_follow =
        next_path && strncmp(path, next_path, folder_length) == 0 && path_base(next_path) == next_path + folder_length;
    AUTO_FD int parent = -1;
    if (open_parent(destination, path, true, &parent, err))
        return err->code;
    if (renameat(destination->staging_fd, name, parent, path_base(path)) || (!more_follow && fsync(parent)))
        return err_errno(err, "write %s/%s", destination->place, path);
    return RC_OK;
}
