#include "clients/cli/import/writers.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct writers {
    uint64_t *inodes;
    size_t count;
};

static void look_at_process(struct arena *arena, struct writers *writers, const char *process, const char *prefix)
{
    AUTO_ARENA struct arena *scratch = arena_new();
    AUTO_ERR struct err err = { 0 };
    const char *folder = arena_printf(scratch, "/proc/%s/fd", process);
    struct strings descriptors = { 0 };
    if (local_names(scratch, folder, &descriptors, &err))
        return;
    for (size_t i = 0; i < descriptors.count; i++) {
        const char *link = arena_printf(scratch, "%s/%s", folder, descriptors.items[i]);
        char target[PATH_MAX] = "";
        struct stat status;
        /* The link's own mode is how the file was opened. Others' files are not followed: their mount may hang. */
        if (lstat(link, &status) || !(status.st_mode & S_IWUSR) || readlink(link, target, sizeof target - 1) < 0 ||
            !text_starts(target, prefix) || stat(link, &status))
            continue;
        writers->inodes = arena_grow(arena, writers->inodes, writers->count, sizeof *writers->inodes);
        writers->inodes[writers->count++] = status.st_ino;
    }
}

struct writers *writers_find(struct arena *arena, const char *folder)
{
    struct writers *writers = ARENA_NEW(arena, struct writers, 1);
    AUTO_FREE char *real = realpath(folder, NULL);
    AUTO_ERR struct err err = { 0 };
    struct strings processes = { 0 };
    if (!real || local_names(arena, "/proc", &processes, &err))
        return writers;
    const char *prefix = arena_printf(arena, "%s/", real);
    for (size_t i = 0; i < processes.count; i++)
        if (text_is_digits(processes.items[i]))
            look_at_process(arena, writers, processes.items[i], prefix);
    return writers;
}

const struct local_file *writers_hold(const struct writers *writers, const struct local_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        for (size_t j = 0; j < writers->count; j++)
            if (files->items[i].inode == writers->inodes[j])
                return &files->items[i];
    return NULL;
}
