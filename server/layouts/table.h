/* How each framework lays out a save. Everything that the server knows about one by name is in its row; the manual's
 * table of frameworks is made from the rows. Texts that name files are lists of patterns (pattern.h), and may be NULL.
 *
 * To add a framework, add a row to table.c, and an entry to ROWS in tests/layouts/test_layout_table.py with a whole
 * save and the ways to tear it. Then run `make docs`. Read the framework's source for what it writes last and what its
 * options leave out: a missing file is proof only if no option can leave it out, since refusing a good checkpoint is
 * the worse mistake. If the framework can be installed from conda-forge, add a job to tests/frameworks/jobs/ too. */
#pragma once

#include "server/layouts/pattern.h"

/* What jobs that train several networks call each one's file. */
#define NETWORK_WORDS "g d netg netd gen disc generator discriminator actor critic encoder decoder policy"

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

/* How a save folder looks from outside, beyond the names of its saves. */
struct folder_rule {
    const char *timed_saves; /* saves that are named after the time, and so have only an order */
    bool saves_alone;        /* two files with the same number are two saves, and not parts of one */
    const char *pieces;      /* files that belong to the save `pieces_of`, if that is beside them */
    const char *pieces_of;
    const char *marker;        /* beside a save while it is unfinished; {stem} is its name without .ckpt */
    const char *remains;       /* all that is left of a save that the job has pruned */
    const char *final;         /* shows that the finished model lies in the folder itself */
    const char *final_folders; /* shows that the folders beside it are parts of that model */
    const char *rank_folders;  /* each holds one rank's part of every save */
    const char *model_parts;   /* numbered like ranks, but there is not one for each process */
    const char *latest;        /* names the newest save */
    const char *job_folders;   /* a folder that has one of these is a job's, whatever it is named */
    const char *not_a_save;    /* in a numbered folder that is something else, if no tensors lie at its top */
};

/* The logs that a job leaves beside its saves. */
struct log_rule {
    const char *by_epoch; /* text logs whose epochs are known to be `ahead` of those in the saves' names */
    const char *columns;  /* such a log has one of these; NULL if its name is enough */
    const char *events;   /* event files whose steps are such epochs */
    int ahead;
    const char *by_save;  /* logs whose rows name the save that they belong to */
    const char *save_key; /* the member of a row that does */
    const char *in_save;  /* a file in each save that holds the log up to its step */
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
    struct folder_rule folder;
    struct log_rule logs;
};

/* An earlier row decides a file's role before a later one. The last row applies to every checkpoint. */
extern const struct layout layout_table[];
extern const size_t layout_count;

/* "weights", "optimizer", … */
const char *file_role_name(enum file_role role);
