#include "server/app/signals.h"

#include <signal.h>

static void (*on_hangup)(void);

static sigset_t awaited_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    if (on_hangup)
        sigaddset(&signals, SIGHUP);
    return signals;
}

static void block_awaited_signals(void)
{
    sigset_t signals = awaited_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

void signals_prepare(bool serving)
{
    /* Both become ordinary errors of the write that caused them. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (serving)
        block_awaited_signals();
}

void signals_on_hangup(void (*action)(void))
{
    on_hangup = action;
    block_awaited_signals();
}

bool signals_wait_for_stop(int64_t timeout_ms)
{
    sigset_t signals = awaited_signals();
    const struct timespec timeout = { .tv_sec = timeout_ms / 1000, .tv_nsec = timeout_ms % 1000 * 1000 * 1000 };
    int number = sigtimedwait(&signals, NULL, &timeout);
    if (number == SIGHUP)
        on_hangup();
    return number == SIGINT || number == SIGTERM;
}
