#include "clients/cli/api.h"

#include <stdatomic.h>
#include <string.h>

#include "clients/cli/ui/term.h"
#include "common/clock.h"

enum {
    PAGE_ITEMS = 1000,
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 5000,
    LONGEST_RETRY_AFTER_S = 60,
    NOTICE_EVERY_MS = 30000,
    /* The server may check and store a large file for a long time after its last byte. */
    REPLY_TIMEOUT_MS = 5 * 60 * 1000,
};

bool api_retry(const struct api *api, struct retry *retry, struct err *err)
{
    static _Atomic int64_t next_notice_ms; /* parallel transfers meet the same outage */
    if (!err->passing)
        return false;
    int64_t now_ms = clock_monotonic_ms();
    if (retry->tries++ == 0)
        retry->since_ms = now_ms;
    int64_t left_ms = api->retry_for_ms - (now_ms - retry->since_ms);
    if (left_ms <= 0) {
        if (!err->hint[0])
            err_hint(err, "is ckptd running at %s? Choose the server with CKPT_URL, --url or `ckpt login`", api->url);
        return false;
    }
    if (left_ms > LONGEST_PAUSE_MS && atomic_load(&next_notice_ms) <= now_ms &&
        atomic_exchange(&next_notice_ms, now_ms + NOTICE_EVERY_MS) <= now_ms)
        term_notice("%s; retrying for up to %lld s", err->message, (long long)(left_ms + 500) / 1000);
    uint64_t pause_ms = max_u64((uint64_t)clock_backoff_ms(retry->tries, FIRST_PAUSE_MS, LONGEST_PAUSE_MS),
                                (uint64_t)err->retry_after_s * 1000);
    clock_sleep_ms((int64_t)min_u64(pause_ms, (uint64_t)left_ms));
    return true;
}

/* The rule of docs/reference/api.md, which the Python package follows too. */
static bool is_passing(unsigned status, enum rc code)
{
    return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504) ||
           code == RC_UPLOAD_BUSY || code == RC_BAD_OFFSET;
}

/* For an answer that is not ckptd's, such as a proxy's. */
static enum rc foreign_failure(const struct api *api, const struct fetch_response *response, struct err *err)
{
    unsigned status = response->status;
    bool is_away = status != 500 && is_passing(status, RC_OK);
    const char *location = fetch_header(response, "Location");
    err_set(err, is_away ? RC_BUSY : RC_INTERNAL, "%s answered with HTTP status %u", api->url, status);
    if (location)
        return err_hint(err, "it redirects to %s, and ckpt follows no redirect: give the final address", location);
    return err_hint(err, "check that this is the address of ckptd, and any proxy in front of it");
}

/* A server does not know the routes, parameters and fields of later releases, and takes them for typing mistakes. */
static void explain_old_server(const struct api *api, struct arena *arena, struct err *err)
{
    AUTO_ERR struct err ignored = { 0 };
    struct fetch_response health = { 0 };
    const struct fetch_request request = { .url = arena_printf(arena, "%s/healthz", api->url), .max_body_bytes = KIB };
    bool is_unknown = err->code == RC_NO_ROUTE || err->code == RC_BAD_METHOD || err->code == RC_UNKNOWN_PARAMETER ||
                      err->code == RC_UNKNOWN_FIELD;
    if (!is_unknown || fetch(arena, &request, &health, &ignored))
        return;
    const char *version = json_member_text(json_parse_stored(arena, health.body), "version");
    if (!version || strverscmp(version, ckptd_version) >= 0)
        return;
    const char *refusal = arena_strdup(arena, err->message);
    err_clear(err);
    err_set(err, RC_UNSUPPORTED, "the server at %s is ckptd %s, which is older than this ckpt (%s): %s", api->url,
            version, ckptd_version, refusal);
    err_hint(err, "upgrade the server; until then, use the ckpt of release %s", version);
}

static enum rc failure(const struct api *api, struct arena *arena, const struct fetch_response *response,
                       struct err *err)
{
    json_t *error = json_object_get(json_parse_stored(arena, response->body), "error");
    uint64_t retry_after_s = 0;
    if (!json_member_text(error, "code")) {
        foreign_failure(api, response, err);
    } else {
        enum rc code = rc_from_name(member_text(error, "code"));
        /* RC_IO is kept for this machine's disks, which waiting does not mend. */
        if (response->status == 503 && (code == RC_IO || code == RC_INTERNAL))
            code = RC_BUSY;
        err_set(err, code, "%s", member_text(error, "message"));
        err_hint(err, "%s", member_text(error, "hint"));
        if (code == RC_UNAUTHORIZED)
            err_hint(err, "run `ckpt login %s`, or set CKPT_TOKEN", api->url);
        err->detail = json_incref(error);
        explain_old_server(api, arena, err);
    }
    err->passing = is_passing(response->status, err->code);
    const char *retry_after = fetch_header(response, "Retry-After");
    if (retry_after && parse_u64(retry_after, &retry_after_s))
        err->retry_after_s = (unsigned)min_u64(retry_after_s, LONGEST_RETRY_AFTER_S);
    return err->code;
}

enum rc api_exchange(const struct api *api, struct arena *arena, struct fetch_request request,
                     struct fetch_response *out, struct err *err)
{
    request.url = arena_printf(arena, "%s%s", api->url, request.url);
    if (api->awaits_work || (request.method && !text_equal(request.method, "GET")))
        request.stall_timeout_ms = api->awaits_work ? INT64_MAX : REPLY_TIMEOUT_MS;
    if (api->token)
        strings_add(arena, &request.headers, arena_printf(arena, "Authorization: Bearer %s", api->token));
    if (fetch(arena, &request, out, err) == RC_OK)
        return out->status / 100 == 2 ? RC_OK : failure(api, arena, out, err);
    if (err->code == RC_NETWORK && out->untrusted)
        return err_hint(err, "for a private certificate authority, set SSL_CERT_FILE");
    err->passing = err->code == RC_NETWORK;
    return err->code;
}

enum rc api_parse_reply(const struct api *api, struct arena *arena, const struct fetch_response *response, json_t **out,
                        struct err *err)
{
    /* Replies wrap what users stored, which may itself be nested as deeply as a request allows. */
    if (!response->body_length)
        *out = json_object();
    else if (json_parse(response->body, response->body_length, 2 * JSON_DEFAULT_MAX_DEPTH, out, err))
        return foreign_failure(api, response, err);
    arena_json(arena, *out);
    return RC_OK;
}

enum rc api_request(const struct api *api, struct arena *arena, struct fetch_request request, json_t **out,
                    struct err *err)
{
    struct fetch_response response = { 0 };
    for (struct retry retry = { 0 }; api_exchange(api, arena, request, &response, err);)
        if (!api_retry(api, &retry, err))
            return err->code;
    return api_parse_reply(api, arena, &response, out, err);
}

enum rc api_send(const struct api *api, struct arena *arena, const char *method, const char *path, const char *header,
                 const json_t *body, json_t **out, unsigned *out_status, struct err *err)
{
    const char *text = json_text(arena, body);
    struct retry retry = { 0 };
    struct fetch_response response = { 0 };
    for (;;) {
        struct fetch_request request = {
            .method = method,
            .url = path,
            .body = text,
            .body_length = text ? strlen(text) : 0,
            .max_body_bytes = GIB,
        };
        if (text)
            strings_add(arena, &request.headers, "Content-Type: application/json");
        if (header)
            strings_add(arena, &request.headers, header);
        if (api_exchange(api, arena, request, &response, err) == RC_OK)
            break;
        if (!api_retry(api, &retry, err))
            return err->code;
    }
    if (out_status)
        *out_status = response.status;
    json_t *ignored = NULL;
    return api_parse_reply(api, arena, &response, out ? out : &ignored, err);
}

enum rc api_call(const struct api *api, struct arena *arena, const char *method, const char *path, const json_t *body,
                 json_t **out, struct err *err)
{
    return api_send(api, arena, method, path, NULL, body, out, NULL, err);
}

enum rc api_get(const struct api *api, struct arena *arena, const char *path, json_t **out, struct err *err)
{
    return api_call(api, arena, "GET", path, NULL, out, err);
}

enum rc api_list(const struct api *api, struct arena *arena, const char *path, size_t most, json_t **out,
                 struct err *err)
{
    json_t *items = arena_json(arena, json_array());
    const char *cursor = NULL;
    do {
        uint64_t wanted = most ? min_u64(most - json_array_size(items), PAGE_ITEMS) : PAGE_ITEMS;
        const char *limited = api_query(arena, path, "limit", arena_printf(arena, "%u", (unsigned)wanted));
        json_t *page = NULL;
        if (api_get(api, arena, api_query(arena, limited, "cursor", cursor), &page, err))
            return err->code;
        if (json_array_extend(items, json_object_get(page, "items")))
            return err_set(err, RC_INTERNAL, "%s did not answer with a list", api->url);
        cursor = json_member_text(page, "next");
    } while (cursor && (!most || json_array_size(items) < most));
    *out = items;
    return RC_OK;
}

const char *api_query(struct arena *arena, const char *path, const char *name, const char *value)
{
    if (!value)
        return path;
    return arena_printf(arena, "%s%c%s=%s", path, strchr(path, '?') ? '&' : '?', name,
                        percent_encode(arena, value, false));
}

const char *member_text(const json_t *object, const char *key)
{
    const char *text = json_member_text(object, key);
    return text ? text : "";
}

int64_t member_int(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool member_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}
