#include "server/http/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"
#include "common/url.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define IPV6_CHARACTERS "0123456789abcdefABCDEF:."

enum {
    HOST_MAX_BYTES = 255,
    KEEPALIVE_IDLE_S = 30,
    KEEPALIVE_INTERVAL_S = 10,
    KEEPALIVE_PROBES = 6,
};

bool address_split(struct arena *arena, const char *text, struct address *out)
{
    bool bracketed = text[0] == '[';
    const char *host = text + bracketed;
    size_t length = strspn(host, bracketed ? IPV6_CHARACTERS : HOST_CHARACTERS);
    const char *rest = host + length;
    if (length > HOST_MAX_BYTES || (bracketed && *rest++ != ']'))
        return false;

    uint64_t port = 0;
    if (*rest && (*rest != ':' || !parse_u64(rest + 1, &port) || port > UINT16_MAX))
        return false;
    *out = (struct address){ .host = arena_strndup(arena, host, length), .port = *rest ? rest + 1 : NULL };
    return true;
}

bool address_is_loopback(const char *host)
{
    const char *dot = strrchr(host, '.');
    return ip_is_loopback(host) || strcasecmp(dot ? dot + 1 : host, "localhost") == 0;
}

static void release_addresses(void *list)
{
    freeaddrinfo(list);
}

/* Of a name's addresses, takes the first for IPv4, since that is what most clients try. */
static enum rc resolve(struct arena *arena, const char *text, const struct addrinfo **out, struct err *err)
{
    struct address address;
    if (!address_split(arena, text, &address) || !address.port) {
        err_set(err, RC_BAD_REQUEST, "'%s' is not HOST:PORT", text);
        return err_hint(err, "Try --listen 127.0.0.1:8470 for this machine, or --listen 0.0.0.0:8470 for all.");
    }

    const struct addrinfo wanted = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE | AI_NUMERICSERV };
    struct addrinfo *list = NULL;
    int failure = getaddrinfo(*address.host ? address.host : NULL, address.port, &wanted, &list);
    if (failure) {
        err_set(err, RC_BAD_REQUEST, "cannot resolve '%s': %s", address.host, gai_strerror(failure));
        return err_hint(err, "Give --listen an address of this machine, such as 127.0.0.1:%s.", address.port);
    }
    arena_defer(arena, release_addresses, list);

    const struct addrinfo *ipv4 = list;
    while (ipv4 && ipv4->ai_family != AF_INET)
        ipv4 = ipv4->ai_next;
    *out = ipv4 ? ipv4 : list;
    return RC_OK;
}

enum rc address_check(const char *text, bool *out_loopback, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const struct addrinfo *found = NULL;
    if (resolve(arena, text, &found, err) || !found)
        return err->code;

    char host[NI_MAXHOST];
    *out_loopback = getnameinfo(found->ai_addr, found->ai_addrlen, host, sizeof host, NULL, 0, NI_NUMERICHOST) == 0 &&
                    address_is_loopback(host);
    return RC_OK;
}

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

/* Connections inherit the probes. They find a client whose machine died, which would otherwise hold its upload. */
static bool set_options(int fd)
{
    return set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) && set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1) &&
           set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S) &&
           set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S) &&
           set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
}

static const char *bound_address(struct arena *arena, int fd)
{
    struct sockaddr_storage bound = { 0 };
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
    if (getsockname(fd, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return NULL;
    return arena_printf(arena, bound.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

enum rc address_listen(struct arena *arena, const char *text, int *out_fd, const char **out_bound, struct err *err)
{
    const struct addrinfo *found = NULL;
    if (resolve(arena, text, &found, err) || !found)
        return err->code;

    AUTO_FD int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || !set_options(fd) || bind(fd, found->ai_addr, found->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0) {
        bool taken = errno == EADDRINUSE;
        err_errno(err, "cannot listen on %s", text);
        return err_hint(err, taken ? "Stop the program that uses this port, or choose another with --listen HOST:PORT."
                                   : "Give --listen an address of this machine and a port above 1023.");
    }

    const char *bound = bound_address(arena, fd);
    if (!bound)
        return err_errno(err, "cannot read back the address %s", text);
    *out_bound = bound;
    *out_fd = fd;
    fd = -1;
    return RC_OK;
}
