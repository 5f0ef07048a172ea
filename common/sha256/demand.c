#include "common/sha256/demand.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/files.h"

enum {
    PERIOD_MS = 100
};

size_t demand_count_streams(void)
{
    static int64_t current;
    static size_t now;
    static size_t before;
    static _Thread_local int64_t counted_in = -1;
    int64_t period = clock_monotonic_ms() / PERIOD_MS;
    if (period != current) {
        before = period == current + 1 ? now : 0;
        now = 0;
        current = period;
    }
    if (counted_in != period) {
        counted_in = period;
        now++;
    }
    return max_u64(now, before);
}

static _Thread_local struct {
    int64_t next_ms;
    uint64_t running_ns;
    uint64_t queueing_ns;
    bool short_of_a_core;
} measured;

static void measure(void)
{
    AUTO_ERR struct err err = { 0 };
    AUTO_BUF struct buf text = { 0 };
    if (file_load("/proc/thread-self/schedstat", 128, &text, &err))
        return;
    char *rest;
    uint64_t running_ns = strtoull(buf_text(&text), &rest, 10);
    uint64_t queueing_ns = strtoull(rest, NULL, 10);
    measured.short_of_a_core = queueing_ns - measured.queueing_ns > running_ns - measured.running_ns;
    measured.running_ns = running_ns;
    measured.queueing_ns = queueing_ns;
}

bool demand_exceeds_cores(void)
{
    int64_t now_ms = clock_monotonic_ms();
    if (now_ms >= measured.next_ms) {
        measured.next_ms = now_ms + PERIOD_MS / 2;
        measure();
    }
    return measured.short_of_a_core;
}

void demand_has_eased(void)
{
    measured.short_of_a_core = false;
}
