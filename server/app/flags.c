#include "server/app/flags.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/files.h"

enum {
    SECRET_FILE_MAX_BYTES = 64 * 1024,
    HELP_INDENT = 32,
    HELP_WIDTH = 110,
};

static const struct {
    const char *value;
    const char *expected;
} type_words[] = {
    [FLAG_TEXT] = { "TEXT", "some text" },
    [FLAG_BOOL] = { NULL, "true or false" },
    [FLAG_COUNT] = { "N", "a whole number" },
    [FLAG_SIZE] = { "SIZE", "a size such as 512, 64K or 10GiB" },
    [FLAG_DURATION] = { "DURATION", "a duration such as 0s, 90m or 7d" },
    [FLAG_LIST] = { "LIST", "a list separated by commas" },
    [FLAG_CHOICE] = { "WORD", NULL },
};

void flags_add_table(struct arena *arena, struct flag_tables *tables, const struct flag *table)
{
    for (; table && table->name; table++) {
        tables->items = arena_grow(arena, tables->items, tables->count, sizeof(const struct flag *));
        tables->items[tables->count++] = table;
    }
}

static bool parse_amount(const struct flag *flag, const char *text, uint64_t *out)
{
    int64_t duration_ms = 0;
    if (flag->type == FLAG_COUNT)
        return parse_u64(text, out);
    if (flag->type == FLAG_SIZE)
        return parse_size(text, out);
    if (!parse_duration_ms(text, &duration_ms))
        return false;
    *out = (uint64_t)duration_ms;
    return true;
}

static enum rc refuse_value(const struct flag *flag, const char *origin, const char *text, struct err *err)
{
    const char *expected = flag->type == FLAG_CHOICE ? flag->value : type_words[flag->type].expected;
    err_set(err, RC_BAD_REQUEST, "%s takes %s, not '%s'", origin, expected, flag->secret ? "***" : text);
    return flag->initial ? err_hint(err, "The default is --%s=%s.", flag->name, flag->initial) : err->code;
}

static enum rc set_amount(const struct flag *flag, const char *origin, const char *text, struct err *err)
{
    uint64_t amount = 0;
    if (!parse_amount(flag, text, &amount))
        return refuse_value(flag, origin, text, err);
    bool low = amount < flag->min;
    if (low || (flag->max && amount > flag->max))
        return err_set(err, RC_BAD_REQUEST, "%s must be at %s %llu%s, not %s", origin, low ? "least" : "most",
                       (unsigned long long)(low ? flag->min : flag->max), flag->type == FLAG_DURATION ? "ms" : "",
                       text);
    memcpy(flag->target, &amount, sizeof amount);
    return RC_OK;
}

/* `origin` names where the text came from. With `again`, a list grows instead of starting over. */
static enum rc set_flag(struct arena *arena, const struct flag *flag, const char *origin, const char *text, bool again,
                        struct err *err)
{
    if (flag->type == FLAG_BOOL)
        return parse_bool(text, flag->target) ? RC_OK : refuse_value(flag, origin, text, err);
    if (flag->type == FLAG_LIST) {
        struct strings *list = flag->target;
        struct strings added = strings_split(arena, text, flag->separator ? flag->separator : (char)',');
        if (!again)
            *list = (struct strings){ 0 };
        for (size_t i = 0; i < added.count; i++)
            strings_add(arena, list, added.items[i]);
        return RC_OK;
    }
    if (flag->type == FLAG_CHOICE) {
        struct strings choices = strings_split(arena, flag->value, '|');
        if (!strings_contain(&choices, text))
            return refuse_value(flag, origin, text, err);
    } else if (flag->type != FLAG_TEXT) {
        return set_amount(flag, origin, text, err);
    }
    *(const char **)flag->target = arena_strdup(arena, text);
    return RC_OK;
}

static const char *variable_name(struct arena *arena, const struct flag *flag)
{
    char *name = arena_printf(arena, "CKPTD_%s", flag->name);
    for (char *cursor = name; *cursor; cursor++)
        *cursor = (char)(*cursor == '-' ? '_' : toupper((unsigned char)*cursor));
    return name;
}

/* Compose files and unit files often define a variable as empty to mean unset. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static enum rc set_from_environment(struct arena *arena, const struct flag *flag, struct err *err)
{
    const char *name = variable_name(arena, flag);
    const char *file_name = arena_printf(arena, "%s_FILE", name);
    const char *value = variable(name);
    const char *path = flag->secret ? variable(file_name) : NULL;
    if (!path)
        return value ? set_flag(arena, flag, name, value, false, err) : RC_OK;
    if (value)
        return err_set(err, RC_BAD_REQUEST, "both %s and %s are set; keep one", name, file_name);

    AUTO_BUF struct buf secret = { 0 };
    if (file_load(path, SECRET_FILE_MAX_BYTES, &secret, err))
        return err_prefix(err, "%s: ", file_name);
    while (secret.length && isspace((unsigned char)secret.data[secret.length - 1]))
        buf_truncate(&secret, secret.length - 1);
    if (secret.length == 0)
        return err_set(err, RC_BAD_REQUEST, "%s names the empty file %s", file_name, path);
    return set_flag(arena, flag, file_name, secret.data, false, err);
}

static enum rc find_flag(struct arena *arena, const struct flag_tables *tables, const char *typed, size_t *out_index,
                         struct err *err)
{
    struct strings names = { 0 };
    for (size_t i = 0; i < tables->count; i++) {
        strings_add(arena, &names, arena_printf(arena, "--%s", tables->items[i]->name));
        if (text_equal(names.items[i], typed)) {
            *out_index = i;
            return RC_OK;
        }
    }
    err_set(err, RC_UNKNOWN_PARAMETER, "unknown flag %s", typed);
    return err_hint(err, "Did you mean %s? --help lists the flags.", text_nearest(typed, names.items, names.count));
}

/* Takes the flag at `*at`, and its value if that is the next word. */
static enum rc take_flag(struct arena *arena, const struct flag_tables *tables, const struct strings *words, size_t *at,
                         bool *seen, struct err *err)
{
    const char *word = words->items[*at];
    const char *equals = strchr(word, '=');
    const char *typed = arena_strndup(arena, word, strcspn(word, "="));
    size_t index = 0;
    if (find_flag(arena, tables, typed, &index, err))
        return err->code;

    const struct flag *flag = tables->items[index];
    const char *value = equals ? equals + 1 : NULL;
    if (!value && flag->type == FLAG_BOOL)
        value = "true";
    if (!value && *at + 1 < words->count && !text_starts(words->items[*at + 1], "--"))
        value = words->items[++*at];
    /* An empty value is most often a shell variable that is not set. */
    if (!value || (!*value && flag->type != FLAG_LIST)) {
        err_set(err, RC_BAD_REQUEST, "%s needs a value", typed);
        return err_hint(err, "%s %s: %s", typed, flag->value ? flag->value : "VALUE", flag->help);
    }
    bool again = seen[index];
    seen[index] = true;
    return set_flag(arena, flag, typed, value, again, err);
}

enum rc flags_parse(struct arena *arena, const struct flag_tables *tables, const struct strings *words,
                    struct strings *out_rest, struct err *err)
{
    bool *seen = ARENA_NEW(arena, bool, tables->count);
    struct strings rest = { 0 };
    bool flags_ended = false;
    for (size_t at = 0; at < words->count; at++) {
        const char *word = words->items[at];
        if (flags_ended || word[0] != '-' || !word[1])
            strings_add(arena, &rest, word);
        else if (text_equal(word, "--"))
            flags_ended = true;
        else if (take_flag(arena, tables, words, &at, seen, err))
            return err->code;
    }

    for (size_t i = 0; i < tables->count; i++) {
        const struct flag *flag = tables->items[i];
        if (seen[i])
            continue;
        if ((flag->initial && set_flag(arena, flag, flag->name, flag->initial, false, err)) ||
            (!flag->no_variable && set_from_environment(arena, flag, err)))
            return err->code;
    }
    *out_rest = rest;
    return RC_OK;
}

/* Goes on from `column`, or on a new line if that is past the indent. */
static void print_wrapped(const char *text, int column, int indent, FILE *out)
{
    bool line_is_full = column > 0 && column >= indent - 1;
    for (const char *word = text; *word; word += strspn(word, " ")) {
        int length = (int)strcspn(word, " ");
        if (line_is_full || column + 1 + length > HELP_WIDTH) {
            fputc('\n', out);
            column = 0;
            line_is_full = false;
        }
        column += fprintf(out, "%*s%.*s", column <= indent ? indent - column : 1, "", length, word);
        word += length;
    }
    fputc('\n', out);
}

void flags_print_entry(const char *term, const char *description, FILE *out)
{
    print_wrapped(description, fprintf(out, "  %s", term), HELP_INDENT, out);
}

void flags_print_paragraph(const char *text, FILE *out)
{
    print_wrapped(text, 0, 0, out);
}

void flags_print_help(const struct flag *table, FILE *out)
{
    AUTO_ARENA struct arena *arena = arena_new();
    for (const struct flag *flag = table; flag && flag->name; flag++) {
        const char *value = flag->value ? flag->value : type_words[flag->type].value;
        const char *help = flag->help;
        if (flag->initial && *flag->initial && flag->type != FLAG_BOOL)
            help = arena_printf(arena, "%s [%s]", help, flag->initial);
        if (flag->secret)
            help = arena_printf(arena, "%s Also from the file named by %s_FILE.", help, variable_name(arena, flag));
        flags_print_entry(arena_printf(arena, "--%s%s%s", flag->name, value ? " " : "", value ? value : ""), help, out);
    }
}
