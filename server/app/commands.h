/* Finding the command that was typed, and describing the commands. */
#pragma once

#include "server/app/app.h"

/* Takes the command's name off the front of `words`. Flags with no command before them mean `serve`. */
MUST_CHECK enum rc command_find(struct arena *arena, struct strings *words, const struct command **out,
                                struct err *err);
bool command_needs(const struct command *command, const struct feature *feature);
/* Parses the flags of the command and of its features, and checks the number of arguments. */
MUST_CHECK enum rc command_parse(struct arena *arena, const struct command *command, const struct strings *words,
                                 struct strings *out_arguments, struct err *err);

/* With `overview`, lists every command first. */
void command_print_help(const struct command *command, bool overview, FILE *out);
