#include "server/registry/file_set.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "server/db/files.h"
#include "server/registry/slim_record.h"

void file_set_add(struct arena *arena, struct files *set, struct file file)
{
    set->items = arena_grow(arena, set->items, set->count, sizeof file);
    set->items[set->count++] = file;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct file *)a)->path, ((const struct file *)b)->path);
}

void file_set_sort(struct files *set)
{
    if (set->count > 1)
        qsort(set->items, set->count, sizeof *set->items, by_path);
}

const struct file *file_set_find(const struct files *set, const char *path)
{
    const struct file key = { .path = path };
    return set->count ? bsearch(&key, set->items, set->count, sizeof key, by_path) : NULL;
}

const struct digest *file_set_digests(struct arena *arena, const struct files *set)
{
    struct digest *digests = ARENA_NEW(arena, struct digest, set->count);
    for (size_t i = 0; i < set->count; i++)
        digests[i] = set->items[i].digest;
    return digests;
}

enum rc file_set_check_count(const struct registry *registry, uint64_t count, struct err *err)
{
    if (count <= registry->max_files)
        return RC_OK;
    err_set(err, RC_TOO_LARGE, "a checkpoint holds at most %" PRIu64 " files", registry->max_files);
    return err_hint(err, "pack small files into one archive, or start the server with a higher --max-files");
}

/* The folders of a sorted set. Neighbours share most of theirs, and those are listed once. It stops once it has more
 * than `most`. */
static struct strings folders_of(struct arena *arena, const struct files *set, size_t most)
{
    struct strings folders = { 0 };
    const char *previous = "";
    for (size_t i = 0; i < set->count && folders.count <= most; i++) {
        const char *path = set->items[i].path;
        for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
            size_t length = (size_t)(slash - path);
            if (strncmp(previous, path, length + 1) != 0)
                strings_add(arena, &folders, arena_strndup(arena, path, length));
        }
        previous = path;
    }
    return folders;
}

static struct strings paths_of(struct arena *arena, const struct files *set)
{
    struct strings paths = { ARENA_NEW(arena, const char *, set->count), set->count };
    for (size_t i = 0; i < set->count; i++)
        paths.items[i] = set->items[i].path;
    return paths;
}

static enum rc refuse_folder(enum rc code, const char *path, struct err *err)
{
    err_set(err, code, "'%s' would be both a file and a folder", path);
    return err_hint(err, "rename the file or the folder");
}

enum rc file_set_settle(struct arena *arena, struct files *set, struct err *err)
{
    file_set_sort(set);
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++) {
        const struct file *file = &set->items[i];
        if (kept == 0 || by_path(&set->items[kept - 1], file) != 0) {
            set->items[kept++] = *file;
        } else if (!digest_equal(&set->items[kept - 1].digest, &file->digest)) {
            err_set(err, RC_BAD_PATH, "'%s' comes twice, with different bytes", file->path);
            return err_hint(err, "send each path once");
        }
    }
    set->count = kept;

    for (size_t i = 0; i < set->count; i++) {
        AUTO_FREE char *folder = xstrdup(set->items[i].path);
        for (char *slash = strrchr(folder, '/'); slash; slash = strrchr(folder, '/')) {
            *slash = '\0';
            if (file_set_find(set, folder))
                return refuse_folder(RC_BAD_PATH, arena_strdup(arena, folder), err);
        }
    }
    return RC_OK;
}

enum rc file_set_compare(struct call *call, const struct checkpoint *checkpoint, const struct files *set,
                         bool digests_known, struct file_difference *out, struct err *err)
{
    struct strings paths = paths_of(call->sql.arena, set);
    struct files present = { 0 };
    if (set->count && checkpoint_saved_files_at(call, checkpoint, &paths, &present, err))
        return err->code;

    *out = (struct file_difference){ 0 };
    for (const struct file *file = set->items; file < set->items + set->count; file++) {
        const struct file *had = file_set_find(&present, file->path);
        if (!had) {
            file_set_add(call->sql.arena, &out->added, *file);
            continue;
        }
        bool same = digests_known ? digest_equal(&had->digest, &file->digest)
                                  : file->size == SIZE_UNKNOWN || file->size == had->size;
        if (!same && !out->changed)
            out->changed = file->path;
    }
    out->none = !out->added.count && !out->changed;
    return RC_OK;
}

static int by_folder(const void *folder, const void *file)
{
    return strncmp(folder, ((const struct file *)file)->path, strlen(folder));
}

/* A file of the checkpoint that `added` needs as a folder, or NULL. It goes through the folders or the checkpoint's
 * files, whichever are fewer: the folders of deep paths take hundreds of times the memory of the paths. */
static enum rc find_in_the_way(struct call *call, const struct checkpoint *checkpoint, const struct files *added,
                               const char **out, struct err *err)
{
    size_t most = (size_t)checkpoint->file_count;
    struct strings folders = folders_of(call->sql.arena, added, most);
    struct files suspects = { 0 };
    if (folders.count > most ? db_files_all(&call->sql, checkpoint->pk, false, &suspects, err)
                             : folders.count && db_files_at(&call->sql, checkpoint->pk, &folders, &suspects, err))
        return err->code;
    *out = NULL;
    for (size_t i = 0; i < suspects.count && !*out; i++) {
        AUTO_FREE char *folder = xasprintf("%s/", suspects.items[i].path);
        if (bsearch(folder, added->items, added->count, sizeof *added->items, by_folder))
            *out = suspects.items[i].path;
    }
    return RC_OK;
}

enum rc file_set_check_fit(struct call *call, const struct checkpoint *checkpoint, const struct files *added,
                           struct err *err)
{
    struct strings paths = paths_of(call->sql.arena, added);
    const char *in_the_way = NULL;
    const char *below = NULL;
    if (file_set_check_count(call->registry, (uint64_t)checkpoint->file_count + added->count, err) ||
        find_in_the_way(call, checkpoint, added, &in_the_way, err) ||
        (paths.count && db_file_below(&call->sql, checkpoint->pk, &paths, &below, err)))
        return err->code;
    if (in_the_way)
        return refuse_folder(RC_CONFLICT, in_the_way, err);
    if (below) {
        err_set(err, RC_CONFLICT, "a new file would take the name of a folder of '%s'", below);
        return err_hint(err, "rename the file or the folder");
    }
    return RC_OK;
}
