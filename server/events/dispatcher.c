#include "server/events/dispatcher.h"

#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/random.h"
#include "server/db/webhooks.h"
#include "server/events/courier.h"
#include "server/events/outbox.h"

enum {
    HOLDER_DIGITS = 16,
    FIRST_RETRY_MS = 200,
    LONGEST_RETRY_MS = 5000,
};

struct errand {
    struct dispatcher *dispatcher;
    char *webhook_id;
    char *holder;
    pthread_t thread;
    atomic_bool finished;
    struct errand *next;
};

struct dispatcher {
    struct arena *arena;
    const struct webhook_service *service;
    struct waiter *for_events;
    struct waiter *for_webhooks; /* also woken by a courier that ends, and to stop */
    pthread_t thread;
    atomic_bool stopping;
    struct errand *errands; /* only its own thread touches the list */
};

static void *run_errand(void *argument)
{
    struct errand *errand = argument;
    struct dispatcher *dispatcher = errand->dispatcher;
    courier_run(dispatcher->service, errand->webhook_id, errand->holder, &dispatcher->stopping);
    errand->finished = true;
    waiter_wake(dispatcher->for_webhooks);
    return NULL;
}

static void errand_free(struct errand *errand)
{
    free(errand->webhook_id);
    free(errand->holder);
    free(errand);
}

static void start_errand(struct dispatcher *dispatcher, const char *webhook_id, const char *holder)
{
    struct errand *errand = xcalloc(1, sizeof *errand);
    errand->dispatcher = dispatcher;
    errand->webhook_id = xstrdup(webhook_id);
    errand->holder = xstrdup(holder);
    errand->next = dispatcher->errands;
    int failure = pthread_create(&errand->thread, NULL, run_errand, errand);
    if (!failure) {
        dispatcher->errands = errand;
        return;
    }
    log_warn("the deliveries of webhook %s are put off: %s", webhook_id, strerror(failure));
    errand_free(errand);
}

static void join_errands(struct dispatcher *dispatcher, bool even_running)
{
    for (struct errand **link = &dispatcher->errands; *link;) {
        struct errand *errand = *link;
        if (!errand->finished && !even_running) {
            link = &errand->next;
            continue;
        }
        *link = errand->next;
        pthread_join(errand->thread, NULL);
        errand_free(errand);
    }
}

struct rest {
    int64_t duration_ms; /* 0: until it is woken */
    bool heeds_events;
};

static enum rc dispatch(struct dispatcher *dispatcher, struct rest *out, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = db_sql(dispatcher->service->db, arena);
    enum outbox_state state = OUTBOX_UNUSED;
    if (outbox_fill(&sql, &state, err))
        return err->code;
    *out = (struct rest){ .heeds_events = state != OUTBOX_UNUSED };
    if (state == OUTBOX_UNUSED)
        return RC_OK;

    /* A new name each time, so that a courier whose hold ran out cannot take its successor's for its own. */
    char holder[HOLDER_DIGITS + 1];
    struct strings held;
    if (db_webhooks_hold(&sql, random_hex(holder, HOLDER_DIGITS), COURIER_HOLD_MS, &held, err))
        return err->code;
    for (size_t i = 0; i < held.count; i++)
        start_errand(dispatcher, held.items[i], holder);
    if (state == OUTBOX_BEHIND)
        waiter_wake(dispatcher->for_events);
    return db_webhooks_next_due(&sql, &out->duration_ms, err);
}

static void take_rest(const struct dispatcher *dispatcher, struct rest rest)
{
    struct pollfd watched[] = {
        { .fd = waiter_fd(dispatcher->for_webhooks), .events = POLLIN },
        { .fd = rest.heeds_events ? waiter_fd(dispatcher->for_events) : -1, .events = POLLIN },
    };
    poll(watched, COUNT_OF(watched), rest.duration_ms ? (int)min_u64((uint64_t)rest.duration_ms, INT_MAX) : -1);
    waiter_reset(dispatcher->for_webhooks);
    waiter_reset(dispatcher->for_events);
}

static void *keep_dispatching(void *argument)
{
    struct dispatcher *dispatcher = argument;
    for (unsigned failures = 0; !dispatcher->stopping;) {
        AUTO_ERR struct err err = { 0 };
        struct rest rest = { 0 };
        join_errands(dispatcher, false);
        if (dispatch(dispatcher, &rest, &err) == RC_OK) {
            failures = 0;
        } else {
            if (failures++ == 0)
                log_warn("cannot look for webhook deliveries, and will try again: %s", err.message);
            rest = (struct rest){ .duration_ms = clock_backoff_ms(failures, FIRST_RETRY_MS, LONGEST_RETRY_MS) };
        }
        take_rest(dispatcher, rest);
    }
    join_errands(dispatcher, true);
    return NULL;
}

enum rc dispatcher_start(const struct webhook_service *service, struct wakeups *wakeups, struct dispatcher **out,
                         struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct dispatcher *dispatcher = ARENA_NEW(arena, struct dispatcher, 1);
    dispatcher->service = service;
    if (waiter_new(wakeups, arena, &(struct interest){ .channel = CHANNEL_EVENTS }, &dispatcher->for_events, err) ||
        waiter_new(wakeups, arena, &(struct interest){ .channel = CHANNEL_WEBHOOKS }, &dispatcher->for_webhooks, err))
        return err->code;
    int failure = pthread_create(&dispatcher->thread, NULL, keep_dispatching, dispatcher);
    if (failure)
        return err_set(err, RC_INTERNAL, "cannot start making webhook deliveries: %s", strerror(failure));
    dispatcher->arena = TAKE(arena);
    *out = dispatcher;
    return RC_OK;
}

void dispatcher_stop(struct dispatcher *dispatcher)
{
    dispatcher->stopping = true;
    waiter_wake(dispatcher->for_webhooks);
    pthread_join(dispatcher->thread, NULL);
    arena_free(dispatcher->arena);
}
