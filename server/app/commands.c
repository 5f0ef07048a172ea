#include "server/app/commands.h"

#include <string.h>

#include "server/app/features.h"

struct command_list {
    const struct command **items;
    struct strings names;
};

static struct command_list list_commands(struct arena *arena)
{
    struct command_list list = { 0 };
    for (const struct feature *const *feature = all_features; *feature; feature++) {
        for (const struct command *command = (*feature)->commands; command && command->name; command++) {
            list.items = arena_grow(arena, list.items, list.names.count, sizeof(const struct command *));
            list.items[list.names.count] = command;
            strings_add(arena, &list.names, command->name);
        }
    }
    return list;
}

static enum rc refuse_command(struct arena *arena, const struct strings *names, const char *word, struct err *err)
{
    AUTO_BUF struct buf family = { 0 };
    const char *prefix = arena_printf(arena, "%s ", word);
    for (size_t i = 0; i < names->count; i++) {
        if (text_starts(names->items[i], prefix))
            buf_printf(&family, "%sckptd %s", family.length ? ", " : "", names->items[i]);
    }
    if (family.length) {
        err_set(err, RC_BAD_REQUEST, "'%s' needs a second word", word);
        return err_hint(err, "Choose one of: %s.", buf_text(&family));
    }
    err_set(err, RC_BAD_REQUEST, "unknown command '%s'", word);
    return err_hint(err, "Did you mean `ckptd %s`? `ckptd --help` lists the commands.",
                    text_nearest(word, names->items, names->count));
}

enum rc command_find(struct arena *arena, struct strings *words, const struct command **out, struct err *err)
{
    struct command_list list = list_commands(arena);
    bool implied = words->count == 0 || words->items[0][0] == '-';
    const char *one = implied ? "serve" : words->items[0];
    const char *two = !implied && words->count > 1 ? arena_printf(arena, "%s %s", one, words->items[1]) : NULL;
    for (size_t i = 0; i < list.names.count; i++) {
        const char *name = list.names.items[i];
        if (!text_equal(name, one) && !text_equal(name, two))
            continue;
        if (!implied) {
            size_t taken = text_equal(name, one) ? 1 : 2;
            words->items += taken;
            words->count -= taken;
        }
        *out = list.items[i];
        return RC_OK;
    }
    return refuse_command(arena, &list.names, one, err);
}

bool command_needs(const struct command *command, const struct feature *feature)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct strings names = strings_split(arena, command->needs ? command->needs : "", ' ');
    return feature == &core_feature || strings_contain(&names, "*") || strings_contain(&names, feature->name);
}

static const char *usage(struct arena *arena, const struct command *command)
{
    return command->arguments ? arena_printf(arena, "%s %s", command->name, command->arguments) : command->name;
}

enum rc command_parse(struct arena *arena, const struct command *command, const struct strings *words,
                      struct strings *out_arguments, struct err *err)
{
    struct flag_tables tables = { 0 };
    flags_add_table(arena, &tables, command->flags);
    for (const struct feature *const *feature = all_features; *feature; feature++) {
        if (command_needs(command, *feature))
            flags_add_table(arena, &tables, (*feature)->flags);
    }
    if (flags_parse(arena, &tables, words, out_arguments, err))
        return err->code;

    size_t wanted = strings_split(arena, command->arguments ? command->arguments : "", ' ').count;
    if (out_arguments->count == wanted)
        return RC_OK;
    err_set(err, RC_BAD_REQUEST, "`%s` takes %zu argument%s, and got %zu", command->name, wanted, plural(wanted),
            out_arguments->count);
    return err_hint(err, "Usage: ckptd %s [FLAGS]", usage(arena, command));
}

static void print_overview(struct arena *arena, FILE *out)
{
    fputs("ckptd is a checkpoint registry.\n\nUsage: ckptd COMMAND [FLAGS]\n\nCommands:\n", out);
    struct command_list list = list_commands(arena);
    for (size_t i = 0; i < list.names.count; i++)
        flags_print_entry(usage(arena, list.items[i]), list.items[i]->help, out);
    fputs("\n`ckptd COMMAND --help` explains a command, and `ckptd --version` prints the release.\n"
          "These are the flags of `serve`, with their defaults in brackets.\n",
          out);
}

static void print_description(struct arena *arena, const struct command *command, FILE *out)
{
    fprintf(out, "Usage: ckptd %s [FLAGS]\n\n%s\n", usage(arena, command), command->help);
    struct strings paragraphs = strings_split(arena, command->details ? command->details : "", '\n');
    for (size_t i = 0; i < paragraphs.count; i++) {
        fputc('\n', out);
        flags_print_paragraph(paragraphs.items[i], out);
    }
}

void command_print_help(const struct command *command, bool overview, FILE *out)
{
    AUTO_ARENA struct arena *arena = arena_new();
    if (overview)
        print_overview(arena, out);
    else
        print_description(arena, command, out);

    if (command->flags) {
        fputs("\nOptions:\n", out);
        flags_print_help(command->flags, out);
    }
    for (const struct feature *const *feature = all_features; *feature; feature++) {
        if (!(*feature)->flags || !command_needs(command, *feature))
            continue;
        fprintf(out, "\n%s:\n", (*feature)->title ? (*feature)->title : (*feature)->name);
        flags_print_help((*feature)->flags, out);
    }
    fputs("\nEach setting is also a variable: --draft-ttl is CKPTD_DRAFT_TTL.\n", out);
}
