/* Turns the candidates of a survey into checkpoints, one at a time. `import` and `watch` differ only in which they
 * offer, and when. */
#pragma once

#include "clients/cli/import/decide.h"
#include "clients/cli/import/writers.h"
#include "clients/cli/transfer/batch.h"

struct importer {
    const struct cli *cli;
    const char *folder;
    struct target target;
    struct uploader uploader;
    struct ledger ledger;
    const char *attempt; /* NULL: the run's newest */
    int64_t ranks;
    int64_t history_sent_to; /* a step */
    bool dry_run;
    bool replace;
    bool force;
};

/* One look at the folder. */
struct pass {
    struct arena *arena;
    struct survey survey;
    const char **torn;       /* for each candidate, why, or NULL; made on first use */
    struct writers *writers; /* likewise */
};

/* For the option lists of both commands. */
#define OPTIONS_OF_IMPORTER                                                                                            \
    { "attempt", 0, "NAME", "Save into this attempt, not the run's newest" },                                          \
        { "ranks", 0, "N", "A folder needs the files of N ranks, whatever its neighbours have" },                      \
        { "force", 'f', NULL, "Also take what looks torn; the server still refuses what is provably broken" },         \
        OPTION_JOBS

/* Reads the operands DIR and PROJECT/RUN and the options, then the run. The importer must not be moved afterwards. */
MUST_CHECK enum rc importer_start(struct importer *importer, const struct cli *cli, struct err *err);
/* Offers one candidate. A fault of the candidate is a verdict; an error is the server's, or the network's. */
MUST_CHECK enum rc importer_take(struct importer *importer, struct pass *pass, size_t index, bool live,
                                 struct decision *out, struct err *err);
/* {"name", "step", "kind", "files", "size", "result", "note"}, in the arena. */
json_t *importer_describe(const struct importer *importer, struct arena *arena, const struct candidate *candidate,
                          const struct decision *decision);
