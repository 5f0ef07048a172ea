#include "common/sha256/lanes.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "common/clock.h"
#include "common/sha256/demand.h"
#include "common/sha256/plan.h"
#include "common/stats.h"

enum {
    BACKLOG_BYTES = 512 * 1024,
    MOST_BACKLOGS = 128,
    /* What each lane hashes in one turn, at most; and what a backlog must hold to be taken along. */
    TURN_BYTES = 128 * 1024,
    LEAST_TURN_BYTES = 32 * 1024,
    /* About a time slice, so that the threads which were queueing for a core get one. */
    MOST_WAIT_MS = 3,
};

STAT_COUNTER(lane_bytes, "ckptd_sha256_lane_bytes_total", "Bytes hashed in SIMD lanes beside other streams.");

struct backlog {
    uint8_t *ring;
    struct sha256_lane lane; /* belongs to whoever has set `in_hand` */

    /* Under the shared lock. Only the stream's own thread changes `added`. */
    uint64_t added;
    uint64_t hashed;
    bool in_hand;
    pthread_cond_t shrunk;
    TAILQ_ENTRY(backlog) link;
};

static struct {
    pthread_mutex_t lock;
    TAILQ_HEAD(, backlog) all; /* the one that has waited longest for a turn comes first */
    size_t count;
    size_t waiting; /* threads, for company */
} shared = { .lock = PTHREAD_MUTEX_INITIALIZER, .all = TAILQ_HEAD_INITIALIZER(shared.all) };

bool lanes_pay(void)
{
    const struct sha256_plan *plan = sha256_plan();
    if (!plan->kernel)
        return false;
    pthread_mutex_lock(&shared.lock);
    size_t streams = demand_count_streams();
    pthread_mutex_unlock(&shared.lock);
    return streams >= plan->least_streams;
}

struct backlog *backlog_new(const uint32_t state[SHA256_STATE_WORDS])
{
    struct backlog *backlog = NULL;
    pthread_mutex_lock(&shared.lock);
    if (shared.count < MOST_BACKLOGS) {
        backlog = xcalloc(1, sizeof *backlog);
        backlog->ring = xmalloc(BACKLOG_BYTES);
        memcpy(backlog->lane.state, state, sizeof backlog->lane.state);
        clock_cond_init(&backlog->shrunk);
        TAILQ_INSERT_TAIL(&shared.all, backlog, link);
        shared.count++;
    }
    pthread_mutex_unlock(&shared.lock);
    return backlog;
}

static size_t pending(const struct backlog *backlog)
{
    return backlog->added - backlog->hashed;
}

/* `team[0]` is given. Returns how many there are then. */
static size_t find_company(struct backlog **team, size_t width)
{
    size_t count = 1;
    for (struct backlog *other = TAILQ_FIRST(&shared.all); other && count < width; other = TAILQ_NEXT(other, link))
        if (other != team[0] && !other->in_hand && pending(other) >= LEAST_TURN_BYTES)
            team[count++] = other;
    return count;
}

/* Called with the lock, which it gives up meanwhile. */
static void hash_one_turn(const struct sha256_kernel *kernel, struct backlog **team, size_t count)
{
    struct sha256_lane *lanes[SHA256_MAX_LANES];
    size_t bytes = TURN_BYTES;
    for (size_t i = 0; i < count; i++) {
        size_t start = team[i]->hashed % BACKLOG_BYTES;
        bytes = min_u64(bytes, min_u64(pending(team[i]), BACKLOG_BYTES - start));
        team[i]->in_hand = true;
        team[i]->lane.data = team[i]->ring + start;
        lanes[i] = &team[i]->lane;
    }
    bytes -= bytes % SHA256_BLOCK_BYTES;

    pthread_mutex_unlock(&shared.lock);
    sha256_kernel_run(kernel, lanes, count, bytes / SHA256_BLOCK_BYTES);
    if (kernel != &sha256_openssl)
        stat_add(&lane_bytes, (int64_t)(count * bytes));
    pthread_mutex_lock(&shared.lock);

    for (size_t i = 0; i < count; i++) {
        team[i]->hashed += bytes;
        team[i]->in_hand = false;
        TAILQ_REMOVE(&shared.all, team[i], link);
        TAILQ_INSERT_TAIL(&shared.all, team[i], link);
        pthread_cond_signal(&team[i]->shrunk);
    }
}

/* False if nobody came. */
static bool await_company(struct backlog *backlog)
{
    const struct timespec deadline = clock_deadline(MOST_WAIT_MS);
    shared.waiting++;
    bool came = pthread_cond_timedwait(&backlog->shrunk, &shared.lock, &deadline) != ETIMEDOUT;
    shared.waiting--;
    if (!came)
        demand_has_eased();
    return came;
}

/* Called with the lock. At most half of the streams wait, so that the others keep the cores busy meanwhile. */
static void shrink_to(struct backlog *backlog, size_t most_bytes, bool may_wait)
{
    const struct sha256_plan *plan = sha256_plan();
    while (pending(backlog) > most_bytes) {
        struct backlog *team[SHA256_MAX_LANES] = { backlog };
        size_t count = find_company(team, plan->kernel->width);
        if (backlog->in_hand)
            pthread_cond_wait(&backlog->shrunk, &shared.lock);
        else if (may_wait && count < plan->lanes_worth_waiting && shared.waiting < shared.count / 2)
            may_wait = await_company(backlog);
        else if (count >= plan->least_lanes)
            hash_one_turn(plan->kernel, team, count);
        else
            hash_one_turn(&sha256_openssl, team, 1);
    }
}

void backlog_add(struct backlog *backlog, const uint8_t *bytes, size_t size)
{
    bool crowded = demand_exceeds_cores();
    pthread_mutex_lock(&shared.lock);
    while (size) {
        size_t start = backlog->added % BACKLOG_BYTES;
        size_t piece = min_u64(min_u64(size, TURN_BYTES), BACKLOG_BYTES - start);
        shrink_to(backlog, BACKLOG_BYTES - piece, crowded);
        pthread_mutex_unlock(&shared.lock);
        memcpy(backlog->ring + start, bytes, piece);
        pthread_mutex_lock(&shared.lock);
        backlog->added += piece;
        bytes += piece;
        size -= piece;
    }
    pthread_mutex_unlock(&shared.lock);
}

uint64_t backlog_end(struct backlog *backlog, uint32_t out_state[SHA256_STATE_WORDS],
                     uint8_t out_rest[SHA256_BLOCK_BYTES])
{
    pthread_mutex_lock(&shared.lock);
    shrink_to(backlog, SHA256_BLOCK_BYTES - 1, false);
    TAILQ_REMOVE(&shared.all, backlog, link);
    shared.count--;
    pthread_mutex_unlock(&shared.lock);

    uint64_t added = backlog->added;
    memcpy(out_state, backlog->lane.state, sizeof backlog->lane.state);
    memcpy(out_rest, backlog->ring + backlog->hashed % BACKLOG_BYTES, pending(backlog));
    pthread_cond_destroy(&backlog->shrunk);
    free(backlog->ring);
    free(backlog);
    return added;
}

uint64_t sha256_lanes_bytes(void)
{
    return (uint64_t)stat_get(&lane_bytes);
}
