/* What a run holds and has held. It is read from the server, so an import needs no state on this host.
 *
 * An imported checkpoint says where it came from under `meta.imported`: `source` (the name on disk), `signature` (see
 * survey.h), `content` (a digest of its files' digests), `written_ns`, `counts` (what its step counts), `number` (in
 * its name, if that is no step), `epoch_shift` and `logs` (see logs.h). Steps that have left the trash too are known
 * from the run's events. Extras, and visitors of other attempts than the named one, are not the job's and are left out.
 */
#pragma once

#include "clients/cli/import/survey.h"
#include "clients/cli/target.h"

struct entry {
    int64_t step;
    const char *id; /* NULL for one that a dry run would save */
    const char *attempt;
    bool trashed;
    bool crash;
    const char *source; /* this and the rest are NULL or 0 if it was saved by other means */
    const char *signature;
    const char *content;
    int64_t written_ns;
    enum unit unit;
    int64_t number; /* -1 if it has none */
    int64_t epoch_shift;
    json_t *doubts;
};

struct ledger {
    struct arena *arena;
    const char *attempt;   /* the one that the user named, or NULL */
    struct entry *entries; /* at one step, a later entry counts before an earlier */
    size_t count;
    json_t *ever_saved; /* a set of steps */
    struct entry tip;   /* `latest`; its step is -1 if there is none */
    json_t *earlier;    /* the last two imported saves, as a survey takes them */
    json_t *job_best;   /* what was found in `latest` when the ledger was loaded, or NULL */
    json_t *logs;       /* the set of signatures of the logs that were sent */
    bool has_best;
    bool has_config;
    bool had_heartbeats;
};

/* Refuses a versioned run at once. The server would only at the first save, which may be hours and gigabytes later. */
MUST_CHECK enum rc ledger_check_run(const struct target *target, const json_t *run, struct err *err);
MUST_CHECK enum rc ledger_load(struct ledger *ledger, const struct api *api, const struct target *target,
                               struct err *err);
/* Records a checkpoint as the server returned it. */
void ledger_add(struct ledger *ledger, const json_t *checkpoint, bool opened_attempt);

/* Its `meta.found`, or NULL. */
json_t *ledger_found(const json_t *checkpoint);

/* Fetches the checkpoint that the member `key` of this one names, such as "slimmed_from", whose files are those that
 * the job saved. Gives this one if it names none, or one that is gone. */
MUST_CHECK enum rc ledger_follow(const struct api *api, struct arena *arena, const struct target *target,
                                 json_t *checkpoint, const char *key, json_t **out, struct err *err);

/* An entry stays valid until the next ledger_add. */
const struct entry *ledger_at_step(const struct ledger *ledger, int64_t step);
/* The entry with the candidate's signature, or with `content` if that is given. A named step must agree. */
const struct entry *ledger_same(const struct ledger *ledger, const struct candidate *candidate, const char *content);
bool ledger_ever_saved(const struct ledger *ledger, int64_t step);

/* For hashed files. One file's name plays no part, so best.pt equals the step_10.pt that it is a copy of. */
const char *ledger_content(struct arena *arena, const struct local_files *files);
/* A manifest's `meta` for a hashed candidate. The caller owns it. */
json_t *ledger_meta(struct arena *arena, const struct candidate *candidate);
