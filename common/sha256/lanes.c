#include "common/sha256/lanes.h"

#include <errno.h>
#include <pthread.h>
#include <sys/queue.h>

#include "common/clock.h"
#include "common/sha256/demand.h"
#include "common/sha256/plan.h"
#include "common/stats.h"

enum {
    /* What a worker hashes before it looks at the queue again, over all lanes. */
    TURN_BLOCKS = 2048,
    /* About a time slice, so that the threads which were queueing for a core get one. */
    MOST_WAIT_MS = 3,
};

STAT_COUNTER(lane_bytes, "ckptd_sha256_lane_bytes_total", "Bytes hashed in SIMD lanes beside other streams.");

/* On its caller's stack. Until it is done it is either queued or in one worker's hands. */
struct job {
    struct sha256_lane *lane;
    size_t blocks_left;
    size_t awaited; /* its caller does no work until this many are queued */
    pthread_cond_t wake;
    STAILQ_ENTRY(job) link;
};

static struct {
    pthread_mutex_t lock;
    STAILQ_HEAD(, job) queue;
    size_t queued;
    size_t working;
} shared = { .lock = PTHREAD_MUTEX_INITIALIZER, .queue = STAILQ_HEAD_INITIALIZER(shared.queue) };

/* Few workers make the jobs queue up and so fill lanes. There must be enough of them to outdo OpenSSL on every core;
 * one more is only worth its core if it finds all its lanes filled. */
static bool should_work(const struct sha256_plan *plan, const struct job *job)
{
    size_t width = plan->kernel->width;
    if (shared.queued < job->awaited || shared.working >= plan->cores)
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

static void wake_a_worker(const struct sha256_plan *plan)
{
    for (struct job *job = STAILQ_FIRST(&shared.queue); job; job = STAILQ_NEXT(job, link)) {
        if (should_work(plan, job)) {
            pthread_cond_signal(&job->wake);
            return;
        }
    }
}

static void await_company(struct job *job, const struct timespec *deadline)
{
    if (pthread_cond_clockwait(&job->wake, &shared.lock, CLOCK_MONOTONIC, deadline) != ETIMEDOUT)
        return;
    job->awaited = 1;
    if (job->blocks_left && shared.working == 0)
        demand_has_eased();
}

/* Whenever a job is queued, some thread is working, has been woken or has a deadline: whoever leaves sees to that. */
static void see_through(const struct sha256_plan *plan, struct sha256_lane *lane, size_t blocks, size_t awaited)
{
    struct job job = { .lane = lane, .blocks_left = blocks, .awaited = awaited, .wake = PTHREAD_COND_INITIALIZER };
    const struct timespec deadline = clock_deadline(MOST_WAIT_MS);
    enqueue(&job);
    while (job.blocks_left) {
        if (should_work(plan, &job))
            work_one_turn(plan);
        else if (job.awaited > 1)
            await_company(&job, &deadline);
        else
            pthread_cond_wait(&job.wake, &shared.lock);
    }
    wake_a_worker(plan);
    pthread_cond_destroy(&job.wake);
}

bool sha256_lanes_hash(struct sha256_lane *lane, size_t blocks)
{
    const struct sha256_plan *plan = sha256_plan();
    if (!plan->kernel)
        return false;
    bool crowded = demand_exceeds_cores();
    pthread_mutex_lock(&shared.lock);
    size_t streams = demand_count_streams();
    bool worth_it = streams >= plan->least_streams;
    /* At most half of the streams wait, so that the others keep the cores busy meanwhile. */
    bool waits = crowded && plan->lanes_worth_waiting <= streams / 2;
    if (worth_it)
        see_through(plan, lane, blocks, waits ? plan->lanes_worth_waiting : 1);
    pthread_mutex_unlock(&shared.lock);
    return worth_it;
}

uint64_t sha256_lanes_bytes(void)
{
    return (uint64_t)stat_get(&lane_bytes);
}
