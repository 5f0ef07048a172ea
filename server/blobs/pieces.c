#include "server/blobs/pieces.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/log.h"
#include "common/random.h"
#include "server/blobs/space.h"

#define USED_MARK "used"

enum {
    TEMPORARY_DIGITS = 16
};

struct piece {
    struct blobs *blobs;
    struct arena *arena;
    const char *folder;
    const char *path; /* NULL once it is kept */
    int fd;
    uint64_t size;
    uint64_t booked_bytes;
};

static char *path_of(const struct blobs *blobs, const char *upload, const char *name)
{
    return xasprintf("%s.pieces/%s/%s", blobs->config.spool_dir, upload, name);
}

static void end_piece(void *context)
{
    struct piece *piece = context;
    if (piece->path)
        unlink(piece->path);
    space_unbook(piece->blobs, &piece->booked_bytes, piece->booked_bytes);
    close(piece->fd);
}

enum rc piece_begin(struct blobs *blobs, struct arena *arena, const char *upload, uint64_t size, struct piece **out,
                    struct err *err)
{
    AUTO_FREE char *folder = path_of(blobs, upload, "");
    struct piece *piece = ARENA_NEW(arena, struct piece, 1);
    *piece = (struct piece){ .blobs = blobs, .arena = arena, .folder = arena_strdup(arena, folder) };
    piece->path =
        arena_printf(arena, "%s%s.tmp", folder, random_hex((char[TEMPORARY_DIGITS + 1]){ 0 }, TEMPORARY_DIGITS));
    if (space_make_room(blobs, size, err) || dir_make(folder, 0700, err))
        return err->code;
    unlink(arena_printf(arena, "%s" USED_MARK, folder));
    piece->fd = open(piece->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (piece->fd < 0)
        return err_errno(err, "create %s", piece->path);
    arena_defer(arena, end_piece, piece);
    *out = piece;
    return RC_OK;
}

enum rc piece_write(struct piece *piece, const void *bytes, size_t length, struct err *err)
{
    if (space_book(piece->blobs, &piece->booked_bytes, piece->size, UINT64_MAX, length, err) ||
        file_write_at(piece->fd, piece->size, bytes, length, err))
        return err->code;
    space_unbook(piece->blobs, &piece->booked_bytes, length);
    piece->size += length;
    return RC_OK;
}

static enum rc open_source(const char *path, struct source **out, struct err *err)
{
    struct stat status;
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return err_set(err, RC_NOT_FOUND, "this server has no such piece of the upload");
    if (fd < 0 || fstat(fd, &status) != 0)
        return err_errno(err, "open %s", path);
    *out = source_from_fd(fd, (uint64_t)status.st_size);
    fd = -1;
    return RC_OK;
}

enum rc piece_read(struct piece *piece, struct source **out, struct err *err)
{
    if (open_source(piece->path, out, err))
        return err->code;
    source_in_arena(piece->arena, *out);
    return RC_OK;
}

enum rc piece_keep(struct piece *piece, const char *name, struct err *err)
{
    if (rename(piece->path, arena_printf(piece->arena, "%s%s", piece->folder, name)) != 0)
        return err_errno(err, "rename %s", piece->path);
    piece->path = NULL;
    return RC_OK;
}

enum rc piece_open(struct blobs *blobs, const char *upload, const char *name, struct source **out, struct err *err)
{
    AUTO_FREE char *path = path_of(blobs, upload, name);
    AUTO_FREE char *folder = path_of(blobs, upload, "");
    /* Putting a large file together may take longer than an idle upload is kept. */
    utimensat(AT_FDCWD, folder, NULL, 0);
    return open_source(path, out, err);
}

enum rc pieces_mark_used(struct blobs *blobs, const char *upload, struct err *err)
{
    AUTO_FREE char *path = path_of(blobs, upload, USED_MARK);
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd >= 0 ? RC_OK : err_errno(err, "create %s", path);
}

/* The paths in a folder whose names start with `prefix`. */
static struct strings list(struct arena *arena, const char *folder, const char *prefix)
{
    struct strings paths = { 0 };
    DIR *dir = opendir(folder);
    for (const struct dirent *entry = dir ? readdir(dir) : NULL; entry; entry = readdir(dir))
        if (entry->d_name[0] != '.' && text_starts(entry->d_name, prefix))
            strings_add(arena, &paths, arena_printf(arena, "%s/%s", folder, entry->d_name));
    if (dir)
        closedir(dir);
    return paths;
}

static struct strings list_uploads(struct arena *arena, const struct blobs *blobs, const char *prefix)
{
    return list(arena, arena_printf(arena, "%s.pieces", blobs->config.spool_dir), prefix);
}

uint64_t pieces_bytes(struct blobs *blobs, const char *prefix)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct strings uploads = list_uploads(arena, blobs, prefix);
    struct stat status;
    uint64_t total = 0;
    for (size_t i = 0; i < uploads.count; i++) {
        struct strings pieces = list(arena, uploads.items[i], "");
        for (size_t j = 0; j < pieces.count; j++)
            total += stat(pieces.items[j], &status) == 0 ? (uint64_t)status.st_size : 0;
    }
    return total;
}

void pieces_sweep(struct blobs *blobs, const char *prefix, int64_t used_idle_ms, int64_t other_idle_ms)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct strings uploads = list_uploads(arena, blobs, prefix);
    for (size_t i = 0; i < uploads.count; i++) {
        AUTO_ERR struct err err = { 0 };
        struct stat status;
        bool is_used = access(arena_printf(arena, "%s/" USED_MARK, uploads.items[i]), F_OK) == 0;
        if (stat(uploads.items[i], &status) != 0)
            continue;
        int64_t idle_ms = clock_unix_us() / 1000 - (status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000);
        if (idle_ms >= (is_used ? used_idle_ms : other_idle_ms) && dir_remove_tree(uploads.items[i], &err))
            log_debug("the pieces of an upload are left for later: %s", err.message);
    }
}
