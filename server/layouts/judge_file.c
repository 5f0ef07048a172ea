/* The verdict on one file under its name, which may promise a format. */
#include <string.h>

#include "common/names.h"
#include "server/layouts/layouts.h"
#include "server/layouts/pattern.h"
#include "server/layouts/promises.h"
#include "server/layouts/set.h"

static const struct stand_in stand_ins[] = {
    { "lfs", "a Git LFS pointer",
      "The repository was checked out without its large files: run `git lfs pull`, or download the file itself." },
    { "xet", "a Xet pointer", "The repository was checked out without its large files: download the file itself." },
    { "dvc", "a DVC pointer", "This is the .dvc file that stands for the data: run `dvc pull`, and upload the data." },
    { "annex", "a git-annex pointer", "The content is not in this clone: run `git annex get`, and upload it again." },
    { "html", "an HTML page",
      "A download saved a sign-in or error page in its place: check the URL and the token, and use `curl -fL`." },
    { "xml", "an XML error page",
      "A download saved a storage service's error in its place: check that the link has not expired, and use `curl "
      "-fL`." },
    { "json_error", "a JSON error page",
      "A download saved a server's error in its place: check the URL and the token, and use `curl -fL`." },
};

const struct stand_in *stand_in_of(const json_t *report)
{
    for (size_t i = 0; i < COUNT_OF(stand_ins); i++)
        if (text_equal(json_member_text(report, "stand_in"), stand_ins[i].kind))
            return &stand_ins[i];
    return NULL;
}

/* What `split` and archivers call the pieces of a file, the first of which looks like a file that was cut short. */
static bool is_piece(const char *path)
{
    return pattern_match("*.{n} *.part{n} *.part-{n} *.part_{n} *.z{n} *aa *.part{n}of{n}", path, NULL);
}

static bool suspicion_counts(const char *path, const char *format)
{
    const struct promise *promise = promise_of(path);
    if (!format || !path)
        return false;
    /* A shard may be several archives in a row, and may end with safetensors. */
    if (text_ends(path, ".distcp"))
        return text_equal(format, "distcp");
    if (text_equal(format, "zip") || text_equal(format, "hdf5"))
        return !is_piece(path);
    return promise_allows(promise, format) ||
           (text_equal(format, "msgpack") && pattern_match("checkpoint_{n}", path, NULL));
}

static const char *find_damage(const struct layout_file *file, const json_t *report)
{
    if (json_member_text(report, "damage"))
        return json_member_text(report, "damage");
    /* Only a DCP shard is several archives in a row. */
    bool misnamed_shard =
        file->path && !strstr(file->path, ".distcp") && text_equal(json_member_text(report, "format"), "distcp");
    if (misnamed_shard || suspicion_counts(file->path, json_member_text(report, "suspect_format")))
        return json_member_text(report, "suspect_damage");
    const struct promise *promise = promise_of(file->path);
    if (!promise || !promise->formats || !json_is_true(json_object_get(report, "blank")))
        return NULL;
    if (file->size > 0)
        return "every byte of it is zero";
    return promise_allows(promise, "distcp") ? NULL : "it is empty"; /* a rank may have nothing to write */
}

/* JSON that happens to have a member such as "message" is in its place under a name that promises JSON. */
static const struct stand_in *find_stand_in(const char *path, const json_t *report)
{
    const struct promise *promise = promise_of(path);
    bool is_named = promise || (path && pattern_match("*model*.bin *weights*.bin *model*.pkl .metadata", path, NULL));
    return is_named && !promise_allows(promise, json_member_text(report, "format")) ? stand_in_of(report) : NULL;
}

enum rc layouts_judge_file(const struct layout_file *file, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const json_t *report = json_parse_stored(arena, file->report);
    const struct stand_in *stand_in = find_stand_in(file->path, report);
    const char *damage =
        stand_in ? arena_printf(arena, "it is %s, not the file itself", stand_in->what) : find_damage(file, report);
    if (!damage)
        return RC_OK;
    err_set(err, RC_DAMAGED_FILE, "%s is damaged: %s", file->path ? file->path : "the file", damage);
    if (file->path)
        err_detail(err, "path", json_from_text(file->path));
    return err_hint(err, "%s To store these bytes as they are, add check=0.",
                    stand_in ? stand_in->hint : "Save it again, and upload it once the writer has closed it.");
}
