/* Sends a run's logs to its curves: those beside the saves, and the history inside a save.
 *
 * A log is sent whole, and again whenever it has changed. One that is refused is reported, and is no error: only an
 * outage is. A checkpoint records the signatures of the logs that were sent before it, so a second import sends none.
 */
#pragma once

#include "clients/cli/import/survey.h"

struct logs {
    const struct scout *scout;
    const struct target *target;
    json_t *sent; /* for each log, what it was when it was last sent, and how that went */
    json_t *told; /* the set of notices that were printed */
    /* The first step to send. Once the job is seen to have started again, the points up to the run's newest checkpoint
     * may be about other weights. */
    int64_t from;
};

struct log_delivery {
    const char *attempt; /* NULL: the run's newest */
    enum unit unit;
    int64_t newest_step; /* of the run's checkpoints */
    const json_t *had;   /* the set of signatures that the run's checkpoints record */
    bool growing;        /* the job may be in the middle of a line */
};

void logs_start(struct logs *logs, struct arena *arena, const struct scout *scout, const struct target *target);
/* A new attempt gets every log anew. */
void logs_start_over(struct logs *logs);
MUST_CHECK enum rc logs_send(struct logs *logs, const struct survey *survey, const struct log_delivery *delivery,
                             struct err *err);
/* Sends the points of a save's own history from step `from` on. */
MUST_CHECK enum rc logs_send_history(struct logs *logs, const struct candidate *candidate, const char *attempt,
                                     int64_t from, struct err *err);
/* [{"name", "result", "points", "note"}, …] for the survey's logs. `unsent` is the result of one that was not sent. */
json_t *logs_describe(const struct logs *logs, struct arena *arena, const struct survey *survey, const char *unsent);
/* The signatures of the logs that the run has, or NULL if there are none. The caller owns the list. */
json_t *logs_signatures(const struct logs *logs);
/* False if this text has been told before. */
bool logs_is_news(struct logs *logs, const char *text);
