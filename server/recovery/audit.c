#include "server/recovery/audit.h"

#include "server/blobs/reader.h"
#include "server/recovery/objects.h"
#include "server/registry/manifests.h"

enum rc audit_blob_sizes(const struct recovery *recovery, size_t *out_blob_count, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = db_sql(recovery->db, arena);
    struct inventory inventory;
    struct listing present;
    if (db_inventory(&sql, &inventory, err) || listing_take(recovery->store, arena, BLOB_KEY_PREFIX, &present, err))
        return err->code;
    for (const struct inventory_blob *blob = inventory.items; blob < inventory.items + inventory.count; blob++) {
        const struct store_entry *object = listing_find(&present, blob->key);
        if (blob->damaged || (object && object->size == blob->size))
            continue;
        /* The read path decides: GC may have taken the blob meanwhile, or an upload healed it. */
        enum rc rc = reader_verify(recovery->blobs, blob->id, NULL, err);
        if (rc != RC_OK && rc != RC_DAMAGED_BLOB && rc != RC_NO_FILE)
            return rc;
        err_clear(err);
    }
    *out_blob_count = inventory.count;
    return RC_OK;
}

enum verdict {
    VERDICT_RIGHT,
    VERDICT_WAITING,
    VERDICT_WRONG,
};

struct comparison {
    const struct recovery *recovery;
    struct subjects subjects;
    enum verdict *verdicts;
};

static enum rc judge(const struct recovery *recovery, const struct subject *subject, enum verdict *out, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = db_sql(recovery->db, arena);
    const char *before = NULL;
    const char *stored = NULL;
    const char *after = NULL;
    bool stale = false;
    if (db_manifest_text(&sql, subject, &before, err) || db_manifest_is_stale(&sql, subject, &stale, err))
        return err->code;
    enum rc rc = stale ? RC_OK : manifest_read(recovery->blobs, arena, manifest_name(arena, subject), &stored, err);
    if (rc != RC_OK && rc != RC_NOT_FOUND && rc != RC_BAD_CONTENT)
        return rc;
    err_clear(err);
    *out = stale ? VERDICT_WAITING : VERDICT_RIGHT;
    if (stale || text_equal(before, stored))
        return RC_OK;
    /* It may have changed, and been written, while we looked. */
    if (db_manifest_text(&sql, subject, &after, err) || db_manifest_is_stale(&sql, subject, &stale, err))
        return err->code;
    *out = stale || !text_equal(before, after) ? VERDICT_WAITING : VERDICT_WRONG;
    return RC_OK;
}

static enum rc judge_one(void *context, size_t index, struct err *err)
{
    const struct comparison *comparison = context;
    return judge(comparison->recovery, &comparison->subjects.items[index], &comparison->verdicts[index], err);
}

/* `listed` was taken before `subjects`, so one that was made in between is not missed. */
static enum rc count_unknown(const struct recovery *recovery, struct arena *arena, const struct listing *listed,
                             const struct subjects *subjects, size_t *out_count, struct err *err)
{
    bool *known = ARENA_NEW(arena, bool, listed->count);
    for (size_t i = 0; i < subjects->count; i++) {
        const char *key = arena_printf(arena, MANIFEST_KEY_PREFIX "%s", manifest_name(arena, &subjects->items[i]));
        const struct store_entry *entry = listing_find(listed, key);
        if (entry)
            known[entry - listed->items] = true;
    }
    /* One that was purged in between has left the store by now. */
    struct listing still_there;
    if (listing_take(recovery->store, arena, MANIFEST_KEY_PREFIX, &still_there, err))
        return err->code;
    for (size_t i = 0; i < listed->count; i++)
        *out_count += !known[i] && listing_find(&still_there, listed->items[i].key);
    return RC_OK;
}

enum rc audit_manifests(const struct recovery *recovery, bool mark, FILE *out, struct manifest_audit *result,
                        struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = db_sql(recovery->db, arena);
    struct comparison comparison = { .recovery = recovery };
    struct listing listed;
    *result = (struct manifest_audit){ 0 };
    if (listing_take(recovery->store, arena, MANIFEST_KEY_PREFIX, &listed, err) ||
        db_manifest_subjects(&sql, &comparison.subjects, err))
        return err->code;
    result->checked = comparison.subjects.count;
    comparison.verdicts = ARENA_NEW(arena, enum verdict, result->checked);
    if (count_unknown(recovery, arena, &listed, &comparison.subjects, &result->unknown, err) ||
        objects_each(result->checked, judge_one, &comparison, err))
        return err->code;

    for (size_t i = 0; i < result->checked; i++) {
        const struct subject *subject = &comparison.subjects.items[i];
        result->waiting += comparison.verdicts[i] == VERDICT_WAITING;
        if (comparison.verdicts[i] != VERDICT_WRONG)
            continue;
        result->wrong++;
        if (out)
            fprintf(out, "the manifest of %s %s is missing, damaged or different\n", subject->kind, subject->name);
        if (mark && db_manifest_mark_stale(&sql, subject, err))
            return err->code;
    }
    return RC_OK;
}

enum rc audit_checkpoints(const struct recovery *recovery, size_t *out_damaged, struct err *err)
{
    struct sql sql = db_sql(recovery->db, recovery->arena);
    struct strings findings;
    if (db_damaged_checkpoints(&sql, &findings, err))
        return err->code;
    for (size_t i = 0; i < findings.count; i++)
        fprintf(recovery->out, "%s\n", findings.items[i]);
    *out_damaged = findings.count;
    return RC_OK;
}
