#include "common/caller.h"

#include <string.h>

#include "common/names.h"

enum {
    MOST_GLOBS = 100
};

struct permit {
    const char *project;
};

/* Whether `test` passes for one of the globs in which the caller has `role` or more. */
static bool any_glob(const struct caller *caller, enum scope role, bool (*test)(const char *glob, const char *subject),
                     const char *subject)
{
    if (caller->role >= role && caller->all_projects)
        return true;
    for (enum scope held = role; held <= caller->role; held++) {
        const struct strings *globs = held == caller->role ? &caller->projects : &caller->lesser[held];
        for (size_t i = 0; i < globs->count; i++)
            if (test(globs->items[i], subject))
                return true;
    }
    return false;
}

bool caller_may_everywhere(const struct caller *caller, enum scope scope)
{
    return any_glob(caller, scope, text_equal, "*") ||
           (scope == SCOPE_READ && caller->role >= scope && caller->reads_all);
}

bool caller_may(const struct caller *caller, enum scope scope, const char *project)
{
    if (scope == SCOPE_PUBLIC)
        return true;
    if (scope == SCOPE_NOBODY || caller->role < scope)
        return false;
    return !project || caller_may_everywhere(caller, scope) || any_glob(caller, scope, text_glob, project);
}

struct strings caller_projects(struct arena *arena, const struct caller *caller, enum scope role)
{
    struct strings all = { 0 };
    if (any_glob(caller, role, text_equal, "*")) {
        strings_add(arena, &all, "*");
        return all;
    }
    for (enum scope held = caller->role; held >= role && held >= SCOPE_READ; held--) {
        const struct strings *globs = held == caller->role ? &caller->projects : &caller->lesser[held];
        for (size_t i = 0; i < globs->count; i++)
            if (!strings_contain(&all, globs->items[i]))
                strings_add(arena, &all, globs->items[i]);
    }
    return all;
}

bool caller_is_person(const struct caller *caller)
{
    return caller->person_id && !caller->token_id;
}

enum rc caller_require(const struct caller *caller, enum scope scope, const char *project, struct err *err)
{
    if (caller_may(caller, scope, project))
        return RC_OK;
    if (caller->anonymous) {
        err_set(err, RC_UNAUTHORIZED, "this needs a token with the role '%s'", scope_name(scope));
        return err_hint(err, "Send one: curl -H \"Authorization: Bearer $CKPT_TOKEN\" URL. An admin makes tokens with "
                             "`ckptd token create`; the first is in the file admin-token of the server's data folder.");
    }
    if (caller_is_person(caller)) {
        err_set(err, RC_FORBIDDEN, "this needs the role '%s'%s%.200s, which your groups do not give you",
                scope_name(scope), project ? " in the project " : "", project ? project : "");
        return err_hint(err, "Ask to be added to a group that does, and then sign in again.");
    }
    if (caller_may(caller, scope, NULL))
        err_set(err, RC_FORBIDDEN, "the token does not cover the project '%.200s'", project);
    else
        err_set(err, RC_FORBIDDEN, "this needs the role '%s', and the token has '%s'", scope_name(scope),
                scope_name(caller->role));
    return err_hint(err, FORBIDDEN_HINT);
}

enum rc caller_permit(struct arena *arena, const struct caller *caller, enum scope scope, const char *project,
                      const struct permit **out, struct err *err)
{
    if (scope < SCOPE_READ || !project)
        return err_set(err, RC_INTERNAL, "a permit needs a role and a project");
    if (caller_require(caller, scope, project, err))
        return err->code;
    struct permit *permit = ARENA_NEW(arena, struct permit, 1);
    permit->project = project;
    *out = permit;
    return RC_OK;
}

const char *permit_project(const struct permit *permit)
{
    return permit->project;
}

const char *scope_name(enum scope scope)
{
    static const char *const names[] = {
        [SCOPE_NOBODY] = "nobody", [SCOPE_PUBLIC] = "public", [SCOPE_READ] = "read",
        [SCOPE_EVAL] = "eval",     [SCOPE_WRITE] = "write",   [SCOPE_ADMIN] = "admin",
    };
    return names[scope];
}

enum scope scope_from_name(const char *name)
{
    for (enum scope scope = SCOPE_PUBLIC; scope <= SCOPE_ADMIN; scope++)
        if (text_equal(scope_name(scope), name))
            return scope;
    return SCOPE_NOBODY;
}

enum rc project_globs_check(const struct strings *globs, const char *holder, struct err *err)
{
    if (globs->count == 0 || globs->count > MOST_GLOBS) {
        err_set(err, RC_BAD_REQUEST, "a %s takes 1 to %d project globs, not %zu", holder, MOST_GLOBS, globs->count);
        return err_hint(err, "Write globs such as 'team-*', or '*' for every project.");
    }
    for (size_t i = 0; i < globs->count; i++) {
        const char *glob = globs->items[i];
        if (!glob_is_for_names(glob)) {
            err_set(err, RC_BAD_NAME, "no project can match '%.200s'", glob);
            return err_hint(err, "A glob matches the project's name alone, without a run: 'tinylm' or 'team-*'.");
        }
    }
    return RC_OK;
}

/* Whether `outer` matches every name that `inner` does. Says no where that is hard to tell. */
static bool glob_includes(const char *outer, const char *inner)
{
    if (!glob_has_wildcard(inner))
        return text_glob(outer, inner);
    size_t stem = strcspn(outer, GLOB_WILDCARDS);
    return text_equal(outer, inner) || (text_equal(outer + stem, "*") && strncmp(outer, inner, stem) == 0);
}

bool caller_covers(const struct caller *caller, enum scope role, const struct strings *globs)
{
    for (size_t i = 0; i < globs->count; i++)
        if (!any_glob(caller, role, glob_includes, globs->items[i]))
            return false;
    return true;
}

bool caller_includes(struct arena *arena, const struct caller *caller, const struct caller *other)
{
    for (enum scope role = SCOPE_READ; role <= other->role; role++) {
        struct strings projects = caller_projects(arena, other, role);
        if (!caller_covers(caller, role, &projects))
            return false;
    }
    return true;
}

static bool globs_meet(const char *one, const char *other)
{
    return glob_includes(one, other) || glob_includes(other, one);
}

bool caller_shares(const struct caller *caller, enum scope role, const struct strings *globs)
{
    for (size_t i = 0; i < globs->count; i++)
        if (any_glob(caller, role, globs_meet, globs->items[i]))
            return true;
    return false;
}
