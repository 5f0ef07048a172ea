#include "server/registry/staged.h"

#include "server/db/projects.h"
#include "server/registry/file_set.h"
#include "server/registry/projects.h"
#include "server/registry/quota.h"

struct staged_files staged_from_files(struct arena *arena, const struct files *files, bool held)
{
    struct staged_files staged = { ARENA_NEW(arena, struct staged_file, files->count), files->count };
    for (size_t i = 0; i < files->count; i++)
        staged.items[i] = (struct staged_file){ .file = files->items[i], .held = held };
    return staged;
}

enum rc files_check_stored(const struct files *files, const struct blob *blobs, struct err *err)
{
    AUTO_JSON json_t *seen = json_object();
    AUTO_JSON json_t *missing = json_array();
    const char *first = NULL;
    for (size_t i = 0; i < files->count; i++) {
        char hex[DIGEST_HEX_SIZE];
        if (blobs[i].id || json_object_get(seen, digest_hex(&files->items[i].digest, hex)))
            continue;
        json_object_set_new(seen, hex, json_true());
        json_array_append_new(missing, json_string(hex));
        first = first ? first : files->items[i].path;
    }
    if (!first)
        return RC_OK;
    err_set(err, RC_MISSING_BLOBS, "the project lacks the bytes of %zu of these files, such as '%s'",
            json_array_size(missing), first);
    err_detail(err, "missing", TAKE(missing));
    return err_hint(err, "send each digest under error.missing with: curl -T FILE SERVER/v1/uploads/PROJECT/SHA256; "
                         "then send this request again");
}

static bool is_incoming(const struct staged_file *staged)
{
    return staged->ingest || staged->held;
}

static enum rc lock_owned(struct call *call, const char *owner, struct staged_files staged, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = call->sql;
    sql.arena = arena;
    struct files owned = { 0 };
    for (size_t i = 0; i < staged.count; i++)
        if (!is_incoming(&staged.items[i]))
            file_set_add(arena, &owned, staged.items[i].file);
    if (!owned.count)
        return RC_OK;

    struct blob *locked = ARENA_NEW(arena, struct blob, owned.count);
    if (blobs_lock(&sql, owner, file_set_digests(arena, &owned), owned.count, locked, err))
        return err->code;
    /* Bytes that went away and came again may not have been looked into, as the ones that we judged were. */
    for (size_t i = 0; i < owned.count; i++)
        if (locked[i].id != owned.items[i].blob_id)
            locked[i].id = 0;
    return files_check_stored(&owned, locked, err);
}

static enum rc record_incoming(struct call *call, const char *owner, struct staged_files staged, struct err *err)
{
    int64_t *held = ARENA_NEW(call->sql.arena, int64_t, staged.count);
    size_t held_count = 0;
    for (struct staged_file *item = staged.items; item < staged.items + staged.count; item++) {
        struct blob blob;
        if (item->held)
            held[held_count++] = item->file.blob_id;
        if (!item->ingest)
            continue;
        if (ingest_record(item->ingest, &call->sql, &blob, err))
            return err->code;
        item->file.blob_id = blob.id;
        item->file.report = blob.report;
    }
    return held_count ? blobs_grant(&call->sql, owner, held, held_count, err) : RC_OK;
}

static enum rc record(struct call *call, const struct project *project, struct staged_files staged, struct err *err)
{
    const char *owner = project_owner(call->sql.arena, project);
    return record_incoming(call, owner, staged, err) ? err->code : lock_owned(call, owner, staged, err);
}

/* Under the project's lock, so that uploads to different runs cannot both take the last of the room. */
static enum rc record_within_quota(struct call *call, struct project project, struct staged_files staged,
                                   struct err *err)
{
    uint64_t before = 0;
    uint64_t after = 0;
    if (db_project_lock(&call->sql, &project, err) || project_used_bytes(call, &project, &before, err) ||
        record(call, &project, staged, err) || project_used_bytes(call, &project, &after, err))
        return err->code;
    bool is_over = project.quota_bytes >= 0 && after > (uint64_t)project.quota_bytes;
    return is_over && after > before ? quota_exceeded(&project, after - before, err) : RC_OK;
}

enum rc staged_record(struct call *call, const struct project *project, struct staged_files staged, struct err *err)
{
    bool may_grow = false;
    for (size_t i = 0; i < staged.count; i++)
        may_grow |= is_incoming(&staged.items[i]);
    if (may_grow && project->quota_bytes >= 0)
        return record_within_quota(call, *project, staged, err);
    return record(call, project, staged, err);
}

enum rc staged_borrow(struct call *call, const struct project *project, const struct project *lender,
                      const struct files *files, struct err *err)
{
    struct arena *arena = call->sql.arena;
    if (lock_owned(call, project_owner(arena, lender), staged_from_files(arena, files, false), err))
        return err->code;
    return project->id == lender->id ? RC_OK : staged_record(call, project, staged_from_files(arena, files, true), err);
}
