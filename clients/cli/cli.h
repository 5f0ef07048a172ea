/* One run of `ckpt`: the command table's types, and the parsed command line that a command receives.
 *
 * A command is described once, beside its code. Parsing, --help, the manual page, docs/reference/ckpt.md and shell
 * completion all read that description. */
#pragma once

#include "clients/cli/api.h"

struct option_spec {
    const char *name;  /* without the dashes; NULL ends the list */
    char letter;       /* 0: none */
    const char *value; /* the value's name in help; NULL for a switch */
    const char *help;
};

struct described {
    const char *name; /* NULL ends the list */
    const char *help;
};

struct cli;

struct command {
    const char *name;     /* "push", or "token create" */
    const char *operands; /* for the usage line */
    size_t least_operands;
    size_t most_operands;
    const char *summary;
    const char *details;  /* paragraphs, parted by "\n" */
    const char *examples; /* one a line */
    const struct option_spec *options;
    /* Headings with paragraphs, for after the examples. A paragraph "TERM\tTEXT" is an entry of a list. */
    const struct described *topics;
    bool offline; /* needs no server */
    bool patient; /* waits minutes for a server that is away, not seconds */
    bool hidden;
    enum rc (*run)(struct cli *cli, struct err *err);
};

struct given_option {
    const struct option_spec *spec;
    const char *value;
};

struct cli {
    struct arena *arena;
    const struct command *command;
    struct strings operands;
    struct given_option *given;
    size_t given_count;
    struct api api;
    bool json;
    bool quiet;
    struct strings last_lines; /* for standard error, after all else, even an error */
};

extern const struct command *const commands[]; /* ends with NULL */
extern const struct option_spec global_options[];

extern const struct described exit_statuses[];
extern const struct described environment_variables[];
int exit_status_of(enum rc code);

/* Fills in the command, its operands and its options. With --help, the command may stay NULL. */
MUST_CHECK enum rc cli_parse(struct cli *cli, int argc, char **argv, struct err *err);
const struct command *command_find(const char *name);
/* Whether `word` is the first of several two-word commands, as "token" is. */
bool command_is_group(const char *word);
MUST_CHECK enum rc command_unknown(struct arena *arena, const char *name, struct err *err);
/* A mistake in the command line, with a hint that points at the command's help. */
enum rc cli_misuse(const struct cli *cli, struct err *err, const char *format, ...) PRINTF_LIKE(3, 4);

const char *cli_operand(const struct cli *cli, size_t index); /* NULL past the last */
bool cli_flag(const struct cli *cli, const char *name);
const char *cli_value(const struct cli *cli, const char *name); /* the last one given, or NULL */
struct strings cli_values(const struct cli *cli, const char *name);
/* These leave `out` alone if the option was not given. */
MUST_CHECK enum rc cli_number(const struct cli *cli, const char *name, int64_t least, int64_t most, int64_t *out,
                              struct err *err);
MUST_CHECK enum rc cli_duration(const struct cli *cli, const char *name, int64_t *out_ms, struct err *err);
/* Words of the form NAME=NUMBER, as an object. */
MUST_CHECK enum rc cli_metrics(const struct cli *cli, const struct strings *pairs, json_t **out, struct err *err);

/* Puts a question to the person at the terminal, and returns the answer. NULL if there is nobody to ask: in a script,
 * or with --json or --quiet. */
const char *cli_ask(const struct cli *cli, const char *question);

/* With --json, prints `value` and returns true. */
bool cli_print_json(const struct cli *cli, const json_t *value);
/* Reports what was done: `value` with --json, nothing with --quiet, else the line. */
void cli_report(const struct cli *cli, const json_t *value, const char *format, ...) PRINTF_LIKE(3, 4);
