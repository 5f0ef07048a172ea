#include "server/app/signals.h"

#include <signal.h>

static sigset_t stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signals;
}

void signals_prepare(bool serving)
{
    /* Both become ordinary errors of the write that caused them. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (!serving)
        return;
    sigset_t signals = stop_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

bool signals_wait_for_stop(int64_t timeout_ms)
{
    sigset_t signals = stop_signals();
    const struct timespec timeout = { .tv_sec = timeout_ms / 1000, .tv_nsec = timeout_ms % 1000 * 1000 * 1000 };
    return sigtimedwait(&signals, NULL, &timeout) > 0;
}
