/* Which repos the mirror may ask upstream about. */
#include <fnmatch.h>
#include <string.h>

#include "common/names.h"
#include "server/db/projects.h"
#include "server/mirror/upstream.h"

bool is_commit_sha(const char *text)
{
    return text && text_is_lower_hex(text, COMMIT_LENGTH);
}

/* The Hub ignores case, so the lists must too. */
static bool any_matches(const struct strings *globs, const char *name)
{
    for (size_t i = 0; i < globs->count; i++)
        if (fnmatch(globs->items[i], name, FNM_CASEFOLD) == 0 ||
            fnmatch(globs->items[i], mirror_repo_id(name), FNM_CASEFOLD) == 0)
            return true;
    return false;
}

/* With the server's token attached, such a name would reach another part of upstream's API. */
static bool is_route_word(const char *word)
{
    static const char *const words[] = { "api", "datasets", "spaces", "kernels", "models", "buckets", "v1" };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(word, words[i]) == 0)
            return true;
    return false;
}

static enum rc check_lists(const struct mirror_config *config, const char *name, struct err *err)
{
    if (any_matches(&config->deny, name)) {
        err_set(err, RC_FORBIDDEN, "%s is on this mirror's deny list", name);
        return err_hint(err, "Ask its admin to change --hub-deny.");
    }
    if (config->allow.count > 0 && !any_matches(&config->allow, name)) {
        err_set(err, RC_FORBIDDEN, "%s is not on this mirror's allow list", name);
        return err_hint(err, "Ask its admin to add it to --hub-allow.");
    }
    return RC_OK;
}

const char *policy_namespace(struct arena *arena, const char *name)
{
    const char *id = mirror_repo_id(name);
    return arena_strndup(arena, id, strcspn(id, "/"));
}

static enum rc check_name(struct mirror *mirror, struct sql *sql, const char *name, struct err *err)
{
    const char *slash = strchr(mirror_repo_id(name), '/');
    const char *namespace = policy_namespace(sql->arena, name);
    if (!name_fits_hub(namespace) || is_route_word(namespace) || (slash && !name_fits_hub(slash + 1))) {
        err_set(err, RC_NO_REPO, "'%.200s' is not the name of a repo", name);
        return err_hint(err, "Write it as on the Hub: Qwen/Qwen3-0.6B, or datasets/openai/gsm8k.");
    }
    bool is_project = false;
    if (db_project_exists(sql, namespace, &is_project, err))
        return err->code;
    if (is_project) {
        err_set(err, RC_NO_REPO, "'%s' is a project of this registry, so %s is never asked of upstream", namespace,
                name);
        return err_hint(err, "Its runs are the models %s/RUN.", namespace);
    }
    if (!mirror->config.upstream) {
        err_set(err, RC_NO_REPO, "%s is not a run of this registry, and the mirror is off", name);
        return err_hint(err, "List the runs with GET /v1/runs, or start ckptd with --hub-upstream URL.");
    }
    return RC_OK;
}

enum rc policy_admit_name(struct mirror *mirror, struct sql *sql, const char *name, struct err *err)
{
    return check_name(mirror, sql, name, err) ? err->code : check_lists(&mirror->config, name, err);
}

/* The lists name repos. An organization is allowed if some repo of its may be, and denied if all its kernels are. */
enum rc policy_admit_organization(struct mirror *mirror, struct sql *sql, const char *name, struct err *err)
{
    enum rc rc = strchr(name, '/') ? RC_NO_REPO : check_name(mirror, sql, name, err);
    if (rc != RC_OK)
        return rc == RC_NO_REPO ? upstream_no_organization(name, err) : rc;
    struct mirror_config lists = { .deny = mirror->config.deny };
    for (size_t i = 0; i < mirror->config.allow.count; i++) {
        const char *namespace = policy_namespace(sql->arena, mirror->config.allow.items[i]);
        strings_add(sql->arena, &lists.allow, arena_printf(sql->arena, "%s/*", namespace));
    }
    return check_lists(&lists, arena_printf(sql->arena, "kernels/%s/*", name), err);
}

enum rc policy_refuse_gated(const char *name, struct err *err)
{
    err_set(err, RC_GATED, "%s is gated or private on the Hub, and you have no ckptd token with `gated`", name);
    return err_hint(err, "Ask an admin for one (POST /v1/tokens with \"gated\": true) and set it as HF_TOKEN.");
}

enum rc mirror_check_new_project(struct sql *sql, const struct caller *caller, const char *name, struct err *err)
{
    bool is_held = false;
    if (!caller_may(caller, SCOPE_ADMIN, name) && db_mirror_has_namespace(sql, name, &is_held, err))
        return err->code;
    if (!is_held)
        return RC_OK;
    err_set(err, RC_FORBIDDEN, "the mirror holds Hub repos under '%s', which a project of that name would replace",
            name);
    return err_hint(err, "Choose another name, or ask an admin to create it: PATCH /v1/projects/%s", name);
}
