/* A mirrored repo behind the Hub's routes. */
#include <string.h>

#include "server/http/range.h"
#include "server/hub/repo.h"

struct mirrored {
    struct hub_repo repo;
    struct mirror_call call;
};

static struct mirror_call *call_of(struct hub_repo *repo)
{
    return &((struct mirrored *)repo)->call;
}

static enum rc after_finding(struct hub_repo *repo, enum rc rc, struct err *err)
{
    const char *id = mirror_repo_id(repo->name);
    if (rc == RC_NO_REPO &&
        !caller_may(&repo->req->caller, SCOPE_READ, arena_strndup(repo->req->arena, id, strcspn(id, "/"))))
        return hub_refuse_outside_projects(id, err);
    repo->commit = call_of(repo)->commit.sha;
    return rc;
}

static enum rc find_commit(struct hub_repo *repo, const char *revision, struct err *err)
{
    return after_finding(repo, mirror_find_commit(call_of(repo), revision, err), err);
}

/* After a fill has failed, a client may hold a wrong start, and two clients only ever resume. huggingface_hub 0.x keeps
 * a partial download under its ETag, so it gets another. llama.cpp drops its own if the server takes no ranges. */
static enum rc prevent_resuming(struct hub_repo *repo, struct mirror_entry *file, struct err *err)
{
    const char *agent = request_header(repo->req, "User-Agent");
    unsigned major = 0;
    bool goes_by_etag = hub_client_version(repo->req, &major) && major == 0;
    bool goes_by_ranges = agent && text_starts(agent, "llama-cpp");
    int64_t mark = 0;
    if ((goes_by_etag || goes_by_ranges) && mirror_failure_mark(call_of(repo), file, &mark, err))
        return err->code;
    if (mark != 0 && goes_by_etag)
        file->etag = arena_printf(repo->req->arena, "%s-%lld", file->etag, (long long)mark);
    repo->hides_ranges = mark != 0 && goes_by_ranges;
    return RC_OK;
}

static enum rc find_file(struct hub_repo *repo, const char *revision, const char *path, struct mirror_entry *out,
                         struct err *err)
{
    if (after_finding(repo, mirror_find_file(call_of(repo), revision, path, out, err), err))
        return err->code;
    return out->etag && text_equal(repo->req->method, "HEAD") ? prevent_resuming(repo, out, err) : RC_OK;
}

static enum rc check(struct hub_repo *repo, struct err *err)
{
    return find_commit(repo, "main", err);
}

/* The list may be older than our last look at `main`, and llama.cpp takes its commit from here. */
static enum rc refs(struct hub_repo *repo, json_t **out, struct err *err)
{
    if (check(repo, err) || mirror_refs(call_of(repo), out, err))
        return err->code;
    const json_t *branches = json_object_get(*out, "branches");
    for (size_t i = 0; i < json_array_size(branches); i++)
        if (text_equal(json_member_text(json_array_get(branches, i), "name"), "main"))
            json_object_set_new(json_array_get(branches, i), "targetCommit", json_string(repo->commit));
    return RC_OK;
}

static enum rc list(struct hub_repo *repo, const char *prefix, struct mirror_entries *out, struct err *err)
{
    return mirror_list_files(call_of(repo), prefix, out, err);
}

static enum rc info(struct hub_repo *repo, json_t **out, struct err *err)
{
    if (mirror_info(call_of(repo), out, err))
        return err->code;
    json_object_set_new(*out, "id", json_string(mirror_repo_id(call_of(repo)->repo.name)));
    return RC_OK;
}

static enum rc history(struct hub_repo *repo, json_t **out, struct err *err)
{
    return mirror_history(call_of(repo), out, err);
}

static bool client_is_waiting(void *req)
{
    return request_pause(req, 0);
}

/* A resuming client asks for "bytes=N-". One that reads a piece names its end too, and keeps no earlier bytes. */
static struct mirror_reader *describe_reader(struct request *req, const struct mirror_entry *file)
{
    struct mirror_reader *reader = ARENA_NEW(req->arena, struct mirror_reader, 1);
    *reader =
        (struct mirror_reader){ .memory = request_memory_grant(req), .is_waiting = client_is_waiting, .context = req };
    const char *header = request_header(req, "Range");
    const char *if_range = request_header(req, "If-Range");
    struct range range = range_parse(header, file->size);
    if (range.kind != RANGE_PART)
        return reader;
    if (text_ends(header, "-")) {
        reader->resume_offset = range.first;
    } else if (!if_range || etag_listed(if_range, file->etag, false)) {
        reader->piece_offset = range.first;
        reader->piece_length = range.length;
    }
    return reader;
}

static enum rc open_file(struct hub_repo *repo, const struct mirror_entry *file, struct download *out, struct err *err)
{
    const struct mirror_reader *reader = describe_reader(repo->req, file);
    if (mirror_relay(call_of(repo), file, reader, &out->source, err))
        return err->code;
    if (out->source) {
        reply_header(repo->req, "X-Mirror-Unverified", "true");
        reply_header(repo->req, "Cache-Control", "no-store");
        return RC_OK;
    }
    if (mirror_open(call_of(repo), file, reader, &out->source, err))
        return err->code;
    out->await = mirror_await;
    /* The first byte of a range may be the last to arrive, or be held back until the whole file is verified. */
    out->headers_first = request_header(repo->req, "Range") && mirror_is_filling(out->source);
    return RC_OK;
}

struct hub_repo *hub_mirrored_repo(struct request *req, const char *name)
{
    static const struct hub_repo_ops ops = { check, refs, find_commit, find_file, list, info, history, open_file };
    const struct hub *hub = req->context;
    struct mirrored *mirrored = ARENA_NEW(req->arena, struct mirrored, 1);
    mirrored->repo = (struct hub_repo){ .ops = &ops, .req = req, .name = name };
    mirrored->call = mirror_call(hub->mirror, req->arena, &req->caller, name);
    return &mirrored->repo;
}
