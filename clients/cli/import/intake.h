/* Takes a save folder in: has it surveyed, and gives each of its runs that is to be imported an importer.
 *
 * Runs are never merged. Without --each-run, one is imported: the folder's own, or the only one below it. */
#pragma once

#include "clients/cli/import/importer.h"

struct intake {
    struct cli *cli;
    struct target target;
    struct scout scout;
    bool each_run;
    struct importer **importers;
    size_t count;
};

/* One look at the folder. The arena of the look owns it. */
struct view {
    struct pass *passes; /* one for each run that is imported */
    size_t count;
    struct strings other_runs; /* the folders of those that are not */
    json_t *answer;            /* the server's survey */
};

/* Reads the operands DIR and PROJECT/RUN and the options. The intake must not be moved afterwards. */
MUST_CHECK enum rc intake_start(struct intake *intake, struct cli *cli, struct err *err);
/* Fails now as a later look would, if the server is too old or refuses the token, even while the folder is absent. */
MUST_CHECK enum rc intake_check_server(const struct intake *intake, struct err *err);
/* RC_NOT_FOUND if the folder is absent. If it has several runs and none is its own, the view has no pass. */
MUST_CHECK enum rc intake_look(struct intake *intake, struct arena *arena, struct view *out, struct err *err);
/* The refusal of a view that has no pass. */
enum rc intake_refuse(const struct intake *intake, const struct view *view, struct err *err);
/* "a, b and 7 more" */
const char *show_some(struct arena *arena, const struct strings *names);
/* Adds to what the command says last of all. */
void intake_say_last(const struct intake *intake, const char *name, const char *why);
