#include "server/blobs/identity.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/failpoint.h"
#include "common/json.h"
#include "common/log.h"
#include "common/random.h"
#include "common/stats.h"
#include "server/db/identity.h"

enum {
    MARKER_FORMAT = 1,
    MARKER_MAX_BYTES = 4096,
    RECENT_MS = 1000,
    /* Adoption jumps ahead of whatever another copy may be about to write, so that the other one turns its GC off. */
    ADOPTION_LEAP = 1000,
};

STAT_GAUGE(gc_off, "ckptd_gc_off", "1 while GC is off because the database waits for ckptd adopt.");

/* `*out` is the object's text in the arena, or NULL if it is absent. */
static enum rc load_object(const struct blobs *blobs, struct arena *arena, const char *key, const char **out,
                           struct err *err)
{
    AUTO_BUF struct buf text = { 0 };
    enum rc rc = store_get(blobs->config.store, key, MARKER_MAX_BYTES, &text, err);
    if (rc != RC_OK && rc != RC_NOT_FOUND)
        return rc == RC_IO ? rc : err_set(err, RC_IO, "%s", err->message);
    err_clear(err);
    *out = rc == RC_OK ? arena_strdup(arena, buf_text(&text)) : NULL;
    return RC_OK;
}

/* `*out_id` is NULL if there is no marker. */
static enum rc read_marker(const struct blobs *blobs, struct arena *arena, const char **out_id, struct err *err)
{
    const char *text = NULL;
    if (load_object(blobs, arena, MARKER_KEY, &text, err))
        return err->code;
    const json_t *marker = json_parse_stored(arena, text);
    const char *id = json_member_text(marker, "registry");
    if (text && (!id || !text_is_hex(id, REGISTRY_ID_DIGITS) ||
                 json_integer_value(json_object_get(marker, "format")) != MARKER_FORMAT))
        return err_set(err, RC_IO, "the marker %s in %s is damaged, or from a later release", MARKER_KEY,
                       store_address(blobs->config.store));
    *out_id = id;
    return RC_OK;
}

static const char *marker_text(struct arena *arena, const char *id)
{
    return arena_printf(arena, "{\"registry\": \"%s\", \"format\": %d}", id, MARKER_FORMAT);
}

static enum rc write_marker(const struct blobs *blobs, struct arena *arena, const char *id, struct err *err)
{
    const char *text = arena_printf(arena, "%s\n", marker_text(arena, id));
    enum rc rc = store_put(blobs->config.store, MARKER_KEY, text, strlen(text), true, err);
    if (rc != RC_CONFLICT)
        return rc;
    err_clear(err);
    return RC_OK;
}

static enum rc stop_at_first(void *found, const struct store_entry *entry, struct err *err)
{
    *(bool *)found = true;
    return err_set(err, RC_CONFLICT, "the store holds %s", entry->key);
}

static enum rc holds_blobs(const struct blobs *blobs, bool *out, struct err *err)
{
    *out = false;
    if (store_list(blobs->config.store, BLOB_KEY_PREFIX, stop_at_first, out, err) && !*out)
        return err->code;
    err_clear(err);
    return RC_OK;
}

static enum rc refuse_foreign_store(const struct blobs *blobs, struct err *err)
{
    err_set(err, RC_CONFLICT, "the store %s holds a registry, but the database is empty; nothing was changed",
            store_address(blobs->config.store));
    return err_hint(err, "Give that registry's database with --database. If it is lost, run `ckptd rebuild`. "
                         "For a new registry, choose an empty --data folder or --store prefix.");
}

/* Gives an empty database an id, if the store allows it. Another server may be doing the same. */
static enum rc propose(struct blobs *blobs, struct sql *sql, enum attach_mode mode, struct err *err)
{
    const char *marker = NULL;
    bool occupied = false;
    struct identity_row row;
    /* The row is read last: a server that has written to the store had its row before. */
    if (read_marker(blobs, sql->arena, &marker, err) || holds_blobs(blobs, &occupied, err) ||
        db_identity_get(sql, &row, err))
        return err->code;
    if (row.id)
        return RC_OK;
    if ((marker || occupied) && mode != ATTACH_REBUILD)
        return refuse_foreign_store(blobs, err);
    if (!marker && !occupied && mode != ATTACH_OR_CREATE) {
        err_set(err, RC_CONFLICT, "there is no registry in the database or in %s", store_address(blobs->config.store));
        return err_hint(err, "Check --data, --database and --store. `ckptd serve` without --no-init makes a new one.");
    }
    char fresh[REGISTRY_ID_DIGITS + 1];
    if (db_identity_propose(sql, marker ? marker : random_hex(fresh, REGISTRY_ID_DIGITS), err))
        return err->code;
    if (mode == ATTACH_REBUILD && db_identity_disown(sql, "the database was rebuilt from the store", err))
        return err->code;
    return failpoint("init.before_marker", err);
}

static enum rc compare_marker(struct blobs *blobs, struct sql *sql, const struct identity_row *row, struct err *err)
{
    const char *address = store_address(blobs->config.store);
    const char *marker = NULL;
    if (read_marker(blobs, sql->arena, &marker, err))
        return err->code;
    if (!marker) {
        err_set(err, RC_CONFLICT, "the store %s has no marker %s, so it is not this database's store", address,
                MARKER_KEY);
        return err_hint(err,
                        "Check that the store is mounted, and --data or --store. If only the marker is lost, "
                        "write it back with this content: %s",
                        marker_text(sql->arena, row->id));
    }
    if (text_equal(marker, row->id))
        return RC_OK;
    if (!row->marked)
        return db_identity_withdraw(sql, err) ? err->code : refuse_foreign_store(blobs, err);
    err_set(err, RC_CONFLICT, "the store %s belongs to registry %s, but the database to registry %s", address, marker,
            row->id);
    return err_hint(err, "Give the --database and the --data or --store that belong together. Nothing was changed.");
}

/* The first start writes the row, then the marker, then `marked`, and any later start finishes a cut one. */
enum rc blobs_attach(struct blobs *blobs, enum attach_mode mode, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = blobs_sql(blobs, arena);
    struct identity_row row;
    if (db_identity_get(&sql, &row, err))
        return err->code;
    if (!row.id && (propose(blobs, &sql, mode, err) || db_identity_get(&sql, &row, err)))
        return err->code;
    if (!row.id)
        return refuse_foreign_store(blobs, err);
    if (!row.marked && (write_marker(blobs, arena, row.id, err) || failpoint("init.after_marker", err)))
        return err->code;
    if (compare_marker(blobs, &sql, &row, err) || (!row.marked && db_identity_set_marked(&sql, err)))
        return err->code;
    snprintf(blobs->registry_id, sizeof blobs->registry_id, "%s", row.id);
    if (row.lacks_timeline)
        log_warn(
            "the database server withholds its timeline, so a failover or a recovery to a point in time is noticed "
            "only if the store is ahead of the database");
    const char *reason = NULL;
    return identity_review(blobs, arena, &reason, err);
}

enum rc blobs_check_store(struct blobs *blobs, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const char *marker = NULL;
    enum rc rc = read_marker(blobs, arena, &marker, err);
    if (rc == RC_OK && !text_equal(marker, blobs->registry_id))
        rc = err_set(err, RC_IO, "the marker %s in %s is %s", MARKER_KEY, store_address(blobs->config.store),
                     marker ? "another registry's" : "missing: is the store mounted?");
    blobs->marker_seen_ms = rc == RC_OK ? clock_monotonic_ms() : 0;
    return rc;
}

enum rc identity_check_recent(struct blobs *blobs, struct err *err)
{
    int64_t seen_ms = blobs->marker_seen_ms;
    return seen_ms && clock_monotonic_ms() - seen_ms < RECENT_MS ? RC_OK : blobs_check_store(blobs, err);
}

/* Reads the store first. The generation is raised in the database first, so the store is never ahead of its own. */
static enum rc read_both(struct blobs *blobs, struct sql *sql, int64_t *out_stored, struct identity_row *out_row,
                         struct err *err)
{
    const char *text = NULL;
    if (blobs_check_store(blobs, err) || load_object(blobs, sql->arena, GENERATION_KEY, &text, err) ||
        db_identity_get(sql, out_row, err))
        return err->code;
    if (!text_equal(out_row->id, blobs->registry_id))
        return err_set(err, RC_DATABASE, "the database no longer belongs to registry %s", blobs->registry_id);
    if (!text || !parse_i64(text, out_stored))
        *out_stored = 0;
    return RC_OK;
}

static enum rc judge(struct sql *sql, const struct identity_row *row, int64_t stored, const char **out_reason,
                     struct err *err)
{
    const char *reason = row->gc_off_reason;
    if (!reason && (row->moved || stored > row->generation)) {
        reason = row->moved ? "the database was restored, cloned, upgraded or failed over"
                            : "the store has been used by a later or another copy of this database";
        if (row->moved ? db_identity_disown_moved(sql, reason, err) : db_identity_disown(sql, reason, err))
            return err->code;
    }
    stat_set(&gc_off, reason != NULL);
    *out_reason = reason;
    return RC_OK;
}

enum rc identity_review(struct blobs *blobs, struct arena *arena, const char **out_reason, struct err *err)
{
    struct sql sql = blobs_sql(blobs, arena);
    struct identity_row row;
    int64_t stored = 0;
    return read_both(blobs, &sql, &stored, &row, err) ? err->code : judge(&sql, &row, stored, out_reason, err);
}

enum rc identity_watch(struct blobs *blobs, struct arena *arena, struct err *err)
{
    struct sql sql = blobs_sql(blobs, arena);
    struct identity_row row;
    const char *reason = NULL;
    if (db_identity_get(&sql, &row, err))
        return err->code;
    if (!text_equal(row.id, blobs->registry_id))
        return RC_OK;
    if (judge(&sql, &row, 0, &reason, err))
        return err->code;
    if (reason && !blobs->told_gc_off)
        log_warn("GC is off: %s. Run `ckptd adopt` once no other copy of the database uses this store.", reason);
    blobs->told_gc_off = reason != NULL;
    return RC_OK;
}

static enum rc write_generation(struct blobs *blobs, struct sql *sql, struct err *err)
{
    int64_t generation = 0;
    if (db_identity_advance(sql, &generation, err) || failpoint("generation.before_store", err))
        return err->code;
    if (generation == 0)
        return RC_OK;
    const char *text = arena_printf(sql->arena, "%" PRId64, generation);
    enum rc rc = store_put(blobs->config.store, GENERATION_KEY, text, strlen(text), false, err);
    if (rc != RC_NO_SPACE)
        return rc;
    /* A full store must not keep the server from starting, or GC from emptying it. */
    log_warn("%s", err->message);
    err_clear(err);
    return RC_OK;
}

enum rc identity_advance(struct blobs *blobs, struct arena *arena, const char **out_reason, struct err *err)
{
    struct sql sql = blobs_sql(blobs, arena);
    if (identity_review(blobs, arena, out_reason, err))
        return err->code;
    return *out_reason ? RC_OK : write_generation(blobs, &sql, err);
}

enum rc blobs_adopt(struct blobs *blobs, bool *out_was_off, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = blobs_sql(blobs, arena);
    const char *reason = NULL;
    struct identity_row row;
    int64_t stored = 0;
    if (identity_review(blobs, arena, &reason, err) || read_both(blobs, &sql, &stored, &row, err) ||
        db_identity_adopt(&sql, stored + ADOPTION_LEAP, err) || write_generation(blobs, &sql, err))
        return err->code;
    *out_was_off = reason != NULL;
    return RC_OK;
}
