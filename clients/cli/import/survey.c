#include "clients/cli/import/survey.h"

#include <string.h>
#include <unistd.h>

#include "common/names.h"

static const char *const unit_names[] = { [UNIT_STEP] = "step",
                                          [UNIT_EPOCH] = "epoch",
                                          [UNIT_COUNTER] = "counter",
                                          [UNIT_NUMBER] = "number",
                                          [UNIT_TIME] = "time" };

const char *unit_name(enum unit unit)
{
    return unit_names[unit];
}

enum unit unit_from_name(const char *name)
{
    enum unit unit = UNIT_TIME;
    while (unit != UNIT_NONE && !text_equal(unit_names[unit], name))
        unit--;
    return unit;
}

struct local_file *candidate_file(const struct candidate *candidate, const char *member)
{
    const struct local_file *file = local_find(&candidate->files, member_text(candidate->surveyed, member));
    return file ? &candidate->files.items[file - candidate->files.items] : NULL;
}

bool candidate_has_beside(const struct candidate *candidate, const char *path)
{
    const json_t *side_files = json_object_get(candidate->surveyed, "side_files");
    for (size_t i = 0; i < json_array_size(side_files); i++)
        if (text_equal(json_string_value(json_array_get(side_files, i)), path))
            return true;
    return false;
}

static const char *joined(struct arena *arena, const char *folder, const char *name)
{
    return arena_printf(arena, "%s%s%.*s", folder, *folder ? "/" : "", (int)strcspn(name, "/"), name);
}

/* A folder's files are those of the listing that the server judged, whatever has been added since. */
// NOLINTNEXTLINE(misc-no-recursion): it follows the listing, which has no loop
static enum rc add_listed(struct arena *arena, const struct scout *scout, struct local_files *files, const char *path,
                          const char *as, bool is_folder, struct err *err)
{
    const char *place = scout_place(scout, arena, path);
    if (strstr(path, LOST_LETTER) && access(place, F_OK))
        return err_set(err, RC_BAD_PATH, "the name of %s is not UTF-8", place);
    if (!is_folder)
        return local_add(arena, files, place, as, err);
    const json_t *names = scout_names(scout, path);
    struct strings unused;
    if (!names)
        return local_names(arena, place, &unused, err) ? err->code
                                                       : err_set(err, RC_IO, "%s could not be listed", place);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (add_listed(arena, scout, files, joined(arena, path, name), joined(arena, as, name), text_ends(name, "/"),
                       err))
            return err->code;
    }
    return RC_OK;
}

static enum rc add_parts(struct arena *arena, const struct scout *scout, struct candidate *candidate, struct err *err)
{
    size_t index;
    const json_t *part;
    json_array_foreach (json_object_get(candidate->surveyed, "parts"), index, part) {
        const char *path = json_string_value(json_array_get(part, 0));
        const char *as = json_string_value(json_array_get(part, 1));
        if (!path || !as)
            return err_set(err, RC_INTERNAL, "the server's survey is malformed");
        bool is_folder = json_object_get(json_object_get(scout->question, "folders"), path) != NULL;
        if (path_check(path, SIZE_MAX, err) || add_listed(arena, scout, &candidate->files, path, as, is_folder, err))
            return err->code;
    }
    return local_check_paths(&candidate->files, err);
}

static void sign(struct arena *arena, struct candidate *candidate)
{
    AUTO_BUF struct buf listing = { 0 };
    buf_puts(&listing, candidate->source);
    int64_t first_ns = INT64_MAX;
    for (size_t i = 0; i < candidate->files.count; i++) {
        const struct local_file *file = &candidate->files.items[i];
        buf_printf(&listing, "\n%s %llu %lld", file->path, (unsigned long long)file->size,
                   (long long)file->modified_ns);
        if (file->modified_ns < first_ns && !candidate_has_beside(candidate, file->path))
            first_ns = file->modified_ns;
        if (file->modified_ns > candidate->last_written_ns)
            candidate->last_written_ns = file->modified_ns;
    }
    candidate->first_written_ns = first_ns == INT64_MAX ? candidate->last_written_ns : first_ns;
    struct digest digest = digest_of(listing.data, listing.length);
    candidate->signature = arena_strndup(arena, DIGEST_HEX(&digest), 32);
}

static struct candidate candidate_of(struct arena *arena, const json_t *save)
{
    const char *name = member_text(save, "name");
    const char *source = path_base(name);
    enum unit unit = unit_from_name(json_member_text(save, "counts"));
    int64_t number = json_is_integer(json_object_get(save, "number")) ? member_int(save, "number") : -1;
    return (struct candidate){
        .name = name,
        .source = text_ends(source, ".prev") ? arena_strndup(arena, source, strlen(source) - strlen(".prev")) : source,
        .surveyed = save,
        .is_folder = json_is_true(json_object_get(save, "folder")),
        .crash = json_is_true(json_object_get(save, "crash")),
        .alias = json_is_true(json_object_get(save, "alias")),
        .torn = json_member_text(save, "torn"),
        .named_unit = unit,
        .number = number,
        .step = unit == UNIT_STEP ? number : -1,
        .unit = unit == UNIT_STEP ? UNIT_STEP : UNIT_NONE,
        .step_is_named = unit == UNIT_STEP,
    };
}

struct survey survey_gather(struct arena *arena, const struct scout *scout, const json_t *surveyed_run)
{
    const json_t *saves = json_object_get(surveyed_run, "saves");
    struct survey survey = { surveyed_run, ARENA_NEW(arena, struct candidate, json_array_size(saves)), 0, { 0 } };
    for (size_t i = 0; i < json_array_size(saves); i++) {
        struct candidate candidate = candidate_of(arena, json_array_get(saves, i));
        AUTO_ERR struct err err = { 0 };
        if (add_parts(arena, scout, &candidate, &err))
            candidate.unreadable = arena_strdup(arena, err.message);
        bool is_one_name = !candidate.is_folder && json_array_size(json_object_get(candidate.surveyed, "parts")) == 1;
        if (is_one_name && err.code == RC_NOT_FOUND) {
            strings_add(arena, &survey.vanished, candidate.name);
            continue;
        }
        sign(arena, &candidate);
        survey.items[survey.count++] = candidate;
    }
    return survey;
}

enum rc survey_step_of(struct uploader *uploader, struct arena *arena, const char *name, bool is_folder,
                       struct local_files *files, int64_t *step, struct err *err)
{
    json_t *paths = is_folder ? json_array() : NULL;
    for (size_t i = 0; paths && i < files->count; i++)
        json_array_append_new(paths, json_from_text(files->items[i].path));
    json_t *question = arena_json(arena, json_pack("{s:o, s:o*}", "name", json_from_text(name), "files", paths));
    json_t *answer = NULL;
    if (api_call(uploader->api, arena, "POST", "/v1/layouts/step", question, &answer, err))
        return err->code;
    const struct local_file *record = local_find(files, member_text(answer, "record"));
    if (record && !json_is_integer(json_object_get(answer, "step")) &&
        upload_look_inside(uploader, arena, &files->items[record - files->items], true, &answer, err))
        return err->code;
    if (json_is_integer(json_object_get(answer, "step")))
        *step = member_int(answer, "step");
    return RC_OK;
}
