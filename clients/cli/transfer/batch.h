/* Runs one task per item on a few threads, under one progress bar. */
#pragma once

#include "clients/cli/ui/progress.h"
#include "common/arena.h"
#include "common/err.h"

enum {
    JOBS_DEFAULT = 4,
    JOBS_MOST = 64,
};

#define OPTION_JOBS                                                                                                    \
    {                                                                                                                  \
        "jobs", 'j', "N", "Work on N files at once (default 4)"                                                        \
    }

struct task {
    void *context;
    size_t index;
    struct arena *arena; /* freed when the task ends */
    struct progress_part part;
};

struct batch {
    const char *label;
    uint64_t total_bytes;
    size_t count;
    int64_t jobs;
    enum rc (*work)(struct task *task, struct err *err);
    void *context;
    uint64_t moved_bytes; /* the result: see struct progress */
};

/* After a failure no new task starts, and the first failure is returned once the running ones end. */
MUST_CHECK enum rc batch_run(struct batch *batch, struct err *err);
