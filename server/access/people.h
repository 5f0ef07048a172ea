/* The people whom the provider has vouched for. */
#pragma once

#include "server/access/access.h"
#include "server/access/rights.h"

enum {
    /* Groups are read only at a sign-in, so this is how long a browser can act on old ones. */
    PERSON_SESSION_LIFETIME_S = 12 * 60 * 60
};

/* Reads `issuer`, `subject` and `groups`. The name is the verified address, if `email` is given; else `handle`, which
 * anybody may have chosen, with a mark that only this person gets. */
void people_identify(struct arena *arena, struct person *person, const char *email, const char *handle);
/* Records the person with the rights that `rules` give, and opens a session. RC_FORBIDDEN if they give none. */
MUST_CHECK enum rc people_admit(struct sql *sql, const struct group_rules *rules, struct person *person,
                                const char **out_session, struct err *err);
/* Works the rights of that issuer's people out again from their groups, so that changed rules hold without a new
 * sign-in. */
MUST_CHECK enum rc people_apply_rules(struct db *db, const char *issuer, const struct group_rules *rules,
                                      struct err *err);

/* These two are for admins of every project. */
MUST_CHECK enum rc people_list(const struct access *access, struct arena *arena, const char *after_id, int64_t limit,
                               struct people *out, struct err *err);

struct ended {
    int64_t tokens;
    int64_t sessions;
};

MUST_CHECK enum rc people_end(const struct access *access, struct arena *arena, const struct caller *admin,
                              const char *id, struct ended *out, struct err *err);
