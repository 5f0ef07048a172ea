/* The trash, for the commands that show it besides `ckpt purge`. */
#pragma once

#include "clients/cli/target.h"

/* Lists that of the target's run or project, or all of it if the target has no project. */
MUST_CHECK enum rc trash_show(const struct cli *cli, const struct target *target, struct err *err);
/* For the reply to a delete: a notice that says when the bytes will be freed. */
void trash_tell_expiry(const struct cli *cli, const struct target *target, const json_t *reply);
