/* Help, the manual page and completion. The shells' scripts only pass the words typed so far to `ckpt __complete`,
 * which answers from the command table and the server, so an installed script never goes out of date. */
#include <string.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/config.h"
#include "clients/cli/ui/help.h"
#include "clients/cli/ui/term.h"

static const struct described scripts[] = {
    { "bash", "_ckpt() {\n"
              "    local line=${COMP_LINE:0:COMP_POINT} words word cut\n"
              "    read -ra words <<<\"$line\"\n"
              "    [[ $line == *' ' ]] && words+=('')\n"
              "    # Readline replaces only what follows an @, keeping the @ itself in the word.\n"
              "    cut=${words[-1]%\"$2\"}\n"
              "    COMPREPLY=()\n"
              "    while IFS=$'\\t' read -r word _; do\n"
              "        COMPREPLY+=(\"${word#\"$cut\"}\")\n"
              "    done < <(\"$1\" __complete -- \"${words[@]:1}\" 2>/dev/null)\n"
              "    [[ ${COMPREPLY[0]-} != */ ]] || compopt -o nospace 2>/dev/null\n"
              "}\n"
              "complete -o default -F _ckpt ckpt\n" },
    { "zsh", "#compdef ckpt\n"
             "_ckpt() {\n"
             "    local -a found open whole\n"
             "    found=(${(f)\"$(\"${words[1]}\" __complete -- \"${(@)words[2,CURRENT]}\" 2>/dev/null)\"})\n"
             "    (( $#found )) || { _files; return }\n"
             "    open=(${(M)found:#*/})\n"
             "    whole=(${${found:#*/}/$'\\t'/:})\n"
             "    compadd -S '' -a open\n"
             "    _describe ckpt whole\n"
             "}\n"
             "if [[ $funcstack[1] == _ckpt ]]; then _ckpt \"$@\"; else compdef _ckpt ckpt; fi\n" },
    { "fish", "function __ckpt_complete\n"
              "    set -l words (commandline -opc)\n"
              "    set -l current (commandline -ct)\n"
              "    set -l found (ckpt __complete -- $words[2..] \"$current\" 2>/dev/null)\n"
              "    if set -q found[1]\n"
              "        printf '%s\\n' $found\n"
              "    else\n"
              "        __fish_complete_path \"$current\"\n"
              "    end\n"
              "end\n"
              "complete -c ckpt -f -a '(__ckpt_complete)'\n" },
};

static enum rc run_completion(struct cli *cli, struct err *err)
{
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        if (text_equal(scripts[i].name, cli_operand(cli, 0))) {
            (void)fputs(scripts[i].help, stdout);
            return RC_OK;
        }
    }
    return cli_misuse(cli, err, "there is no completion for '%s'", cli_operand(cli, 0));
}

static void suggest(const char *typed, const char *word, const char *description)
{
    if (text_starts(word, typed) && !text_has_control(word, strlen(word)))
        (void)printf("%s%s%s\n", word, description ? "\t" : "", description ? description : "");
}

static void suggest_commands(struct arena *arena, const char *group, const char *typed)
{
    const char *previous = NULL;
    for (const struct command *const *command = commands; *command; command++) {
        struct strings words = strings_split(arena, (*command)->name, ' ');
        if (group && words.count == 2 && text_equal(words.items[0], group))
            suggest(typed, words.items[1], (*command)->summary);
        else if (!group && !(*command)->hidden && !text_equal(words.items[0], previous))
            suggest(typed, words.items[0], (*command)->summary);
        previous = words.items[0];
    }
}

static void suggest_options(struct arena *arena, const struct option_spec *options, const char *typed)
{
    for (const struct option_spec *option = options; option && option->name; option++)
        suggest(typed, arena_printf(arena, "--%s", option->name), option->help);
}

/* One short try: a prompt must not hang on a server that is away. */
static const json_t *ask_server(struct cli *cli, const char *path)
{
    AUTO_ERR struct err err = { 0 };
    struct fetch_response response = { 0 };
    fetch_init();
    if (config_choose_server(cli->arena, cli_value(cli, "url"), &cli->api, &err) ||
        api_exchange(&cli->api, cli->arena, (struct fetch_request){ .url = path, .total_timeout_ms = 1500 }, &response,
                     &err))
        return NULL;
    return json_object_get(json_parse_stored(cli->arena, response.body), "items");
}

static void suggest_refs(struct cli *cli, const char *run, const char *typed)
{
    struct arena *arena = cli->arena;
    const json_t *items = ask_server(
        cli, arena_printf(arena, "/v1/runs/%s/checkpoints?order=desc&limit=1000", percent_encode(arena, run, true)));
    suggest(typed, arena_printf(arena, "%s@latest", run), NULL);
    suggest(typed, arena_printf(arena, "%s@best", run), NULL);
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *tags = json_object_get(json_array_get(items, i), "tags");
        suggest(typed, arena_printf(arena, "%s@%lld", run, (long long)member_int(json_array_get(items, i), "step")),
                NULL);
        for (size_t j = 0; json_is_string(json_array_get(tags, j)); j++)
            suggest(typed, arena_printf(arena, "%s@%s", run, json_string_value(json_array_get(tags, j))), NULL);
    }
}

static void suggest_targets(struct cli *cli, const char *typed)
{
    struct arena *arena = cli->arena;
    if (strchr(typed, '@')) {
        suggest_refs(cli, arena_strndup(arena, typed, strcspn(typed, "@")), typed);
        return;
    }
    const char *project = strchr(typed, '/') ? arena_strndup(arena, typed, strcspn(typed, "/")) : NULL;
    const json_t *items = ask_server(
        cli, api_query(arena, project ? "/v1/runs?limit=1000" : "/v1/projects?limit=1000", "project", project));
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        suggest(typed, arena_printf(arena, "%s/%s", member_text(item, "project"), member_text(item, "run")), NULL);
    }
}

/* What the usage line has at that place. A repeated operand is a path, which the shell completes itself. */
static const char *expected_operand(const struct cli *line)
{
    struct strings names = strings_split(line->arena, line->command->operands, ' ');
    return line->operands.count < names.count ? names.items[line->operands.count] : "";
}

static enum rc run_complete(struct cli *cli, struct err *err)
{
    const char *typed = cli_operand(cli, cli->operands.count - 1);
    char **argv = ARENA_NEW(cli->arena, char *, cli->operands.count + 2);
    for (size_t i = 0; i + 1 < cli->operands.count; i++)
        argv[i + 1] = arena_strdup(cli->arena, cli_operand(cli, i));
    /* --help waives the count of operands; after an option that lacks its value, it becomes that value. */
    argv[cli->operands.count] = arena_strdup(cli->arena, "--help");
    struct cli line = { .arena = cli->arena };
    if (cli_parse(&line, (int)cli->operands.count + 1, argv, err) || !cli_flag(&line, "help"))
        return RC_OK;
    if (typed[0] == '-') {
        suggest_options(cli->arena, line.command ? line.command->options : NULL, typed);
        suggest_options(cli->arena, global_options, typed);
    } else if (!line.command || line.command == &help_command_entry) {
        suggest_commands(cli->arena, cli_operand(&line, 0), typed);
    } else if (line.command == &completion_command) {
        for (size_t i = 0; i < COUNT_OF(scripts); i++)
            suggest(typed, scripts[i].name, NULL);
    } else if (strstr(expected_operand(&line), "PROJECT")) {
        suggest_targets(&line, typed);
    }
    return RC_OK;
}

static enum rc run_help(struct cli *cli, struct err *err)
{
    const char *name = cli_operand(cli, 0);
    if (cli_operand(cli, 1))
        name = arena_printf(cli->arena, "%s %s", name, cli_operand(cli, 1));
    if (!name || command_is_group(name))
        help_overview(name);
    else if (command_find(name))
        help_command(command_find(name));
    else
        return command_unknown(cli->arena, name, err);
    return RC_OK;
}

static enum rc run_manual(struct cli *cli, struct err *err)
{
    (void)cli;
    (void)err;
    help_manual();
    return RC_OK;
}

const struct command completion_command = {
    .name = "completion",
    .operands = "bash|zsh|fish",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Print a shell's completion script",
    .details =
        "It completes commands, options, and the server's projects, runs and refs. `make install` installs all three.",
    .examples = "source <(ckpt completion bash)\nckpt completion fish > ~/.config/fish/completions/ckpt.fish",
    .offline = true,
    .run = run_completion,
};

const struct command help_command_entry = {
    .name = "help",
    .operands = "[COMMAND]",
    .most_operands = 2,
    .summary = "Show help for a command",
    .offline = true,
    .run = run_help,
};

const struct command manual_command = {
    .name = "manual",
    .operands = "",
    .summary = "Print the manual page, in roff",
    .examples = "ckpt manual | man -l -",
    .offline = true,
    .run = run_manual,
};

const struct command complete_command = {
    .name = "__complete",
    .operands = "-- WORD...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "Print what the last word could become",
    .offline = true,
    .hidden = true,
    .run = run_complete,
};
