#include "server/events/wakeups.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/failpoint.h"
#include "common/log.h"
#include "common/stats.h"

enum {
    FIRST_RETRY_MS = 50,
    LONGEST_RETRY_MS = 2000,
};

STAT_GAUGE(listening, "ckptd_db_listening", "1 while the connection that hears of events and claims is up.");
STAT_COUNTER(wakeups_sent, "ckptd_wakeups_total", "Times that a waiter was told to look again.");

struct waiter {
    struct wakeups *owner;
    struct interest interest;
    int fd;
    TAILQ_ENTRY(waiter) link;
};

struct wakeups {
    struct db *db;
    pthread_t thread;
    int stop_fd;
    pthread_mutex_t lock;
    TAILQ_HEAD(, waiter) waiters; /* oldest first */
};

static bool names_agree(const char *wanted, const char *heard)
{
    return !wanted || !*heard || text_equal(wanted, heard);
}

static bool concerns(const struct interest *interest, const struct notice *notice)
{
    return interest->channel == notice->channel && names_agree(interest->project, notice->project) &&
           names_agree(interest->run, notice->run) &&
           (!interest->topics.count || !*notice->topic || strings_contain(&interest->topics, notice->topic)) &&
           (!interest->reader || !*notice->project || caller_may(interest->reader, SCOPE_READ, notice->project));
}

/* A NULL notice concerns everybody. */
static void wake(void *context, const struct notice *notice)
{
    struct wakeups *wakeups = context;
    pthread_mutex_lock(&wakeups->lock);
    for (struct waiter *waiter = TAILQ_FIRST(&wakeups->waiters); waiter; waiter = TAILQ_NEXT(waiter, link)) {
        if (notice && !concerns(&waiter->interest, notice))
            continue;
        waiter_wake(waiter);
        stat_add(&wakeups_sent, 1);
    }
    pthread_mutex_unlock(&wakeups->lock);
}

/* Sleeps until `fd` can be read or the time is up; either may be -1. False if it is time to stop. */
static bool rest(const struct wakeups *wakeups, int fd, int64_t duration_ms)
{
    struct pollfd watched[] = { { .fd = wakeups->stop_fd, .events = POLLIN }, { .fd = fd, .events = POLLIN } };
    return poll(watched, COUNT_OF(watched), (int)duration_ms) <= 0 || !watched[0].revents;
}

/* RC_OK once it is time to stop. TCP keepalives notice a server that has vanished. */
static enum rc relay(struct wakeups *wakeups, struct db_connection *listener, struct err *err)
{
    do {
        if (db_listener_read(listener, wake, wakeups, err))
            return err->code;
    } while (rest(wakeups, db_listener_fd(listener), -1));
    return RC_OK;
}

static void *keep_listening(void *argument)
{
    struct wakeups *wakeups = argument;
    for (unsigned failures = 0;;) {
        AUTO_ERR struct err err = { 0 };
        struct db_connection *listener = NULL;
        bool connected = failpoint("wakeups.before_listen", &err) == RC_OK &&
                         db_listener_open(wakeups->db, &listener, &err) == RC_OK;
        /* What committed while nobody listened went unheard. So for as long as this fails, waiters look at each try. */
        wake(wakeups, NULL);
        if (connected) {
            failures = 0;
            stat_set(&listening, 1);
            enum rc rc = relay(wakeups, listener, &err);
            stat_set(&listening, 0);
            db_listener_close(listener);
            if (rc == RC_OK)
                return NULL;
        }
        if (failures++ == 0)
            log_warn("not listening for events, and will try again: %s", err.message);
        if (!rest(wakeups, -1, clock_backoff_ms(failures, FIRST_RETRY_MS, LONGEST_RETRY_MS)))
            return NULL;
    }
}

static void wakeups_free(struct wakeups *wakeups)
{
    close(wakeups->stop_fd);
    pthread_mutex_destroy(&wakeups->lock);
    free(wakeups);
}

enum rc wakeups_start(struct db *db, struct wakeups **out, struct err *err)
{
    int stop_fd = eventfd(0, EFD_CLOEXEC);
    if (stop_fd < 0)
        return err_errno(err, "start listening for events");
    struct wakeups *wakeups = xcalloc(1, sizeof *wakeups);
    wakeups->db = db;
    wakeups->stop_fd = stop_fd;
    pthread_mutex_init(&wakeups->lock, NULL);
    TAILQ_INIT(&wakeups->waiters);
    int failure = pthread_create(&wakeups->thread, NULL, keep_listening, wakeups);
    if (failure) {
        wakeups_free(wakeups);
        return err_set(err, RC_INTERNAL, "cannot start listening for events: %s", strerror(failure));
    }
    *out = wakeups;
    return RC_OK;
}

void wakeups_stop(struct wakeups *wakeups)
{
    eventfd_write(wakeups->stop_fd, 1);
    pthread_join(wakeups->thread, NULL);
    wakeups_free(wakeups);
}

static void waiter_release(void *resource)
{
    struct waiter *waiter = resource;
    pthread_mutex_lock(&waiter->owner->lock);
    TAILQ_REMOVE(&waiter->owner->waiters, waiter, link);
    pthread_mutex_unlock(&waiter->owner->lock);
    close(waiter->fd);
}

enum rc waiter_new(struct wakeups *wakeups, struct arena *arena, const struct interest *interest, struct waiter **out,
                   struct err *err)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0)
        return err_set(err, RC_BUSY, "the server has no room for another waiter: %s", strerror(errno));
    struct waiter *waiter = ARENA_NEW(arena, struct waiter, 1);
    *waiter = (struct waiter){ .owner = wakeups, .interest = *interest, .fd = fd };
    pthread_mutex_lock(&wakeups->lock);
    TAILQ_INSERT_TAIL(&wakeups->waiters, waiter, link);
    pthread_mutex_unlock(&wakeups->lock);
    arena_defer(arena, waiter_release, waiter);
    *out = waiter;
    return RC_OK;
}

int waiter_fd(const struct waiter *waiter)
{
    return waiter->fd;
}

void waiter_reset(struct waiter *waiter)
{
    eventfd_t ignored = 0;
    eventfd_read(waiter->fd, &ignored);
}

void waiter_wake(struct waiter *waiter)
{
    eventfd_write(waiter->fd, 1);
}
