/* An importer's place among the run's jobs: it says when its saves join a job that is running, and under `watch` it
 * sends the heartbeats of the attempt that they go to. */
#pragma once

#include "clients/cli/import/heartbeat.h"

struct presence {
    struct arena *arena;
    const struct api *api;
    const struct target *target;
    struct heartbeats *heartbeats; /* NULL for an import */
    const char *attempt;           /* the last that its saves went to, or NULL */
    bool has_announced;
};

/* The job whose heartbeats the run is getting. */
struct running_job {
    const char *attempt; /* NULL: there is none */
    bool opened;         /* so it is not one that a watcher began */
};

MUST_CHECK enum rc presence_find_job(const struct presence *presence, struct running_job *out, struct err *err);
/* Before a save that names no attempt. It speaks once. */
MUST_CHECK enum rc presence_announce(struct presence *presence, struct err *err);
/* Its saves go to this attempt. A watcher then sends the heartbeats, unless a job has opened it and sends its own. */
MUST_CHECK enum rc presence_enter(struct presence *presence, const char *attempt, struct err *err);
/* The job has gone back, so its earlier attempt is over. */
void presence_leave(struct presence *presence);
