#include "server/mirror/listing.h"

#include <fnmatch.h>
#include <string.h>

#include "common/names.h"
#include "server/mirror/upstream.h"

static bool is_sha256(const char *text)
{
    return text && text_is_lower_hex(text, DIGEST_HEX_SIZE - 1);
}

bool listing_is_etag(const char *text)
{
    return is_sha256(text) || is_commit_sha(text);
}

int64_t listing_probe_weight(const char *path, uint64_t size)
{
    static const char *const left_open[] = { "readme*", "licen[cs]e*", "notice*", ".git*", "*.md",  "*.pdf",
                                             "*.png",   "*.jpg",       "*.jpeg",  "*.gif", "*.svg", "*.webp" };
    for (size_t i = 0; i < COUNT_OF(left_open); i++)
        if (fnmatch(left_open[i], path_base(path), FNM_CASEFOLD) == 0)
            return 0;
    return (int64_t)min_u64(size, INT64_MAX - 2) + 1;
}

/* Clients write files under the names that a listing gives. */
static enum rc check_path(const json_t *path, struct err *err)
{
    const char *text = json_string_value(path);
    if (!text || strlen(text) != json_string_length(path))
        return upstream_distrust(err, "lists a file without a usable path");
    if (path_check(text, PATH_DEFAULT_MAX_BYTES, err))
        return upstream_distrust(err, "lists a path that is refused: %s", err->message);
    return RC_OK;
}

static enum rc read_file(struct arena *arena, const json_t *item, struct mirror_entry *out, struct err *err)
{
    const json_t *lfs = json_object_get(item, "lfs");
    const json_t *size = json_object_get(item, "size");
    const char *git_oid = json_member_text(item, "oid");
    const char *etag = json_is_object(lfs) ? json_member_text(lfs, "oid") : git_oid;
    out->path = arena_strdup(arena, json_member_text(item, "path"));
    if ((etag && etag[0] == '*') || (git_oid && git_oid[0] == '*')) {
        err_set(err, RC_GATED, "upstream hides this repo's hashes from the mirror");
        return err_hint(err, "Its admin must start ckptd with the HF_TOKEN of an account that has accepted the terms.");
    }
    if (!is_commit_sha(git_oid) || (json_is_object(lfs) && !is_sha256(etag)) || !json_is_integer(size) ||
        json_integer_value(size) < 0)
        return upstream_distrust(err, "lists %s without a usable hash and size", out->path);
    out->etag = arena_strdup(arena, etag);
    out->size = (uint64_t)json_integer_value(size);
    out->git_oid = arena_strdup(arena, git_oid);
    out->pointer_size = json_integer_value(json_object_get(lfs, "pointerSize"));
    return RC_OK;
}

enum rc listing_add_page(struct arena *arena, const json_t *page, struct mirror_entries *entries, struct err *err)
{
    for (size_t i = 0; i < json_array_size(page); i++) {
        const json_t *item = json_array_get(page, i);
        if (check_path(json_object_get(item, "path"), err))
            return err->code;
        if (text_equal(json_member_text(item, "type"), "directory"))
            continue;
        entries->items = arena_grow(arena, entries->items, entries->count, sizeof *entries->items);
        if (read_file(arena, item, &entries->items[entries->count], err))
            return err->code;
        entries->count++;
    }
    return RC_OK;
}

enum rc listing_clean_info(json_t *info, struct err *err)
{
    if (!is_commit_sha(json_member_text(info, "sha")))
        return upstream_distrust(err, "describes a repo without its commit");
    json_object_del(info, "xetEnabled");
    json_t *siblings = json_object_get(info, "siblings");
    if (!json_is_array(siblings))
        json_object_del(info, "siblings");
    for (size_t i = 0; i < json_array_size(json_object_get(info, "siblings")); i++) {
        json_t *path = json_object_get(json_array_get(siblings, i), "rfilename");
        if (check_path(path, err))
            return err->code;
        json_array_set_new(siblings, i, json_pack("{sO}", "rfilename", path));
    }
    return RC_OK;
}
