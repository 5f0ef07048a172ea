#include "clients/cli/transfer/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clients/cli/transfer/batch.h"
#include "common/files.h"
#include "common/names.h"

enum {
    MOST_HELD_FILES = 512,
    HASH_BUFFER_BYTES = 1 << 20,
};

static int64_t modified_ns(const struct stat *status)
{
    return (int64_t)((uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec);
}

static enum rc unreadable(const char *place, struct err *err)
{
    if (errno == ENOENT)
        return err_set(err, RC_NOT_FOUND, "%s does not exist", place);
    return err_errno(err, "read %s", place);
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

enum rc local_names(struct arena *arena, const char *folder, struct strings *out, struct err *err)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return unreadable(folder, err);
    struct strings names = { 0 };
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry)
            break;
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            strings_add(arena, &names, arena_strdup(arena, entry->d_name));
    }
    enum rc rc = errno ? unreadable(folder, err) : RC_OK;
    closedir(listing);
    if (names.count)
        qsort((void *)names.items, names.count, sizeof *names.items, compare_names);
    *out = names;
    return rc;
}

bool local_is_staged(const char *folder, const char *name)
{
    return text_starts(folder, STAGING_FOLDER) && text_is_hex(name, DIGEST_HEX_SIZE - 1);
}

/* A loop of symbolic links ends the descent with ELOOP. */
enum rc local_add(struct arena *arena, struct local_files *files, const char *place, const char *path, struct err *err)
{
    struct stat status;
    if (stat(place, &status))
        return unreadable(place, err);
    if (S_ISREG(status.st_mode)) {
        files->items = arena_grow(arena, files->items, files->count, sizeof *files->items);
        files->items[files->count++] = (struct local_file){
            .path = path,
            .place = place,
            .size = (uint64_t)status.st_size,
            .inode = status.st_ino,
            .modified_ns = modified_ns(&status),
            .held_fd = -1,
        };
        return RC_OK;
    }
    if (!S_ISDIR(status.st_mode))
        return err_set(err, RC_BAD_PATH, "%s is neither a file nor a folder", place);
    struct strings names = { 0 };
    if (local_names(arena, place, &names, err))
        return err->code;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!local_is_staged(path_base(place), name) &&
            local_add(arena, files, arena_printf(arena, "%s/%s", place, name),
                      *path ? arena_printf(arena, "%s/%s", path, name) : name, err))
            return err->code;
    }
    return RC_OK;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct local_file *)a)->path, ((const struct local_file *)b)->path);
}

enum rc local_check_paths(struct local_files *files, struct err *err)
{
    if (files->count)
        qsort(files->items, files->count, sizeof *files->items, compare_paths);
    for (size_t i = 0; i < files->count; i++) {
        const struct local_file *file = &files->items[i];
        if (path_check(file->path, PATH_MAX, err))
            return err->code;
        if (i && text_equal(file[-1].path, file->path)) {
            err_set(err, RC_BAD_PATH, "%s and %s would both be saved as %s", file[-1].place, file->place, file->path);
            return err_hint(err, "push the folder that holds them both");
        }
    }
    return RC_OK;
}

const struct local_file *local_find(const struct local_files *files, const char *path)
{
    const struct local_file key = { .path = path };
    return files->count ? bsearch(&key, files->items, files->count, sizeof key, compare_paths) : NULL;
}

uint64_t local_total_bytes(const struct local_files *files)
{
    uint64_t total = 0;
    for (size_t i = 0; i < files->count; i++)
        total += files->items[i].size;
    return total;
}

enum rc local_open(const struct local_file *file, int *out_fd, struct err *err)
{
    AUTO_FD int fd = file->held_fd >= 0 ? fcntl(file->held_fd, F_DUPFD_CLOEXEC, 0)
                                        : open(file->place, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status = { 0 };
    bool present = fd >= 0 && fstat(fd, &status) == 0;
    if (!present && errno != ENOENT && errno != ESTALE)
        return err_errno(err, "read %s", file->place);
    if (!present || status.st_ino != file->inode || (uint64_t)status.st_size != file->size ||
        modified_ns(&status) != file->modified_ns) {
        err_set(err, RC_PRECONDITION_FAILED, "%s was %s while it was being read", file->place,
                present ? "changed" : "removed");
        return err_hint(err, "try again once its writer has finished, or let `ckpt watch` wait for that");
    }
    *out_fd = fd;
    fd = -1;
    return RC_OK;
}

enum rc local_check_unchanged(const struct local_file *file, struct err *err)
{
    AUTO_FD int fd = -1;
    return local_open(file, &fd, err);
}

static void release_held(void *resource)
{
    struct local_file *file = resource;
    close(file->held_fd);
    file->held_fd = -1;
}

enum rc local_hold(struct arena *arena, struct local_files *files, struct err *err)
{
    for (size_t i = 0; i < min_u64(files->count, MOST_HELD_FILES); i++) {
        struct local_file *file = &files->items[i];
        if (file->held_fd >= 0)
            continue;
        if (local_open(file, &file->held_fd, err))
            return err->code;
        arena_defer(arena, release_held, file);
    }
    return RC_OK;
}

enum rc local_hash_fd(int fd, uint64_t size, struct sha256 *hash, struct progress_part *part, struct err *err)
{
    AUTO_FREE char *buffer = xmalloc(HASH_BUFFER_BYTES);
    for (uint64_t offset = 0; offset < size;) {
        size_t length = min_u64(size - offset, HASH_BUFFER_BYTES);
        if (file_read_at(fd, offset, buffer, length, err))
            return err->code;
        sha256_update(hash, buffer, length);
        offset += length;
        if (part)
            progress_advance(part, offset);
    }
    return RC_OK;
}

enum rc local_digest_fd(int fd, uint64_t size, struct progress_part *part, struct digest *out, struct err *err)
{
    struct sha256 *hash = sha256_new();
    enum rc rc = local_hash_fd(fd, size, hash, part, err);
    *out = sha256_finish(hash);
    sha256_free(hash);
    return rc;
}

static enum rc hash_one(struct task *task, struct err *err)
{
    struct local_file *file = &((struct local_files *)task->context)->items[task->index];
    AUTO_FD int fd = -1;
    if (file->hashed)
        return RC_OK;
    if (local_open(file, &fd, err))
        return err->code;
    enum rc rc = local_digest_fd(fd, file->size, &task->part, &file->digest, err);
    if (local_check_unchanged(file, err))
        return err->code;
    file->hashed = rc == RC_OK;
    return rc ? err_prefix(err, "%s", file->place) : RC_OK;
}

enum rc local_hash(struct local_files *files, int64_t jobs, struct err *err)
{
    struct batch batch = {
        .label = "Hashing",
        .total_bytes = local_total_bytes(files),
        .count = files->count,
        .jobs = jobs,
        .work = hash_one,
        .context = files,
    };
    return batch_run(&batch, err);
}
