/* The verdict on the files of a checkpoint together. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/names.h"
#include "common/text.h"
#include "server/layouts/found.h"
#include "server/layouts/layouts.h"

enum {
    MAX_LISTED_MISSING = 100
};

struct set {
    const struct layout_file *files;
    size_t count;
};

static int by_path(const void *path, const void *file)
{
    return strcmp(path, ((const struct layout_file *)file)->path);
}

char *layouts_path_beside(const char *from, const char *name)
{
    return xasprintf("%.*s%s", (int)(path_base(from) - from), from, path_strip_dot(name));
}

static const struct layout_file *find_beside(const struct set *set, const char *from, const char *name, char **out_path)
{
    *out_path = layouts_path_beside(from, name);
    return bsearch(*out_path, set->files, set->count, sizeof(*set->files), by_path);
}

/* `wanted` is a size from DCP metadata, or [tensors, hashes] from an index. */
static enum rc check_shard(const char *list_path, const struct layout_file *shard, const json_t *wanted,
                           struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const json_t *report = json_parse_stored(arena, shard->report);
    const char *format = json_member_text(report, "format");
    uint64_t size = (uint64_t)json_integer_value(wanted);
    bool tiled = text_equal(format, "distcp") || text_equal(format, "torch");
    json_int_t named = json_integer_value(json_array_get(wanted, 0));
    json_int_t held = json_integer_value(json_object_get(report, "tensors"));
    const json_t *hashes = json_object_get(report, "name_hashes");

    if (shard->size < size || (size > 0 && tiled && shard->size != size))
        err_set(err, RC_INCOMPLETE_CHECKPOINT, "%s has %" PRIu64 " bytes, but %s describes %" PRIu64, shard->path,
                shard->size, list_path, size);
    else if (named > 0 && hashes && (held < named || (held == named && !json_equal(hashes, json_array_get(wanted, 1)))))
        err_set(err, RC_INCOMPLETE_CHECKPOINT, "%s does not hold all the tensors that %s puts in it", shard->path,
                list_path);
    else
        return RC_OK;
    err_detail(err, "path", json_from_text(shard->path));
    return err_hint(err, "Upload the shards and %s from one and the same finished save.", list_path);
}

static enum rc check_shards(const struct set *set, const char *list_path, json_t *shards, struct err *err)
{
    AUTO_JSON json_t *missing = json_array();
    size_t missing_count = 0;
    const char *name;
    json_t *wanted;
    json_object_foreach (shards, name, wanted) {
        AUTO_FREE char *path = NULL;
        const struct layout_file *shard = find_beside(set, list_path, name, &path);
        if (shard && check_shard(list_path, shard, wanted, err))
            return err->code;
        if (!shard && missing_count++ < MAX_LISTED_MISSING)
            json_array_append_new(missing, json_from_text(path));
    }
    if (missing_count == 0)
        return RC_OK;
    err_set(err, RC_INCOMPLETE_CHECKPOINT, "the checkpoint lacks %zu of the %zu shards that %s names, %s%s",
            missing_count, json_object_size(shards), list_path, missing_count > 1 ? "such as " : "namely ",
            json_string_value(json_array_get(missing, 0)));
    err_detail(err, "missing", json_incref(missing));
    return err_hint(err, "Send every shard with it: the whole folder as a tar, or each file with the same attempt= and "
                         "with files=N or draft=1.");
}

/* DCP writes `.metadata` last, or one `__RANK.metadata` for each rank. */
static enum rc check_has_metadata(const struct set *set, const char *shard_path, struct err *err)
{
    AUTO_FREE char *shared = NULL;
    AUTO_FREE char *own = NULL;
    AUTO_FREE char *own_name = xasprintf("__%lu.metadata", strtoul(path_base(shard_path) + 2, NULL, 10));
    if (find_beside(set, shard_path, ".metadata", &shared) || find_beside(set, shard_path, own_name, &own))
        return RC_OK;
    err_set(err, RC_INCOMPLETE_CHECKPOINT, "%s cannot be loaded without %s, which the checkpoint lacks", shard_path,
            shared);
    err_detail(err, "missing", json_pack("[o]", json_from_text(shared)));
    return err_hint(err, "Wait until the save has finished, and send the hidden file too: `tar c -C DIR .` takes it, "
                         "while `*` does not.");
}

static enum rc check_member(const struct set *set, const struct layout_file *file, const json_t *report,
                            struct err *err)
{
    const char *format = json_member_text(report, "format");
    if ((text_equal(format, "dcp_metadata") && text_ends(file->path, ".metadata")) ||
        (text_equal(format, "shard_index") && text_glob("*.index*.json", path_base(file->path))))
        return check_shards(set, file->path, json_object_get(report, "shards"), err);
    if (format && text_glob("__[0-9]*_[0-9]*.distcp", path_base(file->path)))
        return check_has_metadata(set, file->path, err);

    AUTO_FREE char *first_shard = NULL;
    if (text_equal(path_base(file->path), ".metadata") && json_is_true(json_object_get(report, "blank")) &&
        find_beside(set, file->path, "__0_0.distcp", &first_shard)) {
        err_set(err, RC_INCOMPLETE_CHECKPOINT, "%s holds nothing, so the shards beside it cannot be loaded",
                file->path);
        return err_hint(err, "Save the checkpoint again, and upload it once the save has finished.");
    }
    return RC_OK;
}

enum rc layouts_judge_set(const struct layout_file *files, size_t count, struct layout_set *out, struct err *err)
{
    const struct set set = { files, count };
    AUTO_ARENA struct arena *arena = arena_new();
    struct found *found = found_new(arena, count);
    bool nan = false;
    for (size_t i = 0; i < count; i++) {
        AUTO_ARENA struct arena *scratch = arena_new();
        json_t *report = json_parse_stored(scratch, files[i].report);
        if (check_member(&set, &files[i], report, err))
            return err->code;
        nan |= json_is_true(json_object_get(report, "nan"));
        found_add(found, files[i].path, report);
    }
    *out = (struct layout_set){ .nan = nan, .found = found_finish(found) };
    return RC_OK;
}
