/* What `ckpt help import` and `ckpt help watch` say of the rules here and in server/layouts/survey*.c. */
#pragma once

#include "clients/cli/cli.h"

extern const struct described import_topics[];
extern const struct described watch_topics[];
