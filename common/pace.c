#include "common/pace.h"

#include "common/clock.h"

enum {
    MAX_PAUSE_MS = 100
};

enum rc pace_spend(struct pace *pace, size_t bytes, struct err *err)
{
    int64_t due_us = 0;
    if (pace->bytes_per_s > 0) {
        int64_t earliest_us = clock_monotonic_us() - (int64_t)MAX_PAUSE_MS * 1000;
        int64_t before_us = pace->due_us;
        do
            due_us =
                (before_us < earliest_us ? earliest_us : before_us) + (int64_t)(bytes * 1000000 / pace->bytes_per_s);
        while (!atomic_compare_exchange_weak(&pace->due_us, &before_us, due_us));
    }
    while (!*pace->interrupted) {
        int64_t early_ms = (due_us - clock_monotonic_us()) / 1000;
        if (early_ms <= 0)
            return RC_OK;
        clock_sleep_ms(early_ms < MAX_PAUSE_MS ? early_ms : MAX_PAUSE_MS);
    }
    return err_set(err, RC_BUSY, "the server is stopping");
}
