/* Holds a checkpoint to names of the form N-of-M, in any format. */
#include <inttypes.h>
#include <string.h>

#include "common/names.h"
#include "server/formats/words.h"
#include "server/layouts/numbered.h"

#define SEPARATORS "-_."

/* epoch-3-of-10.pt is a whole model, and nobody resumes from samples or reports. Only parts are padded to five digits.
 */
static bool counts_something_else(const char *path, const char *digits)
{
    const char *end = digits > path && strchr(SEPARATORS "=", digits[-1]) ? digits - 1 : digits;
    const char *word = end;
    while (word > path && !strchr(SEPARATORS "/", word[-1]))
        word--;
    size_t length = (size_t)(end - word);
    const char *ending = strrchr(path_base(path), '.');
    return words_include("epoch ep step iter iteration fold cv trial seed run round stage phase task sample samples "
                         "preds predictions",
                         word, length) ||
           (words_include("checkpoint ckpt snapshot save member", word, length) && strspn(digits, "0123456789") < 5) ||
           (ending &&
            words_include("parquet arrow tfrecord tfrecords json jsonl csv tsv txt log md html pdf png jpg jpeg "
                          "gif svg webp wav mp3 flac mp4",
                          ending + 1, strlen(ending + 1)));
}

/* The numbers may be in a folder's name, and then the folders are the parts. */
static bool read_part(struct set *set, struct member *member, struct numbered_file *out)
{
    const char *path = member->path;
    const char *of = strstr(path, "-of-") ? strstr(path, "-of-") : strstr(path, "_of_");
    const char *digits = of;
    while (of && digits > path && strchr("0123456789", digits[-1]))
        digits--;
    if (digits == of || counts_something_else(path, digits))
        return false;
    const char *total = of + strlen("-of-");
    struct match numbers = { .slots = { [SLOT_RANK] = { digits, (size_t)(of - digits) },
                                        [SLOT_WORLD] = { total, strspn(total, "0123456789") } } };
    /* Each rank of DCP's Hugging Face writer has only some of the parts. */
    const char *start = pattern_match("shard-{n}-model-{n}-of-*", path, NULL) ? path_base(path) : digits;
    *out = (struct numbered_file){
        .member = member,
        .family = arena_printf(set->arena, "%.*s#%.*s", (int)(start - path), path, (int)strcspn(of, "/"), of),
        .digits = numbers.slots[SLOT_RANK],
        .number = match_number(&numbers, SLOT_RANK),
        .total = match_number(&numbers, SLOT_WORLD),
    };
    return out->number >= 0 && out->total > 0 && out->number <= out->total;
}

/* The name without its numbers: model.safetensors for model-00001-of-00002.safetensors. */
static const char *whole_name(struct arena *arena, const struct numbered_file *file)
{
    const char *path = file->member->path;
    const char *start =
        file->digits.text > path && file->digits.text[-1] != '/' ? file->digits.text - 1 : file->digits.text;
    const char *total = file->digits.text + file->digits.length + strlen("-of-");
    return arena_printf(arena, "%.*s%s", (int)(start - path), path, total + strspn(total, "0123456789"));
}

/* Parts count from 1, as in transformers, unless there is a part 0 or their ending says that TensorFlow wrote them. */
static int64_t count_lacking(const struct family *family, json_t **out_paths)
{
    const struct numbered_file *first = family->files;
    bool from_zero = first->number == 0 || pattern_match("*.data-{n}-of-{n}", first->member->path, NULL);
    return family_lacks(family, from_zero ? 0 : 1, first->total, out_paths);
}

void check_parts(struct set *set)
{
    struct numbered_file *files = ARENA_NEW(set->arena, struct numbered_file, set->count);
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++)
        count += read_part(set, &set->members[i], &files[count]);
    struct family *families = families_group(set->arena, files, count, &count);

    /* Saving again into a folder can leave parts of the save before beside a model that is whole. */
    AUTO_JSON json_t *complete = json_object();
    for (const struct family *family = families; family < families + count; family++) {
        AUTO_JSON json_t *missing = NULL;
        if (count_lacking(family, &missing) == 0)
            json_object_set_new_nocheck(complete, whole_name(set->arena, family->files), json_true());
    }
    for (const struct family *family = families; family < families + count; family++) {
        AUTO_JSON json_t *missing = NULL;
        int64_t lacking = count_lacking(family, &missing);
        const char *path = family->files->member->path;
        const char *whole = whole_name(set->arena, family->files);
        if (lacking == 0)
            continue;
        if (json_object_get(complete, whole) || set_loaded_instead(set, whole))
            found_warn(set->found, path, "is left from an earlier save, whose other parts are gone");
        else if (family->judged)
            set_refuse(set, json_incref(missing), SEND_ALL_HINT,
                       "the checkpoint lacks %" PRId64 " of the %" PRId64 " parts that the name %s counts, such as %s",
                       lacking, family->files->total, path, json_string_value(json_array_get(missing, 0)));
        else
            set_note_flaw(set, "parts", "it has %s but lacks %s", path, json_string_value(json_array_get(missing, 0)));
    }
}
