#include "common/caller.h"

bool caller_may(const struct caller *caller, enum scope scope, const char *project)
{
    if (scope == SCOPE_PUBLIC)
        return true;
    if (scope == SCOPE_NOBODY || caller->role < scope)
        return false;
    if (!project || caller->all_projects)
        return true;
    for (size_t i = 0; i < caller->projects.count; i++)
        if (text_glob(caller->projects.items[i], project))
            return true;
    return false;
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
