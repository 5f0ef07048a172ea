#include "common/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/random.h"

enum rc file_write_all(int fd, const void *bytes, size_t length, struct err *err)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, length - done));
        if (count < 0)
            return err_errno(err, "write");
        done += (size_t)count;
    }
    return RC_OK;
}

enum rc file_write_at(int fd, uint64_t offset, const void *bytes, size_t length, struct err *err)
{
    for (size_t done = 0; done < length;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pwrite(fd, (const char *)bytes + done, length - done, (off_t)(offset + done)));
        if (count < 0)
            return err_errno(err, "write at byte %" PRIu64, offset + done);
        done += (size_t)count;
    }
    return RC_OK;
}

enum rc file_read_at(int fd, uint64_t offset, void *out, size_t length, struct err *err)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = TEMP_FAILURE_RETRY(pread(fd, (char *)out + done, length - done, (off_t)(offset + done)));
        if (count < 0)
            return err_errno(err, "read at byte %" PRIu64, offset + done);
        if (count == 0)
            return err_set(err, RC_IO, "the file ends before byte %" PRIu64, offset + length);
        done += (size_t)count;
    }
    return RC_OK;
}

enum rc file_load(const char *path, size_t max_bytes, struct buf *out, struct err *err)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return err_set(err, RC_NOT_FOUND, "%s does not exist", path);
    if (fd < 0)
        return err_errno(err, "open %s", path);

    size_t start = out->length;
    for (;;) {
        char chunk[16384];
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (count < 0 || out->length - start + (size_t)count > max_bytes) {
            buf_truncate(out, start);
            return count < 0 ? err_errno(err, "read %s", path)
                             : err_set(err, RC_TOO_LARGE, "%s is larger than %zu bytes", path, max_bytes);
        }
        buf_add(out, chunk, (size_t)count);
        if (count == 0)
            return RC_OK;
    }
}

static enum rc write_synced(const char *path, const void *bytes, size_t length, mode_t mode, struct err *err)
{
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return err_errno(err, "create %s", path);
    if (file_write_all(fd, bytes, length, err))
        return err_prefix(err, "%s", path);
    return fsync(fd) == 0 ? RC_OK : err_errno(err, "sync %s", path);
}

enum rc file_replace(const char *path, const void *bytes, size_t length, mode_t mode, struct err *err)
{
    char suffix[17];
    AUTO_FREE char *temporary = xasprintf("%s.%s.tmp", path, random_hex(suffix, sizeof suffix - 1));
    enum rc rc = write_synced(temporary, bytes, length, mode, err);
    if (rc == RC_OK && rename(temporary, path) != 0)
        rc = err_errno(err, "rename to %s", path);
    if (rc != RC_OK) {
        unlink(temporary);
        return rc;
    }
    return dir_sync_parent(path, err);
}

static bool is_directory(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

enum rc dir_make(const char *path, mode_t mode, struct err *err)
{
    if (is_directory(path))
        return RC_OK;
    AUTO_FREE char *copy = xstrdup(path);
    const char *parent = dirname(copy);
    if (strcmp(parent, path) != 0 && dir_make(parent, mode, err))
        return err->code;
    /* If another thread made it just now, that thread may not have synced yet. */
    if (mkdir(path, mode) != 0 && !(errno == EEXIST && is_directory(path)))
        return err_errno(err, "make the folder %s", path);
    return dir_sync(parent, err);
}

enum rc dir_sync(const char *path, struct err *err)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* EINVAL is from file systems that have no such call, as some network ones. */
    if (fd < 0 || (fsync(fd) != 0 && errno != EINVAL))
        return err_errno(err, "sync the folder %s", path);
    return RC_OK;
}

enum rc dir_sync_parent(const char *path, struct err *err)
{
    AUTO_FREE char *copy = xstrdup(path);
    return dir_sync(dirname(copy), err);
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info;
    (void)type;
    (void)place;
    return remove(path) == 0 || errno == ENOENT ? 0 : -1;
}

enum rc dir_remove_tree(const char *path, struct err *err)
{
    enum {
        OPEN_FOLDERS = 16
    };
    if (nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
        return err_errno(err, "remove %s", path);
    return RC_OK;
}
