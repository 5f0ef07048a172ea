#include "common/fetch.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/clock.h"
#include "common/trust.h"

enum {
    MAX_IDLE_HANDLES = 32,
    TRANSFER_BUFFER_BYTES = 256 * 1024,
    MAX_HEADER_BYTES = 256 * 1024,
    DEFAULT_MAX_BODY_BYTES = 64 * 1024 * 1024,
    DEFAULT_CONNECT_TIMEOUT_MS = 10000,
    DEFAULT_STALL_TIMEOUT_MS = 60000,
    CONTINUE_TIMEOUT_MS = 10000,
};

/* A handle owns its open connections. The one used last is taken first, as the likeliest to have a live one. */
static struct {
    pthread_mutex_t lock;
    CURL *handles[MAX_IDLE_HANDLES];
    size_t count;
} idle = { .lock = PTHREAD_MUTEX_INITIALIZER };

struct exchange {
    struct arena *arena;
    const struct fetch_request *request;
    struct fetch_response response;
    struct buf *body;
    size_t header_bytes;
    uint64_t body_sent;
    curl_off_t moved_bytes;
    int64_t moved_at_ms;
    const char *stopped_because; /* set where we end the exchange as a network failure */
    struct err *err;
    enum rc callback_rc; /* `err` is already set */
};

void fetch_init(void)
{
    signal(SIGPIPE, SIG_IGN); /* with CURLOPT_NOSIGNAL, libcurl leaves this to us */
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        abort();
}

static CURL *take_handle(void)
{
    pthread_mutex_lock(&idle.lock);
    CURL *curl = idle.count ? idle.handles[--idle.count] : NULL;
    pthread_mutex_unlock(&idle.lock);
    return curl ? curl : curl_easy_init();
}

static void return_handle(CURL *curl)
{
    curl_easy_reset(curl);
    pthread_mutex_lock(&idle.lock);
    if (idle.count < MAX_IDLE_HANDLES)
        idle.handles[idle.count++] = TAKE(curl);
    pthread_mutex_unlock(&idle.lock);
    curl_easy_cleanup(curl);
}

static int64_t or_default(int64_t value, int64_t fallback)
{
    return value ? value : fallback;
}

static size_t on_header(char *line, size_t size, size_t count, void *context)
{
    struct exchange *exchange = context;
    size_t length = size * count;
    exchange->moved_at_ms = clock_monotonic_ms();
    exchange->header_bytes += length;
    if (exchange->header_bytes > MAX_HEADER_BYTES) {
        exchange->stopped_because = "the response has too many headers";
        return 0;
    }
    while (length > 0 && strchr("\r\n \t", line[length - 1]))
        length--;
    const char *text = arena_strndup(exchange->arena, line, length);
    if (text_starts(text, "HTTP/")) {
        const char *status = strchrnul(text, ' ');
        exchange->response = (struct fetch_response){ .status = (unsigned)strtoul(status, NULL, 10), .body = "" };
    } else if (length > 0) {
        strings_add(exchange->arena, &exchange->response.headers, text);
    }
    return size * count;
}

static size_t on_receive(char *bytes, size_t size, size_t count, void *context)
{
    struct exchange *exchange = context;
    const struct fetch_request *request = exchange->request;
    size_t length = size * count;
    size_t most = request->max_body_bytes ? request->max_body_bytes : DEFAULT_MAX_BODY_BYTES;
    if (request->on_body && exchange->response.status / 100 == 2)
        exchange->callback_rc = request->on_body(request->context, &exchange->response, bytes, length, exchange->err);
    else if (length > most - exchange->body->length)
        exchange->callback_rc = err_set(exchange->err, RC_TOO_LARGE, "the response is larger than %zu bytes", most);
    else
        buf_add(exchange->body, bytes, length);
    exchange->moved_at_ms = clock_monotonic_ms(); /* our own slowness is no stall */
    return exchange->callback_rc == RC_OK ? length : 0;
}

static size_t on_send(char *out, size_t size, size_t count, void *context)
{
    struct exchange *exchange = context;
    const struct fetch_request *request = exchange->request;
    size_t length = min_u64(size * count, request->body_length - exchange->body_sent);
    if (request->body_source)
        exchange->callback_rc =
            source_read(request->body_source, request->body_offset + exchange->body_sent, out, length, exchange->err);
    else if (length)
        memcpy(out, (const char *)request->body + exchange->body_sent, length);
    exchange->body_sent += length;
    exchange->moved_at_ms = clock_monotonic_ms();
    return exchange->callback_rc == RC_OK ? length : CURL_READFUNC_ABORT;
}

/* libcurl rewinds when a kept connection turns out to be closed. */
static int on_seek(void *context, curl_off_t offset, int origin)
{
    struct exchange *exchange = context;
    if (origin != SEEK_SET || (uint64_t)offset > exchange->request->body_length)
        return CURL_SEEKFUNC_FAIL;
    exchange->body_sent = (uint64_t)offset;
    return CURL_SEEKFUNC_OK;
}

static int on_tick(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive;
    (void)to_send;
    struct exchange *exchange = context;
    const struct fetch_request *request = exchange->request;
    int64_t now_ms = clock_monotonic_ms();
    if (received + sent != exchange->moved_bytes) {
        exchange->moved_bytes = received + sent;
        exchange->moved_at_ms = now_ms;
    }
    if (now_ms - exchange->moved_at_ms > or_default(request->stall_timeout_ms, DEFAULT_STALL_TIMEOUT_MS))
        exchange->stopped_because = "timed out with no byte moving";
    else if (request->on_progress && !request->on_progress(request->context, (uint64_t)sent, (uint64_t)received))
        exchange->stopped_because = "cancelled";
    return exchange->stopped_because != NULL;
}

static int on_socket(void *context, curl_socket_t socket, curlsocktype purpose)
{
    (void)context;
    (void)purpose;
    return fcntl(socket, F_SETFD, FD_CLOEXEC) == 0 ? CURL_SOCKOPT_OK : CURL_SOCKOPT_ERROR;
}

static void set_transport(CURL *curl, const struct fetch_request *request)
{
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
#if LIBCURL_VERSION_NUM >= 0x075500
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "ckptd/" CKPTD_VERSION);
    curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, on_socket);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS,
                     (long)or_default(request->connect_timeout_ms, DEFAULT_CONNECT_TIMEOUT_MS));
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)request->total_timeout_ms);
    if (request->direct)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    if (request->on_body)
        curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)TRANSFER_BUFFER_BYTES);

    const char *authorities = trust_file();
    if (authorities)
        curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
}

static void set_method(CURL *curl, const char *method, uint64_t body_length)
{
    if (text_equal(method, "HEAD")) {
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
        return;
    }
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    if (body_length || text_equal(method, "PUT") || text_equal(method, "POST") || text_equal(method, "PATCH")) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)body_length);
        curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)min_u64(body_length, TRANSFER_BUFFER_BYTES));
        curl_easy_setopt(curl, CURLOPT_EXPECT_100_TIMEOUT_MS, (long)CONTINUE_TIMEOUT_MS);
    }
}

static void set_callbacks(CURL *curl, struct exchange *exchange)
{
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_send);
    curl_easy_setopt(curl, CURLOPT_READDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, on_seek);
    curl_easy_setopt(curl, CURLOPT_SEEKDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_tick);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, exchange);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

static struct curl_slist *header_list(const struct fetch_request *request)
{
    bool expect = request->expect_continue && request->body_length;
    struct curl_slist *list = curl_slist_append(NULL, expect ? "Expect: 100-continue" : "Expect:");
    for (size_t i = 0; list && i < request->headers.count; i++)
        list = curl_slist_append(list, request->headers.items[i]);
    if (!list)
        abort();
    return list;
}

/* Without the query and any user and password, which may be secret. */
static const char *printable_url(struct arena *arena, const char *url)
{
    const char *scheme_end = strstr(url, "://");
    const char *authority = scheme_end ? scheme_end + strlen("://") : url;
    const char *at = memrchr(authority, '@', strcspn(authority, "/?#"));
    const char *host = at ? at + 1 : authority;
    return arena_printf(arena, "%.*s%.*s", (int)(authority - url), url, (int)strcspn(host, "?#"), host);
}

static enum rc perform(struct exchange *exchange, struct err *err)
{
    const struct fetch_request *request = exchange->request;
    const char *method = request->method ? request->method : "GET";
    char reason[CURL_ERROR_SIZE] = "";
    struct curl_slist *headers = header_list(request);
    CURL *curl = take_handle();
    if (!curl)
        abort();
    set_transport(curl, request);
    set_method(curl, method, request->body_length);
    set_callbacks(curl, exchange);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason);
    CURLcode code = curl_easy_perform(curl);
    return_handle(curl);
    curl_slist_free_all(headers);

    if (exchange->callback_rc != RC_OK || code == CURLE_OK)
        return exchange->callback_rc;
    exchange->response.untrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
    const char *why = *reason ? reason : curl_easy_strerror(code);
    return err_set(err, RC_NETWORK, "%s %s: %s", method, printable_url(exchange->arena, request->url),
                   exchange->stopped_because ? exchange->stopped_because : why);
}

enum rc fetch(struct arena *arena, const struct fetch_request *request, struct fetch_response *out, struct err *err)
{
    for (size_t i = 0; i < request->headers.count; i++) {
        const char *header = request->headers.items[i];
        if (strpbrk(header, "\r\n"))
            return err_set(err, RC_BAD_REQUEST, "the header %.*s holds a line break", (int)strcspn(header, ":\r\n"),
                           header);
    }
    AUTO_BUF struct buf body = { 0 };
    struct exchange exchange = {
        .arena = arena, .request = request, .body = &body, .moved_at_ms = clock_monotonic_ms(), .err = err
    };
    if (perform(&exchange, err)) {
        out->untrusted = exchange.response.untrusted;
        return err->code;
    }

    exchange.response.body_length = body.length;
    char *bytes = buf_detach(&body);
    arena_defer(arena, free, bytes);
    exchange.response.body = bytes;
    *out = exchange.response;
    return RC_OK;
}

const char *fetch_header(const struct fetch_response *response, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < response->headers.count; i++) {
        const char *header = response->headers.items[i];
        if (strncasecmp(header, name, length) == 0 && header[length] == ':')
            return header + length + 1 + strspn(header + length + 1, " \t");
    }
    return NULL;
}
