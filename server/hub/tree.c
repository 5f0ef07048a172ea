/* A repo's files in the shapes of the Hub's API: tree, paths-info and siblings. Lists are never paged, and never name
 * a Xet hash, which would send the client around this server. */
#include <string.h>

#include "server/hub/repo.h"

static json_t *lfs_to_json(const struct mirror_entry *file, const char *hash_key)
{
    return json_pack("{s:s, s:I, s:I}", hash_key, file->etag, "size", (json_int_t)file->size, "pointerSize",
                     (json_int_t)file->pointer_size);
}

static json_t *file_to_json(const struct mirror_entry *file)
{
    json_t *item = json_pack("{s:s, s:s, s:I, s:s}", "type", "file", "oid", file->git_oid, "size",
                             (json_int_t)file->size, "path", file->path);
    if (hub_etag_is_sha256(file->etag))
        json_object_set_new(item, "lfs", lfs_to_json(file, "oid"));
    return item;
}

/* Clients require an `oid` of a folder, but do nothing with it. */
static json_t *folder_to_json(const struct hub_repo *repo, const char *path, size_t length)
{
    AUTO_FREE char *name = xasprintf("%s/%.*s", repo->commit, (int)length, path);
    struct digest digest = digest_of(name, strlen(name));
    return json_pack("{s:s, s:s%, s:i, s:s%}", "type", "directory", "oid", DIGEST_HEX(&digest), (size_t)OID_LENGTH,
                     "size", 0, "path", path, length);
}

static size_t shared_length(const char *a, const char *b)
{
    size_t length = 0;
    while (a[length] && a[length] == b[length])
        length++;
    return length;
}

enum rc hub_tree(struct hub_repo *repo, const char *folder, struct err *err)
{
    struct request *req = repo->req;
    const char *prefix = *folder && !text_ends(folder, "/") ? arena_printf(req->arena, "%s/", folder) : folder;
    bool recursive = false;
    struct mirror_entries files;
    if (request_query_bool(req, "recursive", &recursive, err) || repo->ops->list(repo, prefix, &files, err))
        return err->code;
    if (*folder && files.count == 0)
        return hub_no_entry(repo, folder, err);

    json_t *items = json_array();
    const char *previous = prefix;
    for (size_t i = 0; i < files.count; i++) {
        /* Paths are sorted, so a folder is new if the previous path was not inside it. */
        const char *path = files.items[i].path;
        const char *top_slash = strchr(path + strlen(prefix), '/');
        for (const char *slash = strchr(path + shared_length(path, previous), '/'); slash;
             slash = strchr(slash + 1, '/'))
            if (recursive || slash == top_slash)
                json_array_append_new(items, folder_to_json(repo, path, (size_t)(slash - path)));
        if (recursive || !top_slash)
            json_array_append_new(items, file_to_json(&files.items[i]));
        previous = path;
    }
    return reply_json(req, 200, items);
}

/* Each path is copied a few times, and answered with an object that may hold another. */
static enum rc claim_for_paths(struct request *req, size_t count, struct err *err)
{
    enum {
        PATH_COPIES = 6,
        ANSWER_BYTES = 1792,
    };
    size_t length = 0;
    request_body(req, &length);
    return request_claim_memory(req, PATH_COPIES * length + count * ANSWER_BYTES, err);
}

/* Python's client posts a form, JavaScript's JSON. */
static enum rc read_paths(struct request *req, struct strings *out, struct err *err)
{
    size_t length = 0;
    const char *body = request_body(req, &length);
    if (length > 0 && body[0] == '{') {
        bool expand = false;
        const struct field fields[] = { { "paths", FIELD_STRINGS, .target = out },
                                        { "expand", FIELD_BOOL, .target = &expand },
                                        { 0 } };
        return request_fields(req, fields, err) ? err->code : claim_for_paths(req, out->count, err);
    }
    size_t pair_count = 1;
    for (size_t i = 0; i < length; i++)
        pair_count += body[i] == '&';
    if (claim_for_paths(req, pair_count, err))
        return err->code;
    struct strings pairs = strings_split(req->arena, length > 0 ? body : "", '&');
    for (size_t i = 0; i < pairs.count; i++) {
        if (!text_starts(pairs.items[i], "paths="))
            continue;
        char *value = arena_strdup(req->arena, pairs.items[i] + strlen("paths="));
        for (char *plus = strchr(value, '+'); plus; plus = strchr(plus, '+'))
            *plus = ' ';
        const char *path = percent_decode(req->arena, value, strlen(value));
        if (!path || !text_is_utf8(path, strlen(path))) {
            err_set(err, RC_BAD_REQUEST, "a path in the form is not percent-encoded UTF-8");
            return err_hint(err, "Send it as curl --data-urlencode paths=PATH does.");
        }
        strings_add(req->arena, out, path);
    }
    return RC_OK;
}

/* The first file whose path is not before `path`, or NULL. */
static const struct mirror_entry *first_from(const struct mirror_entries *files, const char *path)
{
    size_t low = 0;
    for (size_t high = files->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(files->items[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < files->count ? &files->items[low] : NULL;
}

/* The longest start that the paths share and that does not end inside a character. */
static const char *shared_prefix(struct arena *arena, const struct strings *paths)
{
    char *prefix = arena_strdup(arena, paths->count > 0 ? paths->items[0] : "");
    for (size_t i = 1; i < paths->count; i++)
        prefix[shared_length(prefix, paths->items[i])] = '\0';
    for (size_t length = strlen(prefix); !text_is_utf8(prefix, length);)
        prefix[--length] = '\0';
    return prefix;
}

enum rc hub_paths_info(struct hub_repo *repo, struct err *err)
{
    struct request *req = repo->req;
    struct strings paths = { 0 };
    struct mirror_entries files;
    if (read_paths(req, &paths, err) || repo->ops->list(repo, shared_prefix(req->arena, &paths), &files, err))
        return err->code;
    json_t *items = json_array();
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        const char *inside = text_ends(path, "/") ? path : arena_printf(req->arena, "%s/", path);
        const struct mirror_entry *file = first_from(&files, path);
        const struct mirror_entry *child = first_from(&files, inside);
        if (file && text_equal(file->path, path))
            json_array_append_new(items, file_to_json(file));
        else if (child && text_starts(child->path, inside))
            json_array_append_new(items, folder_to_json(repo, inside, strlen(inside) - 1));
    }
    return reply_json(req, 200, items);
}

enum rc hub_set_siblings(struct hub_repo *repo, bool with_blobs, json_t *info, struct err *err)
{
    struct mirror_entries files;
    if (repo->ops->list(repo, "", &files, err))
        return err->code;
    json_t *siblings = json_array();
    for (size_t i = 0; i < files.count; i++) {
        const struct mirror_entry *file = &files.items[i];
        json_t *sibling = json_pack("{s:s}", "rfilename", file->path);
        if (with_blobs) {
            json_object_set_new(sibling, "blobId", json_string(file->git_oid));
            json_object_set_new(sibling, "size", json_integer((json_int_t)file->size));
        }
        if (with_blobs && hub_etag_is_sha256(file->etag))
            json_object_set_new(sibling, "lfs", lfs_to_json(file, "sha256"));
        json_array_append_new(siblings, sibling);
    }
    json_object_set_new(info, "siblings", siblings);
    return RC_OK;
}
