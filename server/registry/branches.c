#include "server/registry/branches.h"

#include <inttypes.h>
#include <string.h>

#include "common/names.h"
#include "server/db/branches.h"
#include "server/db/checkpoints.h"
#include "server/db/retention.h"
#include "server/registry/checkpoints.h"
#include "server/registry/events.h"
#include "server/registry/protection.h"
#include "server/registry/runs.h"
#include "server/registry/trash.h"
#include "server/registry/versions.h"

const char *run_empty_commit(struct arena *arena, const struct run *run)
{
    const char *text = arena_printf(arena, "empty commit of %s at %" PRId64, run->project.name, run->created_us);
    const struct digest digest = digest_of(text, strlen(text));
    return arena_strndup(arena, DIGEST_HEX(&digest), CHECKPOINT_ID_LENGTH);
}

static const char *without_prefix(const char *revision)
{
    if (text_starts(revision, "refs/heads/") || text_starts(revision, "refs/tags/"))
        return strchr(revision + strlen("refs/"), '/') + 1;
    return revision;
}

enum rc revision_resolve(struct call *call, const struct run *run, const char *revision, struct checkpoint *out,
                         struct err *err)
{
    struct ref ref;
    struct resolved resolved;
    if (ref_parse(call->sql.arena, without_prefix(revision), &ref, err)) {
        err_set(err, RC_NO_REF, "%s/%s has no revision '%.200s'", run->project.name, run->name, revision);
        return err_hint(err, "Give main, latest, best, a step, a tag, a branch or a checkpoint's id.");
    }
    enum rc rc = ref_resolve_in(call, run, &ref, &resolved, err);
    *out = resolved.checkpoint;
    if (rc == RC_OK || !run->versioned)
        return rc;
    const char *empty = run_empty_commit(call->sql.arena, run);
    if (!(rc == RC_NO_CHECKPOINT && ref.kind != REF_BEST) && !(rc == RC_NO_REF && text_equal(ref.text, empty)))
        return rc;
    err_clear(err);
    *out = (struct checkpoint){ .id = empty, .saved_by = "ckptd", .created_us = run->created_us };
    return RC_OK;
}

enum rc branch_check_writable(struct call *call, const struct run *run, const char *revision, const char **out,
                              struct err *err)
{
    struct checkpoint tagged = { 0 };
    *out = without_prefix(revision);
    if (text_equal(*out, MAIN_BRANCH) || text_equal(*out, "latest")) {
        *out = MAIN_BRANCH;
        return protect_main(call, run, "push to it", err);
    }
    if (name_check_tag(*out, err)) {
        err_set(err, RC_BAD_NAME, "'%.200s' cannot be a branch, so nothing can be pushed to it", revision);
        return err_hint(err,
                        "Name a branch like a tag, in letters, digits, '_', '-' and '.', and not as a number, an id "
                        "or best. This server has no pull requests.");
    }
    if (db_checkpoint_by_tag(&call->sql, run->id, *out, &tagged, err) ||
        protect_tags(call, run, (struct strings){ out, 1 }, err))
        return err->code;
    if (!tagged.pk && !text_starts(revision, "refs/tags/"))
        return RC_OK;
    err_set(err, RC_BAD_REQUEST, "'%s' is a tag, not a branch", *out);
    return err_hint(err, "Push to main or to a branch, and then move the tag: ckpt tag %s/%s@main %s",
                    run->project.name, run->name, *out);
}

enum rc branch_head(struct call *call, const struct run *run, const char *branch, struct checkpoint *out,
                    struct err *err)
{
    struct branch found;
    if (db_branch_find(&call->sql, run->id, branch, &found, err))
        return err->code;
    return revision_resolve(call, run, found.name ? branch : MAIN_BRANCH, out, err);
}

enum rc branches_list(struct call *call, const struct run *run, struct branches *out, struct err *err)
{
    return db_branches_all(&call->sql, run->id, out, err);
}

enum rc branch_move(struct call *call, const struct run *run, const char *branch, const struct checkpoint *head,
                    struct err *err)
{
    return db_branch_set(&call->sql, run->id, (struct branch){ branch, head->pk ? head->id : NULL }, err);
}

struct creation {
    const char *branch;
    const char *start;
};

static enum rc create_work(struct call *call, const struct run *found, void *context, struct err *err)
{
    const struct creation *change = context;
    const char *name = NULL;
    struct run run;
    struct branch existing;
    struct checkpoint head;
    if (versions_begin(call, found, &run, err) || db_branch_find(&call->sql, run.id, change->branch, &existing, err))
        return err->code;
    if (existing.name || text_equal(change->branch, MAIN_BRANCH) || text_equal(change->branch, "latest")) {
        err_set(err, RC_CONFLICT, "%s/%s has a branch '%s' already", run.project.name, run.name, change->branch);
        return err_hint(err, "Pass exist_ok=True, or choose another name.");
    }
    if (branch_check_writable(call, &run, change->branch, &name, err) ||
        revision_resolve(call, &run, change->start, &head, err))
        return err->code;
    if (head.state == STATE_TRASHED)
        return checkpoint_refuse_trashed(call, &head, err);
    if (branch_move(call, &run, name, &head, err))
        return err->code;
    return event_record(call, &run, "branched", head.pk ? &head : NULL, name, err);
}

enum rc branch_create(struct call *call, struct run_name name, const char *branch, const char *start, struct err *err)
{
    struct creation change = { without_prefix(branch), start };
    return run_write(call, name, SCOPE_WRITE, RUN_EXISTING, create_work, &change, err);
}

enum rc branch_remove(struct call *call, const struct run *run, const char *branch, bool *out_existed, struct err *err)
{
    struct branch found;
    if (db_branch_find(&call->sql, run->id, branch, &found, err) ||
        (found.name && db_branch_remove(&call->sql, run->id, branch, err)))
        return err->code;
    if (out_existed)
        *out_existed = found.name != NULL;
    for (const char *id = found.head_id; id;) {
        struct checkpoint commit;
        struct strings others;
        const char *init = NULL;
        if (db_checkpoint_by_id(&call->sql, run->project.id, id, &commit, err) ||
            db_branches_on(&call->sql, run->id, id, &others, err) ||
            db_retention_find_init(&call->sql, run->id, commit.pk, &init, err))
            return err->code;
        if (commit.state != STATE_COMPLETE || !commit.extra || commit.tags.count || others.count || init ||
            !text_equal(json_member_text(commit.meta, "branch"), branch))
            break;
        if (checkpoint_trash(call, run, &commit, TRASH_DELETED, err))
            return err->code;
        id = json_member_text(commit.meta, "parent_commit");
    }
    return RC_OK;
}

static enum rc delete_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    const char *branch = context;
    bool existed = false;
    if (text_equal(branch, MAIN_BRANCH)) {
        err_set(err, RC_BAD_REQUEST, "main is the run's newest version, and cannot be deleted");
        return err_hint(err, "Delete a version or the whole run with `ckpt rm`.");
    }
    if (run_check_present_name(run, err) || protect_tags(call, run, (struct strings){ &branch, 1 }, err) ||
        branch_remove(call, run, branch, &existed, err))
        return err->code;
    if (existed)
        return event_record(call, run, "deleted_branch", NULL, branch, err);
    err_set(err, RC_NO_REF, "%s/%s has no branch '%.200s'", run->project.name, run->name, branch);
    return err_hint(err, "list_repo_refs shows its branches.");
}

enum rc branch_delete(struct call *call, struct run_name name, const char *branch, struct err *err)
{
    return run_write(call, name, SCOPE_WRITE, RUN_EXISTING, delete_work, (void *)without_prefix(branch), err);
}
