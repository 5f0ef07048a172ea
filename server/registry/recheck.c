#include "server/registry/recheck.h"

#include "common/log.h"
#include "server/db/doubts.h"
#include "server/registry/checkpoints.h"
#include "server/registry/judging.h"
#include "server/registry/runs.h"

static struct layout_set judge(struct arena *arena, const struct files *files)
{
    AUTO_ERR struct err refusal = { 0 };
    struct layout_set set;
    /* It was accepted once, and only its NaN is in question. */
    if (judge_files(arena, files, &set, &refusal))
        log_debug("today's rules would refuse it: %s", refusal.message);
    return set;
}

static enum rc read_again(struct call *call, struct file *file, struct err *err)
{
    struct blob blob = { .id = file->blob_id, .digest = file->digest, .size = file->size };
    if (blobs_ensure_report(call->registry->blobs, call->sql.arena, &blob, err))
        return err->code;
    file->report = blob.report;
    return RC_OK;
}

/* A run that diverged has NaN in every shard, so this stops at the first file that confirms it. Until a file has been
 * read again, its NaN does not count. The verdict is taken after 1, 2, 4, … files, which keeps its cost in proportion.
 */
static enum rc find_verdict(struct call *call, struct files *files, const atomic_bool *stopping, struct layout_set *out,
                            struct err *err)
{
    struct arena *arena = call->sql.arena;
    bool *holds_nan = ARENA_NEW(arena, bool, files->count);
    for (size_t i = 0; i < files->count; i++) {
        AUTO_ARENA struct arena *scratch = arena_new();
        json_t *report = json_parse_stored(scratch, files->items[i].report);
        /* A file that was lost when the registry was rebuilt has no report, and may be the one. */
        holds_nan[i] = json_object_del(report, "nan") == 0 || (files->items[i].checked && !report);
        if (holds_nan[i])
            files->items[i].report = json_text(arena, report);
        else if (text_equal(json_member_text(report, "format"), "dcp_metadata") &&
                 read_again(call, &files->items[i], err))
            return err->code;
    }
    size_t read_count = 0;
    for (size_t i = 0; i < files->count; i++) {
        if (!holds_nan[i])
            continue;
        if (*stopping)
            return err_set(err, RC_BUSY, "the server is stopping");
        if (read_again(call, &files->items[i], err))
            return err->code;
        read_count++;
        if ((read_count & (read_count - 1)) == 0 && (*out = judge(arena, files)).nan)
            return RC_OK;
    }
    *out = judge(arena, files);
    return RC_OK;
}

struct verdict {
    int64_t pk;
    struct layout_set set;
};

static enum rc record_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    (void)run;
    const struct verdict *verdict = context;
    return db_checkpoint_set_rechecked(&call->sql, verdict->pk, verdict->set.nan, verdict->set.shape, err);
}

static enum rc recheck(struct call *call, int64_t pk, const atomic_bool *stopping, struct err *err)
{
    struct checkpoint checkpoint;
    struct files files;
    struct verdict verdict = { .pk = pk };
    if (checkpoint_load(call, pk, &checkpoint, err) || checkpoint_files(call, &checkpoint, true, &files, err) ||
        find_verdict(call, &files, stopping, &verdict.set, err) ||
        run_write(call, (struct run_name){ checkpoint.project, checkpoint.run }, SCOPE_ADMIN, RUN_EVEN_TRASHED,
                  record_work, &verdict, err))
        return err->code;
    if (!verdict.set.nan)
        log_info("checkpoint %s of %s/%s is healthy after all: its NaN is outside the weights and the optimizer",
                 checkpoint.id, checkpoint.project, checkpoint.run);
    return RC_OK;
}

enum rc recheck_old_nan(struct registry *registry, const atomic_bool *stopping, struct err *err)
{
    static const struct caller checker = { .name = "recheck", .role = SCOPE_ADMIN, .all_projects = true };
    for (int64_t pk = 0; !*stopping;) {
        AUTO_ARENA struct arena *arena = arena_new();
        AUTO_ERR struct err failure = { 0 };
        struct call call = registry_call(registry, arena, &checker);
        if (db_next_nan_to_recheck(&call.sql, pk, &pk, err))
            return err->code;
        if (!pk)
            break;
        if (recheck(&call, pk, stopping, &failure) && !*stopping)
            log_warn("a checkpoint's NaN could not be looked at again, and will be later: %s", failure.message);
    }
    return RC_OK;
}
