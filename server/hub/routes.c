/* The table of the Hub's routes for reading, and errors in the Hub's shape. */
#include "server/hub/repo.h"

enum {
    HEADER_MESSAGE_BYTES = 900
};

/* Clients go by this code, not by the status. Without one they fall back on their cache, or blame the network. */
static const char *hub_error_code(enum rc code)
{
    switch (code) {
    case RC_NO_FILE:
        return "EntryNotFound";
    case RC_NO_REF:
    case RC_NO_BEST:
    case RC_NO_CHECKPOINT:
    case RC_NO_HEALTHY_CHECKPOINT:
    case RC_RUN_TRASHED:
        return "RevisionNotFound";
    case RC_NO_REPO:
    case RC_NO_RUN:
    case RC_NO_PROJECT:
    case RC_PROJECT_DELETED:
    case RC_UNAUTHORIZED:
    case RC_FORBIDDEN:
        return "RepoNotFound";
    case RC_GATED:
        return "GatedRepo";
    default:
        return NULL;
    }
}

/* A download by huggingface_hub waits out a 429 but fails on a 503 from version 1 on, and the reverse before that. */
static unsigned hub_status(const struct request *req, const struct err *err)
{
    unsigned major = 0;
    return mirror_is_rate_limit(err) && hub_client_version(req, &major) && major > 0 ? 429 : rc_status(err->code);
}

void hub_reply_error(struct request *req, const struct err *err, bool with_code)
{
    const char *hint =
        err->code == RC_UNAUTHORIZED ? "Set HF_TOKEN to a token of this registry, not of the Hub." : err->hint;
    const char *text = arena_printf(req->arena, "%s. %s", err->message, hint);
    char *plain = arena_printf(req->arena, "%.*s", HEADER_MESSAGE_BYTES, text);
    for (char *cursor = plain; *cursor; cursor++)
        if ((unsigned char)*cursor > '~')
            *cursor = '?';
    reply_header(req, "X-Error-Message", "%s", plain);
    if (with_code && hub_error_code(err->code))
        reply_header(req, "X-Error-Code", "%s", hub_error_code(err->code));
    if (json_member_text(err->detail, "commit"))
        reply_header(req, "X-Repo-Commit", "%s", json_member_text(err->detail, "commit"));
    reply_json(req, hub_status(req, err), json_pack("{s:o}", "error", json_from_text(text)));
}

static void render_error(struct request *req, const struct err *err)
{
    hub_reply_error(req, err, true);
}

enum rc hub_refuse_upload(struct request *req, struct err *err)
{
    (void)req;
    err_set(err, RC_BAD_METHOD,
            "this server takes pushes of models, with their tags and branches; it has no datasets, Spaces or pull "
            "requests of its own, and makes no other change through the Hub's API");
    return err_hint(err,
                    "Push a model to main or to a branch. To delete or rename one, use `ckpt rm -r` or `ckpt rename`.");
}

static enum rc get_whoami(struct request *req, struct err *err)
{
    const struct caller *caller = &req->caller;
    if (caller->anonymous)
        return err_set(err, RC_UNAUTHORIZED, "no token of this registry was sent");
    return reply_json(req, 200,
                      json_pack("{s:s, s:o, s:[], s:{s:s, s:{s:o, s:s}}}", "type", "user", "name",
                                json_from_text(caller->name), "orgs", "auth", "type", "access_token", "accessToken",
                                "displayName", json_from_text(caller->name), "role",
                                caller->role >= SCOPE_WRITE ? "write" : "read"));
}

static enum rc get_organization(struct request *req, struct err *err)
{
    const struct hub *hub = req->context;
    struct mirror_call call = mirror_call(hub->mirror, req->arena, &req->caller, NULL);
    json_t *overview = NULL;
    if (mirror_organization(&call, request_param(req, "name"), &overview, err))
        return err->code;
    return reply_json(req, 200, json_incref(overview));
}

#define READ(route_method, route_path) .method = (route_method), .path = (route_path), .scope = SCOPE_READ, .query = "*"
#define UPLOAD(route_method, route_path) READ(route_method, route_path), .body = BODY_STREAM, .begin = hub_refuse_upload

static const struct route routes[] = {
    { READ("GET", "/api/whoami-v2"), .handle = get_whoami },
    { READ("GET", "/api/organizations/{name}/overview"), .handle = get_organization },
    { READ("GET", "/api/{rest...}"), .handle = hub_api },
    { READ("POST", "/api/{kind}/{name}/paths-info/{revision}"), .body = BODY_BUFFERED, .handle = hub_api },
    { READ("POST", "/api/{kind}/{owner}/{name}/paths-info/{revision}"), .body = BODY_BUFFERED, .handle = hub_api },
    { UPLOAD("POST", "/api/{rest...}") },
    { UPLOAD("PUT", "/api/{rest...}") },
    { UPLOAD("DELETE", "/api/{rest...}") },
    { UPLOAD("POST", "/{owner}/{name}/info/lfs/{rest...}") },
    { READ("GET", "/datasets/{name}/resolve/{revision}/{path...}"), .handle = hub_resolve },
    { READ("GET", "/datasets/{owner}/{name}/resolve/{revision}/{path...}"), .handle = hub_resolve },
    { READ("GET", "/kernels/{owner}/{name}/resolve/{revision}/{path...}"), .handle = hub_resolve },
    { READ("GET", "/{name}/resolve/{revision}/{path...}"), .handle = hub_resolve },
    { READ("GET", "/{owner}/{name}/resolve/{revision}/{path...}"), .handle = hub_resolve },
    { 0 },
};

struct route_table hub_route_table(struct hub *hub)
{
    return (struct route_table){ .routes = routes, .context = hub, .render_error = render_error };
}
