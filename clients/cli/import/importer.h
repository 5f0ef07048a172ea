/* Turns the candidates of one run into checkpoints, one at a time. `import` and `watch` differ only in which they
 * offer, and when. */
#pragma once

#include "clients/cli/import/decide.h"
#include "clients/cli/import/logs.h"
#include "clients/cli/import/presence.h"
#include "clients/cli/import/writers.h"
#include "clients/cli/transfer/batch.h"

struct importer {
    const struct scout *scout;
    const char *home; /* the run's folder in the survey */
    struct target target;
    struct uploader uploader;
    struct ledger ledger;
    struct numbering numbering;
    struct logs logs;
    struct presence presence;
    const char *attempt;     /* NULL: the run's newest */
    int64_t history_sent_to; /* a step */
    json_t *adopted_best;    /* the rule that it gave the run, or NULL */
    bool has_taken;          /* the run has one of the folder's saves */
    bool job_is_running;
    bool dry_run;
    bool replace;
    bool force;
};

/* One look at a run's saves. */
struct pass {
    struct arena *arena;
    struct importer *importer;
    struct survey survey;
    struct writers *writers; /* made on first use */
    bool sought_best;
};

/* For the option lists of both commands. */
#define OPTIONS_OF_IMPORTER                                                                                            \
    { "each-run", 0, NULL, "Import each run in DIR (version, trial, seed) as its own, named RUN-NAME" },               \
        { "attempt", 0, "NAME", "Save into this attempt, not the run's newest" },                                      \
        { "ranks", 0, "N", "A folder needs the files of N ranks, whatever its neighbours have" },                      \
        { "force", 'f', NULL, "Also take what looks torn; the server still refuses what is provably broken" },         \
        OPTION_JOBS

/* Reads the options, then the run that `name` is. The importer must not be moved afterwards. */
MUST_CHECK enum rc importer_start(struct importer *importer, const struct cli *cli, const struct scout *scout,
                                  const char *name, struct err *err);
/* Makes it a watcher's. If the run's last save is of an earlier watcher, its attempt is running again. May be repeated.
 */
MUST_CHECK enum rc importer_send_heartbeats(struct importer *importer, struct heartbeats *heartbeats, struct err *err);
/* Whether the run has checkpoints, and none of them is of the attempt that the user named. */
bool importer_has_new_attempt(const struct importer *importer);
struct pass importer_pass(struct importer *importer, struct arena *arena, const json_t *surveyed_run);
/* Offers one candidate. A fault of the candidate is a verdict; an error is the server's, or the network's. */
MUST_CHECK enum rc importer_take(struct pass *pass, struct candidate *candidate, bool live, struct decision *out,
                                 struct err *err);
/* Sends the logs that have changed since the last save, once the run has one. */
MUST_CHECK enum rc importer_send_logs(struct pass *pass, struct err *err);
