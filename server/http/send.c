/* Putting a reply on the wire. */
#include <errno.h>
#include <gnutls/gnutls.h>
#include <poll.h>
#include <strings.h>
#include <sys/socket.h>

#include "common/clock.h"
#include "server/http/exchange.h"

enum {
    INTERRUPT_WAIT_MS = 5000
};

static void add_if_absent(struct exchange *exchange, const char *name, const char *value)
{
    struct headers *headers = &exchange->reply.headers;
    for (size_t i = 0; i < headers->count; i++) {
        if (strcasecmp(headers->items[i].name, name) == 0)
            return;
    }
    headers_add(exchange->req.arena, headers, name, value);
}

static const struct headers *complete_headers(struct exchange *exchange, bool last_on_connection)
{
    for (size_t i = 0; i < exchange->fixed_headers.count; i++)
        add_if_absent(exchange, exchange->fixed_headers.items[i].name, exchange->fixed_headers.items[i].value);
    add_if_absent(exchange, "X-Request-Id", exchange->req.id);
    add_if_absent(exchange, "X-Content-Type-Options", "nosniff");
    /* A cached `latest`, or a cached 404 for it, would send a job back in time. */
    add_if_absent(exchange, "Cache-Control", "private, no-cache");
    if (last_on_connection)
        add_if_absent(exchange, "Connection", "close");
    return &exchange->reply.headers;
}

static ssize_t read_body(void *context, uint64_t position, char *out, size_t capacity)
{
    struct exchange *exchange = context;
    const struct reply *reply = &exchange->reply;
    size_t length = 0;
    exchange_work_begins(exchange);
    enum rc rc = reply->fill(reply->context, position, out, capacity, &length, &exchange->err);
    exchange_work_ends(exchange, length);
    if (rc != RC_OK)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    exchange->sent_bytes += length;
    return length ? (ssize_t)length : (ssize_t)MHD_CONTENT_READER_END_OF_STREAM;
}

enum MHD_Result exchange_send(struct exchange *exchange)
{
    const struct reply *reply = &exchange->reply;
    struct MHD_Response *response =
        reply->fill ? MHD_create_response_from_callback(reply->size, reply->piece_bytes, read_body, exchange, NULL)
                    : MHD_create_response_from_buffer(reply->size, (void *)reply->bytes, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    if (!reply->fill && !text_equal(exchange->req.method, "HEAD"))
        exchange->sent_bytes = reply->size;

    const struct headers *headers =
        complete_headers(exchange, exchange->server->draining || clients_are_crowded(exchange->server->clients));
    for (size_t i = 0; i < headers->count; i++)
        MHD_add_response_header(response, headers->items[i].name, headers->items[i].value);
    enum MHD_Result result = MHD_queue_response(exchange->connection, reply->status, response);
    MHD_destroy_response(response);
    exchange->queued = true;
    return result;
}

static void write_fully(int fd, gnutls_session_t tls, const char *bytes, size_t length)
{
    while (length) {
        ssize_t written = tls ? gnutls_record_send(tls, bytes, length) : send(fd, bytes, length, MSG_NOSIGNAL);
        if (written > 0) {
            bytes += written;
            length -= (size_t)written;
            continue;
        }
        struct pollfd room = { .fd = fd, .events = POLLOUT };
        if (!(tls ? written == GNUTLS_E_AGAIN : errno == EAGAIN) || poll(&room, 1, INTERRUPT_WAIT_MS) <= 0)
            return;
    }
}

/* libmicrohttpd cannot answer in mid-body, and waiting for the end could take hours. It writes nothing meanwhile, and
 * the connection closes afterwards, so its own state does not matter. */
void exchange_interrupt(struct exchange *exchange)
{
    const struct reply *reply = &exchange->reply;
    const struct headers *headers = complete_headers(exchange, true);
    AUTO_BUF struct buf text = { 0 };
    buf_printf(&text, "HTTP/1.1 %u %s\r\n", reply->status, MHD_get_reason_phrase_for(reply->status));
    for (size_t i = 0; i < headers->count; i++)
        buf_printf(&text, "%s: %s\r\n", headers->items[i].name, headers->items[i].value);
    buf_printf(&text, "Content-Length: %zu\r\n\r\n", (size_t)reply->size);
    buf_add(&text, reply->bytes, reply->size);

    int fd = client_fd(exchange->client);
    gnutls_session_t tls = NULL;
    if (exchange->server->config->tls)
        tls = MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    write_fully(fd, tls, text.data, text.length);
    /* Under TLS a bare end of stream is a protocol error, which could hide the reply. */
    if (!tls)
        shutdown(fd, SHUT_WR);
    exchange->sent_bytes = reply->size;
    exchange->interrupted_ms = clock_monotonic_ms();
}
