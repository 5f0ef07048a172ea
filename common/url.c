#include "common/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <fnmatch.h>
#include <string.h>

static const char *part_of(struct arena *arena, CURLU *handle, CURLUPart part, unsigned flags)
{
    char *text = NULL;
    if (curl_url_get(handle, part, &text, flags) != CURLUE_OK)
        return NULL;
    const char *copy = arena_strdup(arena, text);
    curl_free(text);
    return copy;
}

bool url_parse(struct arena *arena, const char *base, const char *reference, struct url *out)
{
    CURLU *handle = curl_url();
    bool parsed = handle && (!base || curl_url_set(handle, CURLUPART_URL, base, 0) == CURLUE_OK) &&
                  curl_url_set(handle, CURLUPART_URL, reference, 0) == CURLUE_OK &&
                  !part_of(arena, handle, CURLUPART_USER, 0);
    if (parsed)
        *out = (struct url){
            .text = part_of(arena, handle, CURLUPART_URL, 0),
            .scheme = part_of(arena, handle, CURLUPART_SCHEME, 0),
            .host = part_of(arena, handle, CURLUPART_HOST, 0),
            .port = part_of(arena, handle, CURLUPART_PORT, CURLU_DEFAULT_PORT),
            .path = part_of(arena, handle, CURLUPART_PATH, 0),
        };
    curl_url_cleanup(handle);
    return parsed && out->text && out->host && out->port && out->path &&
           (text_equal(out->scheme, "http") || text_equal(out->scheme, "https"));
}

bool ip_is_loopback(const char *text)
{
    struct in_addr ipv4;
    struct in6_addr ipv6;
    if (inet_pton(AF_INET, text, &ipv4) == 1)
        return ntohl(ipv4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, text, &ipv6) == 1 && IN6_IS_ADDR_LOOPBACK(&ipv6);
}

bool url_same_origin(const struct url *a, const struct url *b)
{
    return text_equal(a->scheme, b->scheme) && strcasecmp(a->host, b->host) == 0 && text_equal(a->port, b->port);
}

static bool host_matches(const char *pattern, const char *host)
{
    pattern += pattern[0] == '.';
    if (strcasecmp(pattern, host) == 0 || (strchr(pattern, '*') && fnmatch(pattern, host, FNM_CASEFOLD) == 0))
        return true;
    for (const char *dot = strchr(host, '.'); dot; dot = strchr(dot + 1, '.'))
        if (strcasecmp(pattern, dot + 1) == 0)
            return true;
    return false;
}

bool url_may_follow(const struct url *upstream, const struct strings *hosts, const struct url *target)
{
    if (text_equal(upstream->scheme, "https") && !text_equal(target->scheme, "https"))
        return false;
    if (strcasecmp(upstream->host, target->host) == 0)
        return true;
    AUTO_FREE char *with_port = xasprintf("%s:%s", target->host, target->port);
    for (size_t i = 0; i < hosts->count; i++)
        if (host_matches(hosts->items[i], target->host) || host_matches(hosts->items[i], with_port))
            return true;
    return false;
}
