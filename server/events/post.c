#include "server/events/post.h"

#include <curl/curl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <openssl/hmac.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/clock.h"
#include "common/fetch.h"
#include "common/random.h"
#include "server/events/describe.h"

#define SECRET_PREFIX "whsec_"

enum {
    SECRET_BYTES = 32,
    URL_MAX_BYTES = 1024,
    TIMEOUT_MS = 15000,
    ANSWER_MAX_BYTES = 1024 * 1024,
    REASON_MAX_BYTES = 64,
    LONGEST_RETRY_AFTER_S = 24 * 60 * 60,
    SECOND_US = 1000000,
};

/* The brackets of an IPv6 address are not a glob's. */
static bool host_is(const char *pattern, const char *host)
{
    return strchr(pattern, '*') ? fnmatch(pattern, host, FNM_CASEFOLD) == 0 : strcasecmp(pattern, host) == 0;
}

enum rc post_check_url(const struct webhook_service *service, struct arena *arena, const char *text, struct url *out,
                       struct err *err)
{
    if (strlen(text) > URL_MAX_BYTES || !url_parse(arena, NULL, text, out)) {
        err_set(err, RC_BAD_REQUEST, "url must be an http or https address of up to %d bytes, without a user name",
                URL_MAX_BYTES);
        return err_hint(err, "Write it whole, as in https://hooks.example.com/ckptd.");
    }
    const char *with_port = arena_printf(arena, "%s:%s", out->host, out->port);
    for (size_t i = 0; i < service->hosts.count; i++)
        if (host_is(service->hosts.items[i], out->host) || host_is(service->hosts.items[i], with_port))
            return RC_OK;
    err_set(err, RC_FORBIDDEN, "%s is not among this server's --webhook-hosts", with_port);
    return err_hint(err, "Whoever runs ckptd can allow it with --webhook-hosts %s.", shell_quote(arena, out->host));
}

const char *post_new_secret(struct arena *arena)
{
    unsigned char key[SECRET_BYTES];
    random_bytes(key, sizeof key);
    AUTO_BUF struct buf encoded = { 0 };
    base64_encode(&encoded, key, sizeof key);
    return arena_printf(arena, SECRET_PREFIX "%s", buf_text(&encoded));
}

static struct strings signed_headers(struct arena *arena, const struct post *post, const char *body)
{
    int64_t now_s = clock_unix_us() / SECOND_US;
    const char *content = arena_printf(arena, "%s.%" PRId64 ".%s", post->delivery_id, now_s, body);
    const char *encoded_key = post->webhook->secret + strlen(SECRET_PREFIX);
    AUTO_BUF struct buf key = { 0 };
    unsigned char mac[EVP_MAX_MD_SIZE];
    unsigned mac_length = 0;
    /* A secret that was spoilt in the database gives an empty signature, which no receiver accepts. */
    if (base64_decode(&key, encoded_key, strlen(encoded_key)))
        HMAC(EVP_sha256(), buf_text(&key), (int)key.length, (const unsigned char *)content, strlen(content), mac,
             &mac_length);
    AUTO_BUF struct buf signature = { 0 };
    base64_encode(&signature, mac, mac_length);

    struct strings headers = { 0 };
    strings_add(arena, &headers, "Content-Type: application/json");
    strings_add(arena, &headers, arena_printf(arena, "webhook-id: %s", post->delivery_id));
    strings_add(arena, &headers, arena_printf(arena, "webhook-timestamp: %" PRId64, now_s));
    strings_add(arena, &headers, arena_printf(arena, "webhook-signature: v1,%s", buf_text(&signature)));
    return headers;
}

static const char *body_of(const struct webhook_service *service, struct arena *arena, const struct post *post)
{
    const char *base_url = service->public_url ? service->public_url : post->webhook->base_url;
    const struct caller viewer = { .role = SCOPE_READ, .projects = post->webhook->projects };
    AUTO_JSON json_t *body = text_equal(post->webhook->format, "slack")
                                 ? event_to_slack(arena, post->event, base_url)
                                 : event_to_json(arena, &viewer, post->event, base_url);
    return json_text(arena, body);
}

struct sending {
    const struct post *post;
    unsigned accepted_status;
    size_t answer_bytes;
};

/* The status says it all, so a success stands whatever becomes of its body. */
static enum rc skip_answer(void *context, const struct fetch_response *response, const void *bytes, size_t length,
                           struct err *err)
{
    (void)bytes;
    struct sending *sending = context;
    sending->accepted_status = response->status;
    sending->answer_bytes += length;
    return sending->answer_bytes <= ANSWER_MAX_BYTES ? RC_OK : err_set(err, RC_TOO_LARGE, "the answer is too long");
}

static bool on_progress(void *context, uint64_t sent_bytes, uint64_t received_bytes)
{
    (void)sent_bytes;
    (void)received_bytes;
    const struct post *post = ((const struct sending *)context)->post;
    return !post->should_go_on || post->should_go_on(post->context);
}

/* Seconds, or a date. */
static int64_t retry_after_s(const struct fetch_response *response)
{
    const char *header = fetch_header(response, "Retry-After");
    uint64_t seconds = 0;
    if (header && !parse_u64(header, &seconds)) {
        int64_t from_now_s = (int64_t)curl_getdate(header, NULL) - clock_unix_us() / SECOND_US;
        seconds = from_now_s > 0 ? (uint64_t)from_now_s : 0;
    }
    return (int64_t)min_u64(seconds, LONGEST_RETRY_AFTER_S);
}

/* Of the answer's body only a bare word is kept, such as Slack's channel_not_found. More could repeat the URL. */
static const char *refusal(struct arena *arena, const struct fetch_response *response, const char *url)
{
    if (response->status / 100 == 3)
        return arena_printf(arena, "the receiver answered %u, and redirects are not followed", response->status);
    const char *word = response->body;
    bool is_word = response->body_length <= REASON_MAX_BYTES && !strstr(url, word) &&
                   strspn(word, "abcdefghijklmnopqrstuvwxyz_") == response->body_length;
    return arena_printf(arena, "the receiver answered %u%s%s", response->status, is_word ? " " : "",
                        is_word ? word : "");
}

/* A network error starts with "POST URL: ", and a URL has no space. */
static const char *without_url(struct arena *arena, const struct err *err)
{
    const char *url_end = err->code == RC_NETWORK ? strstr(err->message, ": ") : NULL;
    return arena_strdup(arena, url_end ? url_end + strlen(": ") : err->message);
}

struct receipt post_send(const struct webhook_service *service, struct arena *arena, const struct post *post)
{
    AUTO_ERR struct err err = { 0 };
    struct url url = { 0 };
    if (post_check_url(service, arena, post->webhook->url, &url, &err))
        return (struct receipt){ .error = arena_strdup(arena, err.message) };

    const char *body = body_of(service, arena, post);
    struct sending sending = { .post = post };
    const struct fetch_request request = {
        .method = "POST",
        .url = url.text,
        .headers = signed_headers(arena, post, body),
        .body = body,
        .body_length = strlen(body),
        .on_body = skip_answer,
        .on_progress = on_progress,
        .context = &sending,
        .max_body_bytes = ANSWER_MAX_BYTES,
        .total_timeout_ms = TIMEOUT_MS,
    };
    struct fetch_response response = { 0 };
    if (fetch(arena, &request, &response, &err))
        return sending.accepted_status ? (struct receipt){ .status = sending.accepted_status }
                                       : (struct receipt){ .error = without_url(arena, &err) };
    if (response.status / 100 == 2)
        return (struct receipt){ .status = response.status };
    return (struct receipt){ response.status, refusal(arena, &response, url.text), retry_after_s(&response) };
}
