#include "clients/cli/import/survey.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/names.h"

enum pattern {
    STEP_IN_NAME,
    NUMBERED_FOLDER,
    NUMBERED_FILE,
    SAVE_FOLDER,
    TORCH_FILE,
    TENSOR_FILE,
    TEMPORARY,
    CRASH,
    ALIAS,
    PATTERN_COUNT,
};

/* Where a pattern yields a number, that is its second group. */
static const char *const pattern_texts[PATTERN_COUNT] = {
    [STEP_IN_NAME] = "(steps?|iters?|iteration|updates?)[-_=]?([0-9]+)",
    [NUMBERED_FOLDER] = "^(checkpoint|ckpt|crash)?[-_]?([0-9]+)$",
    [NUMBERED_FILE] = "^(checkpoint|ckpt|model|crash)?[-_]?([0-9]+)\\.",
    [SAVE_FOLDER] = "^(checkpoint|ckpt|crash|global|step|iter|[0-9])",
    [TORCH_FILE] = "\\.(pt|pth|ckpt)(\\.tar)?$",
    [TENSOR_FILE] = "\\.((pt|pth|ckpt)(\\.tar)?|bin|safetensors|gguf|distcp)$",
    [TEMPORARY] = "^\\.?(tmp|temp)[-_.]|^\\.tmp|[-_.](tmp|temp)(\\.|$)|\\.(part|partial|incomplete)$|~$",
    [CRASH] = "crash|emergency|interrupt",
    [ALIAS] = "best|last|latest",
};

/* Only the main thread reads names. */
static bool matches(enum pattern pattern, const char *name, regmatch_t *out_number)
{
    static regex_t compiled[PATTERN_COUNT];
    static bool ready[PATTERN_COUNT];
    if (!ready[pattern] && regcomp(&compiled[pattern], pattern_texts[pattern], REG_EXTENDED | REG_ICASE))
        abort();
    ready[pattern] = true;
    regmatch_t groups[3];
    if (regexec(&compiled[pattern], name, COUNT_OF(groups), groups, 0))
        return false;
    if (out_number)
        *out_number = groups[2];
    return true;
}

static int64_t number_in(struct arena *arena, enum pattern pattern, const char *name)
{
    regmatch_t digits;
    int64_t number = -1;
    if (!matches(pattern, name, &digits) ||
        !parse_i64(arena_strndup(arena, name + digits.rm_so, (size_t)(digits.rm_eo - digits.rm_so)), &number))
        return -1;
    return number;
}

bool survey_is_tensor_file(const char *name)
{
    return matches(TENSOR_FILE, name, NULL);
}

bool survey_is_temporary(const char *name)
{
    return matches(TEMPORARY, name, NULL);
}

static const char *read_text(struct arena *arena, const char *place, size_t max_bytes)
{
    AUTO_BUF struct buf text = { 0 };
    AUTO_ERR struct err err = { 0 };
    struct stat status;
    if (stat(place, &status) || !S_ISREG(status.st_mode) || file_load(place, max_bytes, &text, &err))
        return NULL;
    return arena_strdup(arena, buf_text(&text));
}

json_t *survey_read_json(struct arena *arena, const char *place)
{
    return json_parse_stored(arena, read_text(arena, place, 256 * MIB));
}

int64_t survey_named_step(struct arena *arena, const char *place, bool is_folder)
{
    static const char *const state_files[][2] = {
        { "trainer_state.json", "global_step" },
        { "meta.json", "step" },
        { "train_state_00000.json", "step" },
    };
    int64_t step = number_in(arena, STEP_IN_NAME, path_base(place));
    if (step < 0 && is_folder)
        step = number_in(arena, NUMBERED_FOLDER, path_base(place));
    for (size_t i = 0; step < 0 && is_folder && i < COUNT_OF(state_files); i++) {
        const json_t *state = survey_read_json(arena, arena_printf(arena, "%s/%s", place, state_files[i][0]));
        const json_t *value = json_object_get(state, state_files[i][1]);
        if (json_is_integer(value) && json_integer_value(value) >= 0)
            step = json_integer_value(value);
    }
    return step;
}

/* False for what is no checkpoint. */
static bool recognise(struct arena *arena, const char *place, struct candidate *out)
{
    const char *name = path_base(place);
    bool previous = text_ends(name, ".prev");
    const char *source = previous ? arena_strndup(arena, name, strlen(name) - strlen(".prev")) : name;
    struct stat status;
    if (name[0] == '.' || survey_is_temporary(name) || stat(place, &status))
        return false;
    bool is_folder = S_ISDIR(status.st_mode);
    if (!is_folder && (!S_ISREG(status.st_mode) || !survey_is_tensor_file(source)))
        return false;
    int64_t step = survey_named_step(arena, place, is_folder);
    *out = (struct candidate){
        .name = name,
        .source = source,
        .is_folder = is_folder,
        .crash = matches(CRASH, name, NULL),
        .alias = previous || matches(ALIAS, name, NULL),
        .step = step,
        .step_is_named = step >= 0,
        .numbered = number_in(arena, NUMBERED_FILE, source),
    };
    return step >= 0 || (!is_folder && (out->numbered >= 0 || matches(TORCH_FILE, source, NULL)));
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->step != b->step) /* unsigned, an unknown step is the highest */
        return (uint64_t)a->step < (uint64_t)b->step ? -1 : 1;
    int order = (a->crash - b->crash) * 4 + (a->alias - b->alias) * 2 + (b->is_folder - a->is_folder);
    return order ? order : strverscmp(a->name, b->name);
}

static bool belong_together(const struct candidate *a, const struct candidate *b)
{
    return a->step_is_named && a->step == b->step && a->crash == b->crash && !a->is_folder && !b->is_folder &&
           !a->alias && !b->alias;
}

static void sign(struct arena *arena, struct candidate *candidate)
{
    AUTO_ERR struct err err = { 0 };
    if (local_check_paths(&candidate->files, &err))
        candidate->unreadable = arena_strdup(arena, err.message);
    AUTO_BUF struct buf listing = { 0 };
    buf_puts(&listing, candidate->source);
    for (size_t i = 0; i < candidate->files.count; i++) {
        const struct local_file *file = &candidate->files.items[i];
        buf_printf(&listing, "\n%s %llu %lld", file->path, (unsigned long long)file->size,
                   (long long)file->modified_ns);
        if (!i || file->modified_ns < candidate->first_written_ns)
            candidate->first_written_ns = file->modified_ns;
        if (file->modified_ns > candidate->last_written_ns)
            candidate->last_written_ns = file->modified_ns;
    }
    struct digest digest = digest_of(listing.data, listing.length);
    candidate->signature = arena_strndup(arena, DIGEST_HEX(&digest), 32);
}

/* A folder such as samples_step_100, which names a step but holds no tensors. */
static bool is_by_product(const struct candidate *candidate)
{
    for (size_t i = 0; i < candidate->files.count; i++)
        if (survey_is_tensor_file(candidate->files.items[i].path))
            return false;
    return candidate->is_folder && !candidate->unreadable && !matches(SAVE_FOLDER, candidate->name, NULL);
}

/* Lists each candidate's files, and merges neighbours that are parts of one step. */
static void gather(struct arena *arena, const char *folder, struct survey *survey)
{
    size_t kept = 0;
    for (size_t i = 0; i < survey->count; i++) {
        const struct candidate part = survey->items[i];
        if (!kept || !belong_together(&survey->items[kept - 1], &part))
            survey->items[kept++] = part;
        struct candidate *whole = &survey->items[kept - 1];
        AUTO_ERR struct err err = { 0 };
        if (local_add(arena, &whole->files, arena_printf(arena, "%s/%s", folder, part.name),
                      part.is_folder ? "" : part.source, &err))
            whole->unreadable = arena_strdup(arena, err.message);
        if (is_by_product(whole))
            strings_add(arena, &survey->ignored, survey->items[--kept].name);
    }
    survey->count = kept;
    for (size_t i = 0; i < kept; i++)
        sign(arena, &survey->items[i]);
}

enum rc survey_folder(struct arena *arena, const char *folder, struct survey *out, struct err *err)
{
    struct strings names = { 0 };
    if (local_names(arena, folder, &names, err))
        return err->code;
    struct survey survey = { .items = ARENA_NEW(arena, struct candidate, names.count) };
    for (size_t i = 0; i < names.count; i++) {
        const char *place = arena_printf(arena, "%s/%s", folder, names.items[i]);
        const char *hint = text_equal(names.items[i], "latest") ? read_text(arena, place, KIB) : NULL;
        if (hint)
            survey.latest_hint = arena_strndup(arena, hint, strcspn(hint, "\r\n"));
        else if (recognise(arena, place, &survey.items[survey.count]))
            survey.count++;
        else
            strings_add(arena, &survey.ignored, names.items[i]);
    }
    qsort(survey.items, survey.count, sizeof *survey.items, compare_candidates);
    gather(arena, folder, &survey);
    *out = survey;
    return RC_OK;
}
