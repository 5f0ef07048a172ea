/* The table of the Hub's write routes, and the small ones among them: repos, tags and branches. */
#include "server/hub/writes.h"

#include <string.h>

#include "common/clock.h"
#include "server/registry/alerts.h"
#include "server/registry/branches.h"
#include "server/registry/runs.h"
#include "server/registry/tags.h"

enum {
    NOTES_PER_QUIET_TIME = 4
};

struct hub_write *hub_write_of(struct request *req)
{
    const struct hub *hub = req->context;
    if (!req->state) {
        struct hub_write *write = req->state = ARENA_NEW(req->arena, struct hub_write, 1);
        write->call = registry_call(hub->registry, req->arena, &req->caller);
    }
    return req->state;
}

static enum rc set_repo(struct request *req, const char *owner, const char *name, struct err *err)
{
    const struct hub *hub = req->context;
    struct hub_write *write = hub_write_of(req);
    if (!owner && !hub->default_project) {
        err_set(err, RC_BAD_NAME, "'%.200s' names no project", name);
        return err_hint(err,
                        "Push to PROJECT/%.100s (for the Trainer, set hub_model_id), or start the server with "
                        "--hub-default-project.",
                        name);
    }
    write->target.name = (struct run_name){ owner ? owner : hub->default_project, name };
    write->call.sql.project = write->target.name.project;
    return RC_OK;
}

enum rc hub_write_begin(struct request *req, struct hub_write **out, struct err *err)
{
    const char *name = request_param(req, "name");
    const char *revision = request_param(req, "revision");
    bool wants_pull_request = false;
    *out = hub_write_of(req);
    (*out)->target.revision = revision ? revision : MAIN_BRANCH;
    if (text_ends(name, ".git"))
        name = arena_strndup(req->arena, name, strlen(name) - strlen(".git"));
    if (set_repo(req, request_param(req, "owner"), name, err) ||
        request_query_bool(req, "create_pr", &wants_pull_request, err))
        return err->code;
    return wants_pull_request ? hub_refuse_upload(req, err) : RC_OK;
}

enum rc hub_write_redeem(struct request *req, const char *ticket, struct hub_write **out, struct err *err)
{
    struct hub_write *write = *out = hub_write_of(req);
    if (ticket_redeem(&write->call.sql, ticket ? ticket : "", &write->ticket, &req->caller, err))
        return err->code;
    write->target.name = write->ticket.name;
    write->call.sql.project = write->target.name.project;
    return hub_write_goes_on(write, err);
}

enum rc hub_write_goes_on(struct hub_write *write, struct err *err)
{
    int64_t now_ms = clock_monotonic_ms();
    if (write->noted_ms && now_ms - write->noted_ms < write->call.registry->push_quiet_ms / NOTES_PER_QUIET_TIME)
        return RC_OK;
    AUTO_ARENA struct arena *scratch = arena_new();
    struct call call = write->call;
    call.sql.arena = scratch;
    write->noted_ms = now_ms;
    return ticket_note_work(&call, &write->ticket, err);
}

static void push_failed(struct request *req, const struct err *refusal)
{
    struct hub_write *write = hub_write_of(req);
    if (write->target.name.project)
        alert_push_refused(&write->call, write->target.name, refusal);
}

/* An address without a host is the only kind that clients take from behind any proxy. */
static enum rc create_repo(struct request *req, struct err *err)
{
    struct hub_write *write = hub_write_of(req);
    json_t *body = NULL;
    bool existed = false;
    if (request_json(req, &body, err))
        return err->code;
    const char *name = json_member_text(body, "name");
    const char *type = json_member_text(body, "type");
    if (type && !text_equal(type, "model"))
        return hub_refuse_upload(req, err);
    if (set_repo(req, json_member_text(body, "organization"), name ? name : "", err))
        return err->code;
    /* Clients take 409 to mean that the repo is there to be pushed to, and the Trainer would then fail in silence. For
     * 404, `hf` prints words of its own in place of ours. */
    enum rc rc = repo_create(&write->call, write->target.name, &existed, err);
    if (rc)
        return err->code = rc == RC_NO_PROJECT || rc_status(rc) == rc_status(RC_CONFLICT) ? RC_BAD_REQUEST : rc;
    const char *id = arena_printf(req->arena, "%s/%s", write->target.name.project, write->target.name.run);
    const char *error = existed ? arena_printf(req->arena, "%s exists already. Pass exist_ok=True.", id) : NULL;
    return reply_json(req, existed ? 409 : 200, json_pack("{s:s, s:s, s:s*}", "url", id, "name", id, "error", error));
}

/* A model card is a file like any other here. */
static enum rc validate_yaml(struct request *req, struct err *err)
{
    (void)err;
    return reply_json(req, 200, json_object());
}

static enum rc take_nothing(struct request *req, const void *bytes, size_t length, struct err *err)
{
    (void)req;
    (void)bytes;
    (void)length;
    (void)err;
    return RC_OK;
}

static enum rc find_tag(struct hub_write *write, const char *tag, struct run *run, bool *out_exists, struct err *err)
{
    struct tag *tags = NULL;
    size_t count = 0;
    *out_exists = false;
    if (run_get(&write->call, write->target.name, SCOPE_WRITE, run, err) ||
        tags_list(&write->call, run, &tags, &count, err))
        return err->code;
    for (size_t i = 0; i < count; i++)
        *out_exists |= text_equal(tags[i].name, tag);
    return RC_OK;
}

static enum rc create_tag(struct request *req, struct err *err)
{
    struct hub_write *write = NULL;
    json_t *body = NULL;
    struct run run;
    struct checkpoint target;
    bool exists = false;
    if (hub_write_begin(req, &write, err) || request_json(req, &body, err))
        return err->code;
    const char *tag = json_member_text(body, "tag") ? json_member_text(body, "tag") : "";
    if (pushes_conclude(&write->call, write->target.name, err) || find_tag(write, tag, &run, &exists, err) ||
        revision_resolve(&write->call, &run, write->target.revision, &target, err))
        return err->code;
    if (!target.pk) {
        err_set(err, RC_BAD_REQUEST, "nothing has been pushed to '%s' yet, so there is nothing to tag",
                write->target.revision);
        return err_hint(err, "Push first.");
    }
    const struct ref ref = { .kind = REF_ID, .text = target.id };
    if (!exists && tag_put(&write->call, write->target.name, tag, &ref, (struct tag_condition){ .is_absent = true },
                           &target, err) != RC_PRECONDITION_FAILED)
        return err->code ? err->code : reply_json(req, 200, json_object());
    err_set(err, RC_CONFLICT, "the tag '%s' exists already", tag);
    return err_hint(err, "Delete it first, or move it with `ckpt tag`.");
}

static enum rc delete_tag(struct request *req, struct err *err)
{
    struct hub_write *write = NULL;
    struct run run;
    bool exists = false;
    if (hub_write_begin(req, &write, err) || find_tag(write, write->target.revision, &run, &exists, err) ||
        (exists &&
         tag_delete(&write->call, write->target.name, write->target.revision, (struct tag_condition){ 0 }, err)))
        return err->code;
    if (exists)
        return reply_json(req, 200, json_object());
    err_set(err, RC_NO_REF, "%s/%s has no tag '%.200s'", run.project.name, run.name, write->target.revision);
    return err_hint(err, "list_repo_refs shows its tags.");
}

static enum rc create_branch(struct request *req, struct err *err)
{
    struct hub_write *write = NULL;
    json_t *body = NULL;
    if (hub_write_begin(req, &write, err) || request_json(req, &body, err))
        return err->code;
    const char *start = json_member_text(body, "startingPoint");
    if (pushes_conclude(&write->call, write->target.name, err) ||
        branch_create(&write->call, write->target.name, write->target.revision, start ? start : MAIN_BRANCH, err))
        return err->code;
    return reply_json(req, 200, json_object());
}

static enum rc delete_branch(struct request *req, struct err *err)
{
    struct hub_write *write = NULL;
    if (hub_write_begin(req, &write, err) ||
        branch_delete(&write->call, write->target.name, write->target.revision, err))
        return err->code;
    return reply_json(req, 200, json_object());
}

/* The client then sends the chunk, or the shard in its older form. */
static enum rc xet_has_not(struct request *req, struct err *err)
{
    (void)err;
    return reply_empty(req, 404);
}

/* The registry checks the role. A reader's refused push must reach its handler, so that it becomes an event. */
#define WRITE(route_method, route_path)                                                                                \
    .method = (route_method), .path = (route_path), .scope = SCOPE_READ, .checks_role = true, .query = "*"
#define ON_REPO(method, tail, ...)                                                                                     \
    { WRITE(method, "/api/models/{owner}/{name}" tail), __VA_ARGS__ },                                                 \
    {                                                                                                                  \
        WRITE(method, "/api/models/{name}" tail), __VA_ARGS__                                                          \
    }
#define BY_TICKET(route_method, route_path)                                                                            \
    .method = (route_method), .path = (route_path), .scope = SCOPE_PUBLIC, .checks_role = true, .query = "*"
#define JSON_BODY(handler) .body = BODY_BUFFERED, .handle = (handler)
#define STREAM(first, each, last)                                                                                      \
    .body = BODY_STREAM, .begin = (first), .chunk = (each), .handle = (last), .failed = push_failed
#define UNREAD_BODY(handler) .body = BODY_STREAM, .chunk = take_nothing, .handle = (handler)

static const struct route routes[] = {
    { WRITE("POST", "/api/repos/create"), JSON_BODY(create_repo), .failed = push_failed },
    { WRITE("POST", "/api/validate-yaml"), UNREAD_BODY(validate_yaml) },
    ON_REPO("POST", "/preupload/{revision}", JSON_BODY(hub_preupload), .failed = push_failed),
    ON_REPO("POST", "/commit/{revision}", STREAM(hub_commit_begin, hub_commit_chunk, hub_commit_end)),
    ON_REPO("GET", "/xet-write-token/{revision}", .handle = hub_xet_token, .failed = push_failed),
    ON_REPO("POST", "/tag/{revision}", JSON_BODY(create_tag)),
    ON_REPO("DELETE", "/tag/{revision}", .handle = delete_tag),
    ON_REPO("POST", "/branch/{revision}", JSON_BODY(create_branch)),
    ON_REPO("DELETE", "/branch/{revision}", .handle = delete_branch),
    { WRITE("POST", "/datasets/{rest...}"), .body = BODY_STREAM, .begin = hub_refuse_upload },
    { WRITE("POST", "/{owner}/{name}/info/lfs/objects/batch"), JSON_BODY(hub_lfs_batch), .failed = push_failed },
    { WRITE("POST", "/{name}/info/lfs/objects/batch"), JSON_BODY(hub_lfs_batch), .failed = push_failed },
    { BY_TICKET("PUT", LFS_PATH "/{oid}"), STREAM(hub_lfs_begin, hub_lfs_chunk, hub_lfs_end) },
    { BY_TICKET("GET", XET_PATH "/{upload}/v1/chunks/{rest...}"), .handle = xet_has_not },
    { BY_TICKET("POST", XET_PATH "/{upload}/v1/xorbs/default/{hash}"),
      STREAM(hub_xorb_begin, hub_xet_chunk, hub_xorb_end) },
    { BY_TICKET("POST", XET_PATH "/{upload}/v1/shards"), STREAM(hub_shard_begin, hub_xet_chunk, hub_shard_end) },
    { BY_TICKET("POST", XET_PATH "/{upload}/v2/shards"), UNREAD_BODY(xet_has_not) },
    { 0 },
};

/* With RepoNotFound, a client would tell somebody who may not write that there is no such repo. */
static void render_error(struct request *req, const struct err *err)
{
    hub_reply_error(req, err, err->code != RC_FORBIDDEN);
}

struct route_table hub_write_table(struct hub *hub)
{
    return (struct route_table){ .routes = routes, .context = hub, .render_error = render_error };
}
