/* Finds PostgreSQL's programs: in `only_dir` if that is given, else in the distributions' versioned folders and on
 * PATH. */
#pragma once

#include "common/arena.h"
#include "common/err.h"

/* The folder that holds postgres and initdb of version `major`, or of the newest one if that is 0. */
MUST_CHECK enum rc cluster_find_programs(struct arena *arena, const char *only_dir, int major, const char **out_dir,
                                         struct err *err);

struct client_program {
    const char *path; /* NULL: there is none */
    int major;
};

/* The oldest `name` of version `major` or later, since what a later one writes may not suit that server. Failing that,
 * the newest. */
struct client_program cluster_find_client(struct arena *arena, const char *only_dir, const char *name, int major);
