#include "storage/aws_addresses.h"

#include <string.h>
#include <strings.h>

#include "common/url.h"

#define ECS_HOST "169.254.170.2"

const char *aws_service_url(struct arena *arena, const char *service, const char *region)
{
    return arena_printf(arena, "https://%s.%s.amazonaws.com%s", service, region,
                        text_starts(region, "cn-") ? ".cn" : "");
}

/* The request carries a token and the reply keys, so without TLS neither may leave the machine. */
static bool is_on_this_machine(struct arena *arena, const char *host)
{
    static const char *const HOSTS[] = { "localhost", ECS_HOST, "169.254.170.23", "fd00:ec2::23" };
    if (host[0] == '[')
        host = arena_strndup(arena, host + 1, strcspn(host + 1, "]"));
    for (size_t i = 0; i < COUNT_OF(HOSTS); i++)
        if (strcasecmp(host, HOSTS[i]) == 0)
            return true;
    return ip_is_loopback(host);
}

/* Neither address is echoed: its path can be all that it takes to get the keys. */
enum rc aws_container_url(struct arena *arena, const char *relative_uri, const char *full_uri, const char **out,
                          struct err *err)
{
    struct url url;
    if (relative_uri) {
        if (relative_uri[0] != '/' ||
            !url_parse(arena, NULL, arena_printf(arena, "http://" ECS_HOST "%s", relative_uri), &url)) {
            err_set(err, RC_BAD_REQUEST, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI is not a path that starts with `/`");
            return err_hint(err, "A whole URL goes in AWS_CONTAINER_CREDENTIALS_FULL_URI.");
        }
    } else if (!url_parse(arena, NULL, full_uri, &url) ||
               (text_equal(url.scheme, "http") && !is_on_this_machine(arena, url.host))) {
        err_set(err, RC_BAD_REQUEST, "AWS_CONTAINER_CREDENTIALS_FULL_URI is not an address that may be asked for keys");
        return err_hint(err, "Use https, or http to loopback, " ECS_HOST ", 169.254.170.23 or [fd00:ec2::23].");
    }
    *out = url.text;
    return RC_OK;
}

enum rc aws_instance_url(struct arena *arena, const char *endpoint, const char *mode, const char **out, struct err *err)
{
    bool is_ipv6 = mode && strcasecmp(mode, "IPv6") == 0;
    if (mode && !is_ipv6 && strcasecmp(mode, "IPv4") != 0) {
        err_set(err, RC_BAD_REQUEST, "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE is '%.20s'", mode);
        return err_hint(err, "Set it to IPv4 or IPv6.");
    }
    if (!endpoint)
        endpoint = is_ipv6 ? "http://[fd00:ec2::254]" : "http://169.254.169.254";
    struct url url;
    if (!url_parse(arena, NULL, endpoint, &url)) {
        err_set(err, RC_BAD_REQUEST, "AWS_EC2_METADATA_SERVICE_ENDPOINT is not a URL");
        return err_hint(err, "Write http://HOST or http://HOST:PORT.");
    }
    *out = arena_strndup(arena, url.text, strlen(url.text) - text_ends(url.text, "/"));
    return RC_OK;
}
