/* One run of the server's survey (scout.h), with the files that its saves have on this host. */
#pragma once

#include "clients/cli/import/scout.h"
#include "clients/cli/transfer/upload.h"

/* What a number counts. A run's checkpoints all count one thing. */
enum unit {
    UNIT_NONE,
    UNIT_STEP,
    UNIT_EPOCH,
    UNIT_COUNTER, /* saves */
    UNIT_NUMBER,  /* probably steps */
    UNIT_TIME,    /* only in names: such saves are counted in order */
};

/* A folder, a file, or the loose files that name one step (model_step_5.pt with optim_step_5.pt). */
struct candidate {
    const char *name;       /* its path in the save folder */
    const char *source;     /* the last name in that, without ".prev": what the job wrote it as */
    const json_t *surveyed; /* as the server described it */
    bool is_folder;
    bool crash;
    bool alias;       /* named for a role (best, last, .prev), so likely a copy of another */
    const char *torn; /* why its names, or its neighbours', show that it is not whole; or NULL */
    enum unit named_unit;
    int64_t number;      /* in its name, or -1 */
    int64_t step;        /* -1 until known */
    enum unit unit;      /* of `step` */
    bool step_is_named;  /* its name has a number, and `step` is known */
    int64_t epoch_shift; /* how far the epochs in the run's names are ahead of those inside its files */
    struct local_files files;
    const char *unreadable;   /* why the files could not be listed, or NULL */
    const char *signature;    /* changes when any file's name, size or time does */
    int64_t first_written_ns; /* of the files with tensors */
    int64_t last_written_ns;
};

/* Those with a number come first, in its order; originals come before likely copies. */
struct survey {
    const json_t *surveyed;
    struct candidate *items;
    size_t count;
    struct strings vanished; /* names that lead to no file, such as broken links */
};

struct survey survey_gather(struct arena *arena, const struct scout *scout, const json_t *surveyed_run);
/* The file that a member of the server's description names, such as "probe", or NULL. */
struct local_file *candidate_file(const struct candidate *candidate, const char *member);
/* Whether a path in the checkpoint is known to hold no tensors. */
bool candidate_has_beside(const struct candidate *candidate, const char *path);

const char *unit_name(enum unit unit); /* NULL for UNIT_NONE */
enum unit unit_from_name(const char *name);

/* Sets `step` if the name of one save gives it, or the file in it that records its progress does. */
MUST_CHECK enum rc survey_step_of(struct uploader *uploader, struct arena *arena, const char *name, bool is_folder,
                                  struct local_files *files, int64_t *step, struct err *err);
