#include "server/http/clients.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <time.h>

#include "common/clock.h"
#include "common/lines.h"
#include "common/stats.h"

enum {
    PATROL_EVERY_MS = 250,
    /* While the server is full, a connection may idle this long, or less if there is hardly room for another, ... */
    CROWDED_IDLE_MS = 5000,
    PACKED_IDLE_MS = 1000,
    /* ... and a request must move PROGRESS_BYTES within this part of the stall timeout. */
    CROWDED_STALL_DIVISOR = 10,
    PROGRESS_BYTES = 32 * 1024,
    /* The slots that a run gets while three quarters of them are taken. */
    CROWD_SHARE = 32,
};

STAT_GAUGE(open_gauge, "ckptd_http_connections", "Open connections.");
STAT_GAUGE(active_gauge, "ckptd_http_requests_in_flight",
           "Requests being served, apart from those on routes that wait.");
STAT_GAUGE(queued_gauge, "ckptd_http_requests_queued", "Requests that wait behind others of their run or project.");
STAT_COUNTER(evictions, "ckptd_http_evictions_total", "Connections closed for being idle or too slow.");

enum slot {
    SLOT_NONE, /* between requests */
    SLOT_ORDINARY,
    SLOT_WAITER,
    SLOT_QUEUED, /* counted as a waiter until its turn comes */
};

struct client {
    struct clients *owner;
    int fd;
    char *target;
    size_t uncredited_bytes;
    int64_t work_began_ms;
    struct line *line;

    atomic_bool working;
    _Atomic int64_t waiting_since_ms; /* the last progress, or the end of the last request */

    /* Under the owner's lock. */
    enum slot slot;
    int64_t request_began_ms;
    bool pauses;
    bool evicted;
    TAILQ_ENTRY(client) link;
};

struct clients {
    const struct http_config *config;
    struct lines *crowds;
    pthread_t watchdog;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool closing;
    size_t open;
    size_t active;  /* in ordinary slots */
    size_t waiters; /* in waiters' slots */
    size_t queued;  /* among those */
    TAILQ_HEAD(, client) all;
};

static bool overstayed(const struct clients *clients, const struct client *client, int64_t now_ms)
{
    const struct http_config *config = clients->config;
    if (client->working)
        return false;
    int64_t waited_ms = now_ms - client->waiting_since_ms;
    if (client->slot != SLOT_NONE) {
        bool full = client->slot == SLOT_WAITER ? clients->waiters >= config->max_waiters
                                                : clients->active + clients->queued >= config->max_connections;
        return full && waited_ms > config->stall_timeout_ms / CROWDED_STALL_DIVISOR;
    }
    return waited_ms > config->idle_timeout_ms ||
           (clients->open - clients->waiters > config->max_connections && waited_ms > CROWDED_IDLE_MS) ||
           (clients->open > config->max_connections + config->max_waiters && waited_ms > PACKED_IDLE_MS);
}

static void patrol(struct clients *clients)
{
    int64_t now_ms = clock_monotonic_ms();
    for (struct client *client = TAILQ_FIRST(&clients->all); client; client = TAILQ_NEXT(client, link)) {
        if (client->evicted || !overstayed(clients, client, now_ms))
            continue;
        client->evicted = true;
        shutdown(client->fd, SHUT_RDWR);
        stat_add(&evictions, 1);
    }
}

static void *watch(void *argument)
{
    struct clients *clients = argument;
    pthread_mutex_lock(&clients->lock);
    while (!clients->closing) {
        patrol(clients);
        struct timespec until = clock_deadline(PATROL_EVERY_MS);
        pthread_cond_clockwait(&clients->wake, &clients->lock, CLOCK_MONOTONIC, &until);
    }
    pthread_mutex_unlock(&clients->lock);
    return NULL;
}

struct clients *clients_new(const struct http_config *config)
{
    struct clients *clients = xcalloc(1, sizeof *clients);
    clients->config = config;
    clients->crowds = lines_new(CROWD_SHARE, config->max_connections * 3 / 4);
    pthread_mutex_init(&clients->lock, NULL);
    pthread_cond_init(&clients->wake, NULL);
    TAILQ_INIT(&clients->all);
    if (pthread_create(&clients->watchdog, NULL, watch, clients) != 0)
        abort();
    return clients;
}

void clients_free(struct clients *clients)
{
    pthread_mutex_lock(&clients->lock);
    clients->closing = true;
    pthread_cond_signal(&clients->wake);
    pthread_mutex_unlock(&clients->lock);
    pthread_join(clients->watchdog, NULL);
    pthread_cond_destroy(&clients->wake);
    pthread_mutex_destroy(&clients->lock);
    lines_free(clients->crowds);
    free(clients);
}

void clients_drain(struct clients *clients)
{
    lines_close(clients->crowds);
}

bool clients_are_crowded(struct clients *clients)
{
    pthread_mutex_lock(&clients->lock);
    bool crowded = clients->open - (clients->waiters - clients->queued) > clients->config->max_connections;
    pthread_mutex_unlock(&clients->lock);
    return crowded;
}

size_t clients_active(struct clients *clients)
{
    pthread_mutex_lock(&clients->lock);
    size_t active = clients->active + clients->waiters;
    pthread_mutex_unlock(&clients->lock);
    return active;
}

bool clients_have_request_from(struct clients *clients, int64_t began_by_ms)
{
    pthread_mutex_lock(&clients->lock);
    const struct client *client = TAILQ_FIRST(&clients->all);
    while (client && (client->slot != SLOT_ORDINARY || client->pauses || client->request_began_ms > began_by_ms))
        client = TAILQ_NEXT(client, link);
    pthread_mutex_unlock(&clients->lock);
    return client != NULL;
}

struct client *client_add(struct clients *clients, int fd)
{
    struct client *client = xcalloc(1, sizeof *client);
    client->owner = clients;
    client->fd = fd;
    client->waiting_since_ms = clock_monotonic_ms();
    pthread_mutex_lock(&clients->lock);
    TAILQ_INSERT_TAIL(&clients->all, client, link);
    stat_set(&open_gauge, (int64_t)++clients->open);
    pthread_mutex_unlock(&clients->lock);
    return client;
}

void client_remove(struct client *client)
{
    struct clients *clients = client->owner;
    pthread_mutex_lock(&clients->lock);
    TAILQ_REMOVE(&clients->all, client, link);
    stat_set(&open_gauge, (int64_t)--clients->open);
    pthread_mutex_unlock(&clients->lock);
    free(client->target);
    free(client);
}

int client_fd(const struct client *client)
{
    return client->fd;
}

void client_set_target(struct client *client, const char *target)
{
    free(client->target);
    client->target = xstrdup(target);
}

const char *client_target(const struct client *client)
{
    return client->target;
}

static bool set_queued(struct client *client, bool queued)
{
    struct clients *clients = client->owner;
    pthread_mutex_lock(&clients->lock);
    bool has_room = !queued || clients->waiters < clients->config->max_waiters;
    if (has_room) {
        client->slot = queued ? SLOT_QUEUED : SLOT_NONE;
        clients->waiters = queued ? clients->waiters + 1 : clients->waiters - 1;
        clients->queued = queued ? clients->queued + 1 : clients->queued - 1;
        stat_set(&queued_gauge, (int64_t)clients->queued);
    }
    pthread_mutex_unlock(&clients->lock);
    return has_room;
}

static bool wait_for_turn(struct client *client, const char *crowd)
{
    struct clients *clients = client->owner;
    client->line = lines_enter(clients->crowds, crowd, 0);
    if (!client->line && set_queued(client, true)) {
        client->line = lines_enter(clients->crowds, crowd, clients->config->stall_timeout_ms);
        set_queued(client, false);
    }
    return client->line != NULL;
}

bool client_begin_request(struct client *client, const struct route *route, const char *crowd)
{
    struct clients *clients = client->owner;
    if (crowd && !route->waits && !route->when_busy && !wait_for_turn(client, crowd))
        return false;
    pthread_mutex_lock(&clients->lock);
    client->request_began_ms = clock_monotonic_ms();
    client->pauses = false;
    if (route->waits && clients->waiters < clients->config->max_waiters) {
        client->slot = SLOT_WAITER;
        clients->waiters++;
    } else if (route->when_busy || clients->active < clients->config->max_connections) {
        client->slot = SLOT_ORDINARY;
        stat_set(&active_gauge, (int64_t)++clients->active);
    }
    pthread_mutex_unlock(&clients->lock);
    return client->slot != SLOT_NONE;
}

bool client_may_wait(const struct client *client)
{
    return client->slot == SLOT_WAITER;
}

void client_note_pause(struct client *client)
{
    pthread_mutex_lock(&client->owner->lock);
    client->pauses = true;
    pthread_mutex_unlock(&client->owner->lock);
}

void client_end_request(struct client *client)
{
    struct clients *clients = client->owner;
    pthread_mutex_lock(&clients->lock);
    if (client->slot == SLOT_ORDINARY)
        stat_set(&active_gauge, (int64_t)--clients->active);
    else if (client->slot == SLOT_WAITER)
        clients->waiters--;
    client->slot = SLOT_NONE;
    client->waiting_since_ms = clock_monotonic_ms();
    pthread_mutex_unlock(&clients->lock);
    line_leave(TAKE(client->line));
}

void client_work_begins(struct client *client)
{
    client->work_began_ms = clock_monotonic_ms();
    client->working = true;
}

void client_work_ends(struct client *client, size_t moved_bytes)
{
    int64_t now_ms = clock_monotonic_ms();
    client->uncredited_bytes += min_u64(moved_bytes, PROGRESS_BYTES);
    if (client->uncredited_bytes >= PROGRESS_BYTES) {
        client->uncredited_bytes = 0;
        client->waiting_since_ms = now_ms;
    } else {
        client->waiting_since_ms += now_ms - client->work_began_ms;
    }
    client->working = false;
}
