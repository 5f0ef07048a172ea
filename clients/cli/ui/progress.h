/* One progress bar for a batch of parallel transfers. It is drawn only on a terminal; a batch log gets nothing. */
#pragma once

#include <pthread.h>

#include "common/base.h"

struct progress {
    pthread_mutex_t lock;
    const char *label;
    uint64_t total_bytes; /* 0: unknown */
    uint64_t done_bytes;
    uint64_t moved_bytes; /* what was really read or sent: the rate leaves out what was skipped */
    bool shown;
    int64_t drawn_ms;
    uint64_t drawn_moved_bytes;
    double bytes_per_s;
};

/* One file's share of the bar. It belongs to one thread. */
struct progress_part {
    struct progress *progress;
    uint64_t done_bytes;
};

void progress_start(struct progress *progress, const char *label, uint64_t total_bytes);
/* The file has come this far by moving bytes. */
void progress_advance(struct progress_part *part, uint64_t done_bytes);
/* The file is this far, forwards or backwards, without moving any. */
void progress_jump(struct progress_part *part, uint64_t done_bytes);
void progress_finish(struct progress *progress);
