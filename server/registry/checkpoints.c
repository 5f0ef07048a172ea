#include "server/registry/checkpoints.h"

#include <inttypes.h>

#include "common/names.h"
#include "common/random.h"
#include "server/db/checkpoint_writes.h"
#include "server/db/checkpoints.h"
#include "server/db/files.h"
#include "server/registry/slim_record.h"

const char *checkpoint_new_id(struct arena *arena)
{
    return random_hex(arena_alloc(arena, CHECKPOINT_ID_LENGTH + 1, 1), CHECKPOINT_ID_LENGTH);
}

bool checkpoint_metric(const struct checkpoint *checkpoint, const char *name, double *out)
{
    for (size_t i = 0; i < checkpoint->metrics.count; i++) {
        if (text_equal(checkpoint->metrics.names[i], name)) {
            *out = checkpoint->metrics.values[i];
            return true;
        }
    }
    return false;
}

const char *checkpoint_path(struct arena *arena, const struct checkpoint *checkpoint)
{
    return arena_printf(arena, "/v1/runs/%s/%s/checkpoints/%s", checkpoint->project, checkpoint->run, checkpoint->id);
}

const struct checkpoint *checkpoints_find_placed(const struct checkpoints *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].state == STATE_COMPLETE && list->items[i].placed)
            return &list->items[i];
    return NULL;
}

enum rc checkpoint_refuse_trashed(struct call *call, const struct checkpoint *checkpoint, struct err *err)
{
    if (checkpoint->remnant)
        return remnant_refuse(call, checkpoint, "its optimizer", err);
    if (checkpoint->slimmed_to) {
        err_set(err, RC_CONFLICT, "checkpoint %s at step %" PRId64 " was slimmed, and is now %s", checkpoint->id,
                checkpoint->step, checkpoint->slimmed_to);
        err_detail(err, "slimmed_to", json_string(checkpoint->slimmed_to));
        return err_hint(err, "use that id, or make it whole again: POST %s/unslim",
                        checkpoint_path(call->sql.arena, checkpoint));
    }
    err_set(err, RC_CONFLICT, "checkpoint %s at step %" PRId64 " is in the trash", checkpoint->id, checkpoint->step);
    return err_hint(err, "bring it back first: POST %s/restore", checkpoint_path(call->sql.arena, checkpoint));
}

enum rc checkpoint_refuse_removed(struct err *err)
{
    err_set(err, RC_NO_REF, "the checkpoint was removed while this request was on its way");
    err->outdated = true; /* its id may now be a remnant, and a ref may name another */
    return err_hint(err, "look the ref up again");
}

enum rc checkpoint_load(struct call *call, int64_t pk, struct checkpoint *out, struct err *err)
{
    if (db_checkpoint_by_pk(&call->sql, pk, out, err))
        return err->code;
    return out->pk ? RC_OK : checkpoint_refuse_removed(err);
}

enum rc checkpoints_list(struct call *call, const struct run *run, const struct checkpoint_listing *listing,
                         struct checkpoints *out, struct err *err)
{
    return db_checkpoints_page(&call->sql, run->id, listing, out, err);
}

enum rc checkpoint_files(struct call *call, const struct checkpoint *checkpoint, bool with_reports, struct files *out,
                         struct err *err)
{
    if (checkpoint->remnant)
        return remnant_refuse(call, checkpoint, "a part of its files", err);
    if (db_files_all(&call->sql, checkpoint->pk, with_reports, out, err))
        return err->code;
    return (int64_t)out->count >= checkpoint->file_count ? RC_OK : checkpoint_refuse_removed(err);
}

enum rc checkpoint_files_at(struct call *call, const struct checkpoint *checkpoint, const struct strings *paths,
                            struct files *out, struct err *err)
{
    return db_files_at(&call->sql, checkpoint->pk, paths, out, err);
}

enum rc checkpoint_file(struct call *call, const struct checkpoint *checkpoint, const char *path, struct file *out,
                        struct err *err)
{
    struct files files;
    struct checkpoint still_there;
    bool had = true;
    if (path_check(path, SIZE_MAX, err) ||
        (checkpoint->remnant && remnant_check_path(call, checkpoint, path, &had, err)) ||
        db_files_at(&call->sql, checkpoint->pk, &(struct strings){ &path, 1 }, &files, err))
        return err->code;
    if (files.count && had) {
        *out = files.items[0];
        return RC_OK;
    }
    /* Hub clients remember "no such file" for good, so it must not stand for "no such checkpoint". */
    if (checkpoint_load(call, checkpoint->pk, &still_there, err))
        return err->code;
    err_set(err, RC_NO_FILE, "the checkpoint at step %" PRId64 " has no file '%s'", checkpoint->step, path);
    return err_hint(err, "GET %s lists its files", checkpoint_path(call->sql.arena, checkpoint));
}

enum rc file_check_whole(const struct file *file, struct err *err)
{
    if (!file->damaged)
        return RC_OK;
    err_set(err, RC_DAMAGED_BLOB, "the stored bytes of '%s' are lost or changed", file->path);
    return err_hint(err, "upload a copy with SHA-256 %s to heal it, or ask for latest, which passes over it",
                    DIGEST_HEX(&file->digest));
}

enum rc draft_missing_ranks(struct call *call, const struct checkpoint *draft, const int64_t **out, size_t *out_count,
                            struct err *err)
{
    return db_draft_missing_ranks(&call->sql, draft, out, out_count, err);
}

const int64_t *checkpoints_pks(struct arena *arena, const struct checkpoints *checkpoints)
{
    int64_t *pks = ARENA_NEW(arena, int64_t, checkpoints->count);
    for (size_t i = 0; i < checkpoints->count; i++)
        pks[i] = checkpoints->items[i].pk;
    return pks;
}

const json_t *checkpoint_job_best(const struct checkpoint *checkpoint, const char *member)
{
    return json_object_get(json_object_get(checkpoint->found, "best"), member);
}
