#include "server/mirror/upstream.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/stats.h"
#include "common/url.h"

enum {
    MAX_REDIRECTS = 8,
    MAX_RATE_LIMIT_WAITS = 3,
    STALL_TIMEOUT_MS = 20000,
};

STAT_COUNTER(requests, "ckptd_mirror_upstream_requests_total", "Requests sent to the Hub and its CDN.");
STAT_COUNTER(failures, "ckptd_mirror_upstream_failures_total", "Requests to the Hub that failed, or got 429 or 5xx.");

struct trip {
    struct mirror *mirror;
    struct sql *sql;
    const struct upstream_request *request;
    struct upstream_reply *reply;
    struct url origin;
    struct url at;
    bool may_turn_to_token; /* rather than wait for the anonymous rate limit */
};

enum rc mirror_check_upstream(const char *url, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct url parsed;
    if (url_parse(arena, NULL, url, &parsed) && !strpbrk(url, "?#"))
        return RC_OK;
    err_set(err, RC_BAD_REQUEST, "--hub-upstream must be an http or https URL without a user name or query");
    return err_hint(err, "For example --hub-upstream https://huggingface.co, or --hub-upstream off.");
}

enum rc upstream_distrust(struct err *err, const char *format, ...)
{
    char text[sizeof err->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    err_set(err, RC_UPSTREAM, "upstream %s", text);
    return err_hint(err, "Try again; if it stays so, the server's admin should check --hub-upstream.");
}

enum rc upstream_no_organization(const char *name, struct err *err)
{
    err_set(err, RC_NOT_FOUND, "the mirror knows no organization '%.200s' on the Hub", name);
    return err_hint(err, "Check the name. A user is not an organization, and neither is a project of this registry.");
}

enum rc upstream_json(struct arena *arena, const struct upstream_reply *reply, json_t **out, struct err *err)
{
    if (json_parse(reply->response.body, reply->response.body_length, JSON_DEFAULT_MAX_DEPTH, out, err))
        return upstream_distrust(err, "answers with something other than JSON: %s", err->message);
    arena_json(arena, *out);
    return RC_OK;
}

const char *upstream_file_tail(struct arena *arena, const char *revision, const char *path)
{
    return arena_printf(arena, "resolve/%s/%s", percent_encode(arena, revision, false),
                        percent_encode(arena, path, true));
}

const char *upstream_next_page(struct arena *arena, const struct upstream_reply *reply)
{
    for (size_t i = 0; i < reply->response.headers.count; i++) {
        const char *header = reply->response.headers.items[i];
        if (strncasecmp(header, "Link:", strlen("Link:")) != 0)
            continue;
        for (const char *open = strchr(header, '<'), *close; open && (close = strchr(open, '>'));
             open = strchr(close, '<')) {
            const char *parameters = arena_strndup(arena, close, strcspn(close, "<"));
            if (!strstr(parameters, "rel=\"next\"") && !strstr(parameters, "rel=next"))
                continue;
            const char *link = arena_strndup(arena, open + 1, (size_t)(close - open - 1));
            struct url url;
            /* A link that does not parse is refused when it is followed: ending the list here would cut it short. */
            return url_parse(arena, reply->url, link, &url) ? url.text : link;
        }
    }
    return NULL;
}

static const char *subject_of(const struct upstream_request *request)
{
    return request->organization ? request->organization : request->repo;
}

/* What precedes the id of the repo or organization in the path of this request. */
static const char *route_prefix(struct arena *arena, const struct upstream_request *request)
{
    if (request->organization)
        return "/api/organizations/";
    const struct repo_kind *kind = mirror_repo_kind(request->repo);
    return request->api ? arena_printf(arena, "/api/%s/", kind->api_word) : arena_printf(arena, "/%s", kind->prefix);
}

static enum rc go_to(struct trip *trip, const char *reference, struct err *err)
{
    struct url target;
    if (!url_parse(trip->sql->arena, trip->at.text, reference, &target))
        return upstream_distrust(err, "points to an address that is not a plain http or https URL");
    if (!url_may_follow(&trip->origin, &trip->mirror->config.redirect_hosts, &target)) {
        err_set(err, RC_UPSTREAM, "upstream points to %s://%s:%s, which is not allowed", target.scheme, target.host,
                target.port);
        return err_hint(err, "If that host is the Hub's own, the server's admin can add it to --hub-redirect-hosts.");
    }
    trip->at = target;
    return RC_OK;
}

/* Upstream redirects an old or wrong-case name to the same route of the present one. */
static enum rc note_rename(struct trip *trip, struct err *err)
{
    struct arena *arena = trip->sql->arena;
    const char *base = text_equal(trip->origin.path, "/") ? "" : trip->origin.path;
    const char *prefix = arena_printf(arena, "%s%s", base, route_prefix(arena, trip->request));
    if (!url_same_origin(&trip->at, &trip->origin) || !text_starts(trip->at.path, prefix))
        return RC_OK;
    struct strings parts = strings_split(arena, trip->at.path + strlen(prefix), '/');
    const char *word = arena_strndup(arena, trip->request->tail, strcspn(trip->request->tail, "/?"));
    const char *kind = mirror_repo_kind(trip->reply->repo)->prefix;
    if (trip->request->organization)
        return policy_admit_organization(trip->mirror, trip->sql, parts.count > 0 ? parts.items[0] : "", err);
    if (parts.count > 2 && text_equal(parts.items[2], word))
        trip->reply->repo = arena_printf(arena, "%s%s/%s", kind, parts.items[0], parts.items[1]);
    else if (parts.count > 1 && text_equal(parts.items[1], word))
        trip->reply->repo = arena_printf(arena, "%s%s", kind, parts.items[0]);
    else
        return RC_OK;
    return policy_admit_name(trip->mirror, trip->sql, trip->reply->repo, err);
}

static const char *bare_etag(struct arena *arena, const char *etag)
{
    if (!etag)
        return NULL;
    etag += text_starts(etag, "W/") ? 2 : 0;
    etag += etag[0] == '"';
    return arena_strndup(arena, etag, strcspn(etag, "\""));
}

/* A CDN's ETag looks like a SHA-256 but is not one, and a redirect's length is that of its own text. */
static void note_file(struct trip *trip)
{
    struct upstream_reply *reply = trip->reply;
    const struct fetch_response *response = &reply->response;
    bool is_whole = response->status == 200;
    const char *size =
        is_whole && !fetch_header(response, "Content-Encoding") ? fetch_header(response, "Content-Length") : NULL;
    if (url_same_origin(&trip->at, &trip->origin)) {
        const char *etag = fetch_header(response, "X-Linked-Etag");
        if (!reply->etag)
            reply->etag = bare_etag(trip->sql->arena, etag || !is_whole ? etag : fetch_header(response, "ETag"));
        if (!reply->commit)
            reply->commit = fetch_header(response, "X-Repo-Commit");
        if (fetch_header(response, "X-Linked-Size"))
            size = fetch_header(response, "X-Linked-Size");
    }
    uint64_t bytes = 0;
    if (reply->size == SIZE_UNKNOWN && size && parse_u64(size, &bytes) && bytes <= INT64_MAX)
        reply->size = bytes;
}

static enum rc exchange(struct trip *trip, struct err *err)
{
    struct arena *arena = trip->sql->arena;
    struct fetch_request request = trip->request->fetch;
    request.url = trip->reply->url = trip->at.text;
    request.stall_timeout_ms = STALL_TIMEOUT_MS;
    strings_add(arena, &request.headers, "Accept-Encoding: identity");
    if (trip->request->range)
        strings_add(arena, &request.headers, arena_printf(arena, "Range: %s", trip->request->range));
    if (trip->reply->with_token && url_same_origin(&trip->at, &trip->origin))
        strings_add(arena, &request.headers,
                    arena_printf(arena, "Authorization: Bearer %s", trip->mirror->config.token));

    stat_add(&requests, 1);
    trip->reply->response = (struct fetch_response){ 0 };
    if (fetch(arena, &request, &trip->reply->response, err) == RC_OK) {
        trip->mirror->upstream_is_slow = false;
        return RC_OK;
    }
    stat_add(&failures, 1);
    if (err->code != RC_NETWORK)
        return err->code;
    trip->reply->transient = true;
    err_set(err, RC_UPSTREAM, "upstream cannot be reached: %s", err->message);
    return err_hint(err, "Try again later; what is cached is still served.");
}

static bool wait_out(const struct trip *trip, int64_t pause_ms)
{
    const struct upstream_request *request = trip->request;
    if (pause_ms <= 0)
        return true;
    if (pause_ms > request->patience_ms || trip->may_turn_to_token)
        return false;
    if (request->on_pause)
        request->on_pause(request->fetch.context);
    return mirror_sleep(trip->mirror, pause_ms);
}

/* The answer that uses up an allowance is often a redirect, and that is still followed. */
static enum rc exchange_within_rate_limit(struct trip *trip, bool is_redirect, struct err *err)
{
    struct allowance *allowance = allowance_of(&trip->mirror->allowances, trip->reply->with_token, trip->request->api);
    for (unsigned tries = 0; tries < MAX_RATE_LIMIT_WAITS; tries++) {
        if ((tries > 0 || !is_redirect) && !wait_out(trip, allowance_pause_ms(allowance)))
            break;
        if (exchange(trip, err))
            return err->code;
        if (!allowance_note(allowance, &trip->reply->response))
            return RC_OK;
        stat_add(&failures, 1);
    }
    trip->reply->transient = true;
    return allowance_refuse(allowance, err);
}

/* Ends at the first answer that is not a redirect, whatever its status. */
static enum rc travel(struct trip *trip, bool with_token, struct err *err)
{
    const struct upstream_request *request = trip->request;
    struct upstream_reply *reply = trip->reply;
    *reply = (struct upstream_reply){ .repo = subject_of(request),
                                      .with_token = with_token,
                                      .refused_anonymously = reply->refused_anonymously,
                                      .size = SIZE_UNKNOWN };
    trip->at = trip->origin;
    trip->may_turn_to_token =
        !with_token && trip->mirror->config.token && request->credentials == ANONYMOUS_UNLESS_PAUSED;
    const char *first =
        arena_printf(trip->sql->arena, "%s%s%s/%s", trip->mirror->config.upstream,
                     route_prefix(trip->sql->arena, request), mirror_repo_id(reply->repo), request->tail);
    if (go_to(trip, request->link ? request->link : first, err))
        return err->code;
    for (unsigned hops = 0; hops <= MAX_REDIRECTS; hops++) {
        if (exchange_within_rate_limit(trip, hops > 0, err))
            return err->code;
        note_file(trip);
        const char *location = fetch_header(&reply->response, "Location");
        if (reply->response.status / 100 != 3 || !location)
            return RC_OK;
        if (text_equal(request->fetch.method, "HEAD") && reply->commit && reply->etag && reply->size != SIZE_UNKNOWN) {
            reply->response.status = 200;
            return RC_OK;
        }
        if (go_to(trip, location, err) || (!reply->commit && note_rename(trip, err)))
            return err->code;
    }
    return upstream_distrust(err, "redirects more than %d times", MAX_REDIRECTS);
}

static bool says(const struct trip *trip, const char *code)
{
    return url_same_origin(&trip->at, &trip->origin) &&
           text_equal(fetch_header(&trip->reply->response, "X-Error-Code"), code);
}

/* The Hub's words for a 403 that has no code, as for a fine-grained token that may not read gated repos; or NULL. */
static const char *uncoded_reason(const struct trip *trip)
{
    const struct fetch_response *response = &trip->reply->response;
    bool is_uncoded = response->status == 403 && !fetch_header(response, "X-Error-Code");
    return is_uncoded && url_same_origin(&trip->at, &trip->origin) ? fetch_header(response, "X-Error-Message") : NULL;
}

static enum rc relay_reason(const struct trip *trip, const char *reason, struct err *err)
{
    trip->reply->transient = false;
    err_set(err, RC_GATED, "the Hub refuses %s to this mirror, and says \"%.400s\"", trip->reply->repo, reason);
    return err_hint(err, "The server's admin should check what its HF_TOKEN may read.");
}

/* A bare 403 or 404 may be a proxy's, and must not turn a public repo into a gated one. */
static bool is_refusal(const struct trip *trip)
{
    return (url_same_origin(&trip->at, &trip->origin) && trip->reply->response.status == 401) ||
           says(trip, "GatedRepo") || says(trip, "RepoNotFound") || uncoded_reason(trip);
}

static enum rc judge(struct trip *trip, struct err *err)
{
    struct upstream_reply *reply = trip->reply;
    unsigned status = reply->response.status;
    if (status / 100 == 2)
        return RC_OK;
    if (trip->request->organization && status == 404)
        return upstream_no_organization(reply->repo, err);
    if (says(trip, "EntryNotFound"))
        return err_set(err, RC_NO_FILE, "%s has no such file", reply->repo);
    if (says(trip, "RevisionNotFound")) {
        err_set(err, RC_NO_REF, "%s has no such revision", reply->repo);
        return err_hint(err, "Give a branch, a tag or a commit id that it has on the Hub.");
    }
    if (uncoded_reason(trip))
        return relay_reason(trip, uncoded_reason(trip), err);
    if (says(trip, "GatedRepo")) {
        err_set(err, RC_GATED, "%s is gated on the Hub, and this mirror has no access to it", reply->repo);
        return err_hint(err, "Its admin must start ckptd with the HF_TOKEN of an account that has accepted the terms.");
    }
    if (is_refusal(trip) && status == 401 && reply->with_token && !says(trip, "RepoNotFound")) {
        err_set(err, RC_UPSTREAM, "upstream does not accept this server's HF_TOKEN");
        return err_hint(err, "The server's admin must replace it.");
    }
    if (is_refusal(trip)) {
        err_set(err, RC_NO_REPO, "%s is neither a run of this registry nor a repo that upstream shows it", reply->repo);
        return err_hint(err, "Check the name; a private repo needs HF_TOKEN set on the server.");
    }
    stat_add(&failures, status >= 500);
    /* A CDN refuses a signature that has expired, and the next request to upstream gets a new one. */
    reply->transient = status >= 500 || status == 408 || !url_same_origin(&trip->at, &trip->origin);
    return upstream_distrust(err, "answered %u for %s", status, reply->repo);
}

enum rc upstream_call(struct mirror *mirror, struct sql *sql, const struct upstream_request *request,
                      struct upstream_reply *out, struct err *err)
{
    struct trip trip = { .mirror = mirror, .sql = sql, .request = request, .reply = out };
    *out = (struct upstream_reply){ .repo = subject_of(request), .size = SIZE_UNKNOWN };
    if ((request->organization ? policy_admit_organization : policy_admit_name)(mirror, sql, out->repo, err))
        return err->code;
    if (!url_parse(sql->arena, NULL, mirror->config.upstream, &trip.origin))
        return err_set(err, RC_INTERNAL, "the upstream URL does not parse");

    bool has_choice = mirror->config.token && request->credentials != ANONYMOUS_ONLY;
    bool with_token = has_choice && request->credentials == TOKEN_FIRST;
    if (travel(&trip, with_token, err)) {
        if (!trip.may_turn_to_token || !mirror_is_rate_limit(err))
            return err->code;
        err_clear(err);
        return travel(&trip, true, err) ? err->code : judge(&trip, err);
    }
    /* A token that has expired, or is too narrow, must not lock us out of public repos. */
    const char *reason = with_token ? uncoded_reason(&trip) : NULL;
    if (has_choice && is_refusal(&trip) && (!with_token || out->response.status == 401 || reason)) {
        out->refused_anonymously = !with_token;
        if (travel(&trip, !with_token, err))
            return reason && mirror_is_rate_limit(err) ? relay_reason(&trip, reason, err) : err->code;
    }
    out->refused_anonymously |= !out->with_token && is_refusal(&trip);
    return reason && is_refusal(&trip) ? relay_reason(&trip, reason, err) : judge(&trip, err);
}

enum rc upstream_get_file(struct mirror *mirror, struct sql *sql, const struct mirror_file *file,
                          struct upstream_request request, struct upstream_reply *out, struct err *err)
{
    request.repo = file->repo.name;
    request.tail = upstream_file_tail(sql->arena, file->commit, file->entry.path);
    enum rc rc = upstream_call(mirror, sql, &request, out, err);
    /* Only a listing can say that a file is absent: clients remember that answer. */
    if (rc == RC_NO_FILE || rc == RC_NO_REF)
        return upstream_distrust(err, "no longer has %s in commit %s", file->entry.path, file->commit);
    return rc;
}
