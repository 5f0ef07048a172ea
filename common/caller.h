/* Who is asking, and what they may do. server/access fills it in; the rest of the server only reads it. */
#pragma once

#include "common/text.h"

/* Each scope includes those before it, apart from SCOPE_NOBODY. */
enum scope {
    SCOPE_NOBODY, /* a route that names no scope admits nobody */
    SCOPE_PUBLIC,
    SCOPE_READ,
    SCOPE_EVAL,
    SCOPE_WRITE,
    SCOPE_ADMIN,
};

struct caller {
    const char *name; /* for the record of who did what: a token's name, "local" or "anonymous" */
    enum scope role;
    bool all_projects;
    struct strings projects; /* globs, unless `all_projects` */
    bool gated;              /* may read gated and private mirrored repos */
    bool anonymous;          /* tokens are in use, and this caller gave none */
};

/* `project` may be NULL, to ask about the role alone. */
bool caller_may(const struct caller *caller, enum scope scope, const char *project);
const char *scope_name(enum scope scope);
enum scope scope_from_name(const char *name); /* SCOPE_NOBODY if there is none */
