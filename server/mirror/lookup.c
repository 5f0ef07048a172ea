/* Answering a request from the database, after sending an errand for whatever is missing or old. */
#include <string.h>

#include "common/names.h"
#include "server/mirror/errand.h"

enum {
    REVISION_MAX_BYTES = 255
};

static enum rc load_repo(struct mirror_call *call, struct err *err)
{
    return db_mirror_repo(&call->sql, call->name, call->mirror->config.ref_ttl_ms, &call->repo, err);
}

static enum rc load_commit(struct mirror_call *call, const char *revision, struct err *err)
{
    if (load_repo(call, err))
        return err->code;
    return db_mirror_commit(&call->sql, call->repo.id, revision, call->mirror->config.ref_ttl_ms, &call->commit, err);
}

/* Sets `out->path` if the answer is known, be it that there is no such file. */
static enum rc load_file(struct mirror_call *call, const char *revision, const char *path, struct mirror_entry *out,
                         struct err *err)
{
    if (load_commit(call, revision, err) || db_mirror_entry(&call->sql, call->commit.id, path, out, err))
        return err->code;
    if (call->commit.listed)
        out->path = path;
    return RC_OK;
}

/* Leaves the errand's failure in `outcome`, which matters only if the database still has no answer afterwards. */
static void send_errand(struct mirror_call *call, struct errand_order order, bool has_older_answer, struct err *outcome)
{
    outcome->code = errand_run(call->mirror, &order, has_older_answer ? WAIT_BRIEFLY : WAIT_WHILE_IT_MOVES, outcome);
}

/* For a caller who may not read the repo, that comes before whatever else upstream said about it. */
static enum rc fail(struct mirror_call *call, const struct err *outcome, struct err *err)
{
    if (call->repo.access == REPO_GATED && !call->caller->gated)
        return policy_refuse_gated(call->name, err);
    if (outcome->code != RC_OK)
        return err_copy(err, outcome);
    err_set(err, RC_BUSY, "what the mirror knew of %s changed while it answered", call->name);
    return err_hint(err, "Try again.");
}

static enum rc begin(struct mirror_call *call, const char *revision, struct err *err)
{
    if (policy_admit_name(call->mirror, &call->sql, call->name, err))
        return err->code;
    size_t length = strlen(revision);
    if (length == 0 || length > REVISION_MAX_BYTES || revision[0] == '.' || strstr(revision, "..") ||
        !text_is_utf8(revision, length) || text_has_control(revision, length)) {
        err_set(err, RC_NO_REF, "that cannot be the name of a revision");
        return err_hint(err, "Give a branch, a tag or a commit id.");
    }
    return RC_OK;
}

static enum rc admit_caller(struct mirror_call *call, struct err *err)
{
    const struct mirror_repo *repo = &call->repo;
    /* The repo was read before its commit, so the listing that brought its first files may have come in between. */
    if (!repo->probe_path && load_repo(call, err))
        return err->code;
    if (repo->id != 0 && !text_equal(repo->name, call->name) &&
        policy_admit_name(call->mirror, &call->sql, repo->name, err))
        return err->code;
    AUTO_ERR struct err outcome = { 0 };
    if (!repo->access_fresh && repo->probe_path) {
        bool has_older_answer = repo->access != REPO_ACCESS_UNKNOWN || call->caller->gated;
        struct errand_order order = { refresh_access, repo->name, .revision = call->commit.sha };
        send_errand(call, order, has_older_answer, &outcome);
        if (load_repo(call, err))
            return err->code;
    }
    if (repo->id != 0 && (repo->access == REPO_PUBLIC || call->caller->gated))
        return RC_OK;
    return repo->id == 0 || outcome.code != RC_OK ? fail(call, &outcome, err) : policy_refuse_gated(call->name, err);
}

static enum rc need_listing(struct mirror_call *call, struct err *err)
{
    struct errand_order order = { refresh_listing, call->repo.name, .revision = call->commit.sha };
    AUTO_ERR struct err outcome = { 0 };
    if (load_commit(call, order.revision, err))
        return err->code;
    /* The first errand may be one that nobody had asked for, on the point of giving up. */
    for (unsigned tries = 0; !call->commit.listed; tries++) {
        if (tries > 1 || (tries == 1 && outcome.code != RC_CONFLICT))
            return fail(call, &outcome, err);
        send_errand(call, order, false, &outcome);
        if (load_commit(call, order.revision, err))
            return err->code;
    }
    return RC_OK;
}

enum rc mirror_find_commit(struct mirror_call *call, const char *revision, struct err *err)
{
    AUTO_ERR struct err outcome = { 0 };
    if (begin(call, revision, err) || load_commit(call, revision, err))
        return err->code;
    if (!call->commit.fresh) {
        send_errand(call, (struct errand_order){ refresh_info, call->name, .revision = revision }, call->commit.id != 0,
                    &outcome);
        if (load_commit(call, revision, err))
            return err->code;
    }
    if (call->commit.id == 0)
        return fail(call, &outcome, err);
    if (!call->repo.probe_path && !call->caller->gated && need_listing(call, err))
        return err->code;
    return admit_caller(call, err);
}

enum rc mirror_find_file(struct mirror_call *call, const char *revision, const char *path, struct mirror_entry *out,
                         struct err *err)
{
    AUTO_ERR struct err outcome = { 0 };
    if (begin(call, revision, err) || path_check(path, PATH_DEFAULT_MAX_BYTES, err) ||
        load_file(call, revision, path, out, err))
        return err->code;
    if (!out->path || !call->commit.fresh) {
        struct errand_order order = { refresh_file, call->name, .revision = revision, .path = path };
        send_errand(call, order, out->path != NULL, &outcome);
        if (load_file(call, revision, path, out, err))
            return err->code;
    }
    if (!out->path && call->commit.id != 0 && outcome.code == RC_OK &&
        (need_listing(call, err) || load_file(call, call->commit.sha, path, out, err)))
        return err->code;
    if (!out->path)
        return fail(call, &outcome, err);
    /* Until a file has been seen there is nothing to probe. Without a token, all that we know is public. */
    if (!out->etag && call->repo.access == REPO_ACCESS_UNKNOWN && !call->repo.probe_path) {
        if (!call->mirror->config.token || call->caller->gated)
            return RC_OK;
        if (need_listing(call, err))
            return err->code;
    }
    return admit_caller(call, err);
}

enum rc mirror_list_files(struct mirror_call *call, const char *prefix, struct mirror_entries *out, struct err *err)
{
    if (!call->commit.listed && (need_listing(call, err) || admit_caller(call, err)))
        return err->code;
    if (db_mirror_entries(&call->sql, call->commit.id, prefix, out, err))
        return err->code;
    /* Clients keep a listing for good, so one that an eviction has just emptied must not pass for the truth. */
    int64_t commit_id = call->commit.id;
    if (out->count == 0 && load_commit(call, call->commit.sha, err))
        return err->code;
    return call->commit.id == commit_id ? RC_OK : fail(call, &(struct err){ 0 }, err);
}

static enum rc need_document(struct mirror_call *call, const char *name, struct errand_order order, bool can_change,
                             json_t **out, struct err *err)
{
    int64_t ttl_ms = call->mirror->config.ref_ttl_ms;
    bool fresh = false;
    if (db_mirror_document(&call->sql, call->repo.id, name, ttl_ms, out, &fresh, err))
        return err->code;
    if (*out && (fresh || !can_change))
        return RC_OK;
    AUTO_ERR struct err outcome = { 0 };
    order.repo = call->repo.name;
    send_errand(call, order, *out != NULL, &outcome);
    if (db_mirror_document(&call->sql, call->repo.id, name, ttl_ms, out, &fresh, err))
        return err->code;
    return *out ? RC_OK : fail(call, &outcome, err);
}

enum rc mirror_info(struct mirror_call *call, json_t **out, struct err *err)
{
    const char *name = arena_printf(call->sql.arena, "revision/%s", call->commit.sha);
    return need_document(call, name, (struct errand_order){ refresh_info, .revision = call->commit.sha }, false, out,
                         err);
}

enum rc mirror_history(struct mirror_call *call, json_t **out, struct err *err)
{
    const char *name = arena_printf(call->sql.arena, "commits/%s", call->commit.sha);
    return need_document(call, name, (struct errand_order){ refresh_document, .path = name }, false, out, err);
}

enum rc mirror_refs(struct mirror_call *call, json_t **out, struct err *err)
{
    return need_document(call, "refs", (struct errand_order){ refresh_document, .path = "refs" }, true, out, err);
}
