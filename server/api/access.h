/* The routes for tokens and for signing in. Their tables have the `struct access` as context. */
#pragma once

#include "server/access/tokens.h"
#include "server/http/route.h"

extern const struct route token_routes[];
extern const struct route session_routes[];

/* `secret` is NULL, except in the reply that creates it. */
json_t *token_to_json(const struct token *token, const char *secret);
