/* What a checkpoint's state allows. Refs, lists, claims and retention all go by the rules here.
 *
 * A rule is a list of conditions that must all hold. Each is spelt twice: in C, of the checkpoint `c` and its run's
 * `settings`; and in SQL, of the row `checkpoints c` (server/db/standing.h). To add a state, add a row to the rule that
 * it bears on. tests/registry/test_standing.py holds the two spellings to the same answer. */
#pragma once

#include "server/model/registry.h"

/* clang-format off */

/* It is part of the run as the run now stands. */
#define IS_CURRENT(ROW)                                                                                                \
    ROW(c->state == STATE_COMPLETE,                    "c.state = 'complete'")                                         \
    ROW(c->placed,                                     "c.placed")                                                     \
    ROW(!c->extra,                                     "c.kind <> 'extra'")                                            \
    ROW(!c->abandoned,                                 "NOT c.abandoned")

/* A job can go on from it. */
#define IS_HEALTHY(ROW)                                                                                                \
    ROW(!c->nan || json_is_true(settings->allow_nan),  "NOT c.nan OR " RUN_ALLOWS_NAN)                                 \
    ROW(!c->damaged,                                   "NOT " CHECKPOINT_IS_DAMAGED)

/* A contender must also be healthy to be chosen. A ref that passes over one that is not reports it as skipped. */

/* `latest` is the last of these, by attempt and then by step. */
#define CONTENDS_FOR_LATEST(ROW)                                                                                       \
    IS_CURRENT(ROW)                                                                                                    \
    ROW(!c->slim,                                      "c.slimming IS NULL")                                           \
    ROW(!c->passed_over,                               "NOT " CHECKPOINT_IS_PASSED_OVER)

/* `best` is the one of these with the best finite value. Only these fill a slot of keep.last, keep.best or keep.every. */
#define CONTENDS_FOR_BEST(ROW)                                                                                         \
    IS_CURRENT(ROW)                                                                                                    \
    ROW(!c->crash,                                     "c.kind = 'regular'")

/* These are handed to eval workers. */
#define CONTENDS_FOR_CLAIMS(ROW)                                                                                       \
    IS_CURRENT(ROW)

/* clang-format on */

/* A checkpoint has diverged if a metric with such a name is not finite. C and PostgreSQL read both alike, in any case.
 */
#define LOSS_NAMES "(^|[^a-z])loss(_step|_epoch|/.*)?$"
#define NOT_LOSS_NAMES "best|lowest|min_"

struct standing {
    bool current;
    bool healthy;
    bool may_be_latest; /* a healthy contender */
    bool may_be_best;
    enum doubt_level doubt; /* one that may be best, and has none, is sound */
};

struct standing checkpoint_standing(const struct checkpoint *c, const struct run_settings *settings);
/* "regular", "crash" or "extra". */
const char *checkpoint_kind(const struct checkpoint *checkpoint);
/* "ok", "nan" or "damaged", whatever its run allows. */
const char *checkpoint_health(const struct checkpoint *checkpoint);
bool metric_is_loss(const char *name);
/* The name of a loss of its own that is not finite, or NULL. It may have been logged long after the save. */
const char *checkpoint_bad_loss(const struct checkpoint *checkpoint);
/* [{"code", "message"}], usually empty. The caller owns it. */
json_t *checkpoint_doubts(const struct checkpoint *checkpoint);
