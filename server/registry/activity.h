/* Who is running: heartbeats, and the watch for jobs that are lost or have stalled. */
#pragma once

#include "server/registry/restart.h"

struct heartbeat {
    struct attempt attempt;
    struct supersession superseded;
};

/* `status` is NULL, "running", which revives an attempt that has ended, "finished" or "failed". Creates nothing. */
MUST_CHECK enum rc activity_heartbeat(struct call *call, struct run_name name, const char *attempt, const char *status,
                                      struct heartbeat *out, struct err *err);
/* Inside run_write, last in every log and save. `step` is the highest that it completed, or -1. */
MUST_CHECK enum rc activity_wrote(struct call *call, const struct run *run, const char *attempt, int64_t step,
                                  struct supersession *out, struct err *err);

/* A checkpoint's pk is 0 where there is none. */
struct run_status {
    struct run run;
    struct job job;
    struct checkpoint last_save;
    struct restart restart;
    struct checkpoint last_sound; /* only if what a restart would load is doubted */
};

MUST_CHECK enum rc activity_status(struct call *call, struct run_name name, struct run_status *out, struct err *err);

/* Reports the jobs that have been lost or have stalled since the last call, on any server. */
MUST_CHECK enum rc activity_watch(struct registry *registry, struct arena *arena, struct err *err);
/* For when heartbeats could not arrive: no job is lost, or has stalled, for the registry's own absence. */
MUST_CHECK enum rc activity_excuse(struct registry *registry, struct arena *arena, struct err *err);
/* `(*out)[i]` is how many runs have `activities[i]`. */
MUST_CHECK enum rc activity_count(struct registry *registry, struct arena *arena, const struct strings *activities,
                                  const int64_t **out, struct err *err);
