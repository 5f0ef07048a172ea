#include "server/mirror/fill.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/stats.h"

STAT_GAUGE(running, "ckptd_mirror_fills", "Files being fetched from upstream now.");
STAT_COUNTER(failed, "ckptd_mirror_failed_fills_total", "Fills that ended without a verified file.");

static void fill_free(struct fill *fill)
{
    cleanup_fd(&fill->state.spool_fd);
    err_clear(&fill->error);
    pthread_mutex_destroy(&fill->lock);
    pthread_mutex_destroy(&fill->exposure_lock);
    pthread_cond_destroy(&fill->changed);
    arena_free(fill->arena);
}

static struct fill *fill_new(struct mirror *mirror, const struct mirror_file *order)
{
    struct arena *arena = arena_new();
    struct fill *fill = ARENA_NEW(arena, struct fill, 1);
    fill->mirror = mirror;
    fill->arena = arena;
    fill->order = (struct mirror_file){
        .repo = { .id = order->repo.id, .name = arena_strdup(arena, order->repo.name), .access = order->repo.access },
        .commit = arena_strdup(arena, order->commit),
        .entry = { .path = arena_strdup(arena, order->entry.path),
                   .etag = arena_strdup(arena, order->entry.etag),
                   .size = order->entry.size },
    };
    fill->started_us = clock_unix_us();
    fill->state = (struct fill_state){ .spool_fd = -1 };
    pthread_mutex_init(&fill->lock, NULL);
    pthread_mutex_init(&fill->exposure_lock, NULL);
    pthread_cond_init(&fill->changed, NULL);
    return fill;
}

void fill_release(struct fill *fill)
{
    if (!fill)
        return;
    pthread_mutex_lock(&fill->mirror->lock);
    bool is_last = --fill->holders == 0;
    pthread_mutex_unlock(&fill->mirror->lock);
    if (is_last)
        fill_free(fill);
}

enum rc fill_expose(struct fill *fill, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = db_sql(fill->mirror->db, arena);
    enum rc rc = RC_OK;
    pthread_mutex_lock(&fill->exposure_lock);
    if (fill->exposure_is_settled && fill->error.code != RC_OK)
        rc = err_copy(err, &fill->error);
    else if (!fill->exposure_is_settled && fill->exposure_id == 0)
        rc = db_mirror_exposure_add(&sql, &fill->order.entry, &fill->exposure_id, err);
    pthread_mutex_unlock(&fill->exposure_lock);
    return rc;
}

enum rc fill_other_exposure(struct fill *fill, struct sql *sql, const char *etag, uint64_t offset, int64_t *out_id,
                            struct err *err)
{
    if (!fill)
        return db_mirror_exposure(sql, etag, offset, 0, out_id, err);
    pthread_mutex_lock(&fill->exposure_lock);
    enum rc rc = db_mirror_exposure(sql, etag, offset, fill->exposure_id, out_id, err);
    pthread_mutex_unlock(&fill->exposure_lock);
    return rc;
}

/* If this fails the exposure stays as it is, which errs on the safe side. */
static void settle_exposure(struct fill *fill, struct sql *sql, bool wrong)
{
    AUTO_ERR struct err err = { 0 };
    pthread_mutex_lock(&fill->exposure_lock);
    fill->exposure_is_settled = true;
    int64_t id = fill->exposure_id;
    if (id != 0 &&
        (fill->error.code == RC_OK ? db_mirror_exposure_delete(sql, id, &err)
                                   : db_mirror_exposure_settle(sql, id, fill->state.spooled_bytes, wrong, &err)))
        log_warn("mirror: %s", err.message);
    pthread_mutex_unlock(&fill->exposure_lock);
}

/* Leaves the list first, so that whoever sees the failure and asks again gets a new fill. */
static void finish(struct fill *fill, int64_t blob_id)
{
    pthread_mutex_lock(&fill->mirror->lock);
    struct fill **link = &fill->mirror->fills;
    while (*link != fill)
        link = &(*link)->next;
    *link = fill->next;
    pthread_mutex_unlock(&fill->mirror->lock);

    pthread_mutex_lock(&fill->lock);
    fill->state.done = true;
    fill->state.result = fill->error.code;
    fill->state.blob_id = blob_id;
    pthread_cond_broadcast(&fill->changed);
    pthread_mutex_unlock(&fill->lock);
}

static void work(void *argument)
{
    struct fill *fill = argument;
    const struct mirror_file *order = &fill->order;
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = db_sql(fill->mirror->db, arena);
    int64_t blob_id = 0;
    bool wrong = false;

    stat_add(&running, 1);
    /* An earlier fill may have ended since the request looked. */
    enum rc rc = db_mirror_file_blob(&sql, order->repo.id, &order->entry, &blob_id, &fill->error);
    if (rc == RC_OK && blob_id == 0)
        rc = transfer_run(fill, &sql, &blob_id, &wrong, &fill->error);
    fill->error.code = rc;
    settle_exposure(fill, &sql, wrong);

    AUTO_ERR struct err err = { 0 };
    if (rc != RC_OK) {
        stat_add(&failed, 1);
        log_warn("mirror: %s of %s was not fetched: %s", order->entry.path, order->repo.name, fill->error.message);
    } else if (cache_make_room(fill->mirror, &sql, order->entry.etag, &err)) {
        log_warn("mirror: eviction failed: %s", err.message);
    }
    stat_add(&running, -1);
    finish(fill, blob_id);
    fill_release(fill);
}

static struct fill *hold_running(struct mirror *mirror, int64_t repo_id, const char *etag)
{
    for (struct fill *fill = mirror->fills; fill; fill = fill->next)
        if (!fill->is_closed && fill->order.repo.id == repo_id && text_equal(fill->order.entry.etag, etag)) {
            fill->holders++;
            return fill;
        }
    return NULL;
}

struct fill *fill_find(struct mirror *mirror, int64_t repo_id, const char *etag)
{
    pthread_mutex_lock(&mirror->lock);
    struct fill *fill = hold_running(mirror, repo_id, etag);
    pthread_mutex_unlock(&mirror->lock);
    return fill;
}

enum rc fill_join(struct mirror *mirror, const struct mirror_file *order, bool may_read_gated, struct fill **out,
                  struct err *err)
{
    enum rc rc = RC_OK;
    pthread_mutex_lock(&mirror->lock);
    struct fill *fill = hold_running(mirror, order->repo.id, order->entry.etag);
    if (!fill) {
        fill = fill_new(mirror, order);
        fill->holders = 2; /* its thread, and the caller */
        rc = mirror_spawn(mirror, work, fill, err);
        if (rc == RC_OK) {
            fill->next = mirror->fills;
            mirror->fills = fill;
        }
    }
    fill->may_be_gated |= may_read_gated;
    pthread_mutex_unlock(&mirror->lock);
    if (rc == RC_OK)
        *out = fill;
    else
        fill_free(fill);
    return rc;
}

enum rc fill_admit_gated(struct fill *fill, struct err *err)
{
    pthread_mutex_lock(&fill->mirror->lock);
    bool is_closed = fill->is_closed = !fill->may_be_gated;
    pthread_mutex_unlock(&fill->mirror->lock);
    return is_closed ? policy_refuse_gated(fill->order.repo.name, err) : RC_OK;
}

struct fill_state fill_wait(struct fill *fill, uint64_t bytes, int64_t timeout_ms)
{
    int64_t until_ms = clock_monotonic_ms() + timeout_ms;
    pthread_mutex_lock(&fill->lock);
    for (int64_t left_ms = timeout_ms; left_ms > 0 && !fill->state.done && fill->state.spooled_bytes <= bytes;
         left_ms = until_ms - clock_monotonic_ms())
        condition_wait_ms(&fill->changed, &fill->lock, left_ms);
    struct fill_state state = fill->state;
    pthread_mutex_unlock(&fill->lock);
    return state;
}

void fill_list(struct mirror *mirror, struct arena *arena, bool with_gated, struct mirror_overview *out)
{
    pthread_mutex_lock(&mirror->lock);
    for (struct fill *fill = mirror->fills; fill; fill = fill->next) {
        struct fill_state state = fill_wait(fill, 0, 0);
        if (!with_gated && (state.gated || fill->order.repo.access != REPO_PUBLIC))
            continue;
        out->fills = arena_grow(arena, out->fills, out->fill_count, sizeof *out->fills);
        out->fills[out->fill_count++] = (struct fill_progress){
            .repo = arena_strdup(arena, fill->order.repo.name),
            .commit = arena_strdup(arena, fill->order.commit),
            .path = arena_strdup(arena, fill->order.entry.path),
            .size = fill->order.entry.size,
            .received = state.spooled_bytes,
            .clients = fill->clients,
            .started_us = fill->started_us,
        };
    }
    pthread_mutex_unlock(&mirror->lock);
}

struct mirror_arrivals fill_arrivals(struct mirror *mirror, struct arena *arena)
{
    struct mirror_arrivals arrivals = { 0 };
    pthread_mutex_lock(&mirror->lock);
    for (struct fill *fill = mirror->fills; fill; fill = fill->next) {
        size_t count = arrivals.etags.count;
        arrivals.repo_ids = arena_grow(arena, arrivals.repo_ids, count, sizeof(int64_t));
        arrivals.bytes = arena_grow(arena, arrivals.bytes, count, sizeof(int64_t));
        arrivals.repo_ids[count] = fill->order.repo.id;
        arrivals.bytes[count] = (int64_t)fill_wait(fill, 0, 0).spooled_bytes;
        strings_add(arena, &arrivals.etags, arena_strdup(arena, fill->order.entry.etag));
    }
    pthread_mutex_unlock(&mirror->lock);
    return arrivals;
}
