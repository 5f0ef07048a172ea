#include "common/sha256/lanes.h"

#include <pthread.h>
#include <sys/queue.h>

#include "common/clock.h"
#include "common/sha256/plan.h"
#include "common/stats.h"

enum {
    /* What a worker hashes before it looks at the queue again, over all lanes. */
    TURN_BLOCKS = 2048,
    /* Streams are counted as the threads that came within one period. */
    PERIOD_MS = 100,
};

STAT_COUNTER(lane_bytes, "ckptd_sha256_lane_bytes_total", "Bytes hashed in SIMD lanes beside other streams.");

/* On its caller's stack. Until it is done it is either queued or in one worker's hands. */
struct job {
    struct sha256_lane *lane;
    size_t blocks_left;
    pthread_cond_t wake;
    STAILQ_ENTRY(job) link;
};

static struct {
    pthread_mutex_t lock;
    STAILQ_HEAD(, job) queue;
    size_t queued;
    size_t working;

    int64_t period;
    size_t streams_now;
    size_t streams_before;
} shared = { .lock = PTHREAD_MUTEX_INITIALIZER, .queue = STAILQ_HEAD_INITIALIZER(shared.queue) };

static size_t count_streams(void)
{
    static _Thread_local int64_t counted_in = -1;
    int64_t period = clock_monotonic_ms() / PERIOD_MS;
    if (period != shared.period) {
        shared.streams_before = period == shared.period + 1 ? shared.streams_now : 0;
        shared.streams_now = 0;
        shared.period = period;
    }
    if (counted_in != period) {
        counted_in = period;
        shared.streams_now++;
    }
    return max_u64(shared.streams_now, shared.streams_before);
}

/* Few workers make the jobs queue up and so fill lanes. There must be enough of them to outdo OpenSSL on every core;
 * one more is only worth its core if it finds all its lanes filled. */
static bool worker_wanted(const struct sha256_plan *plan)
{
    size_t width = plan->kernel->width;
    if (shared.queued == 0 || shared.working >= plan->cores)
        return false;
    return shared.working * width < max_u64(plan->least_streams, 1) || shared.queued >= width;
}

static void enqueue(struct job *job)
{
    STAILQ_INSERT_TAIL(&shared.queue, job, link);
    shared.queued++;
}

static struct job *dequeue(void)
{
    struct job *job = STAILQ_FIRST(&shared.queue);
    STAILQ_REMOVE_HEAD(&shared.queue, link);
    shared.queued--;
    return job;
}

/* Called with the lock, which it gives up meanwhile. Unfinished jobs go to the back, so a long one starves none. */
static void work_one_turn(const struct sha256_plan *plan)
{
    const struct sha256_kernel *kernel = shared.queued >= plan->least_lanes ? plan->kernel : &sha256_openssl;
    struct job *jobs[SHA256_MAX_LANES];
    struct sha256_lane *lanes[SHA256_MAX_LANES];
    size_t count = min_u64(shared.queued, kernel->width);
    size_t blocks = TURN_BLOCKS / kernel->width;
    for (size_t i = 0; i < count; i++) {
        jobs[i] = dequeue();
        lanes[i] = jobs[i]->lane;
        blocks = min_u64(blocks, jobs[i]->blocks_left);
    }

    shared.working++;
    pthread_mutex_unlock(&shared.lock);
    sha256_kernel_run(kernel, lanes, count, blocks);
    if (kernel != &sha256_openssl)
        stat_add(&lane_bytes, (int64_t)(count * blocks * SHA256_BLOCK_BYTES));
    pthread_mutex_lock(&shared.lock);
    shared.working--;

    for (size_t i = 0; i < count; i++) {
        jobs[i]->blocks_left -= blocks;
        if (jobs[i]->blocks_left)
            enqueue(jobs[i]);
        else
            pthread_cond_signal(&jobs[i]->wake);
    }
}

/* Whenever a job is queued, some thread is working or has been woken: whoever leaves wakes the first in the queue. */
static void see_through(const struct sha256_plan *plan, struct sha256_lane *lane, size_t blocks)
{
    struct job job = { .lane = lane, .blocks_left = blocks, .wake = PTHREAD_COND_INITIALIZER };
    enqueue(&job);
    while (job.blocks_left) {
        if (worker_wanted(plan))
            work_one_turn(plan);
        else
            pthread_cond_wait(&job.wake, &shared.lock);
    }
    if (worker_wanted(plan))
        pthread_cond_signal(&STAILQ_FIRST(&shared.queue)->wake);
    pthread_cond_destroy(&job.wake);
}

bool sha256_lanes_hash(struct sha256_lane *lane, size_t blocks)
{
    const struct sha256_plan *plan = sha256_plan();
    if (!plan->kernel)
        return false;
    pthread_mutex_lock(&shared.lock);
    bool worth_it = count_streams() >= plan->least_streams;
    if (worth_it)
        see_through(plan, lane, blocks);
    pthread_mutex_unlock(&shared.lock);
    return worth_it;
}

uint64_t sha256_lanes_bytes(void)
{
    return (uint64_t)stat_get(&lane_bytes);
}
