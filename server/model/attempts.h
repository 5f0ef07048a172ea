/* Attempts and their heartbeats as plain structs. */
#pragma once

#include "common/json.h"

struct attempt {
    int64_t id; /* 0: there is none. A later attempt of a run has a higher one */
    const char *name;
    bool declared; /* opened by PUT */
    const char *resume_ref;
    const char *resume_id;
    int64_t resume_attempt_id;
    int64_t resume_step; /* -1 for a fresh start */
    bool saved;          /* it has completed a checkpoint */
    bool leads;          /* one of those is neither an extra nor a visitor's */
    bool took_over;
    bool weights_only;
    bool rewind;        /* its `from` went back, or took back what was abandoned */
    bool gave_back;     /* it only looked, while the attempt before it went on */
    int64_t beside_id;  /* the opened attempt that was running when this one last wrote from the side; or 0 */
    const char *ended;  /* "finished", "failed" or NULL */
    int64_t first_step; /* of its points and scores; -1 if it has none */
    int64_t opened_us;
};

struct attempts {
    struct attempt *items;
    size_t count;
};

/* What an attempt was opened with, where that is more than the rules need. Each may be NULL. */
struct attempt_start {
    json_t *init; /* a link (links.h) */
    json_t *context;
};

/* It is a side process, and no start of the job. The SQL spelling is in server/db/standing.h. */
static inline bool attempt_is_side(const struct attempt *attempt)
{
    return !attempt->declared && !attempt->leads && (attempt->saved || attempt->beside_id);
}

/* For each attempt of a run, the last step up to which its checkpoints are not abandoned; -1 if all are. */
struct reaches {
    int64_t *attempt_ids;
    int64_t *last_steps;
    size_t count;
};

/* What a launcher says about one start of its job. */
struct launch {
    const char *job; /* NULL: nothing */
    const int64_t *restarts;
    size_t restart_count;
};

/* An attempt that has sent a heartbeat. */
struct job {
    int64_t attempt_id; /* 0: there is none */
    const char *attempt;
    const char *ended;
    const char *activity; /* "running", "stalled", "lost" or "ended" */
    int64_t beat_us;
    int64_t step; /* the highest that it has logged or saved, or -1 */
    int64_t stepped_us;
};

/* One whose heartbeats go on. */
struct live_job {
    struct job job;
    bool declared;
    bool has_worked;       /* it has logged or saved */
    bool is_earlier_start; /* an earlier attempt of the launch that was asked about */
    double lost_in_s;
};

struct live_jobs {
    struct live_job *items;
    size_t count;
};

/* Whether a newer attempt has taken over from the one that is writing. */
struct supersession {
    const char *by; /* NULL: none has */
    bool for_good;  /* that one has saved, or was opened with `from` or as a takeover */
};
