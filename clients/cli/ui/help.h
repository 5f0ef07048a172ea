/* What is written from the command table: help, and the manual page. */
#pragma once

#include "clients/cli/cli.h"

/* Lists the commands: all, or those of a group such as "token". */
void help_overview(const char *group);
void help_command(const struct command *command);
/* ckpt(1), in roff. */
void help_manual(void);
