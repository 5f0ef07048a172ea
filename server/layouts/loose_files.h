/* Which of the files that lie loose in one folder are parts of one save. Only for this folder. */
#pragma once

#include "server/layouts/finds.h"

struct loose_file {
    const char *name;   /* what the save is called if this is its first file */
    const char *folder; /* where it lies */
    struct save_name read;
    struct save_part part;
    const char *key; /* equal for the parts of one save */
};

/* Sets each file's key, and corrects its `read` where the names beside it say more than its own. */
void loose_files_group(struct arena *arena, struct loose_file *files, size_t count);
/* The seed, fold or trial that a name gives, such as "seed1", or NULL. */
const char *name_of_trial(struct arena *arena, const char *name);
