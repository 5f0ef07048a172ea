#include "server/registry/parents.h"

#include <string.h>

#include "common/names.h"
#include "server/db/lineage.h"
#include "server/layouts/adapters.h"
#include "server/registry/lineage.h"
#include "server/registry/locator.h"
#include "server/registry/projects.h"

#define HUB_PREFIX "hub:"

static bool is_commit(const char *revision)
{
    return text_is_hex(revision, CHECKPOINT_ID_LENGTH);
}

/* Leaves `*out_is_own` false for a project that the caller may not read, so that nothing shows whether there is one. */
static enum rc is_own_run(struct call *call, struct hub_name name, bool *out_is_own, struct err *err)
{
    const char *slash = strchr(name.repo, '/');
    const char *owner = slash ? arena_strndup(call->sql.arena, name.repo, (size_t)(slash - name.repo)) : NULL;
    *out_is_own = false;
    return owner && caller_may(call->caller, SCOPE_READ, owner) ? project_exists(call, owner, out_is_own, err) : RC_OK;
}

static enum rc find_own(struct call *call, const char *locator, struct ancestry *out, struct err *err)
{
    struct resolved resolved;
    if (locator_resolve(call, locator, "parent", &resolved, err))
        return err->code;
    return lineage_copy(call, "parent", &resolved.checkpoint, out, err);
}

static const char *locator_of(struct arena *arena, struct hub_name name)
{
    return arena_printf(arena, "%s@%s", name.repo, name.revision);
}

static enum rc find_on_hub(struct call *call, const char *text, struct ancestry *out, struct err *err)
{
    struct arena *arena = call->sql.arena;
    const struct registry *registry = call->registry;
    const char *at = strchr(text, '@');
    const struct hub_name name = { at ? arena_strndup(arena, text, (size_t)(at - text)) : text, at ? at + 1 : "main" };
    bool is_own = false;
    if (!hub_name_is_valid(name)) {
        err_set(err, RC_BAD_NAME, "parent is '" HUB_PREFIX "%.300s', which names no repo of the Hub", text);
        return err_hint(err, "write it like " HUB_PREFIX "Qwen/Qwen3-0.6B@main");
    }
    if (is_own_run(call, name, &is_own, err))
        return err->code;
    if (is_own)
        return find_own(call, locator_of(arena, name), out, err);
    const char *commit = is_commit(name.revision) ? name.revision : NULL;
    if (!commit && registry->find_hub_commit &&
        registry->find_hub_commit(registry->mirror, call, name.repo, name.revision, &commit, err))
        return err->code;
    out->link = link_to_repo(arena, name.repo, name.revision, commit);
    return RC_OK;
}

enum rc parent_find(struct call *call, const json_t *value, struct ancestry *out, struct err *err)
{
    const char *text = json_string_value(value);
    *out = (struct ancestry){ 0 };
    if (json_is_null(value))
        return RC_OK;
    if (!text) {
        err_set(err, RC_BAD_REQUEST, "parent must be text or null");
        return err_hint(err, "write it like base/pretrain@best, or " HUB_PREFIX "Qwen/Qwen3-0.6B@main");
    }
    return text_starts(text, HUB_PREFIX) ? find_on_hub(call, text + strlen(HUB_PREFIX), out, err)
                                         : find_own(call, text, out, err);
}

bool parent_is(struct arena *arena, const struct run *run, const json_t *link)
{
    if (!run->parent || !link)
        return !run->parent && !link;
    return text_equal(link_locator(arena, run->parent), link_locator(arena, link));
}

static bool is_within(const struct run *run, const json_t *link)
{
    return text_equal(json_member_text(link, "project"), run->project.name) &&
           text_equal(json_member_text(link, "run"), run->name);
}

enum rc parent_set(struct call *call, const struct run *run, struct ancestry parent, struct err *err)
{
    if (!is_within(run, parent.link))
        return db_run_set_parent(&call->sql, run->id, parent, err);
    err_set(err, RC_BAD_REQUEST, "run %s/%s cannot descend from a checkpoint of its own", run->project.name, run->name);
    return err_hint(err, "name a checkpoint of another run; to go back within this one, open an attempt with \"from\"");
}

/* What a file says must never cost the save, so a base model that cannot be found is passed over. */
enum rc parent_from_adapter(struct call *call, const struct run *run, const struct files *files, struct err *err)
{
    struct arena *arena = call->sql.arena;
    struct hub_name base = { 0 };
    struct ancestry parent = { 0 };
    bool is_own = false;
    for (size_t i = 0; i < files->count && !run->parent && !base.repo; i++)
        base = layouts_adapter_base(arena, files->items[i].path, files->items[i].report);
    if (!base.repo || is_own_run(call, base, &is_own, err))
        return err->code;
    if (is_own) {
        enum rc rc = find_own(call, locator_of(arena, base), &parent, err);
        if (rc_status(rc) >= rc_status(RC_INTERNAL) && rc != RC_OK)
            return rc;
        err_clear(err);
        return rc == RC_OK && !is_within(run, parent.link) ? parent_set(call, run, parent, err) : RC_OK;
    }
    const char *commit = is_commit(base.revision) ? base.revision : NULL;
    if (!commit && db_mirrored_commit(&call->sql, base.repo, base.revision, &commit, err))
        return err->code;
    parent.link = link_to_repo(arena, base.repo, base.revision, commit);
    return parent_set(call, run, parent, err);
}
