#include "server/app/jobs.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

#include "common/clock.h"
#include "common/failpoint.h"
#include "common/log.h"
#include "common/stats.h"

STAT_COUNTER(job_runs, "ckptd_job_runs_total", "Runs of background jobs.");
STAT_COUNTER(job_failures, "ckptd_job_failures_total", "Runs of background jobs that failed.");

struct job {
    struct app *app;
    const char *name;
    int64_t first_ms;
    int64_t every_ms;
    job_fn *work;
    pthread_t thread;
};

struct jobs {
    struct job *items;
    size_t count;
    size_t running;
    pthread_mutex_t lock;
    pthread_cond_t stopped;
};

struct jobs *jobs_new(struct arena *arena)
{
    struct jobs *jobs = ARENA_NEW(arena, struct jobs, 1);
    pthread_mutex_init(&jobs->lock, NULL);
    pthread_cond_init(&jobs->stopped, NULL);
    return jobs;
}

void app_add_job(struct app *app, const char *name, int64_t first_ms, int64_t every_ms, job_fn *work)
{
    struct jobs *jobs = app->jobs;
    if (every_ms == 0)
        return;
    jobs->items = arena_grow(app->arena, jobs->items, jobs->count, sizeof *jobs->items);
    jobs->items[jobs->count++] =
        (struct job){ .app = app, .name = name, .first_ms = first_ms, .every_ms = every_ms, .work = work };
}

/* False once the server is stopping. */
static bool rest(struct app *app, int64_t duration_ms)
{
    struct jobs *jobs = app->jobs;
    struct timespec until = clock_deadline(duration_ms);
    pthread_mutex_lock(&jobs->lock);
    while (!app->stopping && pthread_cond_clockwait(&jobs->stopped, &jobs->lock, CLOCK_MONOTONIC, &until) != ETIMEDOUT)
        continue;
    pthread_mutex_unlock(&jobs->lock);
    return !app->stopping;
}

static void *run_job(void *argument)
{
    const struct job *job = argument;
    for (int64_t wait_ms = job->first_ms; rest(job->app, wait_ms); wait_ms = job->every_ms) {
        AUTO_ARENA struct arena *arena = arena_new();
        AUTO_ERR struct err err = { 0 };
        stat_add(&job_runs, 1);
        if ((failpoint("job.before_run", &err) || job->work(job->app, arena, &err)) && !job->app->stopping) {
            stat_add(&job_failures, 1);
            log_warn("the job '%s' failed and will run again: %s", job->name, err.message);
        }
    }
    return NULL;
}

enum rc jobs_start(struct jobs *jobs, struct err *err)
{
    for (; jobs->running < jobs->count; jobs->running++) {
        struct job *job = &jobs->items[jobs->running];
        int failure = pthread_create(&job->thread, NULL, run_job, job);
        if (failure)
            return err_set(err, RC_INTERNAL, "cannot start the job '%s': %s", job->name, strerror(failure));
    }
    return RC_OK;
}

void jobs_stop(struct jobs *jobs)
{
    pthread_mutex_lock(&jobs->lock);
    pthread_cond_broadcast(&jobs->stopped);
    pthread_mutex_unlock(&jobs->lock);
    while (jobs->running)
        pthread_join(jobs->items[--jobs->running].thread, NULL);
}
