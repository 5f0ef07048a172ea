/* What a command acts on: PROJECT, PROJECT/RUN or PROJECT/RUN@REF. */
#pragma once

#include "clients/cli/cli.h"

enum target_form {
    TARGET_PROJECT = 1,
    TARGET_RUN = 2,
    TARGET_REF = 4,
};

struct target {
    const char *project;
    const char *run;  /* NULL for a project */
    const char *ref;  /* NULL if none was given */
    const char *name; /* without the ref */
    const char *path; /* the run's route, or the project's */
};

/* `forms` is the set of target_form that the command takes. */
MUST_CHECK enum rc target_parse(const struct cli *cli, const char *text, unsigned forms, struct target *out,
                                struct err *err);
/* Makes it another run of the same project. */
MUST_CHECK enum rc target_set_run(struct arena *arena, struct target *target, const char *run, struct err *err);
/* The route of a checkpoint, followed by `rest`. */
const char *target_checkpoint_path(struct arena *arena, const struct target *target, const char *ref, const char *rest);
/* Calls the route of the target's checkpoint, or of its run if it has no ref. The ref may be the start of an id. */
MUST_CHECK enum rc target_call(const struct cli *cli, const struct target *target, const char *method, const char *rest,
                               const json_t *body, json_t **out, struct err *err);
/* The checkpoint that the ref names, or `latest`; heeds --by and --mode. Its id is checked to be an id. */
MUST_CHECK enum rc target_resolve(const struct cli *cli, const struct target *target, json_t **out, struct err *err);
/* "tinylm/baseline@1000 (9f2c41d0)" */
const char *checkpoint_label(struct arena *arena, const json_t *checkpoint);

/* For the option lists of commands that call target_resolve. */
#define OPTION_BY                                                                                                      \
    {                                                                                                                  \
        "by", 0, "METRIC", "With @best: rank by this metric, not the run's own"                                        \
    }
#define OPTION_MODE                                                                                                    \
    {                                                                                                                  \
        "mode", 0, "min|max", "With @best: whether the lowest or the highest value wins"                               \
    }
