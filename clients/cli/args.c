/* The command line: options may stand anywhere, and `--` ends them. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "clients/cli/cli.h"
#include "clients/cli/ui/term.h"

enum rc cli_misuse(const struct cli *cli, struct err *err, const char *format, ...)
{
    char message[sizeof err->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    err_set(err, RC_BAD_REQUEST, "%s", message);
    if (!cli->command)
        return err_hint(err, "see `ckpt --help`");
    return err_hint(err, "usage: ckpt %s %s (see `ckpt %s --help`)", cli->command->name, cli->command->operands,
                    cli->command->name);
}

const struct command *command_find(const char *name)
{
    for (const struct command *const *command = commands; *command; command++)
        if (text_equal((*command)->name, name))
            return *command;
    return NULL;
}

bool command_is_group(const char *word)
{
    for (const struct command *const *command = commands; *command; command++)
        if (text_starts((*command)->name, word) && (*command)->name[strlen(word)] == ' ')
            return true;
    return false;
}

enum rc command_unknown(struct arena *arena, const char *name, struct err *err)
{
    static const struct described habits[] = {
        { "upload", "push" }, { "save", "push" },    { "download", "pull" }, { "get", "pull" },
        { "clone", "pull" },  { "list", "ls" },      { "delete", "rm" },     { "remove", "rm" },
        { "info", "show" },   { "plot", "metrics" }, { "mv", "rename" },
    };
    struct strings names = { 0 };
    for (const struct command *const *command = commands; *command; command++) {
        const char *known = (*command)->name;
        if (!(*command)->hidden)
            strings_add(arena, &names, strchr(name, ' ') ? known : arena_strndup(arena, known, strcspn(known, " ")));
    }
    const char *nearest = text_nearest(name, names.items, names.count);
    for (size_t i = 0; i < COUNT_OF(habits); i++)
        if (text_equal(habits[i].name, name))
            nearest = habits[i].help;
    err_set(err, RC_BAD_REQUEST, "'%s' is not a ckpt command", name);
    return err_hint(err, "did you mean `ckpt %s`? `ckpt --help` lists them all", nearest);
}

/* By name, or by letter where `name` is NULL. */
static enum rc find_option(struct cli *cli, const char *name, char letter, const struct option_spec **out,
                           struct err *err)
{
    const struct option_spec *lists[] = { cli->command ? cli->command->options : NULL, global_options };
    struct strings names = { 0 };
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const struct option_spec *spec = lists[i]; spec && spec->name; spec++) {
            if (name ? text_equal(spec->name, name) : spec->letter == letter) {
                *out = spec;
                return RC_OK;
            }
            strings_add(cli->arena, &names, spec->name);
        }
    }
    if (!name)
        cli_misuse(cli, err, "unknown option -%c", letter);
    else
        cli_misuse(cli, err, "unknown option --%s; did you mean --%s?", name,
                   text_nearest(name, names.items, names.count));
    return RC_BAD_REQUEST;
}

/* `attached` is a value that was part of the same word. `*word` moves on if the next one is taken. */
static enum rc add_option(struct cli *cli, const struct option_spec *spec, const char *attached, char ***word,
                          struct err *err)
{
    if (attached && !spec->value)
        return cli_misuse(cli, err, "--%s takes no value", spec->name);
    if (spec->value && !attached && !(*word)[1])
        return cli_misuse(cli, err, "--%s needs a value: --%s %s", spec->name, spec->name, spec->value);
    cli->given = arena_grow(cli->arena, cli->given, cli->given_count, sizeof *cli->given);
    cli->given[cli->given_count++] = (struct given_option){ spec, spec->value && !attached ? *++*word : attached };
    return RC_OK;
}

static enum rc parse_option(struct cli *cli, char ***word, struct err *err)
{
    const char *text = **word;
    const struct option_spec *spec = NULL;
    if (text[1] == '-') {
        const char *equals = strchr(text, '=');
        if (find_option(cli, arena_strndup(cli->arena, text + 2, strcspn(text + 2, "=")), 0, &spec, err))
            return err->code;
        return add_option(cli, spec, equals ? equals + 1 : NULL, word, err);
    }
    for (const char *letter = text + 1; *letter; letter++) {
        if (find_option(cli, NULL, *letter, &spec, err) ||
            add_option(cli, spec, spec->value && letter[1] ? letter + 1 : NULL, word, err))
            return err->code;
        if (spec->value)
            break;
    }
    return RC_OK;
}

/* Until the command is known, the operands hold the group's name, if there is one. */
static enum rc parse_word(struct cli *cli, const char *word, struct err *err)
{
    if (cli->command || (!cli->operands.count && command_is_group(word))) {
        strings_add(cli->arena, &cli->operands, word);
        return RC_OK;
    }
    const char *name = cli->operands.count ? arena_printf(cli->arena, "%s %s", cli->operands.items[0], word) : word;
    cli->operands = (struct strings){ 0 };
    cli->command = command_find(name);
    return cli->command ? RC_OK : command_unknown(cli->arena, name, err);
}

enum rc cli_parse(struct cli *cli, int argc, char **argv, struct err *err)
{
    bool options_ended = false;
    for (char **word = argv + 1; word < argv + argc; word++) {
        bool is_option = !options_ended && (*word)[0] == '-' && (*word)[1];
        if (is_option && text_equal(*word, "--"))
            options_ended = true;
        else if (is_option ? parse_option(cli, &word, err) : parse_word(cli, *word, err))
            return err->code;
    }
    cli->json = cli_flag(cli, "json");
    cli->quiet = cli_flag(cli, "quiet");
    if (!cli->command || cli_flag(cli, "help"))
        return RC_OK;
    if (cli->operands.count < cli->command->least_operands)
        return cli_misuse(cli, err, "too few arguments");
    if (cli->operands.count > cli->command->most_operands)
        return cli_misuse(cli, err, "unexpected argument '%s'", cli->operands.items[cli->command->most_operands]);
    return RC_OK;
}

const char *cli_operand(const struct cli *cli, size_t index)
{
    return index < cli->operands.count ? cli->operands.items[index] : NULL;
}

struct strings cli_values(const struct cli *cli, const char *name)
{
    struct strings values = { 0 };
    for (size_t i = 0; i < cli->given_count; i++)
        if (text_equal(cli->given[i].spec->name, name))
            strings_add(cli->arena, &values, cli->given[i].value ? cli->given[i].value : "");
    return values;
}

const char *cli_value(const struct cli *cli, const char *name)
{
    for (size_t i = cli->given_count; i-- > 0;)
        if (text_equal(cli->given[i].spec->name, name))
            return cli->given[i].value ? cli->given[i].value : "";
    return NULL;
}

bool cli_flag(const struct cli *cli, const char *name)
{
    return cli_value(cli, name) != NULL;
}

enum rc cli_number(const struct cli *cli, const char *name, int64_t least, int64_t most, int64_t *out, struct err *err)
{
    const char *text = cli_value(cli, name);
    int64_t number = 0;
    if (!text)
        return RC_OK;
    if (!parse_i64(text, &number) || number < least || number > most)
        return cli_misuse(cli, err, "--%s takes a whole number from %lld to %lld, not '%s'", name, (long long)least,
                          (long long)most, text);
    *out = number;
    return RC_OK;
}

enum rc cli_duration(const struct cli *cli, const char *name, int64_t *out_ms, struct err *err)
{
    const char *text = cli_value(cli, name);
    if (text && !parse_duration_ms(text, out_ms))
        return cli_misuse(cli, err, "--%s takes a duration such as 30s, 90m or 7d, not '%s'", name, text);
    return RC_OK;
}

enum rc cli_metrics(const struct cli *cli, const struct strings *pairs, json_t **out, struct err *err)
{
    json_t *metrics = arena_json(cli->arena, json_object());
    for (size_t i = 0; i < pairs->count; i++) {
        const char *pair = pairs->items[i];
        const char *equals = strrchr(pair, '=');
        double value = 0;
        if (!equals || equals == pair || !parse_double(equals + 1, &value) ||
            !json_set_counted(metrics, pair, (size_t)(equals - pair), json_from_double(value)))
            return cli_misuse(cli, err, "a metric is NAME=NUMBER, such as val_loss=1.92, not '%s'", pair);
    }
    *out = metrics;
    return RC_OK;
}

const char *cli_ask(const struct cli *cli, const char *question)
{
    char answer[256] = "";
    (void)fflush(stdout);
    if (!isatty(STDIN_FILENO) || cli->json || cli->quiet)
        return NULL;
    (void)fprintf(stderr, "%s ", question);
    if (!fgets(answer, sizeof answer, stdin))
        return "";
    return arena_strndup(cli->arena, answer, strcspn(answer, "\r\n"));
}

bool cli_print_json(const struct cli *cli, const json_t *value)
{
    if (cli->json)
        term_json(value, 2);
    return cli->json;
}

void cli_report(const struct cli *cli, const json_t *value, const char *format, ...)
{
    if (cli_print_json(cli, value) || cli->quiet)
        return;
    va_list arguments;
    va_start(arguments, format);
    term_vline(stdout, STYLE_PLAIN, format, arguments);
    va_end(arguments);
}
