/* Who a secret belongs to. Nothing is cached, so a revocation holds at once on every server. */
#pragma once

#include "server/db/tokens.h"

#define TOKEN_PREFIX "ckpt_"
/* The same token, for clients that send only what looks like one of the Hub's: `hf_`, then letters and digits. */
#define HUB_TOKEN_PREFIX "hf_ckpt"

enum {
    SESSION_LIFETIME_S = 30 * 24 * 60 * 60
};

enum access_mode {
    ACCESS_OPEN,   /* everybody is an admin */
    ACCESS_LOCAL,  /* programs on this machine are; what came through a proxy or from a web page is refused */
    ACCESS_TOKENS, /* a token says what its holder may do */
};

struct access {
    struct db *db;
    enum access_mode mode;
    bool anonymous_read;
    const struct sign_on *sign_on; /* NULL without single sign-on */
    int64_t personal_ttl_ms;       /* the longest that a person's token may last */
};

/* Who asks where no tokens are in use, and on the server's own command line. */
extern const struct caller access_local_caller;
struct caller access_anonymous_caller(const struct access *access);

/* A new secret, with the digest that is stored in its place. */
const char *access_new_secret(struct arena *arena, const char *prefix, struct digest *out_digest);

/* Whether the caller has the token's role in all its projects, and may read all that it may. */
bool access_includes(const struct caller *caller, const struct token *token);

/* The digits of a token in either spelling, or NULL if it is not one of ours. */
const char *access_token_digits(const char *secret);

/* Both give RC_UNAUTHORIZED for a secret that is unknown, expired or revoked. */
MUST_CHECK enum rc access_by_token(const struct access *access, struct arena *arena, const char *secret,
                                   struct caller *out, struct err *err);
MUST_CHECK enum rc access_by_session(const struct access *access, struct arena *arena, const char *secret,
                                     struct caller *out, struct err *err);

/* For something that stands for a token, and must end with it. */
MUST_CHECK enum rc access_by_token_id(struct sql *sql, const char *id, struct caller *out, struct err *err);

/* Trades a token for a session's secret, so that a browser never keeps the token itself. */
MUST_CHECK enum rc access_open_session(const struct access *access, struct arena *arena, const char *token_secret,
                                       const char **out_secret, struct caller *out_caller, struct err *err);
MUST_CHECK enum rc access_close_session(const struct access *access, struct arena *arena, const char *secret,
                                        struct err *err);
