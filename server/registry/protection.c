#include "server/registry/protection.h"

#include <inttypes.h>

#include "common/fields.h"
#include "common/names.h"
#include "server/db/branches.h"
#include "server/db/checkpoints.h"
#include "server/db/tags.h"

enum {
    MOST_GLOBS = 100
};

static bool is_bound(const struct call *call, const struct run *run)
{
    return run->project.protected_tags.count && !caller_may(call->caller, SCOPE_ADMIN, run->project.name);
}

static bool is_barred(const struct call *call, const struct run *run, const char *tag)
{
    return is_bound(call, run) && globs_match(&run->project.protected_tags, tag);
}

static enum rc refuse(const struct run *run, const char *tag, const char *deed, struct err *err)
{
    err_set(err, RC_FORBIDDEN, "'%s' is a protected tag of project %s, so only an admin may %s", tag, run->project.name,
            deed);
    err_detail(err, "protected_tag", json_string(tag));
    return err_hint(err, "ask an admin of the project; `ckpt protect %s` lists what is protected", run->project.name);
}

static const char *first_barred(const struct call *call, const struct run *run, struct strings tags)
{
    for (size_t i = 0; i < tags.count; i++)
        if (is_barred(call, run, tags.items[i]))
            return tags.items[i];
    return NULL;
}

enum rc protect_tags(struct call *call, const struct run *run, struct strings tags, struct err *err)
{
    const char *tag = first_barred(call, run, tags);
    return tag ? refuse(run, tag, "set, move or remove it", err) : RC_OK;
}

enum rc protect_main(struct call *call, const struct run *run, const char *deed, struct err *err)
{
    return is_barred(call, run, MAIN_BRANCH) ? refuse(run, MAIN_BRANCH, deed, err) : RC_OK;
}

enum rc protect_checkpoint(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                           const char *deed, struct err *err)
{
    struct checkpoint newest;
    struct strings branches = { 0 };
    if (run->versioned && is_bound(call, run) && db_branches_on(&call->sql, run->id, checkpoint->id, &branches, err))
        return err->code;
    const char *tag = first_barred(call, run, checkpoint->tags);
    tag = tag ? tag : first_barred(call, run, branches);
    if (!tag && run->versioned && !checkpoint->extra && is_barred(call, run, MAIN_BRANCH)) {
        if (db_checkpoint_newest_version(&call->sql, run->id, &newest, err))
            return err->code;
        tag = checkpoint->step >= newest.step ? MAIN_BRANCH : NULL;
    }
    if (!tag)
        return RC_OK;
    return refuse(run, tag, arena_printf(call->sql.arena, "%s the checkpoint at step %" PRId64, deed, checkpoint->step),
                  err);
}

enum rc protect_run(struct call *call, const struct run *run, const char *deed, struct err *err)
{
    struct tag *tags = NULL;
    size_t count = 0;
    struct branches branches;
    struct strings names = { 0 };
    if (!is_bound(call, run))
        return RC_OK;
    if (db_tags_all(&call->sql, run->id, &tags, &count, err) || db_branches_all(&call->sql, run->id, &branches, err))
        return err->code;
    for (size_t i = 0; i < count + branches.count; i++)
        strings_add(call->sql.arena, &names, i < count ? tags[i].name : branches.items[i - count].name);
    const char *tag = first_barred(call, run, names);
    deed = arena_printf(call->sql.arena, "%s run %s, which has it", deed, run->name);
    if (tag)
        return refuse(run, tag, deed, err);
    return run->versioned && run->checkpoint_count ? protect_main(call, run, deed, err) : RC_OK;
}

enum rc protection_read(struct call *call, const char *project, json_t *value, struct strings *out, struct err *err)
{
    if (!caller_may(call->caller, SCOPE_ADMIN, project)) {
        err_set(err, RC_FORBIDDEN, "only an admin may change which tags are protected");
        return err_hint(err, "leave out protected_tags, or use an admin token");
    }
    struct arena *arena = call->sql.arena;
    const struct field fields[] = { { .name = "protected_tags", .type = FIELD_STRINGS, .target = out }, { 0 } };
    *out = (struct strings){ 0 };
    if (fields_read(arena, arena_json(arena, json_pack("{s:O}", fields->name, value)), "the body", fields, err))
        return err->code;
    if (out->count > MOST_GLOBS) {
        err_set(err, RC_TOO_LARGE, "protected_tags takes at most %d globs", MOST_GLOBS);
        return err_hint(err, "one glob can cover many tags, as 'v*' does");
    }
    for (size_t i = 0; i < out->count; i++) {
        const char *glob = out->items[i];
        /* Somebody who lists `best` or a step would believe it to be protected. */
        if (glob_is_for_names(glob) &&
            (glob_has_wildcard(glob) || text_equal(glob, MAIN_BRANCH) || !name_check_tag(glob, err)))
            continue;
        err_set(err, RC_BAD_NAME, "no tag can match '%.200s'", glob);
        return err_hint(err, "write tags or globs such as 'prod' and 'v*', or 'main' for the newest version of a run");
    }
    return RC_OK;
}
