/* How each framework lays out a save. Everything that the server knows about one by name is in its row; the manual's
 * table of frameworks is made from the rows. Texts that name files are lists of patterns (pattern.h), and may be NULL.
 */
#pragma once

#include "server/layouts/pattern.h"

enum file_role {
    ROLE_WEIGHTS,
    ROLE_OPTIMIZER,
    ROLE_SCHEDULER,
    ROLE_RNG,
    ROLE_LOADER,
    ROLE_PROGRESS, /* the step, and the trainer's other counters */
    ROLE_COUNT,
    ROLE_NONE = ROLE_COUNT,
};

/* What follows from a file that is not there. */
enum absence {
    ABSENCE_DOUBTS,
    ABSENCE_PROVES, /* the framework cannot load the save, or never leaves a finished one like that */
    ABSENCE_IS_FINE,
};

enum {
    FIRST_IS_0_OR_1 = -1
};

/* Files of which each rank writes one. */
struct rank_rule {
    const char *files;      /* with {rank}, and with {world} if the name gives the number of ranks */
    const char *count_keys; /* the keys that give that number inside a file, the most trusted first (formats/facts.h) */
    enum absence absence;
    int first; /* the number of the first rank */
};

/* A file that a finished save has whenever it has certain others, which are written before it. */
struct finish_rule {
    const char *with;
    const char *and_with;      /* beside it; NULL if `with` is enough */
    const char *with_key;      /* a key at the top of the `with` file; NULL for any */
    const char *unless_import; /* a name that the `with` file imports only when other code wrote it */
    const char *needs;         /* beside it; any one will do. The slots of `with` are filled in */
    const char *needs_key;     /* a member of that JSON file, which is null until the save has finished */
    enum absence absence;
};

enum {
    LAYOUT_MAX_RULES = 3
};

struct layout {
    const char *name;
    bool run_in_tests;    /* the tests make its saves with the real framework */
    const char *saves;    /* the name of a save, which is a file or a folder. {n} counts saves, not steps */
    const char *step_in;  /* in words, where the step is besides the name */
    const char *score_in; /* in words */
    const char *sign;     /* the row applies to a checkpoint that has one of these files */
    const char *roles[ROLE_COUNT];
    struct rank_rule ranks[LAYOUT_MAX_RULES];
    struct finish_rule finish[LAYOUT_MAX_RULES];
    const char *unfinished; /* files or folders that exist only while it is saving */
};

/* An earlier row decides a file's role before a later one. The last row applies to every checkpoint. */
extern const struct layout layout_table[];
extern const size_t layout_count;

/* "weights", "optimizer", … */
const char *file_role_name(enum file_role role);
