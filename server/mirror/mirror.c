/* Starting and stopping the mirror, and its threads. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/clock.h"
#include "common/log.h"
#include "server/mirror/mirror.intern.h"

enum {
    MAX_THREADS = 512
};

struct worker {
    struct mirror *mirror;
    void (*work)(void *);
    void *argument;
};

void condition_wait_ms(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t duration_ms)
{
    struct timespec until = clock_deadline(duration_ms);
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until);
}

struct mirror *mirror_new(const struct mirror_config *config, struct db *db, struct blobs *blobs)
{
    struct mirror *mirror = xcalloc(1, sizeof *mirror);
    mirror->config = *config;
    mirror->db = db;
    mirror->blobs = blobs;
    mirror->usage = json_object();
    pthread_mutex_init(&mirror->lock, NULL);
    pthread_mutex_init(&mirror->flush_lock, NULL);
    pthread_cond_init(&mirror->changed, NULL);
    return mirror;
}

const struct mirror_config *mirror_config(const struct mirror *mirror)
{
    return &mirror->config;
}

struct mirror_call mirror_call(struct mirror *mirror, struct arena *arena, const struct caller *caller,
                               const char *name)
{
    return (struct mirror_call){ .mirror = mirror, .sql = db_sql(mirror->db, arena), .caller = caller, .name = name };
}

void mirror_interrupt(struct mirror *mirror)
{
    pthread_mutex_lock(&mirror->lock);
    mirror->stopping = true;
    pthread_cond_broadcast(&mirror->changed);
    pthread_mutex_unlock(&mirror->lock);
}

void mirror_free(struct mirror *mirror)
{
    mirror_interrupt(mirror);
    pthread_mutex_lock(&mirror->lock);
    while (mirror->threads > 0)
        pthread_cond_wait(&mirror->changed, &mirror->lock);
    pthread_mutex_unlock(&mirror->lock);
    if (mirror->has_ended_thread)
        pthread_join(mirror->ended_thread, NULL);

    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    struct sql sql = db_sql(mirror->db, arena);
    if (mirror_flush_usage(mirror, &sql, &err))
        log_warn("the mirror's last counters were not saved: %s", err.message);
    json_decref(mirror->usage);
    pthread_cond_destroy(&mirror->changed);
    pthread_mutex_destroy(&mirror->lock);
    pthread_mutex_destroy(&mirror->flush_lock);
    free(mirror);
}

/* Each thread joins the one that ended before it, so joining the last waits for the destructors of them all. */
static void *run_worker(void *argument)
{
    AUTO_FREE struct worker *worker = argument;
    struct mirror *mirror = worker->mirror;
    worker->work(worker->argument);

    pthread_mutex_lock(&mirror->lock);
    bool has_previous = mirror->has_ended_thread;
    pthread_t previous = mirror->ended_thread;
    mirror->has_ended_thread = true;
    mirror->ended_thread = pthread_self();
    mirror->threads--;
    pthread_cond_broadcast(&mirror->changed);
    pthread_mutex_unlock(&mirror->lock);
    if (has_previous)
        pthread_join(previous, NULL);
    return NULL;
}

enum rc mirror_spawn(struct mirror *mirror, void (*work)(void *), void *argument, struct err *err)
{
    if (mirror->stopping || mirror->threads >= MAX_THREADS) {
        err_set(err, RC_BUSY, "%s",
                mirror->stopping ? "the server is stopping" : "too many requests to upstream are under way");
        return err_hint(err, "Try again in a moment.");
    }
    struct worker *worker = xmalloc(sizeof *worker);
    *worker = (struct worker){ mirror, work, argument };
    pthread_t thread;
    int problem = pthread_create(&thread, NULL, run_worker, worker);
    if (problem != 0) {
        free(worker);
        return err_set(err, RC_BUSY, "cannot start a thread: %s", strerror(problem));
    }
    mirror->threads++;
    return RC_OK;
}

bool mirror_sleep(struct mirror *mirror, int64_t duration_ms)
{
    int64_t until_ms = clock_monotonic_ms() + duration_ms;
    pthread_mutex_lock(&mirror->lock);
    for (int64_t left_ms = duration_ms; left_ms > 0 && !mirror->stopping; left_ms = until_ms - clock_monotonic_ms())
        condition_wait_ms(&mirror->changed, &mirror->lock, left_ms);
    pthread_mutex_unlock(&mirror->lock);
    return !mirror->stopping;
}
