/* URLs that others hand us, taken apart by libcurl so that we judge the very host that it would contact. */
#pragma once

#include "common/text.h"

struct url {
    const char *text;
    const char *scheme;
    const char *host;
    const char *port; /* the scheme's, if none is written */
    const char *path;
};

/* Resolves `reference` against `base`, which may be NULL. False unless it is http or https, without a user name. */
bool url_parse(struct arena *arena, const char *base, const char *reference, struct url *out);
/* Whether the text is a loopback address of IPv4 or IPv6, without brackets. A name never is. */
bool ip_is_loopback(const char *text);
bool url_same_origin(const struct url *a, const struct url *b);
/* Whether a redirect may lead from `upstream` to `target`. Each of `hosts` is a host, which covers its subdomains too,
 * or a glob; either may end in ":PORT". */
bool url_may_follow(const struct url *upstream, const struct strings *hosts, const struct url *target);
