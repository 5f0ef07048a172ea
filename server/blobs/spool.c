#include "server/blobs/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/names.h"
#include "common/random.h"
#include "common/text.h"

enum {
    ID_DIGITS = 16,
    /* A client can be back before the server has seen the end of its cut connection. */
    BUSY_WAIT_MS = 1500,
    BUSY_POLL_MS = 10,
};

struct spool {
    char *dir;
    int dir_fd; /* locked */
    char id[ID_DIGITS + 1];
    pthread_mutex_t names_lock; /* makes "open, lock, then link or unlink" of a .part one step */
};

/* Kept beside the folder, which then holds uploads only. */
static enum rc load_id(struct spool *spool, struct err *err)
{
    AUTO_FREE char *path = xasprintf("%s.id", spool->dir);
    AUTO_BUF struct buf text = { 0 };
    if (file_load(path, ID_DIGITS, &text, err) == RC_OK && text_is_hex(buf_text(&text), ID_DIGITS)) {
        memcpy(spool->id, text.data, ID_DIGITS);
        return RC_OK;
    }
    err_clear(err);
    return file_replace(path, random_hex(spool->id, ID_DIGITS), ID_DIGITS, 0600, err);
}

static enum rc take_folder(struct spool *spool, struct err *err)
{
    if (dir_make(spool->dir, 0700, err))
        return err->code;
    spool->dir_fd = open(spool->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (spool->dir_fd < 0)
        return err_errno(err, "open %s", spool->dir);
    if (flock(spool->dir_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        err_set(err, RC_CONFLICT, "another ckptd is using %s", spool->dir);
        return err_hint(err, "Stop it, or give this one a --data folder of its own.");
    }
    DIR *dir = opendir(spool->dir);
    if (!dir)
        return err_errno(err, "list %s", spool->dir);
    for (const struct dirent *entry = readdir(dir); entry; entry = readdir(dir)) {
        if (text_ends(entry->d_name, ".tmp"))
            unlinkat(spool->dir_fd, entry->d_name, 0);
    }
    closedir(dir);
    return load_id(spool, err);
}

enum rc spool_open(const char *dir, struct spool **out, struct err *err)
{
    struct spool *spool = xcalloc(1, sizeof *spool);
    spool->dir = xstrdup(dir);
    spool->dir_fd = -1;
    pthread_mutex_init(&spool->names_lock, NULL);
    if (take_folder(spool, err)) {
        spool_free(spool);
        return err->code;
    }
    *out = spool;
    return RC_OK;
}

void spool_free(struct spool *spool)
{
    if (!spool)
        return;
    cleanup_fd(&spool->dir_fd);
    pthread_mutex_destroy(&spool->names_lock);
    free(spool->dir);
    free(spool);
}

const char *spool_id(const struct spool *spool)
{
    return spool->id;
}

static char *partial_path(const struct spool *spool, const char *owner, const struct digest *digest)
{
    struct digest of_owner = digest_of(owner, strlen(owner));
    return xasprintf("%s/%.32s-%s.part", spool->dir, DIGEST_HEX(&of_owner), DIGEST_HEX(digest));
}

uint64_t spool_partial_size(const struct spool *spool, const char *owner, const struct digest *digest)
{
    AUTO_FREE char *path = partial_path(spool, owner, digest);
    struct stat status;
    return stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

/* Opens and locks a .part; -1 with errno EWOULDBLOCK while it has a writer. Call under the names lock. */
static int open_idle(const char *path, struct stat *status)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0 || (flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, status) == 0))
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

/* Removes a .part that has no writer and is no longer than `max_bytes`; then links `file` there, unless it is NULL. */
static bool replace_idle(struct spool *spool, const char *path, uint64_t max_bytes, const struct spool_file *file)
{
    struct stat status;
    pthread_mutex_lock(&spool->names_lock);
    AUTO_FD int fd = open_idle(path, &status); /* closed after the lock is let go: freeing a large file takes time */
    if (fd >= 0 && (uint64_t)status.st_size <= max_bytes)
        unlink(path);
    bool linked = file && flock(file->fd, LOCK_EX | LOCK_NB) == 0 && link(file->path, path) == 0;
    pthread_mutex_unlock(&spool->names_lock);
    return linked;
}

static enum rc refuse_offset(uint64_t offset, uint64_t kept, struct err *err)
{
    err_set(err, RC_BAD_OFFSET, "the upload continues at byte %" PRIu64 ", but this server has only the first %" PRIu64,
            offset, kept);
    err_detail(err, "offset", json_integer((json_int_t)kept));
    if (kept == 0)
        return err_hint(err, "Send the whole file again, without -C.");
    return err_hint(err, "Send the same request with curl -C %" PRIu64 ".", kept);
}

/* Call under the names lock. */
static enum rc take_partial(struct spool_file *file, uint64_t offset, struct err *err)
{
    struct stat status;
    AUTO_FD int fd = open_idle(file->partial_path, &status);
    if (fd < 0 && errno == EWOULDBLOCK) {
        err_set(err, RC_UPLOAD_BUSY, "another request is still sending these bytes");
        return err_hint(err, "Wait for it to end and read the offset again, or send the whole file without -C.");
    }
    if (fd < 0)
        return errno == ENOENT ? refuse_offset(offset, 0, err) : err_errno(err, "open %s", file->partial_path);
    if (status.st_nlink != 1) {
        unlink(file->partial_path);
        return refuse_offset(offset, 0, err);
    }
    if ((uint64_t)status.st_size < offset)
        return refuse_offset(offset, (uint64_t)status.st_size, err);
    if (link(file->partial_path, file->path) != 0)
        return err_errno(err, "link %s", file->partial_path);
    file->named = true;
    file->fd = fd;
    fd = -1;
    return RC_OK;
}

static enum rc resume(struct spool *spool, struct spool_file *file, uint64_t offset, struct err *err)
{
    for (int waited_ms = 0;; waited_ms += BUSY_POLL_MS) {
        pthread_mutex_lock(&spool->names_lock);
        enum rc rc = take_partial(file, offset, err);
        pthread_mutex_unlock(&spool->names_lock);
        if (rc == RC_OK)
            return ftruncate(file->fd, (off_t)offset) == 0 ? RC_OK : err_errno(err, "truncate %s", file->path);
        if (rc != RC_UPLOAD_BUSY || waited_ms >= BUSY_WAIT_MS)
            return rc;
        err_clear(err);
        clock_sleep_ms(BUSY_POLL_MS);
    }
}

enum rc spool_create(struct spool *spool, const char *key, const char *owner, const struct digest *digest,
                     uint64_t offset, struct spool_file *file, struct err *err)
{
    *file = (struct spool_file){
        .fd = -1,
        .path = xasprintf("%s/%s.tmp", spool->dir, path_base(key)),
        .partial_path = digest ? partial_path(spool, owner, digest) : NULL,
    };
    if (offset > 0)
        return digest ? resume(spool, file, offset, err) : refuse_offset(offset, 0, err);
    file->fd = open(file->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file->fd < 0)
        return err_errno(err, "create %s", file->path);
    file->named = digest && replace_idle(spool, file->partial_path, UINT64_MAX, file);
    return RC_OK;
}

void spool_unname(struct spool *spool, struct spool_file *file)
{
    AUTO_FREE char *path = TAKE(file->partial_path);
    if (file->named)
        unlink(path);
    else if (path)
        replace_idle(spool, path, UINT64_MAX, NULL);
    file->named = false;
}

void spool_close(struct spool *spool, struct spool_file *file, bool keep_partial)
{
    struct stat status;
    if (file->fd >= 0) {
        keep_partial = keep_partial && file->partial_path && fstat(file->fd, &status) == 0 && status.st_size > 0;
        if (keep_partial && !file->named)
            replace_idle(spool, file->partial_path, (uint64_t)status.st_size, file);
        if (!keep_partial && file->named)
            unlink(file->partial_path);
        unlink(file->path);
        flock(file->fd, LOCK_UN);
        close(file->fd);
    }
    free(file->path);
    free(file->partial_path);
    *file = (struct spool_file){ .fd = -1 };
}

static void sweep_partial(struct spool *spool, const char *name, int64_t before_us, bool remove,
                          struct spool_usage *usage)
{
    AUTO_FREE char *path = xasprintf("%s/%s", spool->dir, name);
    struct stat status;
    pthread_mutex_lock(&spool->names_lock);
    AUTO_FD int fd = open_idle(path, &status);
    if (fd >= 0 && status.st_mtim.tv_sec * 1000000 + status.st_mtim.tv_nsec / 1000 <= before_us &&
        (!remove || unlink(path) == 0)) {
        usage->files++;
        usage->bytes += status.st_size;
    }
    if (fd >= 0)
        flock(fd, LOCK_UN);
    pthread_mutex_unlock(&spool->names_lock);
}

struct spool_usage spool_sweep(struct spool *spool, int64_t idle_ms, bool remove)
{
    struct spool_usage usage = { 0 };
    DIR *dir = opendir(spool->dir);
    if (!dir)
        return usage;
    int64_t before_us = clock_unix_us() - idle_ms * 1000;
    for (const struct dirent *entry = readdir(dir); entry; entry = readdir(dir)) {
        if (text_ends(entry->d_name, ".part"))
            sweep_partial(spool, entry->d_name, before_us, remove, &usage);
    }
    closedir(dir);
    return usage;
}
