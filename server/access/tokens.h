/* Making, listing and revoking tokens. An admin of some projects sees and touches only tokens that may do no more than
 * its own. A person who has signed in does so with the tokens that are theirs. */
#pragma once

#include "server/access/access.h"

#define TOKEN_MAX_LIFETIME_S ((int64_t)100 * 365 * 24 * 60 * 60)

struct token_order {
    const char *name;
    const char *role;
    struct strings projects;   /* globs */
    bool wherever_allowed;     /* in place of `projects`: for a person, those where they have the role; else all */
    struct strings also_reads; /* globs */
    bool gated;
    bool personal;      /* it belongs to the caller's person */
    int64_t lifetime_s; /* 0: for as long as it may */
};

struct issued_token {
    struct token token;
    const char *secret; /* known only now */
};

MUST_CHECK enum rc tokens_create(const struct access *access, struct arena *arena, const struct caller *caller,
                                 const struct token_order *order, struct issued_token *out, struct err *err);
/* Up to `limit` tokens past the one with that `number`, oldest first. */
MUST_CHECK enum rc tokens_list(const struct access *access, struct arena *arena, const struct caller *caller,
                               int64_t after_number, size_t limit, struct tokens *out, struct err *err);
/* Revoking a revoked token succeeds. */
MUST_CHECK enum rc tokens_revoke(const struct access *access, struct arena *arena, const struct caller *caller,
                                 const char *id, struct err *err);

/* Makes the registry's first admin token and writes it to `path`, unless some server has done so before. */
MUST_CHECK enum rc tokens_make_first(const struct access *access, struct arena *arena, const char *path, bool *out_made,
                                     struct err *err);
