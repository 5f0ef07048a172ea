/* Telling a run from a mirrored repo. */
#include "server/hub/repo.h"

#include <stdlib.h>
#include <string.h>

#include "common/names.h"
#include "server/registry/projects.h"

const char *hub_path_from(const struct request *req, size_t first)
{
    AUTO_BUF struct buf path = { 0 };
    for (size_t i = first; i < req->segments.count; i++)
        buf_printf(&path, "%s%s", i > first ? "/" : "", req->segments.items[i]);
    return arena_strdup(req->arena, buf_text(&path));
}

bool hub_etag_is_sha256(const char *etag)
{
    return text_is_hex(etag, DIGEST_HEX_SIZE - 1);
}

bool hub_client_version(const struct request *req, unsigned *out_major)
{
    static const char word[] = "hf_hub/";
    const char *agent = request_header(req, "User-Agent");
    const char *found = agent ? strstr(agent, word) : NULL;
    if (found)
        *out_major = (unsigned)strtoul(found + strlen(word), NULL, 10);
    return found != NULL;
}

enum rc hub_no_entry(const struct hub_repo *repo, const char *path, struct err *err)
{
    err_set(err, RC_NO_FILE, "%s has no '%.300s' in commit %s", repo->name, path, repo->commit);
    err_detail(err, "commit", json_string(repo->commit));
    return err_hint(err, "GET /api/%s/%s/tree/%s?recursive=1 lists its files.", mirror_repo_kind(repo->name)->api_word,
                    mirror_repo_id(repo->name), repo->commit);
}

enum rc hub_repo_at(struct request *req, const struct repo_kind *kind, size_t first, size_t count,
                    struct hub_repo **out, struct err *err)
{
    const struct hub *hub = req->context;
    const char *const *parts = req->segments.items + first;
    if (!name_fits_hub(parts[0]) || (count == 2 && !name_fits_hub(parts[1])) || mirror_kind_of_api(parts[0])) {
        err_set(err, RC_NO_REPO, "that is not the name of a repo");
        return err_hint(err, "Name a run as PROJECT/RUN, and any other repo as on the Hub.");
    }
    const char *id = count == 2 ? arena_printf(req->arena, "%s/%s", parts[0], parts[1]) : parts[0];

    struct call call = registry_call(hub->registry, req->arena, &req->caller);
    bool is_project = false;
    if (project_exists(&call, parts[0], &is_project, err))
        return err->code;
    if (is_project && !caller_may(&req->caller, SCOPE_READ, parts[0]))
        return hub_refuse_outside_projects(id, err);
    if (is_project && count == 2 && !*kind->prefix)
        *out = hub_own_repo(req, (struct run_name){ parts[0], parts[1] });
    else
        *out = hub_mirrored_repo(req, arena_printf(req->arena, "%s%s", kind->prefix, id));
    return RC_OK;
}

enum rc hub_refuse_outside_projects(const char *id, struct err *err)
{
    err_set(err, RC_FORBIDDEN, "%s is neither a run in the token's projects nor a mirrored repo", id);
    return err_hint(err, "Check the name. GET /v1/whoami shows what this token may read.");
}
