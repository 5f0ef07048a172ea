/* The routes for tokens, people and signing in. Their tables have the `struct access` as context. */
#pragma once

#include "server/access/tokens.h"
#include "server/http/route.h"

extern const struct route token_routes[];
extern const struct route session_routes[];
extern const struct route sign_on_routes[];
extern const struct route people_routes[];

#define SIGN_ON_PATH "/v1/sign-on"
#define SIGN_ON_CALLBACK_PATH SIGN_ON_PATH "/callback"

/* A browser that is sent to these routes gets its errors as text that a person can read. */
void sign_on_render_error(struct request *req, const struct err *err);

struct cookie {
    const char *name;
    const char *path;
    const char *same_site;
};

/* A `lifetime_s` of 0 removes the cookie. */
void api_set_cookie(struct request *req, const struct cookie *cookie, const char *value, int lifetime_s);
void api_set_session(struct request *req, const char *secret, int lifetime_s);

/* JSON null if `id` is NULL. */
json_t *person_ref_to_json(const char *id, const char *name);
/* For each role that the caller has somewhere, the projects where they have it or more. */
json_t *rights_to_json(struct arena *arena, const struct caller *caller);

/* `secret` is NULL, except in the reply that creates it. */
json_t *token_to_json(const struct token *token, const char *secret);
