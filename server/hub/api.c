/* /api/models/{repo}/…, and the same for datasets and kernels. A repo has one segment or two, so the path is taken
 * apart here: it has one if the next segment is the word of a route. */
#include <string.h>

#include "server/hub/repo.h"

enum {
    REPO_AT = 2
};

struct api_call {
    struct hub_repo *repo;
    const char *rest; /* what follows the route's word, and its revision if it takes one */
};

struct api_route {
    const char *word;
    const char *method;
    bool takes_revision;
    enum rc (*handle)(const struct api_call *call, struct err *err); /* NULL: it is part of an upload */
};

static enum rc get_info(const struct api_call *call, struct err *err)
{
    struct hub_repo *repo = call->repo;
    bool with_blobs = false;
    json_t *info = NULL;
    if (request_query_bool(repo->req, "blobs", &with_blobs, err) || repo->ops->info(repo, &info, err))
        return err->code;
    if ((with_blobs || !json_object_get(info, "siblings")) && hub_set_siblings(repo, with_blobs, info, err))
        return err->code;
    return reply_json(repo->req, 200, json_incref(info));
}

static enum rc get_tree(const struct api_call *call, struct err *err)
{
    if (!text_is_utf8(call->rest, strlen(call->rest)))
        return hub_no_entry(call->repo, call->rest, err);
    return hub_tree(call->repo, call->rest, err);
}

static enum rc post_paths_info(const struct api_call *call, struct err *err)
{
    return hub_paths_info(call->repo, err);
}

static enum rc get_refs(const struct api_call *call, struct err *err)
{
    json_t *refs = NULL;
    if (call->repo->ops->refs(call->repo, &refs, err))
        return err->code;
    return reply_json(call->repo->req, 200, json_incref(refs));
}

static enum rc get_commits(const struct api_call *call, struct err *err)
{
    json_t *history = NULL;
    if (call->repo->ops->history(call->repo, &history, err))
        return err->code;
    return reply_json(call->repo->req, 200, json_incref(history));
}

static enum rc get_auth_check(const struct api_call *call, struct err *err)
{
    if (call->repo->ops->check(call->repo, err))
        return err->code;
    if (text_equal(call->rest, "write") && !call->repo->project) {
        err_set(err, RC_BAD_METHOD, "%s is mirrored from the Hub, and cannot be pushed to", call->repo->name);
        return err_hint(err, "Push to PROJECT/NAME of a project of this registry.");
    }
    if (text_equal(call->rest, "write") &&
        caller_require(&call->repo->req->caller, SCOPE_WRITE, call->repo->project, err))
        return err->code;
    return reply_json(call->repo->req, 200, json_object());
}

/* Any other answer lets transformers post the repo's name and the token to its conversion service. */
static enum rc get_discussions(const struct api_call *call, struct err *err)
{
    err_set(err, RC_NOT_FOUND, "this server has no discussions, for %s or any other repo", call->repo->name);
    return err_hint(err, "To load a pull request, give its revision: refs/pr/NUMBER.");
}

static enum rc get_xet_token(const struct api_call *call, struct err *err)
{
    err_set(err, RC_NOT_FOUND,
            "this server serves no downloads by Xet, but your cache holds a listing of %s from the Hub itself",
            call->repo->name);
    return err_hint(err,
                    "Set HF_HUB_DISABLE_XET=1, or delete the folder trees/ of that repo in your Hugging Face cache.");
}

static const struct api_route api_routes[] = {
    { "revision", "GET", true, get_info },
    { "tree", "GET", true, get_tree },
    { "paths-info", "POST", true, post_paths_info },
    { "commits", "GET", true, get_commits },
    { "refs", "GET", false, get_refs },
    { "auth-check", "GET", false, get_auth_check },
    { "discussions", "GET", false, get_discussions },
    { "xet-read-token", "GET", false, get_xet_token },
    { "xet-write-token", "GET", false, NULL },
};

static const struct api_route *route_at(const struct request *req, size_t index)
{
    for (size_t i = 0; i < COUNT_OF(api_routes) && index < req->segments.count; i++)
        if (text_equal(req->segments.items[index], api_routes[i].word))
            return &api_routes[i];
    return NULL;
}

static enum rc refuse_unknown(struct request *req, struct err *err)
{
    if (text_equal(req->method, "POST"))
        return hub_refuse_upload(req, err);
    err_set(err, RC_NO_ROUTE, "this server does not have that part of the Hub's API");
    return err_hint(
        err, "For a model, a dataset or a kernel it serves resolve, revision, tree, paths-info, refs, commits and "
             "auth-check. GET /v1/runs and GET /v1/mirror list what it holds.");
}

enum rc hub_api(struct request *req, struct err *err)
{
    const struct strings *segments = &req->segments;
    const struct repo_kind *kind = segments->count > REPO_AT ? mirror_kind_of_api(segments->items[1]) : NULL;
    if (!kind)
        return refuse_unknown(req, err);

    size_t repo_segments = segments->count == REPO_AT + 1 || route_at(req, REPO_AT + 1) ? 1 : 2;
    size_t next = REPO_AT + repo_segments;
    const struct api_route *route = next == segments->count ? &api_routes[0] : route_at(req, next++);
    if (!route || !text_equal(route->method, req->route->method))
        return refuse_unknown(req, err);
    if (!route->handle)
        return hub_refuse_upload(req, err);

    struct api_call call = { 0 };
    if (hub_repo_at(req, kind, REPO_AT, repo_segments, &call.repo, err))
        return err->code;
    if (route->takes_revision &&
        call.repo->ops->find_commit(call.repo, next < segments->count ? segments->items[next++] : "main", err))
        return err->code;
    call.rest = hub_path_from(req, next);
    return route->handle(&call, err);
}
