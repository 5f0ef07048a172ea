#include "server/layouts/save_names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/names.h"
#include "server/formats/words.h"
#include "server/layouts/promises.h"
#include "server/layouts/survey.h"

enum {
    MAX_DIGITS = 18,
    MAX_PATTERN_BYTES = 96,
};

static const char DIGITS[] = "0123456789";

/* Arrays and exports, such as .npy and .onnx, are saves only under a name that says so. */
static const char SAVE_FILES[] =
    "*.pt *.pth *.ckpt *.pt.tar *.pth.tar *.ckpt.tar *.bin *.safetensors *.gguf *.distcp *.keras *.h5 *.hdf5 *.msgpack "
    "*.nemo *.pdparams *.pdopt checkpoint*.npz ckpt*.npz model*.npz step*.npz checkpoint*.pkl ckpt*.pkl "
    "*_steps.zip *_steps.pkl";
/* These may hold their step, so they need no number in their name. */
static const char WHOLE_SAVES[] = "*.pt *.pth *.ckpt *.pt.tar *.pth.tar *.ckpt.tar *.keras *.weights.h5 *.nemo";

const struct layout *layout_matching(size_t member_offset, const char *path, struct match *out)
{
    for (const struct layout *layout = layout_table; layout < layout_table + layout_count; layout++) {
        const char *patterns = *(const char *const *)(const void *)((const char *)layout + member_offset);
        if (patterns && pattern_match(patterns, path, out))
            return layout;
    }
    return NULL;
}

bool name_holds_tensors(const char *path)
{
    return name_suggests_tensors(path) || LAYOUT_WITH(roles[ROLE_WEIGHTS], path, NULL) ||
           pattern_match(SAVE_FILES, path, NULL);
}

bool name_is_beside_model(const char *path)
{
    const char *name = path_base(path);
    return words_occur("optim optimizer opt scheduler scaler rng args", name, strlen(name)) ||
           LAYOUT_WITH(roles[ROLE_RNG], path, NULL) || LAYOUT_WITH(roles[ROLE_LOADER], path, NULL);
}

/* -1 if the text does not start with a whole number, as the score in model_0.51.h5 does not. */
static int64_t whole_number_at(const char *name, const char *at)
{
    size_t length = strspn(at, DIGITS);
    bool has_fraction = at[length] == '.' && isdigit((unsigned char)at[length + 1]);
    bool is_fraction = at - name >= 2 && at[-1] == '.' && isdigit((unsigned char)at[-2]);
    if (!length || length > MAX_DIGITS || is_fraction || (has_fraction && length == 1))
        return -1;
    return match_number(&(struct match){ .slots[SLOT_ANY] = { at, length } }, SLOT_ANY);
}

/* The value of 5k or 1.5M, or -1 if the text starts with no such number. */
static int64_t abbreviated_at(const char *at)
{
    enum {
        MOST_DIGITS = 9
    };
    size_t length = strspn(at, DIGITS);
    size_t decimals = at[length] == '.' ? strspn(at + length + 1, DIGITS) : 0;
    const char *suffix = at + length + (decimals ? decimals + 1 : 0);
    size_t zeros = *suffix == 'k' || *suffix == 'K' ? 3 : *suffix == 'M' ? 6 : 0;
    if (!length || length > MOST_DIGITS || !zeros || decimals > zeros || isalnum((unsigned char)suffix[1]))
        return -1;
    int64_t number = strtoll(at, NULL, 10);
    for (size_t i = 0; i < zeros; i++)
        number = number * 10 + (i < decimals ? at[length + 1 + i] - '0' : 0);
    return number;
}

/* The number that follows one of the words at `at`, perhaps after a sign. */
static int64_t number_after(const char *name, const char *at, const char *const *words, const char **out_end)
{
    for (; *words; words++) {
        size_t length = strlen(*words);
        if (tolower((unsigned char)*at) != **words || strncasecmp(at, *words, length) != 0)
            continue;
        const char *digits = at + length + (at[length] && strchr("-_=", at[length]));
        int64_t number = abbreviated_at(digits) >= 0 ? abbreviated_at(digits) : whole_number_at(name, digits);
        *out_end = digits + strspn(digits, DIGITS);
        if (number >= 0)
            return number;
    }
    return -1;
}

static int64_t number_anywhere(const char *name, const char *const *words, bool at_word_start)
{
    int64_t number = -1;
    const char *end;
    for (const char *at = name; *at && number < 0; at++)
        if (!at_word_start || at == name || !isalpha((unsigned char)at[-1]))
            number = number_after(name, at, words, &end);
    return number;
}

/* As in 3epoch.pth and rl_model_5000_steps.zip. */
static int64_t number_before(const char *name, const char *words)
{
    for (const char *at = name; *(at += strcspn(at, DIGITS)); at += strspn(at, DIGITS)) {
        const char *word = at + strspn(at, DIGITS);
        word += *word == '_' || *word == '-';
        if ((at == name || !isalpha((unsigned char)at[-1])) && words_include(words, word, strcspn(word, "-_.")))
            return whole_number_at(name, at);
    }
    return -1;
}

/* As in checkpoint3.pt, model_10_0.53.pt, 000100.pt and the folder ckpt-5; but not model-00001-of-00003. */
static int64_t leading_number(const char *name, bool is_folder)
{
    static const char *const of_folders[] = { "checkpoint", "ckpt", "crash", NULL };
    static const char *const of_files[] = { "checkpoint", "ckpt",  "crash",     "model", "weights",
                                            "optimizer",  "optim", "scheduler", NULL };
    const char *end = name + strspn(name, DIGITS);
    bool bare = end > name;
    int64_t number =
        bare ? whole_number_at(name, name) : number_after(name, name, is_folder ? of_folders : of_files, &end);
    if (number < 0 || *end == (is_folder ? '\0' : '.'))
        return number;
    /* In fairseq's checkpoint_2_150.pt, the first number is an epoch that has many saves. */
    if (!is_folder && pattern_match("checkpoint_{n}_{n}.pt", name, NULL) && strtoll(end + 1, NULL, 10) > number)
        return -1;
    return !bare && (*end == '-' || *end == '_') && !text_starts(end + 1, "of") ? number : -1;
}

/* A pattern that starts with any text takes no digits of a word, such as those of resnet50, and none of a score. */
static int64_t first_free_number(const char *name)
{
    for (const char *at = name; *(at += strcspn(at, DIGITS)); at += strspn(at, DIGITS)) {
        int64_t number = at == name || !isalpha((unsigned char)at[-1]) ? whole_number_at(name, at) : -1;
        if (number >= 0)
            return number;
    }
    return -1;
}

/* A pattern without a dot is for folders, and for files only where the row knows that name as its weights. */
static bool read_by_pattern(const struct layout *layout, char *pattern, const char *name, bool is_folder,
                            struct save_name *out)
{
    struct match match;
    if (!pattern_match(pattern, name, &match) ||
        (!is_folder && !strchr(pattern, '.') && !pattern_match(layout->roles[ROLE_WEIGHTS], name, NULL)))
        return false;
    const char *counter = strstr(pattern, "{n}");
    if (match.slots[SLOT_STEP].text) {
        out->naming = NAMING_STEP;
        out->number = match_number(&match, SLOT_STEP);
    } else if (match.slots[SLOT_EPOCH].text) {
        out->naming = NAMING_EPOCH;
        out->number = text_starts(pattern, "*{") ? first_free_number(name) : match_number(&match, SLOT_EPOCH);
    } else if (counter) {
        AUTO_FREE char *remembering = xasprintf("%.*s{any}%s", (int)(counter - pattern), pattern, counter + 3);
        out->naming = NAMING_NUMBER;
        out->number = pattern_match(remembering, name, &match) ? match_number(&match, SLOT_ANY) : -1;
    }
    out->alone = layout->folder.saves_alone;
    out->by_table = out->number >= 0 || out->naming == NAMING_NONE;
    if (out->number < 0)
        out->naming = NAMING_NONE;
    return true;
}

static void read_by_table(const char *name, bool is_folder, struct save_name *out)
{
    for (const struct layout *layout = layout_table; layout < layout_table + layout_count; layout++) {
        if (!pattern_match(layout->saves, name, NULL))
            continue;
        for (const char *at = layout->saves; *at; at += strspn(at, " ")) {
            char pattern[MAX_PATTERN_BYTES] = "";
            size_t length = strcspn(at, " ");
            memcpy(pattern, at, min_u64(length, sizeof pattern - 1));
            if (read_by_pattern(layout, pattern, name, is_folder, out))
                return;
            at += length;
        }
    }
}

static bool has_any(const char *name, const char *const *words)
{
    while (*words && !strcasestr(name, *words))
        words++;
    return *words != NULL;
}

static void read_number(const char *name, bool is_folder, struct save_name *out)
{
    static const char *const steps[] = { "step", "steps", "iter", "iters", "iteration", "update", "updates", NULL };
    static const char *const epochs[] = { "epoch", "epochs", "ep", NULL };
    static const char *const short_epochs[] = { "_e", "-e", NULL };
    read_by_table(name, is_folder, out);
    int64_t number = number_anywhere(name, steps, false);
    enum naming naming = NAMING_STEP;
    if (number < 0 && out->naming != NAMING_STEP) {
        number = number_anywhere(name, epochs, true);
        number = number < 0 && !is_folder ? number_anywhere(name, short_epochs, false) : number;
        naming = NAMING_EPOCH;
    }
    if (number < 0 && out->naming == NAMING_NONE) {
        number = leading_number(name, is_folder);
        number = number < 0 && !is_folder ? number_before(name, "step steps iter iters") : number;
        naming = NAMING_NUMBER;
    }
    if (number < 0 && out->naming == NAMING_NONE && !is_folder) {
        number = number_before(name, "epoch epochs");
        naming = NAMING_EPOCH;
    }
    if (number >= 0) {
        out->naming = naming;
        out->number = number;
    }
}

struct save_name save_name_read(const char *name, bool is_folder)
{
    static const char *const crashes[] = { "crash", "emergency", "interrupt", NULL };
    static const char *const aliases[] = { "best", "last", "latest", NULL };
    struct save_name read = { .naming = NAMING_NONE, .number = -1, .crash = has_any(name, crashes) };
    size_t length = strlen(name);
    if (is_folder && LAYOUT_WITH(folder.timed_saves, name, NULL))
        read.naming = NAMING_TIME;
    else if (strpbrk(name, DIGITS))
        read_number(name, is_folder, &read);
    read.by_choice = strcasestr(name, "best") || words_occur("final", name, length);
    read.alias = is_folder ? words_occur("best last latest final", name, length)
                           : has_any(name, aliases) || (read.by_choice && read.number < 0);
    read.firm = read.naming != NAMING_NONE &&
                pattern_match("checkpoint* ckpt* crash* global* step* iter* epoch=* *.ckpt", name, NULL);
    return read;
}

bool save_name_fits_file(const char *name, const struct save_name *read)
{
    if (read->by_table || pattern_match(WHOLE_SAVES, name, NULL))
        return true;
    return (read->number >= 0 || read->alias || read->crash) && pattern_match(SAVE_FILES, name, NULL);
}

bool save_name_is_unfinished(const char *name)
{
    return name_is_temporary(name) || LAYOUT_WITH(unfinished, name, NULL);
}

int64_t layouts_step_in_name(const char *name, bool is_folder)
{
    struct save_name read = save_name_read(name, is_folder);
    return read.naming == NAMING_STEP || (read.naming == NAMING_NUMBER && is_folder) ? read.number : -1;
}

const char *layouts_progress_file(const json_t *paths)
{
    const char *best = NULL;
    const struct layout *best_row = NULL;
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        const struct layout *row = path ? LAYOUT_WITH(roles[ROLE_PROGRESS], path, NULL) : NULL;
        if (row && (!best || row < best_row || (row == best_row && strlen(path) < strlen(best)))) {
            best = path;
            best_row = row;
        }
    }
    return best;
}
