/* Retention as a pure function: from a run's complete checkpoints and a policy to the reasons why each stays.
 * One that gets no reason goes to the trash. */
#pragma once

#include "common/text.h"
#include "server/model/standing.h"

enum {
    AWAITING_SCORE_COUNT = 10
};

struct keep_schedule {
    int64_t steps; /* matches the multiples of this */
    int64_t last;  /* how many of them stay; 0: all */
};

/* A count of 0 means that the rule is not used. */
struct keep_policy {
    bool everything;
    int64_t last;
    int64_t best;
    int64_t crash;
    int64_t full;
    const struct keep_schedule *every;
    size_t every_count;
    bool off_schedule;
    struct strings unscored;
};

/* Name, wire name, explanation. */
#define KEEP_REASONS(X)                                                                                                \
    X(KEEP_EVERYTHING, "no_policy", "the run keeps everything")                                                        \
    X(KEEP_LATEST, "latest", "it is latest")                                                                           \
    X(KEEP_BEST, "best", "it is best")                                                                                 \
    X(KEEP_LAST_REGULAR, "last_regular", "it is the last regular save before a crash")                                 \
    X(KEEP_LAST_SOUND, "last_sound", "it is the last that is free of doubt")                                           \
    X(KEEP_BEST_SOUND, "best_sound", "it is the best that is free of doubt")                                           \
    X(KEEP_LEAST_DOUBTED, "least_doubted", "none is free of doubt, and it is doubted the least")                       \
    X(KEEP_AWAITING_SCORE, "awaiting_score", "no checkpoint has the metric of keep.best yet")                          \
    X(KEEP_JOB_BEST, "job_best", "the job calls it its best, and the run has no rule of its own")                      \
    X(KEEP_RESUME, "resume", "the newest attempt resumes from it and has not saved yet")                               \
    X(KEEP_INIT, "init", "an attempt of another run starts from it and has not saved yet")                             \
    X(KEEP_EXTRA, "extra", "it is an extra, which stays until it is deleted")                                          \
    X(KEEP_VISITOR, "visitor", "it is the last that a visitor saved")                                                  \
    X(KEEP_TAGGED, "tagged", "it is tagged")                                                                           \
    X(KEEP_BRANCH, "branch", "it is the head of a branch")                                                             \
    X(KEEP_LEASED, "leased", "an eval worker holds it")                                                                \
    X(KEEP_DAMAGED, "damaged", "it is damaged, and may yet be healed")                                                 \
    X(KEEP_RESTORED, "restored", "it was restored from the trash")                                                     \
    X(KEEP_PROMOTED, "promoted", "it was promoted here, and is exempt from retention")                                 \
    X(KEEP_AHEAD, "ahead", "it is at a higher step than latest")                                                       \
    X(KEEP_RULE_LAST, "keep.last", "it is one of the last")                                                            \
    X(KEEP_RULE_BEST, "keep.best", "it is one of the best")                                                            \
    X(KEEP_RULE_CRASH, "keep.crash", "it is one of the last crash saves")                                              \
    X(KEEP_RULE_EVERY, "keep.every", "its step is on a schedule")                                                      \
    X(KEEP_RULE_OFF_SCHEDULE, "keep.off_schedule", "its step is on no schedule")                                       \
    X(KEEP_RULE_UNSCORED, "keep.unscored", "it waits for a score")                                                     \
    X(KEEP_RULE_FULL, "keep.full", "it is one of the last that stay whole")

#define KEEP_REASON_ENTRY(name, wire, text) name,
enum keep_reason {
    KEEP_REASONS(KEEP_REASON_ENTRY) KEEP_REASON_COUNT
};

/* Sets of reasons. */
enum {
    FOR_A_DOUBT = 1U << KEEP_LAST_SOUND | 1U << KEEP_BEST_SOUND | 1U << KEEP_LEAST_DOUBTED,
    FOR_WANT_OF_EVIDENCE = FOR_A_DOUBT | 1U << KEEP_AWAITING_SCORE,
    /* keep.full slims what stays for these alone. */
    FOR_ITS_WEIGHTS = 1U << KEEP_EVERYTHING | 1U << KEEP_RULE_LAST | 1U << KEEP_RULE_BEST | 1U << KEEP_RULE_EVERY |
                      1U << KEEP_RULE_OFF_SCHEDULE,
    /* Not even a person may slim what stays for one of these. */
    NEEDED_WHOLE = 1U << KEEP_LATEST | 1U << KEEP_LAST_REGULAR | 1U << KEEP_LAST_SOUND | 1U << KEEP_LEAST_DOUBTED |
                   1U << KEEP_RESUME | 1U << KEEP_INIT | 1U << KEEP_LEASED | 1U << KEEP_DAMAGED,
};

#define WHY_HELD_WHOLE "too few of the later checkpoints are free of doubt"

struct retention_item {
    int64_t step;
    double value; /* of the metric that `best` goes by; NaN if it has none */
    struct standing standing;
    bool crash;
    bool extra;
    bool visitor; /* `latest` passes over it */
    bool damaged;
    bool tagged;
    bool branched;
    bool leased;
    bool restored;
    bool promoted;
    bool resume;
    bool init;
    bool job_best;
    bool slim;
    bool replaced;
    const char *slim_refusal; /* why it could not be slimmed, if that was tried */
    bool unscored;            /* lacks a metric of the policy's `unscored` */
    unsigned reasons;         /* the result: bit N for keep_reason N */
    bool to_slim;             /* the result too: keep.full wants it slim */
    bool held_whole;          /* ... or would, if more of the later ones were free of doubt */
    bool bounds_full;         /* it is the earliest that stays for keep.full, and there are enough of those */
};

/* `items` are in the order (attempt, step). `highest`: a higher value is better. */
void retention_decide(const struct keep_policy *policy, bool highest, struct retention_item *items, size_t count);

const char *keep_reason_name(enum keep_reason reason);
const char *keep_reason_text(enum keep_reason reason);
