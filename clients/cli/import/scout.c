#include "clients/cli/import/scout.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clients/cli/transfer/local.h"
#include "common/files.h"
#include "common/names.h"

enum {
    MOST_NAMES = 4000000,
    /* A folder that is only searched may be a dataset. These bound one such, those below one top folder, and all. */
    MOST_SEARCHED_IN_FOLDER = 5000,
    MOST_SEARCHED_BELOW_TOP = 50000,
    MOST_SEARCHED = 500000,
    MOST_LINE_BYTES = 64 << 10,
    MOST_TEXT_BYTES = 4 << 20,
    MOST_TEXTS_BYTES = 12 << 20,
    MOST_ROUNDS = 100,
};

/* One look at the folder. */
struct look {
    struct scout *scout;
    struct arena *arena;
    const char *real; /* the folder's real path, with a closing slash */
    json_t *folders;
    json_t *texts;
    json_t *identities; /* from a path to its device and inode */
    json_t *by_digest;  /* from a digest of names to the first folder that has them */
    json_t *searched;   /* from a top folder to the names that were searched below it */
    size_t searched_count;
    size_t name_count;
    size_t text_bytes;
};

static void release(void *resource)
{
    struct scout *scout = resource;
    json_decref(scout->ways);
    json_decref(scout->reads);
    json_decref(scout->question);
    json_decref(scout->answer);
}

void scout_start(struct scout *scout, struct arena *arena, const struct api *api, const char *folder, int64_t ranks)
{
    *scout = (struct scout){ api, folder, ranks, json_pack("{s:b}", "", false), json_object(), NULL, NULL };
    arena_defer(arena, release, scout);
}

const char *scout_place(const struct scout *scout, struct arena *arena, const char *path)
{
    return *path ? arena_printf(arena, "%s/%s", scout->folder, path) : scout->folder;
}

static const json_t *names_in(const json_t *folders, const char *path)
{
    const json_t *names = json_object_get(folders, path);
    if (json_is_string(names))
        names = json_object_get(folders, json_string_value(names));
    return json_is_array(names) ? names : NULL;
}

const json_t *scout_names(const struct scout *scout, const char *path)
{
    return names_in(json_object_get(scout->question, "folders"), path);
}

/* A link to a folder above itself is a loop. One that is only searched and leads back into the save folder, as
 * LeRobot's `last` does, has nothing new either. */
static bool leads_back(struct look *look, struct arena *arena, const char *path, DIR *folder, bool searching)
{
    const char *place = scout_place(look->scout, arena, path);
    struct stat status;
    if (fstat(dirfd(folder), &status))
        return false;
    const char *identity =
        arena_printf(arena, "%llu:%llu", (unsigned long long)status.st_dev, (unsigned long long)status.st_ino);
    json_object_set_new(look->identities, path, json_string(identity));
    for (const char *end = path; *path && end; end = strchr(end + 1, '/'))
        if (text_equal(json_string_value(json_get_counted(look->identities, path, (size_t)(end - path))), identity))
            return true;
    if (!*path || lstat(place, &status) || !S_ISLNK(status.st_mode))
        return false;
    AUTO_FREE char *real = realpath(place, NULL);
    const char *target = arena_printf(arena, "%s/", real && real[1] ? real : "");
    return text_starts(look->real, target) || (searching && text_starts(target, look->real));
}

static bool is_folder(DIR *folder, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && S_ISDIR(status.st_mode);
}

/* False if it fails, or if there are more than `most`. */
static bool read_names(struct arena *arena, DIR *folder, const char *own_name, size_t most, struct strings *out)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry || out->count > most)
            return !entry && !errno && out->count <= most;
        const char *name = entry->d_name;
        if (!text_equal(name, ".") && !text_equal(name, "..") && !local_is_staged(own_name, name))
            strings_add(arena, out,
                        is_folder(folder, entry) ? arena_printf(arena, "%s/", name) : arena_strdup(arena, name));
    }
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* A job's saves nearly all have the same names, which are then sent once. */
static json_t *names_to_json(struct look *look, const char *path, struct strings *names)
{
    if (!names->count)
        return json_array();
    qsort((void *)names->items, names->count, sizeof *names->items, compare_names);
    AUTO_BUF struct buf joined = { 0 };
    for (size_t i = 0; i < names->count; i++)
        buf_add(&joined, names->items[i], strlen(names->items[i]) + 1);
    struct digest digest = digest_of(joined.data, joined.length);
    json_t *first = json_object_get(look->by_digest, DIGEST_HEX(&digest));
    if (first)
        return json_incref(first);
    json_object_set_new(look->by_digest, DIGEST_HEX(&digest), json_string(path));
    return strings_to_json(names);
}

static size_t left_of(size_t most, size_t used)
{
    return used < most ? most - used : 0;
}

static void close_folder(void *folder)
{
    closedir(folder);
}

static enum rc list_folder(struct look *look, const char *path, bool searching, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const char *top = arena_strndup(arena, path, strcspn(path, "/"));
    size_t below_top = (size_t)member_int(look->searched, top);
    size_t most = left_of(MOST_NAMES, look->name_count);
    if (searching)
        most = min_u64(MOST_SEARCHED_IN_FOLDER, min_u64(left_of(MOST_SEARCHED_BELOW_TOP, below_top),
                                                        left_of(MOST_SEARCHED, look->searched_count)));
    DIR *folder = opendir(scout_place(look->scout, arena, path));
    bool is_gone = !folder && errno == ENOENT && !strstr(path, LOST_LETTER);
    if (!folder && !*path)
        return is_gone ? err_set(err, RC_NOT_FOUND, "%s does not exist", look->scout->folder)
                       : err_errno(err, "read %s", look->scout->folder);
    if (folder)
        arena_defer(arena, close_folder, folder);
    struct strings names = { 0 };
    bool listed = is_gone || (folder && (leads_back(look, arena, path, folder, searching) ||
                                         read_names(arena, folder, path_base(path), most, &names)));
    if (!searching && names.count > most) {
        err_set(err, RC_TOO_LARGE, "%s has more than %d names, which is too much to survey", look->scout->folder,
                MOST_NAMES);
        return err_hint(err, "name a folder further down that holds one run's saves, or move old saves out of it");
    }
    look->name_count += names.count;
    if (searching) {
        look->searched_count += names.count;
        json_object_set_new(look->searched, top, json_integer((json_int_t)below_top + (json_int_t)names.count));
    }
    json_object_set_new(look->folders, path, listed ? names_to_json(look, path, &names) : json_null());
    if (is_gone)
        json_object_del(look->scout->ways, path);
    return RC_OK;
}

/* A file that cannot be read counts as empty. */
static void read_text(struct look *look, const char *path, int64_t lines)
{
    AUTO_FD int fd = open(scout_place(look->scout, look->arena, path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    size_t most = min_u64(lines ? MOST_LINE_BYTES : MOST_TEXT_BYTES, left_of(MOST_TEXTS_BYTES, look->text_bytes));
    most = max_u64(most, KIB);
    AUTO_FREE char *text = xmalloc(most + 1);
    ssize_t length = fd < 0 ? -1 : pread(fd, text, most, 0);
    text[length > 0 ? length : 0] = '\0';
    char *end = text;
    for (int64_t line = 0; *end && (!lines || line < lines); line++)
        end += strcspn(end, "\n") + (strchr(end, '\n') != NULL);
    *end = '\0';
    look->text_bytes += strlen(text);
    json_object_set_new(look->texts, path, json_from_text(text));
    if (fd < 0)
        json_object_del(look->scout->reads, path);
}

/* A server is not trusted to name anything that the listing does not show. */
static bool is_listed(const struct look *look, json_t *known, const char *path, bool as_folder)
{
    size_t length = (size_t)(path_base(path) - path);
    const char *parent = arena_strndup(look->arena, path, length ? length - 1 : 0);
    json_t *set = json_object_get(known, parent);
    if (!set) {
        const json_t *names = names_in(look->folders, parent);
        json_object_set_new(known, parent, set = json_object());
        for (size_t i = 0; i < json_array_size(names); i++)
            json_object_set_new(set, json_string_value(json_array_get(names, i)), json_true());
    }
    return length != 1 &&
           json_object_get(set, arena_printf(look->arena, "%s%s", path_base(path), as_folder ? "/" : ""));
}

static enum rc fetch_wanted(struct look *look, const json_t *answer, struct err *err)
{
    AUTO_JSON json_t *known = json_object();
    size_t index;
    const json_t *item;
    for (int searching = 0; searching < 2; searching++) {
        json_array_foreach (json_object_get(answer, searching ? "search" : "list"), index, item) {
            const char *path = json_string_value(item);
            if (!path || !is_listed(look, known, path, true) || json_object_get(look->folders, path))
                continue;
            json_object_set_new(look->scout->ways, path, json_boolean(searching));
            if (list_folder(look, path, searching, err))
                return err->code;
        }
    }
    json_array_foreach (json_object_get(answer, "read"), index, item) {
        const char *path = member_text(item, "path");
        if (!is_listed(look, known, path, false))
            continue;
        json_object_set_new(look->scout->reads, path, json_integer(member_int(item, "lines")));
        read_text(look, path, member_int(item, "lines"));
    }
    return RC_OK;
}

static enum rc converse(struct look *look, json_t *earlier, struct err *err)
{
    struct scout *scout = look->scout;
    AUTO_JSON json_t *question =
        json_pack("{s:O, s:O, s:O*, s:o*}", "folders", look->folders, "texts", look->texts, "earlier", earlier, "ranks",
                  scout->ranks ? json_integer(scout->ranks) : NULL);
    if (json_equal(question, scout->question))
        return RC_OK;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        AUTO_ARENA struct arena *arena = arena_new();
        json_t *answer = NULL;
        if (api_call(scout->api, arena, "POST", "/v1/layouts/survey", question, &answer, err))
            return err->code == RC_TOO_LARGE
                       ? err_hint(err,
                                  "name a folder further down that holds one run's saves, or move old saves out of it")
                       : err->code;
        if (json_is_array(json_object_get(answer, "runs"))) {
            json_decref(scout->question);
            json_decref(scout->answer);
            scout->question = TAKE(question);
            scout->answer = json_incref(answer);
            return RC_OK;
        }
        if (fetch_wanted(look, answer, err))
            return err->code;
    }
    return err_set(err, RC_UNSUPPORTED, "%s did not finish its survey of %s", scout->api->url, scout->folder);
}

static struct look start_look(struct scout *scout, struct arena *arena, json_t *folders, json_t *texts)
{
    AUTO_FREE char *real = realpath(scout->folder, NULL);
    return (struct look){
        .scout = scout,
        .arena = arena,
        .real = arena_printf(arena, "%s/", real && real[1] ? real : ""),
        .folders = arena_json(arena, folders),
        .texts = arena_json(arena, texts),
        .identities = arena_json(arena, json_object()),
        .by_digest = arena_json(arena, json_object()),
        .searched = arena_json(arena, json_object()),
    };
}

enum rc scout_look(struct scout *scout, json_t *earlier, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct look look = start_look(scout, arena, json_object(), json_object());
    const char *path;
    json_t *value;
    json_t *ways = arena_json(arena, json_copy(scout->ways));
    json_t *reads = arena_json(arena, json_copy(scout->reads));
    json_object_foreach (ways, path, value)
        if (list_folder(&look, path, json_is_true(value), err))
            return err->code;
    json_object_foreach (reads, path, value)
        read_text(&look, path, json_integer_value(value));
    return converse(&look, earlier, err);
}

enum rc scout_ask_again(struct scout *scout, json_t *earlier, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct look look = start_look(scout, arena, json_copy(json_object_get(scout->question, "folders")),
                                  json_copy(json_object_get(scout->question, "texts")));
    return converse(&look, earlier, err);
}
