#include "storage/cache_index.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/files.h"
#include "common/stats.h"
#include "common/text.h"

#define UNFINISHED_SUFFIX ".part"
#define WHOLE_WORD "all"
#define BLOCK_BYTES (4 * KIB)
/* The cache leaves this much of its disk to the spool and the database. */
#define DISK_RESERVE_BYTES GIB

enum {
    MAX_FILES = 100000, /* bounds the index's memory */
    ID_DIGITS = 2 * CACHE_ID_BYTES,
    FOLDER_MODE = 0750,
};

STAT_GAUGE(cached_bytes, "ckptd_cache_bytes", "Bytes in the local cache of the S3 store.");

struct cached {
    struct cache_name name; /* first, so that a name can be the search key */
    uint64_t size;
    TAILQ_ENTRY(cached) by_use;
};

struct cache_index {
    char *folder;
    uint64_t capacity_bytes;
    uint64_t used_bytes; /* listed and reserved */
    size_t count;
    void *tree;
    TAILQ_HEAD(, cached) by_use; /* the least recently used first */
};

static uint64_t room_for(uint64_t size)
{
    return (size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static int compare_objects(const void *a, const void *b)
{
    return memcmp(((const struct cache_name *)a)->object, ((const struct cache_name *)b)->object, CACHE_ID_BYTES);
}

static int compare_names(const void *a, const void *b)
{
    uint64_t left = ((const struct cache_name *)a)->piece;
    uint64_t right = ((const struct cache_name *)b)->piece;
    int order = compare_objects(a, b);
    return order ? order : (left > right) - (left < right);
}

static struct cached *find(const struct cache_index *index, const struct cache_name *name,
                           int (*compare)(const void *, const void *))
{
    struct cached **found = tfind(name, &index->tree, compare);
    return found ? *found : NULL;
}

static void set_used(struct cache_index *index, uint64_t used_bytes)
{
    index->used_bytes = used_bytes;
    stat_set(&cached_bytes, (int64_t)used_bytes);
}

char *cache_index_path(const struct cache_index *index, const struct cache_name *name, bool unfinished)
{
    char object[ID_DIGITS + 1];
    hex_encode(name->object, CACHE_ID_BYTES, object);
    if (name->piece == CACHE_WHOLE)
        return xasprintf("%s/%s." WHOLE_WORD, index->folder, object);
    return xasprintf("%s/%s.%" PRIu64 "%s", index->folder, object, name->piece, unfinished ? UNFINISHED_SUFFIX : "");
}

static void evict(struct cache_index *index, struct cached *entry)
{
    AUTO_FREE char *path = cache_index_path(index, &entry->name, false);
    unlink(path);
    tdelete(entry, &index->tree, compare_names);
    TAILQ_REMOVE(&index->by_use, entry, by_use);
    index->count--;
    cache_index_release(index, entry->size);
    free(entry);
}

bool cache_index_touch(struct cache_index *index, const struct cache_name *name)
{
    struct cached *entry = find(index, name, compare_names);
    if (entry) {
        TAILQ_REMOVE(&index->by_use, entry, by_use);
        TAILQ_INSERT_TAIL(&index->by_use, entry, by_use);
    }
    return entry != NULL;
}

bool cache_index_has_object(const struct cache_index *index, const struct cache_name *name)
{
    return find(index, name, compare_objects) != NULL;
}

uint64_t cache_index_shed(struct cache_index *index, uint64_t wanted_bytes)
{
    uint64_t before = index->used_bytes;
    for (struct cached *next = TAILQ_FIRST(&index->by_use); next && before - index->used_bytes < wanted_bytes;) {
        struct cached *entry = next;
        next = TAILQ_NEXT(entry, by_use);
        evict(index, entry);
    }
    return before - index->used_bytes;
}

static uint64_t disk_shortfall(const struct cache_index *index)
{
    struct statvfs disk;
    if (statvfs(index->folder, &disk) != 0)
        return 0;
    uint64_t available = (uint64_t)disk.f_bavail * disk.f_frsize;
    return available < DISK_RESERVE_BYTES ? DISK_RESERVE_BYTES - available : 0;
}

bool cache_index_reserve(struct cache_index *index, uint64_t size)
{
    uint64_t room = room_for(size);
    if (room > index->capacity_bytes)
        return false;
    uint64_t excess =
        index->used_bytes + room > index->capacity_bytes ? index->used_bytes + room - index->capacity_bytes : 0;
    uint64_t wanted = max_u64(max_u64(excess, disk_shortfall(index)), index->count >= MAX_FILES);
    if (cache_index_shed(index, wanted) < wanted)
        return false;
    set_used(index, index->used_bytes + room);
    return true;
}

void cache_index_release(struct cache_index *index, uint64_t size)
{
    set_used(index, index->used_bytes - room_for(size));
}

void cache_index_add(struct cache_index *index, const struct cache_name *name, uint64_t size)
{
    if (cache_index_touch(index, name)) {
        cache_index_release(index, size);
        return;
    }
    struct cached *entry = xcalloc(1, sizeof *entry);
    entry->name = *name;
    entry->size = size;
    if (!tsearch(entry, &index->tree, compare_names))
        abort(); /* out of memory */
    TAILQ_INSERT_TAIL(&index->by_use, entry, by_use);
    index->count++;
}

void cache_index_drop(struct cache_index *index, const struct cache_name *name)
{
    struct cached *entry = find(index, name, compare_names);
    if (entry)
        evict(index, entry);
}

void cache_index_drop_object(struct cache_index *index, const struct cache_name *name)
{
    for (struct cached *entry; (entry = find(index, name, compare_objects));)
        evict(index, entry);
}

/* Taking stock */

struct found_file {
    struct cache_name name;
    uint64_t size;
    int64_t modified_s;
};

static int compare_ages(const void *a, const void *b)
{
    int64_t left = ((const struct found_file *)a)->modified_s;
    int64_t right = ((const struct found_file *)b)->modified_s;
    return (left > right) - (left < right);
}

static bool parse_file_name(const char *text, struct cache_name *out)
{
    if (strlen(text) <= ID_DIGITS || text[ID_DIGITS] != '.' || !hex_decode(text, CACHE_ID_BYTES, out->object))
        return false;
    out->piece = CACHE_WHOLE;
    return text_equal(text + ID_DIGITS + 1, WHOLE_WORD) || parse_u64(text + ID_DIGITS + 1, &out->piece);
}

static void take_stock(struct cache_index *index, DIR *dir)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct found_file *files = NULL;
    size_t count = 0;
    for (const struct dirent *item; (item = readdir(dir));) {
        struct cache_name name;
        struct stat info;
        if (text_ends(item->d_name, UNFINISHED_SUFFIX)) {
            unlinkat(dirfd(dir), item->d_name, 0);
        } else if (parse_file_name(item->d_name, &name) && fstatat(dirfd(dir), item->d_name, &info, 0) == 0) {
            files = arena_grow(arena, files, count, sizeof *files);
            files[count++] = (struct found_file){ name, (uint64_t)info.st_size, info.st_mtim.tv_sec };
        }
    }
    if (count)
        qsort(files, count, sizeof *files, compare_ages);
    for (size_t i = 0; i < count; i++) {
        set_used(index, index->used_bytes + room_for(files[i].size));
        cache_index_add(index, &files[i].name, files[i].size);
    }
    if (index->used_bytes > index->capacity_bytes)
        cache_index_shed(index, index->used_bytes - index->capacity_bytes);
}

enum rc cache_index_open(const char *folder, uint64_t capacity_bytes, struct cache_index **out, struct err *err)
{
    if (dir_make(folder, FOLDER_MODE, err))
        return err->code;
    DIR *dir = opendir(folder);
    if (!dir)
        return err_errno(err, "open %s", folder);
    struct cache_index *index = xcalloc(1, sizeof *index);
    index->folder = xstrdup(folder);
    index->capacity_bytes = capacity_bytes;
    TAILQ_INIT(&index->by_use);
    take_stock(index, dir);
    closedir(dir);
    *out = index;
    return RC_OK;
}

void cache_index_free(struct cache_index *index)
{
    tdestroy(index->tree, free);
    free(index->folder);
    free(index);
}
