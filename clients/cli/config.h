/* Which server to talk to, and with which token.
 *
 * Logins live in one file of mode 0600: {"url": the default server, "tokens": {server: token}}. A server is its
 * scheme, host, port and path, and a stored token goes to that server alone. */
#pragma once

#include "clients/cli/api.h"

/* An environment variable; NULL if it is unset or empty. */
const char *config_variable(const char *name);
/* The one spelling of a server's address. */
MUST_CHECK enum rc config_normal_url(struct arena *arena, const char *text, const char **out, struct err *err);
/* Sets the URL and the token of `api`. `asked_url` may be NULL. */
MUST_CHECK enum rc config_choose_server(struct arena *arena, const char *asked_url, struct api *api, struct err *err);
MUST_CHECK enum rc config_check_token(const char *token, struct err *err);
/* Makes `url` the default server. `token` may be NULL. */
MUST_CHECK enum rc config_remember(struct arena *arena, const char *url, const char *token, struct err *err);
/* RC_NOT_FOUND if there is no such login. */
MUST_CHECK enum rc config_forget(struct arena *arena, const char *url, struct err *err);
