#include "common/caller.h"

struct permit {
    const char *project;
};

bool caller_may_everywhere(const struct caller *caller, enum scope scope)
{
    return caller->role >= scope && (caller->all_projects || (scope == SCOPE_READ && caller->reads_all));
}

bool caller_may(const struct caller *caller, enum scope scope, const char *project)
{
    if (scope == SCOPE_PUBLIC)
        return true;
    if (scope == SCOPE_NOBODY || caller->role < scope)
        return false;
    if (!project || caller_may_everywhere(caller, scope))
        return true;
    for (size_t i = 0; i < caller->projects.count; i++)
        if (text_glob(caller->projects.items[i], project))
            return true;
    return false;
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
