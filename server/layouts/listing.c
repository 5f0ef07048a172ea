#include "server/layouts/listing.h"

#include <limits.h>
#include <string.h>

#include "common/memory.h"
#include "common/names.h"
#include "server/layouts/pattern.h"

enum {
    MOST_PASSES = 3,
    CLAIM_STEP_BYTES = 32 << 10,
    MOST_PATH_BYTES = 256 << 20,
    /* A name of NAME_MAX bytes that are not UTF-8 arrives with three bytes for each, and may end with a slash. */
    MOST_NAME_BYTES = 3 * NAME_MAX + 1,
};

static const json_t *names_of(const json_t *folders, const json_t *value)
{
    return json_is_string(value) ? json_object_get(folders, json_string_value(value)) : value;
}

static bool are_names(const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        const char *slash = name ? strchr(name, '/') : NULL;
        if (!name || !*name || slash == name || (slash && slash[1]) || strlen(name) > MOST_NAME_BYTES)
            return false;
    }
    return true;
}

enum rc listing_start(struct listing *listing, struct arena *arena, json_t *folders, const json_t *texts,
                      struct memory_grant memory, struct err *err)
{
    *listing = (struct listing){
        .arena = arena,
        .folders = folders,
        .texts = texts,
        .memory = memory,
        .taken_before_bytes = memory_taken(),
        .wanted = arena_json(arena, json_pack("{s:[], s:[], s:[]}", "list", "search", "read")),
        .asked = arena_json(arena, json_object()),
        .unsearched = arena_json(arena, json_object()),
    };
    size_t count = 0;
    const char *path;
    json_t *value;
    json_object_foreach (folders, path, value) {
        const json_t *names = names_of(folders, value);
        if (!(json_is_array(names) || json_is_null(value)) || !are_names(value)) {
            err_set(err, RC_BAD_REQUEST, "the listing of the folder '%.200s' is malformed", path);
            return err_hint(err, "give a list of names, with a slash after those of folders; or null; or the path of "
                                 "a folder that has such a list");
        }
        count += json_array_size(names);
    }
    listing_limit(listing, count, LISTING_MOST_NAMES, "names");
    return RC_OK;
}

/* A quarter more is claimed, for the text of the answer and for what is taken before the next claim. */
void listing_claim(struct listing *listing, uint64_t more_bytes)
{
    int64_t taken_bytes = memory_taken() - listing->taken_before_bytes;
    uint64_t bytes = (taken_bytes > 0 ? (uint64_t)taken_bytes / 4 * 5 : 0) + more_bytes;
    if (bytes <= listing->claimed_bytes || listing->excess)
        return;
    AUTO_ERR struct err err = { 0 };
    listing->claimed_bytes = bytes + CLAIM_STEP_BYTES;
    if (memory_grant_claim(&listing->memory, listing->claimed_bytes, &err) == RC_OK)
        return;
    listing->excess = "more than fits in the server's --max-body-memory";
    listing->refusal = ARENA_NEW(listing->arena, struct err, 1);
    err_set(listing->refusal, err.code, "%s", err.message);
}

void listing_limit(struct listing *listing, size_t count, size_t most, const char *what)
{
    listing_claim(listing, 0);
    if (count > most && !listing->excess)
        listing->excess = arena_printf(listing->arena, "more than %zu %s", most, what);
}

static void want(struct listing *listing, const char *how, const char *path, json_t *item)
{
    if (!json_object_get(listing->asked, path))
        json_array_append(json_object_get(listing->wanted, how), item);
    json_object_set_new(listing->asked, path, json_true());
    json_decref(item);
}

const json_t *listing_names(struct listing *listing, const char *folder, enum listing_way way)
{
    const json_t *value = json_object_get(listing->folders, folder);
    if (listing->excess)
        return NULL;
    if (!value)
        want(listing, way == LISTING_ALL ? "list" : "search", folder, json_string(folder));
    else if (json_is_null(value))
        json_object_set_new(listing->unsearched, folder, json_true());
    const json_t *names = names_of(listing->folders, value);
    listing->names_read += json_array_size(names);
    listing_limit(listing, listing->names_read / MOST_PASSES, LISTING_MOST_NAMES, "names");
    return json_is_array(names) ? names : NULL;
}

const char *listing_text(struct listing *listing, const char *path, int lines)
{
    const char *text = json_member_text(listing->texts, path);
    if (!text)
        want(listing, "read", path, json_pack("{s:s, s:i}", "path", path, "lines", lines));
    return text;
}

bool listing_wants_more(const struct listing *listing)
{
    return json_object_size(listing->asked) > 0;
}

const char *listing_name_at(const json_t *names, size_t index)
{
    return json_string_value(json_array_get(names, index));
}

bool listing_is_folder(const char *name)
{
    return text_ends(name, "/");
}

const char *listing_path(struct listing *listing, struct arena *arena, const char *folder, const char *name)
{
    size_t folder_length = strlen(folder);
    size_t name_length = strlen(name) - listing_is_folder(name);
    char *path = arena_alloc(arena, folder_length + name_length + 2, 1);
    char *end = mempcpy(path, folder, folder_length);
    if (folder_length && name_length)
        *end++ = '/';
    memcpy(end, name, name_length); // NOLINT(bugprone-not-null-terminated-result): the arena's memory is zeroed
    listing->path_bytes += folder_length + name_length;
    listing_limit(listing, listing->path_bytes, MOST_PATH_BYTES, "bytes of paths");
    return path;
}

const char *listing_parent(struct arena *arena, const char *path)
{
    size_t length = (size_t)(path_base(path) - path);
    return arena_strndup(arena, path, length ? length - 1 : 0);
}

const char *listing_first_match(const json_t *names, const char *patterns)
{
    for (size_t i = 0; patterns && i < json_array_size(names); i++) {
        const char *name = listing_name_at(names, i);
        if (!listing_is_folder(name) && pattern_match(patterns, name, NULL))
            return name;
    }
    return NULL;
}
