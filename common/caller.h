/* Who is asking, and what they may do. server/access fills it in; the rest of the server only reads it. */
#pragma once

#include "common/err.h"
#include "common/text.h"

#define FORBIDDEN_HINT "GET /v1/whoami shows what this token may do. Ask an admin for one that may do more."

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
    const char *name;       /* for the record of who did what: a token's or a person's name, "local" or "anonymous" */
    const char *token_id;   /* NULL without a token */
    const char *person_id;  /* who has signed in through the provider, or owns the token; NULL for others */
    int64_t person_endings; /* that person's count when the request began */
    enum scope role;        /* the highest that the caller has anywhere; the next two say where */
    bool all_projects;
    struct strings projects;            /* globs, unless `all_projects` */
    struct strings lesser[SCOPE_ADMIN]; /* by role, further globs where the caller has less than `role` */
    bool reads_all;                     /* may read every project, whatever its globs: anybody may */
    bool gated;                         /* may read gated and private mirrored repos */
    bool anonymous;                     /* tokens are in use, and this caller gave none */
};

/* `project` may be NULL, to ask about the role alone. */
bool caller_may(const struct caller *caller, enum scope scope, const char *project);
bool caller_may_everywhere(const struct caller *caller, enum scope scope);
/* Like caller_may, as RC_UNAUTHORIZED or RC_FORBIDDEN with a hint. */
MUST_CHECK enum rc caller_require(const struct caller *caller, enum scope scope, const char *project, struct err *err);
const char *scope_name(enum scope scope);
enum scope scope_from_name(const char *name); /* SCOPE_NOBODY if there is none */

/* `holder` names what the globs are for, in a refusal: "token". */
MUST_CHECK enum rc project_globs_check(const struct strings *globs, const char *holder, struct err *err);
/* Whether the caller has `role` in every project that `globs` can match. Says no where that is hard to tell. */
bool caller_covers(const struct caller *caller, enum scope role, const struct strings *globs);
/* Whether it has `role` in some project that `globs` match. Says no where that is hard to tell. */
bool caller_shares(const struct caller *caller, enum scope role, const struct strings *globs);
/* The globs in which the caller has `role` or more. Just `*` if that is everywhere. */
struct strings caller_projects(struct arena *arena, const struct caller *caller, enum scope role);
/* Whether `caller` has each of the roles of `other`, wherever that has it. */
bool caller_includes(struct arena *arena, const struct caller *caller, const struct caller *other);
/* A person in a browser, as opposed to a token of theirs. */
bool caller_is_person(const struct caller *caller);

/* Proof that a caller has a role in one project. The queries that find a project's rows by its name take a permit in
 * place of the name, and only caller_permit makes one. So no code reaches those rows without naming a role. */
struct permit;

/* `scope` is SCOPE_READ or more. The permit lives in the arena, and borrows `project`. */
MUST_CHECK enum rc caller_permit(struct arena *arena, const struct caller *caller, enum scope scope,
                                 const char *project, const struct permit **out, struct err *err);
const char *permit_project(const struct permit *permit);
