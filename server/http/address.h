/* Addresses as people write them, and the socket that listens on one. */
#pragma once

#include "common/arena.h"
#include "common/err.h"

struct address {
    const char *host; /* without brackets */
    const char *port; /* NULL if none was given */
};

/* HOST, HOST:PORT or [IPV6]:PORT, as in a Host header. The host may be empty. */
bool address_split(struct arena *arena, const char *text, struct address *out);
/* `localhost`, a name under it, or a loopback IP address. Resolves nothing. */
bool address_is_loopback(const char *host);

/* Whether HOST:PORT can be reached from this machine only. Fails if it is not an address. */
MUST_CHECK enum rc address_check(const char *text, bool *out_loopback, struct err *err);
/* `out_bound` is HOST:PORT with the real port. */
MUST_CHECK enum rc address_listen(struct arena *arena, const char *text, int *out_fd, const char **out_bound,
                                  struct err *err);
