#include "clients/cli/ui/help.h"

#include <string.h>

#include "clients/cli/ui/term.h"

enum {
    PAGE_COLUMNS = 100,
    LABEL_COLUMNS = 28,
    COMMAND_COLUMNS = 18,
    TERM_COLUMNS = 12,
};

static const char tagline[] = "save, load and manage the checkpoints in a ckptd registry";
static const char about_refs[] =
    "A checkpoint is written PROJECT/RUN@REF, where REF is a step, latest, best, a tag, or an "
    "id or its first seven digits or more. Where @REF is optional, the default is latest.";

/* Prints the text in a column that starts at `indent`, with the label to the left of its first line. */
static void print_wrapped(const char *label, size_t indent, const char *text)
{
    size_t room =
        max_u64(min_u64(term_is_live(stdout) ? term_columns(stdout) : PAGE_COLUMNS, PAGE_COLUMNS), 60) - indent;
    while (*text) {
        size_t length = strlen(text);
        const char *gap = length > room ? memrchr(text, ' ', room) : NULL;
        if (gap)
            length = (size_t)(gap - text);
        term_line(stdout, STYLE_PLAIN, "%-*s%.*s", (int)indent, label, (int)length, text);
        text += length + (gap != NULL);
        label = "";
    }
}

static void print_heading(const char *heading)
{
    (void)putchar('\n');
    term_line(stdout, STYLE_BOLD, "%s", heading);
}

static const char *option_label(struct arena *arena, const struct option_spec *option)
{
    return arena_printf(arena, "%s--%s%s%s", option->letter ? arena_printf(arena, "-%c, ", option->letter) : "",
                        option->name, option->value ? " " : "", option->value ? option->value : "");
}

static void print_options(struct arena *arena, const char *heading, const struct option_spec *options)
{
    if (options)
        print_heading(heading);
    for (const struct option_spec *option = options; option && option->name; option++)
        print_wrapped(arena_printf(arena, "%*s%s ", option->letter ? 2 : 6, "", option_label(arena, option)),
                      LABEL_COLUMNS, option->help);
}

static void print_described(struct arena *arena, const char *heading, const struct described *list, size_t indent)
{
    print_heading(heading);
    for (const struct described *item = list; item->name; item++)
        print_wrapped(arena_printf(arena, "  %s", item->name), indent, item->help);
}

void help_overview(const char *group)
{
    AUTO_ARENA struct arena *arena = arena_new();
    term_line(stdout, STYLE_PLAIN, "ckpt: %s", tagline);
    print_heading("USAGE");
    term_line(stdout, STYLE_PLAIN, "  ckpt COMMAND [ARGUMENTS] [OPTIONS]");
    print_heading("COMMANDS");
    for (const struct command *const *command = commands; *command; command++)
        if (!(*command)->hidden && (!group || text_starts((*command)->name, group)))
            print_wrapped(arena_printf(arena, "  %s ", (*command)->name), COMMAND_COLUMNS, (*command)->summary);
    if (group)
        return;
    (void)putchar('\n');
    print_wrapped("", 2, about_refs);
    print_options(arena, "OPTIONS", global_options);
    print_described(arena, "ENVIRONMENT", environment_variables, 19);
    print_described(arena, "EXIT STATUS", exit_statuses, 5);
}

static struct strings lines_of(struct arena *arena, const char *text)
{
    return strings_split(arena, text ? text : "", '\n');
}

static void print_paragraphs(struct arena *arena, const char *text)
{
    struct strings paragraphs = lines_of(arena, text);
    for (size_t i = 0; i < paragraphs.count; i++) {
        struct strings entry = strings_split(arena, paragraphs.items[i], '\t');
        bool goes_on_with_a_list = entry.count == 2 && i && strchr(paragraphs.items[i - 1], '\t');
        if (i && !goes_on_with_a_list)
            (void)putchar('\n');
        if (entry.count == 2)
            print_wrapped(arena_printf(arena, "  %s ", entry.items[0]), TERM_COLUMNS, entry.items[1]);
        else
            print_wrapped("", 2, paragraphs.items[i]);
    }
}

void help_command(const struct command *command)
{
    AUTO_ARENA struct arena *arena = arena_new();
    term_line(stdout, STYLE_PLAIN, "%s", command->summary);
    print_heading("USAGE");
    term_line(stdout, STYLE_PLAIN, "  ckpt %s %s%s[OPTIONS]", command->name, command->operands,
              *command->operands ? " " : "");
    if (command->details)
        (void)putchar('\n');
    print_paragraphs(arena, command->details);
    print_options(arena, "OPTIONS", command->options);
    if (!command->offline)
        print_options(arena, "COMMON OPTIONS", global_options);
    struct strings examples = lines_of(arena, command->examples);
    if (examples.count)
        print_heading("EXAMPLES");
    for (size_t i = 0; i < examples.count; i++)
        term_line(stdout, STYLE_PLAIN, "  %s", examples.items[i]);
    for (const struct described *topic = command->topics; topic && topic->name; topic++) {
        print_heading(topic->name);
        print_paragraphs(arena, topic->help);
    }
}

/* Writes the requests, then a line of text that roff will not take for one. */
static void roff(const char *requests, const char *text)
{
    (void)printf("%s\\&", requests);
    for (; *text; text++) {
        const char *special = strchr("-\\'`~", *text);
        static const char *const escapes[] = { "\\-", "\\e", "\\(aq", "\\(ga", "\\(ti" };
        if (special)
            (void)fputs(escapes[5 - strlen(special)], stdout);
        else
            (void)putchar(*text);
    }
    (void)putchar('\n');
}

static void roff_options(struct arena *arena, const struct option_spec *options)
{
    for (const struct option_spec *option = options; option && option->name; option++) {
        roff(".TP\n.B ", option_label(arena, option));
        roff("", option->help);
    }
}

static void roff_described(const char *heading, const struct described *list)
{
    roff(".SH ", heading);
    for (const struct described *item = list; item->name; item++) {
        roff(".TP\n.B ", item->name);
        roff("", item->help);
    }
}

static void roff_paragraphs(struct arena *arena, const char *text)
{
    struct strings paragraphs = lines_of(arena, text);
    for (size_t i = 0; i < paragraphs.count; i++) {
        struct strings entry = strings_split(arena, paragraphs.items[i], '\t');
        roff(entry.count == 2 ? ".TP\n.B " : ".PP\n", entry.items[0]);
        if (entry.count == 2)
            roff("", entry.items[1]);
    }
}

static void roff_command(struct arena *arena, const struct command *command)
{
    roff(".SS ", arena_printf(arena, "ckpt %s %s", command->name, command->operands));
    roff("", arena_printf(arena, "%s.", command->summary));
    roff_paragraphs(arena, command->details);
    roff_options(arena, command->options);
    struct strings examples = lines_of(arena, command->examples);
    for (size_t i = 0; i < examples.count; i++)
        roff(i ? "" : ".PP\n.RS 4\n.nf\n", examples.items[i]);
    if (examples.count)
        (void)puts(".fi\n.RE");
    for (const struct described *topic = command->topics; topic && topic->name; topic++) {
        roff(".PP\n.B ", topic->name);
        roff_paragraphs(arena, topic->help);
    }
}

void help_manual(void)
{
    AUTO_ARENA struct arena *arena = arena_new();
    (void)printf(".TH CKPT 1 \"\" \"ckptd %s\" \"User Commands\"\n.nh\n.ad l\n.SH NAME\nckpt \\- %s\n", ckptd_version,
                 tagline);
    roff(".SH SYNOPSIS\n.B ckpt\n", "COMMAND [ARGUMENTS] [OPTIONS]");
    roff(".SH DESCRIPTION\n", about_refs);
    (void)puts(".SH OPTIONS");
    roff_options(arena, global_options);
    (void)puts(".SH COMMANDS");
    for (const struct command *const *command = commands; *command; command++)
        if (!(*command)->hidden)
            roff_command(arena, *command);
    roff_described("ENVIRONMENT", environment_variables);
    roff_described("EXIT STATUS", exit_statuses);
}
