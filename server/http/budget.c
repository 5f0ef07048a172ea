#include "server/http/budget.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/stats.h"
#include "common/text.h"

enum {
    /* Shares this small are bounded by the connection limit, and are never refused. */
    TINY_SHARE_BYTES = 64 << 10,
    /* Small shares may go an eighth past the budget, so they go on when large ones have used it up. */
    SMALL_SHARE_BYTES = 2 << 20,
    SMALL_EXTRA_DIVISOR = 8,
    MOST_WAIT_MS = 2000,
    /* What has been freed may stay resident until it comes to an eighth of the budget. */
    UNTRIMMED_DIVISOR = 8,
};

STAT_GAUGE(claimed, "ckptd_http_body_memory_bytes", "Memory set aside for request bodies and what is made of them.");

struct budget {
    uint64_t total_bytes;
    pthread_mutex_t lock;
    pthread_cond_t lowered;
    uint64_t used_bytes;
    uint64_t waiting_bytes; /* the part of that which belongs to shares that wait for more */
    _Atomic uint64_t untrimmed_bytes;
};

struct budget *budget_new(struct arena *arena, uint64_t total_bytes)
{
    struct budget *budget = ARENA_NEW(arena, struct budget, 1);
    budget->total_bytes = total_bytes;
    pthread_mutex_init(&budget->lock, NULL);
    pthread_cond_init(&budget->lowered, NULL);
    return budget;
}

static bool fits(const struct budget *budget, const struct share *share, uint64_t bytes)
{
    uint64_t extra = bytes <= SMALL_SHARE_BYTES ? budget->total_bytes / SMALL_EXTRA_DIVISOR : 0;
    return bytes <= TINY_SHARE_BYTES || budget->used_bytes - share->bytes + bytes <= budget->total_bytes + extra;
}

/* A share waits only if it would fit beside those that wait already, so they cannot all be waiting for each other. */
static void wait_for_room(struct budget *budget, struct share *share, uint64_t bytes)
{
    if (budget->waiting_bytes + bytes > budget->total_bytes || share->waited_ms >= MOST_WAIT_MS)
        return;
    int64_t began_ms = clock_monotonic_ms();
    struct timespec deadline = clock_deadline(MOST_WAIT_MS - share->waited_ms);
    budget->waiting_bytes += share->bytes;
    while (!fits(budget, share, bytes) &&
           pthread_cond_clockwait(&budget->lowered, &budget->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    budget->waiting_bytes -= share->bytes;
    share->waited_ms += clock_monotonic_ms() - began_ms;
}

static void set_share(struct budget *budget, struct share *share, uint64_t bytes)
{
    budget->used_bytes = budget->used_bytes - share->bytes + bytes;
    share->bytes = bytes;
    stat_set(&claimed, (int64_t)budget->used_bytes);
}

enum rc budget_raise(struct budget *budget, struct share *share, uint64_t bytes, struct err *err)
{
    if (bytes <= share->bytes)
        return RC_OK;
    if (bytes > budget->total_bytes) {
        char total[NUMBER_TEXT_SIZE];
        err_set(err, RC_TOO_LARGE, "reading this body would take more than the %s of memory that all bodies share",
                format_size(budget->total_bytes, total));
        return err_hint(err, "Send fewer values in each request, save large data as a file of a checkpoint, or raise "
                             "the server's --max-body-memory.");
    }
    pthread_mutex_lock(&budget->lock);
    if (!fits(budget, share, bytes))
        wait_for_room(budget, share, bytes);
    bool granted = fits(budget, share, bytes);
    if (granted)
        set_share(budget, share, bytes);
    pthread_mutex_unlock(&budget->lock);
    return granted ? RC_OK : err_set(err, RC_BUSY, "the server is holding too many large request bodies");
}

/* glibc keeps a freed tree in the arena of the thread that built it, where the next request may not find it. */
static void return_to_system(struct budget *budget, uint64_t freed_bytes)
{
    if (freed_bytes <= SMALL_SHARE_BYTES ||
        atomic_fetch_add(&budget->untrimmed_bytes, freed_bytes) + freed_bytes < budget->total_bytes / UNTRIMMED_DIVISOR)
        return;
    budget->untrimmed_bytes = 0;
    memory_trim();
}

void budget_lower(struct budget *budget, struct share *share, uint64_t bytes)
{
    if (bytes >= share->bytes)
        return;
    return_to_system(budget, share->bytes - bytes);
    pthread_mutex_lock(&budget->lock);
    set_share(budget, share, bytes);
    pthread_cond_broadcast(&budget->lowered);
    pthread_mutex_unlock(&budget->lock);
}
