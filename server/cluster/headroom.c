#include "server/cluster/headroom.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"
#include "common/log.h"
#include "common/text.h"

enum {
    SEGMENT_MIB = 16,
    SEGMENT_NAME_DIGITS = 24,
    LEAST_WAL_MIB = 2 * SEGMENT_MIB,
    DEFAULT_WAL_MIB = 1024,
    /* A segment, and the small files and new pages that a start writes. */
    SPARE_BYTES = (SEGMENT_MIB + 4) << 20,
};

#define WAL_SETTING "max_wal_size"
#define INITDB_WAL_LINE WAL_SETTING " = 1GB"

/* In the order in which they are given up. */
static const char *const SPARES[] = { "ckptd-spare-running", "ckptd-spare-start" };

static bool sets_own_wal_size(const char *folder, const char *name)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_BUF struct buf text = { 0 };
    AUTO_ERR struct err ignored = { 0 };
    if (file_load(arena_printf(arena, "%s/%s", folder, name), MIB, &text, &ignored))
        return false;
    struct strings lines = strings_split(arena, buf_text(&text), '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (text_starts(lines.items[i], WAL_SETTING) && !text_starts(lines.items[i], INITDB_WAL_LINE))
            return true;
    return false;
}

uint64_t headroom_wal_limit_mib(const char *folder, const struct disk_space *disk)
{
    uint64_t limit_mib = max_u64(LEAST_WAL_MIB, disk->reserve_bytes / 2 / MIB / SEGMENT_MIB * SEGMENT_MIB);
    if (disk->reserve_bytes == 0 || limit_mib >= DEFAULT_WAL_MIB || sets_own_wal_size(folder, "postgresql.conf") ||
        sets_own_wal_size(folder, "postgresql.auto.conf"))
        return 0;
    return limit_mib;
}

static bool is_short(const char *folder)
{
    AUTO_ERR struct err ignored = { 0 };
    struct disk_space disk;
    return disk_space_measure(folder, 0, &disk, &ignored) == RC_OK && disk.total_bytes && disk.free_bytes < SPARE_BYTES;
}

static void give_up_if_short(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    if (is_short(folder) && unlink(path) == 0)
        log_warn("the database's disk is full, so the room that %s held is given to it", path);
}

bool headroom_before_start(const char *folder)
{
    for (size_t i = 0; i < COUNT_OF(SPARES); i++)
        give_up_if_short(folder, SPARES[i]);
    return !is_short(folder);
}

/* PostgreSQL fills a new segment with zeros, to be sure of its room. A start needs only a page of that. */
static bool release_zero_tail(int folder_fd, const char *name)
{
    static const char zeros[8192];
    char page[sizeof zeros];
    struct stat before;
    struct stat after;
    AUTO_FD int fd = openat(folder_fd, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &before) != 0 || !S_ISREG(before.st_mode))
        return false;
    const off_t step = sizeof page;
    off_t end = before.st_size;
    while (end >= step && pread(fd, page, sizeof page, end - step) == step && memcmp(page, zeros, sizeof page) == 0)
        end -= step;
    return end < before.st_size &&
           fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, end, before.st_size - end) == 0 &&
           fstat(fd, &after) == 0 && after.st_blocks < before.st_blocks;
}

bool headroom_release_unwritten_wal(const char *folder)
{
    AUTO_FREE char *path = xasprintf("%s/pg_wal", folder);
    DIR *listing = opendir(path);
    if (!listing)
        return false;
    bool released = false;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
        released |= text_is_hex(entry->d_name, SEGMENT_NAME_DIGITS) && release_zero_tail(dirfd(listing), entry->d_name);
    closedir(listing);
    return released;
}

static void make_if_room(const char *folder, const char *name, uint64_t min_free_bytes)
{
    AUTO_ERR struct err ignored = { 0 };
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    struct stat status;
    struct disk_space disk;
    if ((lstat(path, &status) == 0 && status.st_size == SPARE_BYTES) ||
        disk_space_measure(folder, min_free_bytes, &disk, &ignored) ||
        disk.free_bytes < max_u64(disk.reserve_bytes, SPARE_BYTES) + SPARE_BYTES)
        return;
    /* The folder may belong to PostgreSQL's account, so root must not write through a name that it finds there. */
    unlink(path);
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd >= 0 && posix_fallocate(fd, 0, SPARE_BYTES) != 0)
        unlink(path);
}

void headroom_tend(const char *folder, uint64_t min_free_bytes)
{
    give_up_if_short(folder, SPARES[0]);
    for (size_t i = COUNT_OF(SPARES); i-- > 0;)
        make_if_room(folder, SPARES[i], min_free_bytes);
}
