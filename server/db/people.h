/* The tables `people` and `spent_sign_ons`, and the sessions of people. */
#pragma once

#include "common/digest.h"
#include "common/text.h"
#include "server/db/db.h"

struct person {
    const char *id; /* NULL: no such person */
    const char *issuer;
    const char *subject;
    const char *name;
    struct strings groups;
    struct strings rights; /* "ROLE:GLOB" */
    bool gated;
    int64_t signed_in_at_us;
    int64_t endings;
    int64_t live_tokens; /* set in lists only */
};

struct people {
    struct person *items;
    size_t count;
};

/* Records a sign-in. Somebody without rights gets no new row, but an old one is brought up to date. */
MUST_CHECK enum rc db_person_record(struct sql *sql, const struct person *person, struct err *err);
MUST_CHECK enum rc db_person_by_id(struct sql *sql, const char *id, struct person *out, struct err *err);
/* Also holds off db_person_end until the transaction is over. */
MUST_CHECK enum rc db_person_lock(struct sql *sql, const char *id, struct person *out, struct err *err);
MUST_CHECK enum rc db_person_by_session(struct sql *sql, const struct digest *secret, struct person *out,
                                        struct err *err);
/* In the order of their ids. */
MUST_CHECK enum rc db_people_after(struct sql *sql, const char *id, int64_t limit, struct people *out, struct err *err);
/* Stores `rights` and `gated`, unless the groups have changed since they were read. */
MUST_CHECK enum rc db_person_set_rights(struct sql *sql, const struct person *person, bool *out_changed,
                                        struct err *err);
/* Revokes the person's tokens and ends their sessions. Call it in a transaction. */
MUST_CHECK enum rc db_person_end(struct sql *sql, const char *id, int64_t *out_tokens, int64_t *out_sessions,
                                 struct err *err);

/* `out_is_new` is false if that state was spent before. */
MUST_CHECK enum rc db_sign_on_spend(struct sql *sql, const char *state, int64_t remember_s, bool *out_is_new,
                                    struct err *err);
