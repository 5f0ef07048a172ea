/* Moves a registry from its disk store to another.
 *
 * The target is claimed with CLAIM_KEY, and has no marker, so no server takes it for a registry while it is filled.
 * At the end the marker moves: the disk store gives it up before the target gets it, so there is never a moment when
 * servers could write to both. Nothing but the marker leaves the disk. */
#include <string.h>

#include "common/failpoint.h"
#include "server/blobs/documents.h"
#include "server/db/identity.h"
#include "server/recovery/objects.h"

#define CLAIM_KEY "migrating.json" /* in the target; holds the marker's text */
#define RETIRED_KEY "moved.json"   /* on the disk; the marker under its new name */

struct migration {
    const struct recovery *recovery;
    struct store *target;
    const char *marker;
    bool target_is_live;
    struct listing manifests;
};

static enum rc put_text(struct store *store, const char *key, const char *text, struct err *err)
{
    return store_put(store, key, text, strlen(text), false, err);
}

static enum rc find_marker(struct migration *migration, bool *out_retired, struct err *err)
{
    const struct recovery *recovery = migration->recovery;
    struct sql sql = db_sql(recovery->db, recovery->arena);
    struct identity_row identity;
    if (db_identity_get(&sql, &identity, err) ||
        object_text(recovery->store, recovery->arena, MARKER_KEY, &migration->marker, err))
        return err->code;
    *out_retired = !migration->marker;
    if (*out_retired && object_text(recovery->store, recovery->arena, RETIRED_KEY, &migration->marker, err))
        return err->code;
    if (identity.id && migration->marker && strstr(migration->marker, identity.id))
        return RC_OK;
    err_set(err, RC_CONFLICT, "%s is not this database's store", store_address(recovery->store));
    return err_hint(err, "Give the --data and --database that the server runs with.");
}

static enum rc claim_target(struct migration *migration, struct err *err)
{
    struct arena *arena = migration->recovery->arena;
    const char *marker = NULL;
    const char *claim = NULL;
    struct listing present = { 0 };
    bool retired = false;
    if (find_marker(migration, &retired, err) || object_text(migration->target, arena, MARKER_KEY, &marker, err) ||
        object_text(migration->target, arena, CLAIM_KEY, &claim, err) ||
        (!marker && !claim && listing_take(migration->target, arena, "", &present, err)))
        return err->code;
    migration->target_is_live = retired && text_equal(marker, migration->marker);
    if (migration->target_is_live || (!marker && text_equal(claim, migration->marker)))
        return RC_OK;
    if (marker || claim || present.count) {
        err_set(err, RC_CONFLICT, "%s is not empty; nothing was changed", store_address(migration->target));
        return err_hint(err, "Name a prefix that holds nothing.");
    }
    if (retired) {
        err_set(err, RC_CONFLICT, "the registry has moved from %s already", store_address(migration->recovery->store));
        return err_hint(err, "Use the address that it was moved to.");
    }
    return store_put(migration->target, CLAIM_KEY, migration->marker, strlen(migration->marker), true, err);
}

static enum rc copy_manifest(void *context, size_t index, struct err *err)
{
    const struct migration *migration = context;
    const char *key = migration->manifests.items[index].key;
    AUTO_BUF struct buf content = { 0 };
    if (store_get(migration->recovery->store, key, DOCUMENT_MAX_BYTES, &content, err))
        return err->code;
    return store_put(migration->target, key, content.data, content.length, false, err);
}

static enum rc mirror_manifests(struct migration *migration, struct err *err)
{
    const struct recovery *recovery = migration->recovery;
    struct listing earlier;
    if (listing_take(recovery->store, recovery->arena, MANIFEST_KEY_PREFIX, &migration->manifests, err) ||
        listing_take(migration->target, recovery->arena, MANIFEST_KEY_PREFIX, &earlier, err))
        return err->code;
    for (size_t i = 0; i < earlier.count; i++) {
        const char *key = earlier.items[i].key;
        if (!listing_find(&migration->manifests, key) && store_remove(migration->target, key, err))
            return err->code;
    }
    return objects_each(migration->manifests.count, copy_manifest, migration, err);
}

static enum rc switch_over(struct migration *migration, const struct inventory *inventory, struct err *err)
{
    struct store *disk = migration->recovery->store;
    const char *generation = NULL;
    if (objects_prune(migration->target, inventory, err) || mirror_manifests(migration, err) ||
        object_text(disk, migration->recovery->arena, GENERATION_KEY, &generation, err) ||
        (generation && put_text(migration->target, GENERATION_KEY, generation, err)) ||
        put_text(disk, RETIRED_KEY, migration->marker, err) || failpoint("move.before_retiring", err) ||
        store_remove(disk, MARKER_KEY, err) || failpoint("move.after_retiring", err) ||
        put_text(migration->target, MARKER_KEY, migration->marker, err))
        return err->code;
    return failpoint("move.after_marker", err);
}

static enum rc finish(const struct migration *migration, struct err *err)
{
    if (store_remove(migration->target, CLAIM_KEY, err))
        return err->code;
    fprintf(
        migration->recovery->out,
        "The registry has moved: start ckptd with --store %s.\nOnce `ckptd fsck` passes there, %s can be deleted.\n",
        store_address(migration->target), store_address(migration->recovery->store));
    return RC_OK;
}

enum rc recovery_migrate_store(const struct recovery *recovery, struct store *target, bool alone, struct err *err)
{
    struct migration migration = { .recovery = recovery, .target = target };
    struct sql sql = db_sql(recovery->db, recovery->arena);
    if (claim_target(&migration, err))
        return err->code;
    if (migration.target_is_live)
        return finish(&migration, err);

    struct inventory inventory;
    int64_t writers = 0;
    size_t bad_count = 0;
    if (db_count_live_writers(&sql, &writers, err) || db_inventory(&sql, &inventory, err))
        return err->code;
    bool last_pass = alone && writers == 0;
    struct copy_plan plan = {
        .inventory = &inventory, .from = recovery->store, .to = target, .may_vanish = !last_pass, .out = recovery->out
    };
    if (objects_copy(&plan, &bad_count, err))
        return err->code;
    if (bad_count) {
        err_set(err, RC_DAMAGED_BLOB, "it found %zu damaged or missing blob%s, so the registry has not moved",
                bad_count, plural(bad_count));
        return err_hint(err, "Run `ckptd fsck`, which marks them, and then this command again.");
    }
    if (last_pass)
        return switch_over(&migration, &inventory, err) ? err->code : finish(&migration, err);
    fputs(
        "A server is still using the disk, so the registry has not moved yet. Stop every server, and run this again to "
        "copy the rest and finish. A server that was killed counts until its --writer-lease has passed.\n",
        recovery->out);
    return RC_OK;
}
