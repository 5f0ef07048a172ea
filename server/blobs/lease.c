#include "server/blobs/lease.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/failpoint.h"
#include "common/log.h"
#include "common/random.h"
#include "server/blobs/identity.h"
#include "server/db/keys.h"

enum {
    LEAST_KEY_BATCH = 2,
    KEY_BATCH = 64,
    RENEWALS_PER_TTL = 4,
};

/* A key to kill or a hold to end, once the database or the store is back. */
struct unsettled {
    struct unsettled *next;
    int64_t hold;
    char key[KEY_SIZE];
};

struct lease {
    struct blobs *blobs;

    pthread_mutex_t lock; /* of all below; not held while the database is asked */
    char *server_id;      /* set once, by lease_start */
    pthread_t thread;
    bool running;
    pthread_cond_t wake;
    bool stopping;
    int64_t id; /* 0: none */
    char spare[2 * KEY_BATCH][KEY_SIZE];
    size_t spare_count;
    size_t taken_count;
    struct unsettled *unsettled;
};

struct lease *lease_new(struct blobs *blobs)
{
    struct lease *lease = xcalloc(1, sizeof *lease);
    lease->blobs = blobs;
    pthread_mutex_init(&lease->lock, NULL);
    pthread_cond_init(&lease->wake, NULL);
    return lease;
}

/* Makes `candidate` the lease unless there is one, and returns the one that there is. */
static int64_t offer_id(struct lease *lease, int64_t candidate)
{
    pthread_mutex_lock(&lease->lock);
    if (!lease->id)
        lease->id = candidate;
    int64_t id = lease->id;
    pthread_mutex_unlock(&lease->lock);
    return id;
}

enum rc lease_current(struct lease *lease, int64_t *out_id, struct err *err)
{
    *out_id = offer_id(lease, 0);
    if (*out_id)
        return RC_OK;
    struct blobs *blobs = lease->blobs;
    if (lease_start(lease, NULL, err))
        return err->code;
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = blobs_sql(blobs, arena);
    int64_t id = random_id();
    bool opened = false;
    if (db_writer_open(&sql, blobs->registry_id, id, lease->server_id, blobs->config.lease_ttl_ms, &opened, err))
        return err->code;
    if (!opened)
        return err_set(err, RC_DATABASE, "the database no longer belongs to registry %s", blobs->registry_id);
    *out_id = offer_id(lease, id); /* one that lost the race expires unused */
    return RC_OK;
}

void lease_lost(struct lease *lease, int64_t lease_id)
{
    pthread_mutex_lock(&lease->lock);
    if (lease->id == lease_id) {
        log_warn("this server's lease has ended; uploads that began under it will be asked to retry");
        lease->id = 0;
        lease->spare_count = 0;
    }
    pthread_mutex_unlock(&lease->lock);
}

static bool pop_spare(struct lease *lease, struct leased_key *out)
{
    pthread_mutex_lock(&lease->lock);
    bool found = lease->spare_count > 0;
    if (found) {
        snprintf(out->text, sizeof out->text, "%s", lease->spare[--lease->spare_count]);
        out->lease_id = lease->id;
        lease->taken_count++;
    }
    pthread_mutex_unlock(&lease->lock);
    return found;
}

/* Keeps the keys for later, and leaves in `keys` those for which there is no room. */
static void push_spares(struct lease *lease, int64_t lease_id, struct strings *keys)
{
    pthread_mutex_lock(&lease->lock);
    while (lease->id == lease_id && keys->count > 0 && lease->spare_count < COUNT_OF(lease->spare))
        snprintf(lease->spare[lease->spare_count++], KEY_SIZE, "%s", keys->items[--keys->count]);
    pthread_mutex_unlock(&lease->lock);
}

/* GC must ask the store about every key that a dead process had reserved, so one that has used few reserves few. */
static size_t next_batch_size(struct lease *lease)
{
    pthread_mutex_lock(&lease->lock);
    size_t size = min_u64(max_u64(lease->taken_count, LEAST_KEY_BATCH), KEY_BATCH);
    pthread_mutex_unlock(&lease->lock);
    return size;
}

static enum rc reserve_batch(struct lease *lease, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = blobs_sql(lease->blobs, arena);
    struct strings keys = { 0 };
    for (size_t size = next_batch_size(lease); keys.count < size;) {
        char digits[KEY_DIGITS + 1];
        random_hex(digits, KEY_DIGITS);
        strings_add(arena, &keys, arena_printf(arena, BLOB_KEY_PREFIX "%.2s/%s", digits, digits));
    }
    int64_t id = 0;
    bool alive = false;
    if (lease_current(lease, &id, err) || db_keys_reserve(&sql, id, &keys, &alive, err))
        return err->code;
    if (!alive) {
        lease_lost(lease, id);
        return RC_OK;
    }
    push_spares(lease, id, &keys);
    return keys.count > 0 ? db_keys_forget(&sql, &keys, err) : RC_OK;
}

enum rc lease_take_key(struct lease *lease, struct leased_key *out, struct err *err)
{
    while (!pop_spare(lease, out)) {
        if (reserve_batch(lease, err))
            return err->code;
    }
    return RC_OK;
}

static void postpone(struct lease *lease, const char *key, int64_t hold)
{
    struct unsettled *item = xcalloc(1, sizeof *item);
    item->hold = hold;
    snprintf(item->key, sizeof item->key, "%s", key);
    pthread_mutex_lock(&lease->lock);
    item->next = lease->unsettled;
    lease->unsettled = item;
    pthread_mutex_unlock(&lease->lock);
}

static enum rc release_key(struct blobs *blobs, const char *key, enum key_use use, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = blobs_sql(blobs, arena);
    bool ours = use != KEY_OFFERED;
    if (!ours && db_key_kill(&sql, key, &ours, err))
        return err->code;
    if (!ours)
        return RC_OK;
    struct strings keys = { .items = &key, .count = 1 };
    /* A store that is not mounted would say that the object is gone. */
    if (identity_check_recent(blobs, err) || store_remove(blobs->config.store, key, err) ||
        failpoint("release.before_forget", err))
        return err->code;
    return use == KEY_UNWRITTEN ? db_keys_forget(&sql, &keys, err) : db_keys_retire(&sql, &keys, &keys, err);
}

void lease_release_key(struct lease *lease, const char *key, enum key_use use)
{
    AUTO_ERR struct err err = { 0 };
    if (release_key(lease->blobs, key, use, &err))
        postpone(lease, key, 0);
}

void lease_settle(struct lease *lease)
{
    pthread_mutex_lock(&lease->lock);
    struct unsettled *list = TAKE(lease->unsettled);
    pthread_mutex_unlock(&lease->lock);
    AUTO_ERR struct err err = { 0 };
    enum rc rc = RC_OK;
    while (list) {
        AUTO_FREE struct unsettled *item = list;
        AUTO_ARENA struct arena *arena = arena_new();
        struct sql sql = blobs_sql(lease->blobs, arena);
        bool killed = false;
        list = item->next;
        if (rc == RC_OK)
            rc = item->hold ? db_hold_end(&sql, item->hold, &err) : db_key_kill(&sql, item->key, &killed, &err);
        if (rc != RC_OK)
            postpone(lease, item->key, item->hold);
    }
}

static enum rc renew(struct lease *lease, struct err *err)
{
    struct blobs *blobs = lease->blobs;
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = blobs_sql(blobs, arena);
    int64_t id = 0;
    bool alive = false;
    if (lease_current(lease, &id, err) || db_writer_renew(&sql, id, blobs->config.lease_ttl_ms, &alive, err))
        return err->code;
    if (!alive)
        lease_lost(lease, id);
    lease_settle(lease);
    return RC_OK;
}

/* False once the lease is being freed. */
static bool await_renewal(struct lease *lease)
{
    struct timespec until = clock_deadline(lease->blobs->config.lease_ttl_ms / RENEWALS_PER_TTL);
    pthread_mutex_lock(&lease->lock);
    while (!lease->stopping && pthread_cond_clockwait(&lease->wake, &lease->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
    bool going = !lease->stopping;
    pthread_mutex_unlock(&lease->lock);
    return going;
}

static void *keep_renewing(void *context)
{
    struct lease *lease = context;
    while (await_renewal(lease)) {
        AUTO_ERR struct err err = { 0 };
        if (renew(lease, &err))
            log_warn("cannot renew this server's lease: %s", err.message);
    }
    return NULL;
}

enum rc lease_start(struct lease *lease, const char *server_id, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = blobs_sql(lease->blobs, arena);
    if (server_id && db_writers_end_named(&sql, server_id, err))
        return err->code;
    pthread_mutex_lock(&lease->lock);
    if (!lease->server_id)
        lease->server_id = xstrdup(server_id ? server_id : "command");
    if (!lease->running)
        lease->running = pthread_create(&lease->thread, NULL, keep_renewing, lease) == 0;
    bool running = lease->running;
    pthread_mutex_unlock(&lease->lock);
    return running ? RC_OK : err_set(err, RC_BUSY, "cannot start a thread");
}

static enum rc end_lease(struct lease *lease, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = blobs_sql(lease->blobs, arena);
    struct strings unused = { 0 };
    for (size_t i = 0; i < lease->spare_count; i++)
        strings_add(arena, &unused, lease->spare[i]);
    if (unused.count > 0 && db_keys_forget(&sql, &unused, err))
        return err->code;
    return db_writer_end(&sql, lease->id, err);
}

void lease_free(struct lease *lease)
{
    if (lease->running) {
        pthread_mutex_lock(&lease->lock);
        lease->stopping = true;
        pthread_cond_signal(&lease->wake);
        pthread_mutex_unlock(&lease->lock);
        pthread_join(lease->thread, NULL);
    }
    AUTO_ERR struct err err = { 0 };
    if (lease->id && end_lease(lease, &err))
        log_warn("this server's lease is left to expire: %s", err.message);
    while (lease->unsettled) {
        AUTO_FREE struct unsettled *item = lease->unsettled;
        lease->unsettled = item->next;
    }
    pthread_cond_destroy(&lease->wake);
    pthread_mutex_destroy(&lease->lock);
    free(lease->server_id);
    free(lease);
}

enum rc blob_hold_new(struct blobs *blobs, struct blob_hold **out, struct err *err)
{
    if (blobs_check_store(blobs, err))
        return err->code;
    struct blob_hold *hold = xcalloc(1, sizeof *hold);
    hold->blobs = blobs;
    hold->id = random_id();
    *out = hold;
    return RC_OK;
}

void blob_hold_free(struct blob_hold *hold)
{
    if (hold && hold->used) {
        AUTO_ARENA struct arena *arena = arena_new();
        AUTO_ERR struct err err = { 0 };
        struct sql sql = blobs_sql(hold->blobs, arena);
        if (db_hold_end(&sql, hold->id, &err))
            postpone(hold->blobs->lease, "", hold->id);
    }
    free(hold);
}

enum rc blobs_lease_id(struct blobs *blobs, int64_t *out, struct err *err)
{
    return lease_current(blobs->lease, out, err);
}
