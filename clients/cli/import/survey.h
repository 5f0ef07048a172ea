/* Finds what may be checkpoints in a training job's save folder, from names and small state files alone. */
#pragma once

#include "clients/cli/transfer/local.h"
#include "common/json.h"

/* A folder, a file, or the loose files that name one step (model_step_5.pt with optim_step_5.pt). */
struct candidate {
    const char *name;   /* in the save folder */
    const char *source; /* the name without ".prev": what the job wrote it as */
    bool is_folder;
    bool crash;
    bool alias;         /* named for a role (best, last, .prev), so likely a copy of another */
    int64_t step;       /* -1 until known */
    bool step_is_named; /* known without looking inside a tensor file */
    int64_t numbered;   /* a number in the name that may be an epoch: the step if there is no other. Or -1 */
    struct local_files files;
    const char *unreadable; /* why the files could not be listed, or NULL */
    const char *signature;  /* changes when any file's name, size or time does */
    int64_t first_written_ns;
    int64_t last_written_ns;
};

/* Those with a named step come first, by step; originals come before likely copies. */
struct survey {
    struct candidate *items;
    size_t count;
    struct strings ignored;
    const char *latest_hint; /* what a `latest` file says, or NULL */
};

MUST_CHECK enum rc survey_folder(struct arena *arena, const char *folder, struct survey *out, struct err *err);
/* The step that a file's or folder's name or state file gives, or -1. */
int64_t survey_named_step(struct arena *arena, const char *place, bool is_folder);
bool survey_is_tensor_file(const char *name);
bool survey_is_temporary(const char *name);
/* A small JSON file, or NULL if it is absent or malformed. */
json_t *survey_read_json(struct arena *arena, const char *place);
