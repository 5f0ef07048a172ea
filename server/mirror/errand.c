#include "server/mirror/errand.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/log.h"

enum {
    BRIEF_WAIT_MS = 2500,
    /* Long enough to notice that upstream is back, short enough for a load of dozens of files. */
    BRIEF_WAIT_WHEN_SLOW_MS = 100,
};

static void errand_free(struct errand *errand)
{
    err_clear(&errand->result);
    arena_free(errand->sql.arena);
    free(errand);
}

static bool on_progress(void *errand_context, uint64_t sent_bytes, uint64_t received_bytes)
{
    (void)sent_bytes;
    struct errand *errand = errand_context;
    if (received_bytes > 0 && received_bytes != errand->received_bytes)
        errand->heard_ms = clock_monotonic_ms();
    errand->received_bytes = received_bytes;
    return !errand->mirror->stopping;
}

static void on_pause(void *errand_context)
{
    struct errand *errand = errand_context;
    pthread_mutex_lock(&errand->mirror->lock);
    errand->has_paused = true;
    pthread_cond_broadcast(&errand->mirror->changed);
    pthread_mutex_unlock(&errand->mirror->lock);
}

enum rc errand_ask(struct errand *errand, struct sql *sql, struct upstream_request request, struct upstream_reply *out,
                   struct err *err)
{
    request.patience_ms = CLIENT_RATE_LIMIT_PATIENCE_MS;
    request.on_pause = on_pause;
    request.fetch.on_progress = on_progress;
    request.fetch.context = errand;
    enum rc rc = upstream_call(errand->mirror, sql, &request, out, err);
    errand->heard_ms = clock_monotonic_ms();
    return rc;
}

static void work(void *argument)
{
    struct errand *errand = argument;
    struct mirror *mirror = errand->mirror;
    errand->result.code = errand->order.work(errand, &errand->result);
    if (errand->result.code != RC_OK && rc_status(errand->result.code) >= 500 && !mirror->stopping &&
        !mirror_is_rate_limit(&errand->result))
        log_warn("mirror: %s: %s", errand->order.repo, errand->result.message);

    pthread_mutex_lock(&mirror->lock);
    struct errand **link = &mirror->errands;
    while (*link != errand)
        link = &(*link)->next;
    *link = errand->next;
    errand->done = true;
    bool is_last = errand->waiters == 0;
    pthread_cond_broadcast(&mirror->changed);
    pthread_mutex_unlock(&mirror->lock);
    if (is_last)
        errand_free(errand);
}

/* One that has been silent for long is left to time out: upstream may be back, on a new connection. */
static struct errand *find(struct mirror *mirror, const struct errand_order *order)
{
    int64_t now_ms = clock_monotonic_ms();
    for (struct errand *errand = mirror->errands; errand; errand = errand->next) {
        const struct errand_order *other = &errand->order;
        if (!errand->is_closed && other->work == order->work && other->pin_id == order->pin_id &&
            text_equal(other->repo, order->repo) && text_equal(other->revision, order->revision) &&
            text_equal(other->path, order->path) &&
            (order->pin_id != 0 || now_ms - errand->heard_ms < silence_limit_ms(mirror)))
            return errand;
    }
    return NULL;
}

static struct errand *start(struct mirror *mirror, const struct errand_order *order, struct err *err)
{
    struct errand *errand = xcalloc(1, sizeof *errand);
    struct arena *arena = arena_new();
    errand->mirror = mirror;
    errand->sql = db_sql(mirror->db, arena);
    errand->order = *order;
    errand->order.repo = arena_strdup(arena, order->repo);
    errand->order.revision = arena_strdup(arena, order->revision);
    errand->order.path = arena_strdup(arena, order->path);
    errand->heard_ms = errand->started_ms = clock_monotonic_ms();
    if (mirror_spawn(mirror, work, errand, err)) {
        errand_free(errand);
        return NULL;
    }
    errand->next = mirror->errands;
    mirror->errands = errand;
    return errand;
}

static int64_t deadline_ms(const struct errand *errand, enum errand_wait wait)
{
    const struct mirror *mirror = errand->mirror;
    if (wait == WAIT_WHILE_IT_MOVES)
        return errand->heard_ms + silence_limit_ms(mirror);
    return errand->started_ms + (mirror->upstream_is_slow ? BRIEF_WAIT_WHEN_SLOW_MS : BRIEF_WAIT_MS);
}

static enum rc await(struct errand *errand, enum errand_wait wait, struct err *err)
{
    struct mirror *mirror = errand->mirror;
    while (!errand->done) {
        if (wait == WAIT_BRIEFLY && errand->has_paused)
            return err_set(err, RC_UPSTREAM, "upstream has asked this mirror to slow down");
        int64_t left_ms = deadline_ms(errand, wait) - clock_monotonic_ms();
        if (left_ms <= 0 || mirror->stopping) {
            mirror->upstream_is_slow = true;
            err_set(err, RC_UPSTREAM, "upstream does not answer");
            return err_hint(err, "Try again later; what is cached is still served.");
        }
        condition_wait_ms(&mirror->changed, &mirror->lock, left_ms);
    }
    return errand->result.code == RC_OK ? RC_OK : err_copy(err, &errand->result);
}

enum rc errand_run(struct mirror *mirror, const struct errand_order *order, enum errand_wait wait, struct err *err)
{
    pthread_mutex_lock(&mirror->lock);
    struct errand *errand = find(mirror, order);
    if (!errand)
        errand = start(mirror, order, err);
    enum rc rc = errand ? RC_OK : err->code;
    bool is_last = false;
    if (errand && wait != WAIT_NOT) {
        errand->waiters++;
        errand->is_wanted = true;
        rc = await(errand, wait, err);
        is_last = --errand->waiters == 0 && errand->done;
    }
    pthread_mutex_unlock(&mirror->lock);
    if (is_last)
        errand_free(errand);
    return rc;
}
