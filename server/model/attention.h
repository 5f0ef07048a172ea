/* The runs that need a person, as plain structs. */
#pragma once

#include "server/model/registry.h"

/* One reason why a run does. */
struct trouble {
    int64_t run_id;
    struct run_name name;
    const char *code;
    int64_t at_us; /* when it began. It stays while the same fault lasts, so it also tells a new one from the old */
    int64_t step;  /* or -1 */
    /* diverged: "loss", "nan" or "doubt". doubted: the doubt's code. refused: the error's. Else NULL */
    const char *cause;
    const char *metric; /* with the cause "loss" */
    int64_t count;      /* damaged: how many checkpoints */
};

struct troubles {
    struct trouble *items;
    size_t count;
};

struct troubled_run {
    int64_t id;
    int64_t at_us;           /* of its newest trouble */
    struct troubles reasons; /* newest first; never empty */
};
