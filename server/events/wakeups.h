/* Waking the threads that wait for something to commit, on this server or another.
 *
 * Make a waiter, look in the database, sleep until its descriptor can be read, reset it, and look again. In that order
 * nothing is missed. A wake-up is only a reason to look: all waiters get one when notices may have been lost. */
#pragma once

#include "common/caller.h"
#include "server/db/listener.h"

struct wakeups;
struct waiter;

/* Starts the thread that listens. If the database is away, it keeps trying. */
MUST_CHECK enum rc wakeups_start(struct db *db, struct wakeups **out, struct err *err);
/* After the last waiter has gone. */
void wakeups_stop(struct wakeups *wakeups);

/* What it points to must stay unchanged for as long as the waiter lasts. */
struct interest {
    enum channel channel;
    const char *project;         /* NULL: any */
    const char *run;             /* NULL: any */
    struct strings topics;       /* empty: any */
    const struct caller *reader; /* only the projects that it may read; NULL: any */
};

/* The waiter lasts as long as the arena. */
MUST_CHECK enum rc waiter_new(struct wakeups *wakeups, struct arena *arena, const struct interest *interest,
                              struct waiter **out, struct err *err);
int waiter_fd(const struct waiter *waiter);
void waiter_reset(struct waiter *waiter);
/* From any thread. */
void waiter_wake(struct waiter *waiter);
