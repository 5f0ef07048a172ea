/* Which files some process on this host has open for writing. Writers on other hosts, and other users'
 * processes, cannot be seen. */
#pragma once

#include "clients/cli/transfer/local.h"

struct writers;

/* Looks once, at the files below `folder`. */
struct writers *writers_find(struct arena *arena, const char *folder);
/* One of the files that is being written, or NULL. */
const struct local_file *writers_hold(const struct writers *writers, const struct local_files *files);
