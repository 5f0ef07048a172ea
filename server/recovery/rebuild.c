/* Brings a database up to what the store holds: from nothing, from a backup, or from a rebuild that was cut short.
 *
 * Every unknown object is read and becomes a blob; then each manifest is applied in a transaction of its own. The
 * store wins, except where the database has a change that it has not written there yet. The store is only read, and
 * GC is off from the start until `ckptd adopt`. */
#include "server/db/rebuild.h"

#include <stdatomic.h>
#include <string.h>

#include "common/failpoint.h"
#include "server/db/garbage.h"
#include "server/db/identity.h"
#include "server/recovery/audit.h"
#include "server/recovery/objects.h"
#include "server/registry/curves.h"
#include "server/registry/manifests.h"

struct rebuild {
    const struct recovery *recovery;
    struct listing objects;
    const int64_t *unknown; /* places in `objects` */
    _Atomic uint64_t read_bytes;
    struct strings contested;
    size_t added;
    size_t unreadable;
};

struct application {
    const struct recovery *recovery;
    struct subject subject;
    const char *text;
    bool settle_contests;
    bool outdated; /* it should have left the store */
    struct rebuilt_checkpoint result;
};

static enum rc import_one(void *context, size_t index, struct err *err)
{
    struct rebuild *rebuild = context;
    const struct store_entry *object = &rebuild->objects.items[rebuild->unknown[index]];
    AUTO_ARENA struct arena *arena = arena_new();
    struct blob blob;
    enum rc rc = blobs_recover(rebuild->recovery->blobs, arena, object->key, object->size, &blob, err);
    if (rc == RC_OK)
        rebuild->read_bytes += object->size;
    /* One that is not ours, or has just gone, is not needed unless a manifest says so. */
    if (rc != RC_OK && rc != RC_NOT_FOUND && rc != RC_BAD_REQUEST)
        return rc;
    return failpoint("rebuild.after_blob", err);
}

static enum rc import_blobs(struct rebuild *rebuild, struct err *err)
{
    const struct recovery *recovery = rebuild->recovery;
    struct sql sql = db_sql(recovery->db, recovery->arena);
    struct strings keys = { 0 };
    size_t count = 0;
    /* A row whose object is gone is marked first, so that another copy of its bytes can heal it. */
    if (audit_blob_sizes(recovery, &count, err) ||
        listing_take(recovery->store, recovery->arena, BLOB_KEY_PREFIX, &rebuild->objects, err))
        return err->code;
    for (size_t i = 0; i < rebuild->objects.count; i++)
        strings_add(recovery->arena, &keys, rebuild->objects.items[i].key);
    if (db_garbage_unknown(&sql, &keys, &rebuild->unknown, &count, err) ||
        objects_each(count, import_one, rebuild, err))
        return err->code;
    char size[NUMBER_TEXT_SIZE];
    fprintf(recovery->out, "Read %zu blob%s (%s).\n", count, plural(count), format_size(rebuild->read_bytes, size));
    return RC_OK;
}

static enum rc apply_checkpoint(struct sql *sql, struct application *application, struct err *err)
{
    struct rebuilt_checkpoint *result = &application->result;
    if (db_rebuild_checkpoint(sql, application->text, application->settle_contests, result, err))
        return err->code;
    application->outdated = !result->checkpoint.pk;
    if (application->outdated)
        return RC_OK;
    static const struct caller rebuilder = { .name = "rebuild", .role = SCOPE_ADMIN, .all_projects = true };
    struct registry registry = { .db = sql->db, .blobs = application->recovery->blobs };
    struct call call = { .registry = &registry, .sql = *sql, .caller = &rebuilder };
    return curves_scores_changed(&call, &result->run, &result->checkpoint, err);
}

static enum rc apply_work(struct sql *sql, void *context, struct err *err)
{
    struct application *application = context;
    const char *kind = application->subject.kind;
    if (db_rebuild_begin(sql, err))
        return err->code;
    if (text_equal(kind, "checkpoint"))
        return apply_checkpoint(sql, application, err);
    return text_equal(kind, "run") ? db_rebuild_run(sql, application->text, &application->outdated, err)
                                   : db_rebuild_project(sql, application->text, err);
}

static const char *subject_name(struct arena *arena, const char *kind, const char *text)
{
    const json_t *manifest = json_parse_stored(arena, text);
    const char *project = json_member_text(manifest, "project");
    const char *run = json_member_text(manifest, "run");
    if (text_equal(kind, "run"))
        return project && run ? arena_printf(arena, "%s/%s", project, run) : NULL;
    return text_equal(kind, "project") ? project : json_member_text(manifest, "id");
}

static enum rc apply(const char *name, struct application *application, struct arena *arena, struct err *err)
{
    struct sql sql = db_sql(application->recovery->db, arena);
    struct subject *subject = &application->subject;
    bool stale = false;
    if (manifest_read(application->recovery->blobs, arena, name, &application->text, err))
        return err->code;
    subject->name = subject_name(arena, subject->kind, application->text);
    if (!subject->name || !text_equal(manifest_name(arena, subject), name))
        return err_set(err, RC_BAD_CONTENT, "it describes something else");
    if (db_manifest_is_stale(&sql, subject, &stale, err) || (!stale && db_transact(&sql, apply_work, application, err)))
        return err->code;
    return application->outdated ? db_manifest_mark_stale(&sql, subject, err) : RC_OK;
}

static enum rc apply_named(struct rebuild *rebuild, const char *kind, const char *name, bool settle_contests,
                           struct err *err)
{
    const struct recovery *recovery = rebuild->recovery;
    AUTO_ARENA struct arena *arena = arena_new();
    struct application application = { .recovery = recovery, .subject.kind = kind, .settle_contests = settle_contests };
    enum rc rc = apply(name, &application, arena, err);
    if (rc == RC_IO || rc == RC_DATABASE || rc == RC_BUSY || rc == RC_NO_SPACE)
        return rc;
    if (rc != RC_OK) {
        fprintf(recovery->out, "cannot use " MANIFEST_KEY_PREFIX "%s: %s\n", name, err->message);
        rebuild->unreadable++;
        err_clear(err);
        return RC_OK;
    }
    rebuild->added += application.result.added;
    /* The holder's own manifest may yet give it up. */
    if (application.result.contested && !settle_contests)
        strings_add(recovery->arena, &rebuild->contested, name);
    return failpoint("rebuild.after_manifest", err);
}

static enum rc apply_manifests(struct rebuild *rebuild, struct err *err)
{
    const struct recovery *recovery = rebuild->recovery;
    const char *kinds[] = { "project", "run", "checkpoint" };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct listing listing;
        if (listing_take(recovery->store, recovery->arena,
                         arena_printf(recovery->arena, MANIFEST_KEY_PREFIX "%ss/", kinds[i]), &listing, err))
            return err->code;
        for (size_t j = 0; j < listing.count; j++)
            if (apply_named(rebuild, kinds[i], listing.items[j].key + strlen(MANIFEST_KEY_PREFIX), false, err))
                return err->code;
        fprintf(recovery->out, "Read %zu %s manifest%s.\n", listing.count, kinds[i], plural(listing.count));
    }
    for (size_t i = 0; i < rebuild->contested.count; i++)
        if (apply_named(rebuild, "checkpoint", rebuild->contested.items[i], true, err))
            return err->code;
    return RC_OK;
}

/* A rebuild that is refused, as for the wrong store, leaves a working database working. */
static enum rc begin(const struct recovery *recovery, struct sql *sql, struct err *err)
{
    bool resumed = false;
    if (db_rebuild_is_unfinished(sql, &resumed, err) || db_rebuild_set_unfinished(sql, true, err))
        return err->code;
    if (blobs_attach(recovery->blobs, ATTACH_REBUILD, err) == RC_OK)
        return db_identity_disown(sql, "the database was rebuilt from the store", err);
    enum rc refusal = err->code;
    return db_rebuild_set_unfinished(sql, resumed, err) ? err->code : refusal;
}

enum rc recovery_rebuild(const struct recovery *recovery, struct err *err)
{
    struct rebuild rebuild = { .recovery = recovery };
    struct sql sql = db_sql(recovery->db, recovery->arena);
    struct manifest_audit audit;
    size_t damaged = 0;
    if (begin(recovery, &sql, err) || import_blobs(&rebuild, err) || apply_manifests(&rebuild, err) ||
        db_rebuild_trash_slimmed(&sql, err) || audit_manifests(recovery, true, NULL, &audit, err) ||
        db_rebuild_set_unfinished(&sql, false, err) || audit_checkpoints(recovery, &damaged, err))
        return err->code;
    fprintf(recovery->out,
            "Brought back %zu checkpoint%s.\nGC is off, and no manifest is written, until `ckptd adopt`.\n",
            rebuild.added, plural(rebuild.added));
    if (!damaged && !rebuild.unreadable)
        return RC_OK;
    err_set(err, RC_DAMAGED_BLOB, "all else is back, but it found %zu damaged checkpoint%s and %zu unusable manifest%s",
            damaged, plural(damaged), rebuild.unreadable, plural(rebuild.unreadable));
    return err_hint(err, "Uploading a damaged file again heals it. After `ckptd adopt`, GC removes the bytes that no "
                         "checkpoint names, so first put back any manifest that you can, and run this again.");
}
