#include "server/api/mirror.h"

#include "common/clock.h"
#include "server/api/paging.h"
#include "server/api/views.h"
#include "server/mirror/upkeep.h"

enum {
    PINS_IN_OVERVIEW = 1000,
    FIRST_POLL_MS = 20,
    LONGEST_POLL_MS = 1000,
};

static struct mirror_call call_for(struct request *req, const char *repo)
{
    return mirror_call(req->context, req->arena, &req->caller, repo);
}

static json_t *with_counters(json_t *object, const struct mirror_counters *counters)
{
    json_object_update_new(object,
                           json_pack("{s:I, s:I, s:I, s:I}", "hits", (json_int_t)counters->hits, "misses",
                                     (json_int_t)counters->misses, "bytes_served", (json_int_t)counters->bytes_served,
                                     "bytes_fetched", (json_int_t)counters->bytes_fetched));
    return object;
}

static json_t *repo_to_json(const struct mirror_summary *repo)
{
    static const char *const access[] = {
        [REPO_ACCESS_UNKNOWN] = "unknown", [REPO_PUBLIC] = "public", [REPO_GATED] = "gated"
    };
    return with_counters(json_pack("{s:s, s:s, s:s, s:I, s:I, s:b, s:O, s:o, s:o}", "repo", repo->name, "type",
                                   mirror_repo_kind(repo->name)->type, "access", access[repo->access], "size",
                                   (json_int_t)repo->size, "files", (json_int_t)repo->files, "pinned", repo->pinned,
                                   "refs", repo->refs, "created_at", json_from_time(repo->created_us), "last_used_at",
                                   json_from_time(repo->used_us)),
                         &repo->counters);
}

static json_t *fills_to_json(const struct mirror_overview *overview)
{
    json_t *items = json_array();
    for (size_t i = 0; i < overview->fill_count; i++) {
        const struct fill_progress *fill = &overview->fills[i];
        json_array_append_new(items, json_pack("{s:s, s:s, s:s, s:I, s:I, s:i, s:o}", "repo", fill->repo, "commit",
                                               fill->commit, "path", fill->path, "size", (json_int_t)fill->size,
                                               "received", (json_int_t)fill->received, "clients", (int)fill->clients,
                                               "started_at", json_from_time(fill->started_us)));
    }
    return items;
}

static const char *pin_state(const struct mirror_pin *pin)
{
    if (pin->cached_files == pin->files)
        return "ready";
    return pin->error ? "failed" : "fetching";
}

static json_t *pin_to_json(const struct mirror_pin *pin)
{
    return json_pack(
        "{s:I, s:s, s:s, s:s, s:o, s:s, s:s?, s:I, s:I, s:I, s:I, s:I, s:s, s:o, s:o}", "id", (json_int_t)pin->id,
        "repo", pin->repo, "revision", pin->revision, "commit", pin->commit, "include", strings_to_json(&pin->include),
        "state", pin_state(pin), "error", pin->cached_files == pin->files ? NULL : pin->error, "files",
        (json_int_t)pin->files, "cached_files", (json_int_t)pin->cached_files, "size", (json_int_t)pin->size,
        "cached_size", (json_int_t)pin->cached_size, "received_size", (json_int_t)pin->received_size, "created_by",
        pin->created_by, "created_at", json_from_time(pin->created_us), "holders", strings_to_json(&pin->holders));
}

static json_t *pins_to_json(const struct mirror_pins *pins, size_t limit)
{
    json_t *items = json_array();
    for (size_t i = 0; i < pins->count && i < limit; i++)
        json_array_append_new(items, pin_to_json(&pins->items[i]));
    return items;
}

static enum rc get_overview(struct request *req, struct err *err)
{
    struct mirror_call call = call_for(req, NULL);
    struct page page;
    struct mirror_overview overview;
    struct mirror_pins pins;
    if (api_page(req, "s", &page, err) ||
        mirror_overview(&call, page.cursor ? page_text(&page, 0) : "", page.limit + 1, &overview, err) ||
        mirror_pin_list(&call, 0, PINS_IN_OVERVIEW, &pins, err))
        return err->code;

    size_t limit = (size_t)page.limit;
    json_t *items = json_array();
    for (size_t i = 0; i < overview.repo_count && i < limit; i++)
        json_array_append_new(items, repo_to_json(&overview.repos[i]));
    json_t *next = overview.repo_count > limit ? json_pack("[s]", overview.repos[limit - 1].name) : NULL;

    const struct mirror_config *config = mirror_config(call.mirror);
    json_t *body = json_pack(
        "{s:s?, s:I, s:o?, s:I, s:o, s:o}", "upstream", config->upstream, "size", (json_int_t)overview.totals.size,
        "size_limit", config->cache_bytes ? json_integer((json_int_t)config->cache_bytes) : NULL, "files",
        (json_int_t)overview.totals.files, "fills", fills_to_json(&overview), "pins", pins_to_json(&pins, pins.count));
    json_object_update_new(with_counters(body, &overview.totals.counters), page_to_json(items, next));
    return reply_json(req, 200, body);
}

static enum rc list_pins(struct request *req, struct err *err)
{
    struct mirror_call call = call_for(req, NULL);
    struct page page;
    struct mirror_pins pins;
    if (api_page(req, "i", &page, err) || mirror_pin_list(&call, page_int(&page, 0), page.limit + 1, &pins, err))
        return err->code;
    size_t limit = (size_t)page.limit;
    json_t *next = pins.count > limit ? json_pack("[I]", (json_int_t)pins.items[limit].id) : NULL;
    return reply_json(req, 200, page_to_json(pins_to_json(&pins, limit), next));
}

static enum rc name_by_type(struct request *req, const char *type, const char **repo, struct err *err)
{
    const struct repo_kind *named = mirror_repo_kind(*repo);
    const struct repo_kind *kind = type ? mirror_kind_of_type(type) : named;
    if (!kind || (kind != named && *named->prefix)) {
        err_set(err, RC_BAD_REQUEST, "`type` must be \"model\", \"dataset\" or \"kernel\", and agree with `repo`");
        return err_hint(err,
                        "Leave it out, and write a dataset as datasets/OWNER/NAME, a kernel as kernels/OWNER/NAME.");
    }
    *repo = arena_printf(req->arena, "%s%s", kind->prefix, mirror_repo_id(*repo));
    return RC_OK;
}

static enum rc wait_for_pin(struct request *req, struct mirror_call *call, struct mirror_pin *pin, struct err *err)
{
    for (unsigned polls = 1; text_equal(pin_state(pin), "fetching"); polls++) {
        if (!request_pause(req, clock_backoff_ms(polls, FIRST_POLL_MS, LONGEST_POLL_MS))) {
            err_set(err, RC_BUSY,
                    "the server is stopping; the pin is kept, and its files are fetched after the restart");
            return err_hint(err, "Send the same request again.");
        }
        /* A wait can last for hours, so each look has an arena of its own. */
        AUTO_ARENA struct arena *arena = arena_new();
        struct mirror_call poll = mirror_call(call->mirror, arena, call->caller, NULL);
        struct mirror_pin now;
        if (mirror_pin_get(&poll, pin->id, &now, err))
            return err->code;
        if (!text_equal(pin_state(&now), "fetching") && mirror_pin_get(call, pin->id, pin, err))
            return err->code;
    }
    if (text_equal(pin_state(pin), "ready"))
        return RC_OK;
    err_set(err, RC_UPSTREAM, "pin %lld lacks %lld of its files: %s", (long long)pin->id,
            (long long)(pin->files - pin->cached_files), pin->error);
    return err_hint(err, "The pin is kept, and tried again every minute. Send the same request again to try now.");
}

static enum rc post_pin(struct request *req, struct err *err)
{
    const char *repo = NULL;
    const char *type = NULL;
    const char *revision = "main";
    struct strings include = { 0 };
    const struct field fields[] = { { "repo", FIELD_TEXT, &repo, .required = true },
                                    { "type", FIELD_TEXT, .target = &type },
                                    { "revision", FIELD_NAME, .target = &revision },
                                    { "include", FIELD_STRINGS, .target = &include },
                                    { 0 } };
    bool wait = false;
    if (request_query_bool(req, "wait", &wait, err) || request_fields(req, fields, err) ||
        name_by_type(req, type, &repo, err))
        return err->code;
    struct mirror_call call = call_for(req, repo);
    struct mirror_pin pin;
    if (mirror_pin(&call, revision, &include, &pin, err) || (wait && wait_for_pin(req, &call, &pin, err)))
        return err->code;
    return reply_json(req, pin.cached_files == pin.files ? 200 : 202, pin_to_json(&pin));
}

static enum rc read_pin_id(const struct request *req, int64_t *out, struct err *err)
{
    if (parse_i64(request_param(req, "id"), out))
        return RC_OK;
    err_set(err, RC_BAD_REQUEST, "a pin's id is a number");
    return err_hint(err, "GET /v1/mirror/pins lists them.");
}

static enum rc get_pin(struct request *req, struct err *err)
{
    struct mirror_call call = call_for(req, NULL);
    int64_t id = 0;
    struct mirror_pin pin;
    if (read_pin_id(req, &id, err) || mirror_pin_get(&call, id, &pin, err))
        return err->code;
    return reply_json(req, 200, pin_to_json(&pin));
}

static enum rc delete_pin(struct request *req, struct err *err)
{
    struct mirror_call call = call_for(req, NULL);
    int64_t id = 0;
    if (read_pin_id(req, &id, err) || mirror_unpin(&call, id, err))
        return err->code;
    return reply_empty(req, 204);
}

static enum rc delete_repo(struct request *req, struct err *err)
{
    struct mirror_call call = call_for(req, request_param(req, "repo"));
    bool force = false;
    struct mirror_summary gone;
    if (request_query_bool(req, "force", &force, err) || mirror_evict_repo(&call, force, &gone, err))
        return err->code;
    return reply_json(req, 200,
                      json_pack("{s:o, s:I, s:I}", "repo", json_from_text(gone.name), "files", (json_int_t)gone.files,
                                "size", (json_int_t)gone.size));
}

const struct route mirror_routes[] = {
    { .method = "GET",
      .path = "/v1/mirror",
      .scope = SCOPE_READ,
      .query = PAGE_QUERY,
      .handle = get_overview,
      .summary = "List the mirror's repos, running fills, pins and counters",
      .returns = "200:Mirror" },
    { .method = "GET",
      .path = "/v1/mirror/pins",
      .scope = SCOPE_READ,
      .query = PAGE_QUERY,
      .handle = list_pins,
      .summary = "List the mirror's pins",
      .returns = "200:MirrorPinList" },
    { .method = "POST",
      .path = "/v1/mirror/pins",
      .scope = SCOPE_WRITE,
      .query = "wait",
      .body = BODY_BUFFERED,
      .max_body_bytes = MIB,
      .handle = post_pin,
      .summary = "Prefetch a repo's files, and keep them from eviction",
      .takes = "MirrorPinRequest",
      .returns = "200:MirrorPin 202:MirrorPin" },
    { .method = "GET",
      .path = "/v1/mirror/pins/{id}",
      .scope = SCOPE_READ,
      .handle = get_pin,
      .summary = "Show a pin and its progress",
      .returns = "200:MirrorPin" },
    { .method = "DELETE",
      .path = "/v1/mirror/pins/{id}",
      .scope = SCOPE_WRITE,
      .handle = delete_pin,
      .summary = "Let go of a pin, which ends with its last holder; its files stay until they are evicted",
      .returns = "204" },
    { .method = "DELETE",
      .path = "/v1/mirror/repos/{repo...}",
      .scope = SCOPE_ADMIN,
      .query = "force",
      .handle = delete_repo,
      .summary = "Remove a repo from the mirror's cache",
      .returns = "200:MirrorEviction" },
    { 0 },
};
