/* The disk driver. An object gets its name only after its bytes are synced, and the folder is synced before a write
 * returns. Files on their way in wait in ROOT/.staging, which no key can name. Their writers hold a lock on them,
 * so the next start can tell those that a crash left. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/digest.h"
#include "common/failpoint.h"
#include "common/files.h"
#include "common/random.h"
#include "common/text.h"
#include "storage/driver.h"

#define STAGING ".staging"
#define WRITE_BACK_BYTES (8 * MIB)
#define COPY_BYTES MIB

enum {
    FOLDER_MODE = 0750,
    FILE_MODE = 0640,
    STAGED_RANDOM_DIGITS = 16,
};

struct disk {
    struct store store;
    char *root;
    /* Held while folders are made, so that no thread uses one whose own entry is not synced yet. */
    pthread_mutex_t folders;
};

struct disk_writer {
    struct store_writer writer;
    char *key;
    char *spool_path;
    int spool; /* open from the start, so that its fsync hears of every failed write-back */
    uint64_t written_back;
};

struct disk_source {
    struct source source;
    char *key;
    int fd;
};

struct staged {
    char *path;
    int fd;
};

static char *path_of(const struct disk *disk, const char *key)
{
    return xasprintf("%s/%s", disk->root, key);
}

static bool errno_is_absent(void)
{
    return errno == ENOENT || errno == ENOTDIR;
}

static enum rc make_parent(struct disk *disk, const char *path, struct err *err)
{
    AUTO_FREE char *folder = xstrdup(path);
    *strrchr(folder, '/') = '\0';
    pthread_mutex_lock(&disk->folders);
    enum rc rc = access(folder, F_OK) == 0 ? RC_OK : dir_make(folder, FOLDER_MODE, err);
    pthread_mutex_unlock(&disk->folders);
    return rc;
}

/* Staging */

static char *staged_stem(const char *key, char out[DIGEST_HEX_SIZE])
{
    struct digest digest = digest_of(key, strlen(key));
    return digest_hex(&digest, out);
}

static void staged_discard(struct staged *staged)
{
    if (staged->fd >= 0) {
        unlink(staged->path);
        close(staged->fd);
    }
    free(staged->path);
}
#define AUTO_STAGED __attribute__((cleanup(staged_discard)))

static enum rc staged_create(struct disk *disk, const char *key, struct staged *staged, struct err *err)
{
    char stem[DIGEST_HEX_SIZE];
    char suffix[STAGED_RANDOM_DIGITS + 1];
    staged->path =
        xasprintf("%s/" STAGING "/%s.%s", disk->root, staged_stem(key, stem), random_hex(suffix, STAGED_RANDOM_DIGITS));
    if (make_parent(disk, staged->path, err))
        return err->code;
    /* A process that is just starting may sweep the file before we have locked it. */
    struct stat info;
    do {
        cleanup_fd(&staged->fd);
        staged->fd = open(staged->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
        if (staged->fd < 0)
            return err_errno(err, "create %s", staged->path);
    } while (flock(staged->fd, LOCK_EX) == 0 && fstat(staged->fd, &info) == 0 && info.st_nlink == 0);
    return RC_OK;
}

/* Some file systems lack RENAME_NOREPLACE (NFS), and others lack hard links. */
static int rename_exclusive(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return 0;
    return errno == EINVAL || errno == ENOSYS ? link(from, to) : -1;
}

static enum rc staged_publish(struct disk *disk, const struct staged *staged, const char *key, bool exclusive,
                              struct err *err)
{
    AUTO_FREE char *path = path_of(disk, key);
    if (fsync(staged->fd) != 0)
        return err_errno(err, "sync %s", staged->path);
    if (make_parent(disk, path, err) || failpoint("disk.staged", err))
        return err->code;
    if ((exclusive ? rename_exclusive(staged->path, path) : rename(staged->path, path)) != 0)
        return errno == EEXIST ? store_err_exists(&disk->store, key, err) : err_errno(err, "move to %s", path);
    return dir_sync_parent(path, err);
}

static void cleanup_dir(DIR **dir)
{
    if (*dir)
        closedir(*dir);
}
#define AUTO_DIR __attribute__((cleanup(cleanup_dir)))

static enum rc disk_discard_staged(struct store *store, const char *key, struct err *err)
{
    AUTO_FREE char *folder = path_of((struct disk *)store, STAGING);
    AUTO_DIR DIR *dir = opendir(folder);
    if (!dir)
        return errno_is_absent() ? RC_OK : err_errno(err, "open %s", folder);
    char stem[DIGEST_HEX_SIZE];
    staged_stem(key, stem);
    for (const struct dirent *entry; (entry = readdir(dir));)
        if (text_starts(entry->d_name, stem) && unlinkat(dirfd(dir), entry->d_name, 0) != 0 && errno != ENOENT)
            return err_errno(err, "remove %s/%s", folder, entry->d_name);
    return RC_OK;
}

static void sweep_staged(const struct disk *disk)
{
    AUTO_FREE char *folder = path_of(disk, STAGING);
    AUTO_DIR DIR *dir = opendir(folder);
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        AUTO_FD int fd = entry->d_name[0] == '.' ? -1 : openat(dirfd(dir), entry->d_name, O_RDONLY | O_CLOEXEC);
        if (fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) == 0)
            unlinkat(dirfd(dir), entry->d_name, 0);
    }
}

/* Writing from a spool */

static enum rc disk_begin(struct store *store, const char *key, const char *spool_path, uint64_t size,
                          struct store_writer **out, struct err *err)
{
    (void)size;
    int spool = open(spool_path, O_RDONLY | O_CLOEXEC);
    if (spool < 0)
        return err_errno(err, "open %s", spool_path);
    struct disk_writer *writer = xmalloc(sizeof *writer);
    *writer = (struct disk_writer){
        .writer.store = store, .key = xstrdup(key), .spool_path = xstrdup(spool_path), .spool = spool
    };
    *out = &writer->writer;
    return RC_OK;
}

/* Only a head start for the fsync in commit, which is also where a failure shows. */
static void start_write_back(int fd, uint64_t *written_back, uint64_t filled)
{
    uint64_t end = filled - filled % WRITE_BACK_BYTES;
    if (end <= *written_back)
        return;
    (void)sync_file_range(fd, (off_t)*written_back, (off_t)(end - *written_back), SYNC_FILE_RANGE_WRITE);
    *written_back = end;
}

static enum rc disk_advance(struct store_writer *base, uint64_t filled, struct err *err)
{
    (void)err;
    struct disk_writer *writer = (struct disk_writer *)base;
    start_write_back(writer->spool, &writer->written_back, filled);
    return RC_OK;
}

static enum rc commit_by_copy(struct disk *disk, const struct disk_writer *writer, uint64_t size, struct err *err)
{
    AUTO_STAGED struct staged staged = { .fd = -1 };
    if (staged_create(disk, writer->key, &staged, err))
        return err->code;
    AUTO_FREE char *chunk = xmalloc(COPY_BYTES);
    uint64_t written_back = 0;
    for (uint64_t offset = 0; offset < size; offset += COPY_BYTES) {
        size_t length = min_u64(COPY_BYTES, size - offset);
        if (file_read_at(writer->spool, offset, chunk, length, err) || file_write_all(staged.fd, chunk, length, err))
            return err_prefix(err, "copy %s", writer->spool_path);
        start_write_back(staged.fd, &written_back, offset + length);
    }
    return staged_publish(disk, &staged, writer->key, true, err);
}

static enum rc commit_by_link(struct disk *disk, const struct disk_writer *writer, const char *path, uint64_t size,
                              struct err *err)
{
    if (fsync(writer->spool) != 0)
        return err_errno(err, "sync %s", writer->spool_path);
    if (make_parent(disk, path, err) || failpoint("disk.before_link", err))
        return err->code;
    if (link(writer->spool_path, path) == 0)
        return failpoint("disk.after_link", err) ? err->code : dir_sync_parent(path, err);
    if (errno == EXDEV || errno == EPERM || errno == EOPNOTSUPP)
        return commit_by_copy(disk, writer, size, err);
    return errno == EEXIST ? store_err_exists(&disk->store, writer->key, err) : err_errno(err, "link to %s", path);
}

static enum rc disk_commit(struct store_writer *base, uint64_t size, struct err *err)
{
    const struct disk_writer *writer = (struct disk_writer *)base;
    struct disk *disk = (struct disk *)base->store;
    struct stat info;
    if (fstat(writer->spool, &info) != 0)
        return err_errno(err, "stat %s", writer->spool_path);
    if ((uint64_t)info.st_size != size)
        return err_set(err, RC_IO, "the spool %s does not have the size that was written", writer->spool_path);

    AUTO_FREE char *path = path_of(disk, writer->key);
    enum rc rc = commit_by_link(disk, writer, path, size, err);
    if (rc != RC_CONFLICT)
        return rc;
    /* A key only ever has one content, so this is a repeat. The first try may have died before syncing the folder. */
    if (stat(path, &info) != 0 || (uint64_t)info.st_size != size)
        return err_set(err, RC_IO, "%s exists with other content", path);
    err_clear(err);
    return dir_sync_parent(path, err);
}

static void disk_writer_free(struct store_writer *base)
{
    struct disk_writer *writer = (struct disk_writer *)base;
    close(writer->spool);
    free(writer->key);
    free(writer->spool_path);
    free(writer);
}

/* Reading */

static enum rc check_size(int fd, const char *key, uint64_t size, struct err *err)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return err_errno(err, "stat %s", key);
    return (uint64_t)info.st_size == size ? RC_OK : store_err_size(key, (uint64_t)info.st_size, size, err);
}

static enum rc disk_source_read(struct source *base, uint64_t offset, void *out, size_t length, struct err *err)
{
    const struct disk_source *source = (struct disk_source *)base;
    if (file_read_at(source->fd, offset, out, length, err) == RC_OK)
        return RC_OK;
    /* A file that was cut short under us is damage; any other failure may pass. */
    return check_size(source->fd, source->key, base->size, err) ? err->code : err_prefix(err, "read %s", source->key);
}

static void disk_source_free(struct source *base)
{
    struct disk_source *source = (struct disk_source *)base;
    close(source->fd);
    free(source->key);
    free(source);
}

static enum rc disk_open(struct store *store, const char *key, uint64_t size, enum store_read how, struct source **out,
                         struct err *err)
{
    AUTO_FREE char *path = path_of((struct disk *)store, key);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno_is_absent() ? store_err_absent(store, key, err) : err_errno(err, "open %s", path);
    if (check_size(fd, key, size, err)) {
        close(fd);
        return err->code;
    }
    /* The page cache is a local copy too, and would hide rot on the device. */
    if (how == STORE_READ_DIRECT)
        (void)posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    (void)posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL);

    struct disk_source *source = xmalloc(sizeof *source);
    *source = (struct disk_source){
        .source = { .size = size, .read = disk_source_read, .free = disk_source_free },
        .key = xstrdup(key),
        .fd = fd,
    };
    *out = &source->source;
    return RC_OK;
}

/* Small objects, removal and listing */

static enum rc disk_put(struct store *store, const char *key, const void *bytes, size_t length, bool exclusive,
                        struct err *err)
{
    struct disk *disk = (struct disk *)store;
    AUTO_STAGED struct staged staged = { .fd = -1 };
    if (staged_create(disk, key, &staged, err) || file_write_all(staged.fd, bytes, length, err))
        return err->code;
    return staged_publish(disk, &staged, key, exclusive, err);
}

static enum rc disk_get(struct store *store, const char *key, size_t max_bytes, struct buf *out, struct err *err)
{
    AUTO_FREE char *path = path_of((struct disk *)store, key);
    enum rc rc = file_load(path, max_bytes, out, err);
    return rc == RC_NOT_FOUND ? store_err_absent(store, key, err) : rc;
}

static enum rc disk_remove(struct store *store, const char *key, struct err *err)
{
    AUTO_FREE char *path = path_of((struct disk *)store, key);
    if (unlink(path) != 0)
        return errno_is_absent() ? RC_OK : err_errno(err, "remove %s", path);
    return dir_sync_parent(path, err);
}

struct walk {
    const struct disk *disk;
    const char *prefix;
    store_visit_fn *visit;
    void *context;
};

/* `folder` is "" or ends in `/`. Entries may vanish meanwhile. Links to folders are not followed. */
static enum rc walk_folder(const struct walk *walk, const char *folder, struct err *err) // NOLINT(misc-no-recursion)
{
    AUTO_FREE char *path = path_of(walk->disk, folder);
    AUTO_DIR DIR *dir = opendir(path);
    if (!dir)
        return errno_is_absent() ? RC_OK : err_errno(err, "list %s", path);
    for (const struct dirent *entry; (errno = 0, entry = readdir(dir));) {
        AUTO_FREE char *key = xasprintf("%s%s", folder, entry->d_name);
        if (entry->d_name[0] == '.' || !text_starts(key, walk->prefix) || text_equal(key, "lost+found"))
            continue;
        struct stat info;
        if (fstatat(dirfd(dir), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) != 0) {
            if (errno == ENOENT)
                continue;
            return err_errno(err, "stat %s%s", path, entry->d_name);
        }
        AUTO_FREE char *below = S_ISDIR(info.st_mode) ? xasprintf("%s/", key) : NULL;
        struct store_entry found = {
            .key = key,
            .size = (uint64_t)info.st_size,
            .modified_us = info.st_mtim.tv_sec * 1000000 + info.st_mtim.tv_nsec / 1000,
        };
        if (below ? walk_folder(walk, below, err) : walk->visit(walk->context, &found, err))
            return err->code;
    }
    return errno ? err_errno(err, "list %s", path) : RC_OK;
}

static enum rc disk_list(struct store *store, const char *prefix, store_visit_fn *visit, void *context, struct err *err)
{
    AUTO_FREE char *folder = xstrdup(prefix);
    char *slash = strrchr(folder, '/');
    *(slash ? slash + 1 : folder) = '\0';
    struct walk walk = { .disk = (struct disk *)store, .prefix = prefix, .visit = visit, .context = context };
    return walk_folder(&walk, folder, err);
}

static void disk_free(struct store *store)
{
    struct disk *disk = (struct disk *)store;
    pthread_mutex_destroy(&disk->folders);
    free(disk->root);
    free(disk);
}

static const struct store_ops disk_ops = {
    .begin = disk_begin,
    .advance = disk_advance,
    .commit = disk_commit,
    .writer_free = disk_writer_free,
    .open = disk_open,
    .put = disk_put,
    .get = disk_get,
    .remove = disk_remove,
    .discard_staged = disk_discard_staged,
    .list = disk_list,
    .free = disk_free,
};

enum rc store_open_disk(const char *root, struct store **out, struct err *err)
{
    struct stat info;
    if (stat(root, &info) == 0 && !S_ISDIR(info.st_mode))
        return err_set(err, RC_IO, "the store %s is not a folder", root);
    struct disk *disk = xcalloc(1, sizeof *disk);
    disk->root = xstrdup(root);
    disk->store = (struct store){ .ops = &disk_ops, .address = disk->root };
    pthread_mutex_init(&disk->folders, NULL);
    sweep_staged(disk);
    *out = &disk->store;
    return RC_OK;
}
