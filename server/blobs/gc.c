/* Why GC cannot race an upload, on this server or another:
 *
 * 1. It removes from the store only dead keys: rows of loose_keys without a lease. A key is never used twice, and a
 *    dead key never comes back, so a removal that comes late or twice hits nothing that anybody needs.
 * 2. A writer's key has a lease from before its first byte until it is published. Publishing deletes that row on
 *    condition that it has a lease; ending the lease updates the same row. The row's lock lets only one happen, so a
 *    writer that stalled past its lease gets a 503, never a blob without bytes.
 * 3. A blob's key dies in the transaction that deletes its row, and foreign keys (reference -> owner -> blob) forbid
 *    that while anything uses it. An upload of the same digest either locks the row first, and GC skips it, or finds
 *    it gone and inserts its own, under its own key.
 * 4. Between "stored" and the manifest, an owner is kept by the draft TTL or a hold. The first is written under the
 *    owner's row lock, and GC judges a row again after it has locked it. A hold owns the files of a tar that is still
 *    arriving, by rows that appear together with its own. When space is short, or the trash lets go of a blob, only a
 *    promise that no save has used yet counts for the first.
 * 5. All this holds for one database. A restored or cloned one lacks part of the history, so it collects nothing
 *    until it is adopted (identity.c).
 *
 * S3 may apply a write after its sender has died or given up, and so after the removal. A key that no blob ever had is
 * therefore watched: it is removed once more when a lease's length has passed. */
#include "server/blobs/gc.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/failpoint.h"
#include "common/json.h"
#include "common/log.h"
#include "common/parallel.h"
#include "common/stats.h"
#include "server/blobs/identity.h"
#include "server/blobs/lease.h"
#include "server/blobs/spool.h"
#include "server/blobs/strays.h"
#include "server/db/chores.h"
#include "server/db/garbage.h"
#include "server/db/keys.h"

#define REMOVING_THREADS 8

STAT_COUNTER(freed_bytes, "ckptd_gc_freed_bytes_total", "Bytes that GC has removed from the store.");

struct pass {
    struct blobs *blobs;
    struct sweep sweep;
    struct garbage_rule rule;
    struct garbage_counts removed;
    struct spool_usage partials;
    const char *off_reason;
};

void blobs_add_sweeper(struct blobs *blobs, sweeper_fn *sweeper, void *context)
{
    if (blobs->sweeper_count == MAX_SWEEPERS)
        abort();
    blobs->sweepers[blobs->sweeper_count++] = (struct sweeper){ .run = sweeper, .context = context };
}

void sweep_count(struct sweep *sweep, const char *name, int64_t amount)
{
    json_int_t before = json_integer_value(json_object_get(sweep->report, name));
    json_object_set_new(sweep->report, name, json_integer(before + amount));
}

static void run_sweepers(struct pass *pass)
{
    for (size_t i = 0; i < pass->blobs->sweeper_count; i++) {
        const struct sweeper *sweeper = &pass->blobs->sweepers[i];
        AUTO_ERR struct err err = { 0 };
        if (sweeper->run(sweeper->context, &pass->sweep, &err) == RC_OK)
            continue;
        log_warn("a step of GC failed: %s", err.message);
        json_array_append_new(json_object_get(pass->sweep.report, "errors"), json_from_text(err.message));
    }
}

static enum rc check_running(const struct pass *pass, struct err *err)
{
    return pass->blobs->interrupted ? err_set(err, RC_BUSY, "the server is stopping") : RC_OK;
}

/* Removes owners, or else blobs. */
static enum rc drop_rows(struct pass *pass, bool owners, int64_t *count, struct err *err)
{
    for (struct garbage_batch batch = { 0 }; !batch.done; *count += batch.removed) {
        AUTO_ARENA struct arena *arena = arena_new();
        struct sql sql = blobs_sql(pass->blobs, arena);
        if (check_running(pass, err) || (owners ? db_garbage_drop_owners(&sql, &pass->rule, &batch, err)
                                                : db_garbage_drop_blobs(&sql, &batch, err)))
            return err->code;
    }
    return RC_OK;
}

struct removal {
    const struct pass *pass;
    const struct dead_key *keys;
};

static enum rc remove_key(void *context, size_t index, struct err *err)
{
    const struct removal *removal = context;
    struct store *store = removal->pass->blobs->config.store;
    const struct dead_key *key = &removal->keys[index];
    if (check_running(removal->pass, err) || failpoint("gc.before_remove", err))
        return err->code;
    return key->published ? store_remove(store, key->key, err) : store_abandon(store, key->key, err);
}

static enum rc remove_keys(struct pass *pass, struct sql *sql, const struct dead_key *keys, size_t count,
                           struct err *err)
{
    if (parallel_for(count, REMOVING_THREADS, remove_key, &(struct removal){ pass, keys }, err))
        return err->code;
    struct strings gone = { 0 };
    struct strings watched = { 0 };
    for (const struct dead_key *key = keys; key < keys + count; key++) {
        strings_add(sql->arena, &gone, key->key);
        if (!key->published)
            strings_add(sql->arena, &watched, key->key);
        pass->removed.keys++;
        pass->removed.bytes += (int64_t)key->size;
        stat_add(&freed_bytes, (int64_t)key->size);
    }
    /* A store that lost its mount meanwhile has said "gone" of everything. */
    if (blobs_check_store(pass->blobs, err) || failpoint("gc.before_forget", err))
        return err->code;
    return db_keys_retire(sql, &gone, &watched, err);
}

static enum rc remove_dead_keys(struct pass *pass, const struct strings *only, struct err *err)
{
    AUTO_BUF struct buf after = { 0 };
    for (;;) {
        AUTO_ARENA struct arena *arena = arena_new();
        struct sql sql = blobs_sql(pass->blobs, arena);
        struct dead_key *keys = NULL;
        size_t count = 0;
        if (db_garbage_dead_keys(&sql, only, buf_text(&after), &keys, &count, err))
            return err->code;
        if (count == 0)
            return RC_OK;
        if (remove_keys(pass, &sql, keys, count, err))
            return err->code;
        buf_truncate(&after, 0);
        buf_puts(&after, keys[count - 1].key);
    }
}

struct second_removal {
    const struct pass *pass;
    struct strings keys;
};

static enum rc remove_again(void *context, size_t index, struct err *err)
{
    const struct second_removal *removal = context;
    if (check_running(removal->pass, err))
        return err->code;
    return store_abandon(removal->pass->blobs->config.store, removal->keys.items[index], err);
}

static enum rc remove_watched_keys(struct pass *pass, struct err *err)
{
    AUTO_BUF struct buf after = { 0 };
    for (;;) {
        AUTO_ARENA struct arena *arena = arena_new();
        struct sql sql = blobs_sql(pass->blobs, arena);
        struct second_removal removal = { .pass = pass };
        struct strings *keys = &removal.keys;
        if (db_garbage_watched_keys(&sql, pass->blobs->config.lease_ttl_ms, buf_text(&after), keys, err))
            return err->code;
        if (keys->count == 0)
            return RC_OK;
        if (parallel_for(keys->count, REMOVING_THREADS, remove_again, &removal, err) ||
            blobs_check_store(pass->blobs, err) || db_keys_unwatch(&sql, keys, err))
            return err->code;
        buf_truncate(&after, 0);
        buf_puts(&after, keys->items[keys->count - 1]);
    }
}

static enum rc collect(struct pass *pass, struct err *err)
{
    struct blobs *blobs = pass->blobs;
    struct sql *sql = &pass->sweep.sql;
    bool dry_run = pass->sweep.dry_run;
    if (dry_run ? identity_review(blobs, sql->arena, &pass->off_reason, err)
                : identity_advance(blobs, sql->arena, &pass->off_reason, err))
        return err->code;
    if (pass->off_reason)
        return RC_OK;

    run_sweepers(pass);
    pass->partials = spool_sweep(blobs->spool, blobs->config.draft_ttl_ms, !dry_run);
    if (dry_run)
        return db_garbage_preview(sql, &pass->rule, &pass->removed, err);
    lease_settle(blobs->lease);
    int64_t own_lease = 0;
    if (lease_current(blobs->lease, &own_lease, err) || failpoint("gc.after_sweepers", err) ||
        db_writers_end_expired(sql, own_lease, blobs->config.lease_ttl_ms, err) ||
        drop_rows(pass, true, &pass->removed.owners, err) || failpoint("gc.after_owners", err) ||
        drop_rows(pass, false, &pass->removed.blobs, err) || failpoint("gc.after_blobs", err) ||
        remove_dead_keys(pass, NULL, err))
        return err->code;
    /* An upload waits for a pass that makes room, and nearly all watched keys hold nothing. */
    return pass->rule.space_short ? RC_OK : remove_watched_keys(pass, err);
}

static struct pass new_pass(struct blobs *blobs, struct arena *arena)
{
    json_t *report = json_pack("{s:o, s:[]}", "started_at", json_from_time(clock_unix_us()), "errors");
    return (struct pass){
        .blobs = blobs,
        .sweep = { .sql = blobs_sql(blobs, arena), .report = arena_json(arena, report) },
        .rule = { .ttl_ms = blobs->config.draft_ttl_ms },
    };
}

/* The ranks of a job find the disk full together. A pass that began after one of them asked serves it too. */
static bool room_was_made(const struct pass *pass, int64_t asked_us)
{
    int64_t *began_us = &pass->blobs->room_pass_us[pass->sweep.short_bytes > 0];
    if (*began_us > asked_us)
        return true;
    *began_us = clock_monotonic_us();
    return false;
}

static enum rc run_pass(struct pass *pass, struct err *err)
{
    int64_t asked_us = clock_monotonic_us();
    pthread_mutex_lock(&pass->blobs->gc_lock);
    enum rc rc = pass->rule.space_short && room_was_made(pass, asked_us) ? RC_OK : collect(pass, err);
    pthread_mutex_unlock(&pass->blobs->gc_lock);

    struct sweep *sweep = &pass->sweep;
    json_object_set_new(sweep->report, "dry_run", json_boolean(sweep->dry_run));
    json_object_set_new(sweep->report, "enabled", json_boolean(!pass->off_reason));
    json_object_set_new(sweep->report, "off_reason", json_from_text(pass->off_reason));
    sweep_count(sweep, "partial_uploads", pass->partials.files);
    sweep_count(sweep, "partial_bytes", pass->partials.bytes);
    sweep_count(sweep, "owners", pass->removed.owners);
    sweep_count(sweep, "blobs", pass->removed.blobs);
    sweep_count(sweep, "keys", pass->removed.keys);
    sweep_count(sweep, "freed_bytes", pass->removed.bytes);
    if (!sweep->dry_run && pass->removed.blobs + pass->partials.files > 0)
        log_event(LOG_LEVEL_INFO, pass->rule.space_short ? "GC made room" : "GC", json_deep_copy(sweep->report));
    return rc;
}

enum rc gc_run(struct blobs *blobs, struct arena *arena, const struct gc_options *options, json_t **out_report,
               struct err *err)
{
    struct pass pass = new_pass(blobs, arena);
    json_t *report = pass.sweep.report;
    pass.sweep.dry_run = options->dry_run;
    if (run_pass(&pass, err) || (options->list_store && strays_report(blobs, report, err)))
        return err->code;
    json_object_set_new(report, "finished_at", json_from_time(clock_unix_us()));
    if (!options->dry_run && db_chore_report(&pass.sweep.sql, CHORE_GC, report, err))
        return err->code;
    *out_report = report;
    return RC_OK;
}

enum rc gc_make_room(struct blobs *blobs, uint64_t short_bytes, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct pass pass = new_pass(blobs, arena);
    pass.rule.space_short = true;
    pass.sweep.short_bytes = short_bytes;
    return run_pass(&pass, err);
}

enum rc gc_off_reason(struct blobs *blobs, struct arena *arena, const char **out, struct err *err)
{
    return identity_review(blobs, arena, out, err);
}

enum rc gc_release(const struct blobs *blobs, struct sql *sql, const char *owner, const int64_t *ids, size_t count,
                   struct released *out, struct err *err)
{
    struct garbage_release what = {
        .owner = owner, .blob_ids = ids, .blob_count = count, .ttl_ms = blobs->config.draft_ttl_ms
    };
    if (db_garbage_release(sql, &what, err))
        return err->code;
    *out = (struct released){ .owned_bytes = what.owned_bytes, .stored_bytes = what.stored_bytes, .keys = what.keys };
    return RC_OK;
}

/* It does not wait for a pass that is running, since a key may be removed twice. */
enum rc gc_remove_dead(struct blobs *blobs, const struct strings *only, bool *out_paused, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct pass pass = new_pass(blobs, arena);
    if (identity_advance(blobs, arena, &pass.off_reason, err) ||
        (!pass.off_reason && remove_dead_keys(&pass, only, err)))
        return err->code;
    return db_garbage_is_paused(&pass.sweep.sql, out_paused, err);
}

void gc_request(struct blobs *blobs)
{
    blobs->gc_requested = true;
}

bool gc_take_request(struct blobs *blobs)
{
    return atomic_exchange(&blobs->gc_requested, false);
}
