/* The tables `tokens` and `sessions`. Only digests of secrets come here. */
#pragma once

#include "common/caller.h"
#include "common/digest.h"
#include "server/db/db.h"

struct token {
    const char *id; /* NULL: no such token */
    int64_t number;
    const char *name;
    enum scope role;
    struct strings projects;
    struct strings also_reads; /* further projects, where its role is `read` */
    bool gated;
    const char *created_by;
    const char *person_id; /* NULL unless it is a person's */
    const char *person_name;
    int64_t created_at_us;
    int64_t expires_at_us; /* 0: never */
    int64_t last_used_at_us;
    bool expired;
    bool revoked;
    bool use_is_stale; /* `last_used_at_us` is due for an update */
};

struct tokens {
    struct token *items;
    size_t count;
};

/* Reads `id`, `name`, `role`, `projects`, `also_reads`, `gated`, `created_by` and `person_id`, and fills in the rest.
 * With `is_first`, leaves `id` NULL if the registry has had its first token. `lifetime_s` 0 is for ever. */
MUST_CHECK enum rc db_token_insert(struct sql *sql, struct token *token, const struct digest *secret,
                                   int64_t lifetime_s, bool is_first, struct err *err);
/* These three also find expired and revoked tokens. */
MUST_CHECK enum rc db_token_by_id(struct sql *sql, const char *id, struct token *out, struct err *err);
MUST_CHECK enum rc db_token_by_secret(struct sql *sql, const struct digest *secret, struct token *out, struct err *err);
MUST_CHECK enum rc db_token_by_session(struct sql *sql, const struct digest *secret, struct token *out,
                                       struct err *err);
/* Those not revoked, oldest first. */
MUST_CHECK enum rc db_tokens_after(struct sql *sql, int64_t number, int64_t limit, struct tokens *out, struct err *err);
MUST_CHECK enum rc db_token_mark_used(struct sql *sql, const char *id, struct err *err);
MUST_CHECK enum rc db_token_revoke(struct sql *sql, const char *id, struct err *err);

/* One of the two ids is NULL. Also clears away sessions that have expired. */
MUST_CHECK enum rc db_session_insert(struct sql *sql, const struct digest *secret, const char *token_id,
                                     const char *person_id, int64_t lifetime_s, struct err *err);
MUST_CHECK enum rc db_session_delete(struct sql *sql, const struct digest *secret, struct err *err);
