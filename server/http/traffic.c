/* What each finished request leaves behind: a line in the log, and counts for /metrics. */
#include <ctype.h>
#include <inttypes.h>
#include <netdb.h>
#include <string.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/stats.h"
#include "server/http/exchange.h"

enum {
    STATUS_LIMIT = 600,
    STATUS_CLIENT_LEFT = 499, /* as nginx logs it */
    LOGGED_PATH_MAX_BYTES = 2048,
    SECRET_MIN_BYTES = 30,
};

static const double bucket_limits_s[] = { 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 600 };

struct route_traffic {
    _Atomic uint64_t by_status[STATUS_LIMIT];
    _Atomic uint64_t buckets[COUNT_OF(bucket_limits_s) + 1];
    _Atomic uint64_t total_us;
};

STAT_COUNTER(received_bytes, "ckptd_http_received_bytes_total", "Bytes of request bodies.");
STAT_COUNTER(sent_bytes, "ckptd_http_sent_bytes_total", "Bytes of reply bodies.");
STAT_COUNTER(cut_requests, "ckptd_http_cut_total", "Requests whose body or reply did not get to its end.");

/* One for each row, and a last one for requests that matched none. */
struct route_traffic *traffic_new(struct arena *arena, const struct router *router)
{
    return ARENA_NEW(arena, struct route_traffic, router->count + 1);
}

static void count(const struct exchange *exchange, unsigned status, int64_t elapsed_us)
{
    const struct router *router = &exchange->server->router;
    size_t row = exchange->entry ? (size_t)(exchange->entry - router->entries) : router->count;
    struct route_traffic *traffic = &exchange->server->traffic[row];
    size_t bucket = 0;
    while (bucket < COUNT_OF(bucket_limits_s) && (double)elapsed_us / 1e6 > bucket_limits_s[bucket])
        bucket++;
    traffic->by_status[status % STATUS_LIMIT]++;
    traffic->buckets[bucket]++;
    traffic->total_us += (uint64_t)elapsed_us;
    stat_add(&received_bytes, (int64_t)exchange->received_bytes);
    stat_add(&sent_bytes, (int64_t)exchange->sent_bytes);
}

/* Headers and queries are never logged. This covers a token, ours or the Hub's, pasted where a name belongs. */
static json_t *without_tokens(struct arena *arena, const char *text)
{
    static const char *const prefixes[] = { "ckpt_", "hf_" };
    char *copy = arena_strndup(arena, text, strnlen(text, LOGGED_PATH_MAX_BYTES));
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        for (char *found = strstr(copy, prefixes[i]); found; found = strstr(found, prefixes[i])) {
            found += strlen(prefixes[i]);
            size_t length = 0;
            while (isalnum((unsigned char)found[length]))
                length++;
            if (length >= SECRET_MIN_BYTES)
                memset(found, '*', length);
        }
    }
    return json_from_text(copy);
}

static json_t *peer_address(struct MHD_Connection *connection)
{
    const struct sockaddr *peer = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    socklen_t size = peer->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    char host[NI_MAXHOST];
    return json_from_text(getnameinfo(peer, size, host, sizeof host, NULL, 0, NI_NUMERICHOST) == 0 ? host : NULL);
}

static enum log_level level_of(enum rc code)
{
    if (code == RC_INTERNAL)
        return LOG_LEVEL_ERROR;
    bool our_trouble = code == RC_DAMAGED_BLOB || (code != RC_OK && rc_status(code) > MHD_HTTP_INTERNAL_SERVER_ERROR);
    return our_trouble ? LOG_LEVEL_WARN : LOG_LEVEL_INFO;
}

static void write_log(const struct exchange *exchange, unsigned status, int64_t elapsed_us, bool delivered)
{
    const struct request *req = &exchange->req;
    json_t *fields =
        json_pack("{s:s, s:o, s:o, s:i, s:f, s:I, s:I, s:o}", "id", req->id, "method",
                  without_tokens(req->arena, req->method), "path", without_tokens(req->arena, req->path), "status",
                  (int)status, "ms", (double)elapsed_us / 1e3, "bytes_in", (json_int_t)exchange->received_bytes,
                  "bytes_out", (json_int_t)exchange->sent_bytes, "client", peer_address(exchange->connection));
    if (req->caller.name)
        json_object_set_new(fields, "caller", json_from_text(req->caller.name));
    if (!delivered)
        json_object_set_new(fields, "cut", json_true());
    if (exchange->err.code != RC_OK) {
        json_object_set_new(fields, "error", json_string(rc_name(exchange->err.code)));
        json_object_set_new(fields, "reason", without_tokens(req->arena, exchange->err.message));
    }
    log_event(level_of(exchange->err.code), "request", fields);
}

void traffic_record(const struct exchange *exchange, bool delivered)
{
    unsigned status = exchange->reply.status ? exchange->reply.status : STATUS_CLIENT_LEFT;
    int64_t elapsed_us = clock_monotonic_us() - exchange->began_us;
    stat_add(&cut_requests, !delivered);
    count(exchange, status, elapsed_us);
    write_log(exchange, status, elapsed_us, delivered);
}

static const char *row_labels(struct arena *arena, const struct router *router, size_t row)
{
    if (row == router->count)
        return "method=\"other\",route=\"none\"";
    const struct route *route = router->entries[row].route;
    return arena_printf(arena, "method=\"%s\",route=\"%s\"", route->method, route->path);
}

static void write_counts(struct buf *out, const char *labels, const struct route_traffic *traffic)
{
    for (unsigned status = 0; status < STATUS_LIMIT; status++) {
        uint64_t requests = traffic->by_status[status];
        if (requests)
            buf_printf(out, "ckptd_http_requests_total{%s,status=\"%u\"} %" PRIu64 "\n", labels, status, requests);
    }
}

static void write_histogram(struct buf *out, const char *labels, const struct route_traffic *traffic)
{
    static const char name[] = "ckptd_http_request_duration_seconds";
    uint64_t running[COUNT_OF(traffic->buckets)];
    uint64_t total = 0;
    for (size_t i = 0; i < COUNT_OF(running); i++)
        running[i] = total += traffic->buckets[i];
    if (total == 0)
        return;
    for (size_t i = 0; i < COUNT_OF(bucket_limits_s); i++)
        buf_printf(out, "%s_bucket{%s,le=\"%g\"} %" PRIu64 "\n", name, labels, bucket_limits_s[i], running[i]);
    buf_printf(out, "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, labels, total);
    buf_printf(out, "%s_sum{%s} %.6f\n", name, labels, (double)traffic->total_us / 1e6);
    buf_printf(out, "%s_count{%s} %" PRIu64 "\n", name, labels, total);
}

void http_write_traffic(const struct request *req, struct buf *out)
{
    const struct http_server *server = req->exchange->server;
    buf_puts(out, "# HELP ckptd_http_requests_total Finished requests.\n"
                  "# TYPE ckptd_http_requests_total counter\n");
    for (size_t row = 0; row <= server->router.count; row++)
        write_counts(out, row_labels(req->arena, &server->router, row), &server->traffic[row]);
    buf_puts(out, "# HELP ckptd_http_request_duration_seconds From a request's headers to its reply's last byte.\n"
                  "# TYPE ckptd_http_request_duration_seconds histogram\n");
    for (size_t row = 0; row <= server->router.count; row++)
        write_histogram(out, row_labels(req->arena, &server->router, row), &server->traffic[row]);
}
