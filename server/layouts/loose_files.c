/* Files with one number are one save, as model_step_5.pt and optim_step_5.pt are, unless they differ in a second count
 * of progress. Files without a number are one save if they differ only in the part that each is named for. */
#include "server/layouts/loose_files.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "server/formats/words.h"

enum {
    /* Ranks start at 0 or 1, so a family whose unlabelled numbers all reach this counts something else. */
    LEAST_UNLIKE_RANK = 16,
    MOST_DIGITS = 18,
};

#define TRIAL_WORDS "seed fold trial"
#define EPOCH_WORDS "epoch epochs ep e"

/* A run of digits in a name, with its decimals, and the word before it. */
struct numeral {
    const char *start;
    const char *end;
    const char *word;
    size_t word_length;
    bool is_whole;
    bool follows_number;
};

/* Start with a zeroed numeral. False at the end of the name. */
static bool next_numeral(const char *name, struct numeral *numeral)
{
    static const char digits[] = "0123456789";
    const char *start = strpbrk(numeral->end ? numeral->end : name, digits);
    if (!start)
        return false;
    const char *end = start + strspn(start, digits);
    bool has_decimals = *end == '.' && isdigit((unsigned char)end[1]);
    const char *word_end = start - (start > name && strchr("-_=", start[-1]));
    const char *word = word_end;
    while (word > name && isalpha((unsigned char)word[-1]))
        word--;
    *numeral = (struct numeral){ .start = start,
                                 .end = has_decimals ? end + 1 + strspn(end + 1, digits) : end,
                                 .word = word,
                                 .word_length = (size_t)(word_end - word),
                                 .is_whole = !has_decimals && end - start <= MOST_DIGITS,
                                 .follows_number = word_end == numeral->end };
    return true;
}

static bool follows_word(const struct numeral *numeral, const char *words)
{
    return words_include(words, numeral->word, numeral->word_length);
}

static int64_t value_of(const struct numeral *numeral)
{
    return numeral->is_whole ? strtoll(numeral->start, NULL, 10) : -1;
}

static struct numeral numeral_after(const char *name, const char *words)
{
    for (struct numeral numeral = { 0 }; next_numeral(name, &numeral);)
        if (numeral.is_whole && follows_word(&numeral, words))
            return numeral;
    return (struct numeral){ 0 };
}

const char *name_of_trial(struct arena *arena, const char *name)
{
    struct numeral numeral = numeral_after(name, TRIAL_WORDS);
    if (!numeral.is_whole)
        return NULL;
    return arena_printf(arena, "%.*s%lld", (int)numeral.word_length, numeral.word, (long long)value_of(&numeral));
}

static bool goes_by_number(const struct loose_file *file)
{
    return file->read.number >= 0 && !file->read.alias && !file->read.alone;
}

static const char *number_key(struct arena *arena, const struct save_name *read)
{
    return arena_printf(arena, "/%d %d %lld", read->naming, read->crash, (long long)read->number);
}

static bool is_part_word(const char *word, size_t length)
{
    return words_include(NETWORK_WORDS " opt optim optimizer scheduler scaler", word, length);
}

/* The number of a name such as net_g_5000.pth or opt010000.pt, if that is its only whole one; else -1. */
static int64_t number_of_part(const struct loose_file *file)
{
    if (file->read.naming != NAMING_NONE || file->read.alias || file->read.crash)
        return -1;
    bool is_part = words_occur(NETWORK_WORDS " ema opt optim optimizer scheduler", file->name, strlen(file->name));
    int64_t number = -1;
    size_t count = 0;
    for (struct numeral numeral = { 0 }; next_numeral(file->name, &numeral);) {
        if (!numeral.is_whole)
            continue;
        if (isalpha((unsigned char)*numeral.end) || follows_word(&numeral, TRIAL_WORDS " rank v"))
            return -1;
        is_part |= numeral.word_length > 1 && is_part_word(numeral.word, numeral.word_length);
        number = value_of(&numeral);
        count++;
    }
    return is_part && count == 1 ? number : -1;
}

/* Such a number may be a size, as in encoder_256.pt, so it counts only if another file has it too. */
static void number_parts(struct arena *arena, struct loose_file *files, size_t count)
{
    AUTO_JSON json_t *first = json_object();
    AUTO_JSON json_t *namings = json_object();
    int64_t *numbers = ARENA_NEW(arena, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        numbers[i] = number_of_part(&files[i]);
        bool is_numbered = goes_by_number(&files[i]) && !files[i].read.crash;
        if (!is_numbered && numbers[i] < 0)
            continue;
        const char *key = arena_printf(arena, "%lld", (long long)(is_numbered ? files[i].read.number : numbers[i]));
        if (is_numbered || (json_object_get(first, key) && !json_object_get(namings, key)))
            json_object_set_new(namings, key, json_integer(is_numbered ? files[i].read.naming : NAMING_NUMBER));
        json_object_set_new(first, key, json_true());
    }
    for (size_t i = 0; i < count; i++) {
        const json_t *naming =
            numbers[i] < 0 ? NULL : json_object_get(namings, arena_printf(arena, "%lld", (long long)numbers[i]));
        if (!naming)
            continue;
        files[i].read.naming = (enum naming)json_integer_value(naming);
        files[i].read.number = numbers[i];
    }
}

/* A name, taken apart into the numbers that tell saves from each other and the rest. */
struct split_name {
    const char *family;
    const char *detail;
    bool may_be_rank; /* it has a small number that no word labels */
};

static struct split_name split_name(struct arena *arena, const char *name)
{
    static const char progress_words[] =
        TRIAL_WORDS " " EPOCH_WORDS " step steps iter iters iteration it update updates batch ba ckpt checkpoint";
    AUTO_BUF struct buf family = { 0 };
    AUTO_BUF struct buf detail = { 0 };
    bool decimals_are_rates = words_occur("ema", name, strlen(name));
    bool may_be_rank = false;
    const char *rest = name;
    for (struct numeral numeral = { 0 }; next_numeral(name, &numeral);) {
        bool is_bare = numeral.is_whole && numeral.follows_number;
        may_be_rank |= is_bare && value_of(&numeral) < LEAST_UNLIKE_RANK;
        if (numeral.is_whole ? !is_bare && !follows_word(&numeral, progress_words) : decimals_are_rates)
            continue;
        buf_printf(&family, "%.*s#", (int)(numeral.start - rest), rest);
        buf_printf(&detail, " %.*s", (int)(numeral.end - numeral.start), numeral.start);
        rest = numeral.end;
    }
    buf_puts(&family, rest);
    return (struct split_name){ arena_strdup(arena, buf_text(&family)), arena_strdup(arena, buf_text(&detail)),
                                may_be_rank };
}

static int64_t epoch_in(const char *name)
{
    struct numeral numeral = numeral_after(name, EPOCH_WORDS);
    return value_of(&numeral);
}

/* Sets the keys of the files that have a number. A step that two epochs share does not count the job's progress, and
 * the family that has one is added to `by_epoch`. */
static void key_by_number(struct arena *arena, struct loose_file *files, const struct split_name *names, size_t count,
                          json_t *by_epoch)
{
    AUTO_JSON json_t *first = json_object();
    AUTO_JSON json_t *has_ranks = json_object();
    AUTO_JSON json_t *has_several = json_object();
    for (size_t i = 0; i < count; i++) {
        if (!goes_by_number(&files[i]))
            continue;
        files[i].key = number_key(arena, &files[i].read);
        const char *key = arena_printf(arena, "%s %s", files[i].key, names[i].family);
        if (names[i].may_be_rank)
            json_object_set_new(has_ranks, key, json_true());
        if (!json_object_get(first, key))
            json_object_set_new(first, key, json_integer((json_int_t)i));
    }
    for (size_t i = 0; i < count; i++) {
        if (!goes_by_number(&files[i]))
            continue;
        const char *key = arena_printf(arena, "%s %s", files[i].key, names[i].family);
        size_t other = (size_t)json_integer_value(json_object_get(first, key));
        if (text_equal(names[i].detail, names[other].detail) || json_object_get(has_ranks, key) ||
            words_occur("rng", files[i].name, strlen(files[i].name))) /* each rank may have a seed of its own */
            continue;
        json_object_set_new(has_several, files[i].key, json_true());
        if (files[i].read.naming == NAMING_STEP && epoch_in(files[i].name) != epoch_in(files[other].name) &&
            !name_of_trial(arena, files[i].name))
            json_object_set_new(by_epoch, names[i].family, json_true());
    }
    for (size_t i = 0; i < count; i++)
        if (goes_by_number(&files[i]) && json_object_get(has_several, files[i].key))
            files[i].key = arena_printf(arena, "%s%s", files[i].key, names[i].detail);
}

/* What is left of a name without its ending and the part that it is for, or NULL if it names none. */
static const char *without_part(struct arena *arena, const char *name, bool *out_is_model)
{
    AUTO_BUF struct buf rest = { 0 };
    bool has_part = false;
    bool has_model = false;
    buf_puts(&rest, "/");
    for (const char *at = name; *(at += strspn(at, "-_."));) {
        size_t length = strcspn(at, "-_.");
        if (is_part_word(at, length))
            has_part = true;
        else if (words_include("model weights", at, length))
            has_model = true;
        else if (!words_include("net state pt pth ckpt tar bin safetensors", at, length))
            buf_printf(&rest, "/%.*s", (int)length, at);
        at += length;
    }
    *out_is_model = !has_part;
    return has_part || has_model ? arena_strdup(arena, buf_text(&rest)) : NULL;
}

/* Two files that are each named for the whole model are a save and its export, and not two parts. */
static void key_by_part(struct arena *arena, struct loose_file *files, size_t count)
{
    AUTO_JSON json_t *with_parts = json_object();
    for (int pass = 0; pass < 2; pass++) {
        for (struct loose_file *file = files; file < files + count; file++) {
            bool is_model = false;
            if (goes_by_number(file) || file->read.alone)
                continue;
            const char *rest = without_part(arena, file->name, &is_model);
            if (rest && !is_model)
                json_object_set_new(with_parts, rest, json_true());
            if (rest && json_object_get(with_parts, rest))
                file->key = rest;
        }
    }
}

void loose_files_group(struct arena *arena, struct loose_file *files, size_t count)
{
    AUTO_JSON json_t *by_epoch = json_object();
    struct split_name *names = ARENA_NEW(arena, struct split_name, count);
    for (size_t i = 0; i < count; i++) {
        files[i].key = files[i].name;
        names[i] = split_name(arena, files[i].name);
    }
    number_parts(arena, files, count);
    key_by_number(arena, files, names, count, by_epoch);
    for (size_t i = 0; i < count; i++) {
        if (!goes_by_number(&files[i]) || !json_object_get(by_epoch, names[i].family) || epoch_in(files[i].name) < 0)
            continue;
        files[i].read.naming = NAMING_EPOCH;
        files[i].read.number = epoch_in(files[i].name);
    }
    if (json_object_size(by_epoch))
        key_by_number(arena, files, names, count, by_epoch);
    key_by_part(arena, files, count);
}
