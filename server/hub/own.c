/* A run behind the Hub's routes: a checkpoint is a commit, any ref is a revision, and `main` is `latest`. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/failpoint.h"
#include "server/export/weights.h"
#include "server/hub/history.h"
#include "server/hub/repo.h"
#include "server/registry/branches.h"
#include "server/registry/checkpoints.h"
#include "server/registry/reads.h"
#include "server/registry/runs.h"
#include "server/registry/slim_record.h"
#include "server/registry/tags.h"

static const char converted_path[] = "model.safetensors";

struct own {
    struct hub_repo repo;
    struct call call;
    struct run_name name;
    struct run run;
    struct checkpoint checkpoint;
    struct file file;         /* the one that find_file found */
    struct source *converted; /* or the one that it made */
};

static struct own *own_of(struct hub_repo *repo)
{
    return (struct own *)repo;
}

static enum rc check(struct hub_repo *repo, struct err *err)
{
    struct own *own = own_of(repo);
    if (run_check_name(own->name, err))
        return err_set(err, RC_NO_RUN, "%s", err->message);
    return run_get(&own->call, own->name, SCOPE_READ, &own->run, err);
}

static enum rc resolve(struct own *own, const char *revision, struct checkpoint *out, struct err *err)
{
    return revision_resolve(&own->call, &own->run, revision, out, err);
}

static enum rc find_commit(struct hub_repo *repo, const char *revision, struct err *err)
{
    struct own *own = own_of(repo);
    if (check(repo, err) || resolve(own, revision, &own->checkpoint, err))
        return err->code;
    repo->commit = own->checkpoint.id;
    return failpoint("read.after_resolve", err);
}

/* Every file is described as one in LFS, which is how the Hub gives a SHA-256. */
static struct mirror_entry describe(struct arena *arena, const struct file *file)
{
    const char *sha256 = arena_strdup(arena, DIGEST_HEX(&file->digest));
    return (struct mirror_entry){
        .path = file->path,
        .etag = sha256,
        .size = file->size,
        .git_oid = arena_strndup(arena, sha256, OID_LENGTH),
        .pointer_size = snprintf(NULL, 0, "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %llu\n",
                                 sha256, (unsigned long long)file->size),
    };
}

static bool lacks_only_safetensors(const struct files *files)
{
    bool has_config = false;
    for (size_t i = 0; i < files->count; i++) {
        const char *path = files->items[i].path;
        if (text_equal(path, SLIM_TENSORS_PATH))
            continue;
        if (text_starts(path, converted_path) || (!strchr(path, '/') && text_ends(path, ".safetensors")) ||
            text_equal(path, "adapter_config.json"))
            return false;
        has_config |= text_equal(path, "config.json");
    }
    return has_config;
}

/* A checkpoint with a config.json and torch weights also offers those as the file that transformers looks for first.
 * Leaves `out` alone if this one does not. */
static enum rc convert(struct own *own, const struct files *files, struct mirror_entry *out, struct err *err)
{
    struct files reported;
    struct slim_record record;
    struct weights weights;
    if (!lacks_only_safetensors(files))
        return RC_OK;
    if (checkpoint_surviving_files(&own->call, &own->checkpoint, true, &reported, err) ||
        slim_record_load(&own->call, &own->checkpoint, &record, err))
        return err->code;
    if (!record.weights_key && !export_has_torch_weights(&reported))
        return RC_OK;
    /* Clients remember that a file is absent, so only a refusal that will never change may count as that. */
    enum rc rc = checkpoint_weights(&own->call, &own->checkpoint, &(struct weights_choice){ 0 }, &weights, err);
    if (rc != RC_OK)
        return export_refusal_lasts(rc) ? RC_OK : rc;
    own->converted = weights.source;
    /* Shorter than a SHA-256, so that no client takes it for that of the content. */
    const char *etag = arena_strndup(own->repo.req->arena, DIGEST_HEX(&weights.fingerprint), OID_LENGTH);
    *out = (struct mirror_entry){ .path = converted_path, .etag = etag, .size = weights.source->size, .git_oid = etag };
    return RC_OK;
}

static enum rc find_file(struct hub_repo *repo, const char *revision, const char *path, struct mirror_entry *out,
                         struct err *err)
{
    struct own *own = own_of(repo);
    *out = (struct mirror_entry){ 0 };
    if (find_commit(repo, revision, err) || !own->checkpoint.pk)
        return err->code;
    enum rc rc = checkpoint_file(&own->call, &own->checkpoint, path, &own->file, err);
    if (rc == RC_OK)
        *out = describe(repo->req->arena, &own->file);
    if (rc != RC_NO_FILE)
        return rc;
    struct files files = { 0 };
    if (text_equal(path, converted_path) &&
        checkpoint_surviving_files(&own->call, &own->checkpoint, false, &files, err))
        return err->code;
    return convert(own, &files, out, err);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct mirror_entry *)a)->path, ((const struct mirror_entry *)b)->path);
}

static enum rc list(struct hub_repo *repo, const char *prefix, struct mirror_entries *out, struct err *err)
{
    struct own *own = own_of(repo);
    struct files files;
    if (checkpoint_files(&own->call, &own->checkpoint, false, &files, err))
        return err->code;
    *out = (struct mirror_entries){ .items = ARENA_NEW(repo->req->arena, struct mirror_entry, files.count + 1) };
    for (size_t i = 0; i < files.count; i++)
        if (text_starts(files.items[i].path, prefix))
            out->items[out->count++] = describe(repo->req->arena, &files.items[i]);
    if (text_starts(converted_path, prefix) && convert(own, &files, &out->items[out->count], err))
        return err->code;
    if (own->converted)
        qsort(out->items, ++out->count, sizeof *out->items, compare_paths);
    return RC_OK;
}

static enum rc open_file(struct hub_repo *repo, const struct mirror_entry *file, struct download *out, struct err *err)
{
    (void)file;
    struct own *own = own_of(repo);
    checkpoint_note_read(&own->call, &own->checkpoint);
    out->source = TAKE(own->converted);
    if (!out->source)
        return checkpoint_open_file(&own->call, &own->checkpoint, &own->file, &out->source, err);
    checkpoint_pin(&own->call, &own->checkpoint);
    return RC_OK;
}

static enum rc info(struct hub_repo *repo, json_t **out, struct err *err)
{
    (void)err;
    const struct own *own = own_of(repo);
    *out = arena_json(repo->req->arena,
                      json_pack("{s:s, s:s, s:s, s:s, s:b, s:b, s:b, s:[], s:o, s:o}", "id", repo->name, "modelId",
                                repo->name, "author", own->name.project, "sha", repo->commit, "private", true, "gated",
                                false, "disabled", false, "tags", "createdAt", json_from_time(own->run.created_us),
                                "lastModified", json_from_time(own->checkpoint.created_us)));
    return RC_OK;
}

static json_t *ref_to_json(const char *kind, const char *name, const char *id)
{
    return json_pack("{s:s, s:s++, s:s}", "name", name, "ref", "refs/", kind, name, "targetCommit", id);
}

static enum rc refs(struct hub_repo *repo, json_t **out, struct err *err)
{
    static const char *const names[] = { "main", "latest", "best" };
    struct own *own = own_of(repo);
    struct tag *tags = NULL;
    size_t tag_count = 0;
    struct branches branches;
    if (check(repo, err) || branches_list(&own->call, &own->run, &branches, err) ||
        tags_list(&own->call, &own->run, &tags, &tag_count, err))
        return err->code;
    *out = arena_json(repo->req->arena,
                      json_pack("{s:[], s:[], s:[], s:[]}", "branches", "tags", "converts", "pullRequests"));
    /* The other two are the names of a run that trains. */
    for (size_t i = 0; i < (own->run.versioned ? 1 : COUNT_OF(names)); i++) {
        struct checkpoint target = { 0 };
        enum rc rc = resolve(own, names[i], &target, err);
        if (rc == RC_OK)
            json_array_append_new(json_object_get(*out, "branches"), ref_to_json("heads/", names[i], target.id));
        else if (rc_status(rc) >= 500)
            return rc;
    }
    for (const struct branch *branch = branches.items; branch < branches.items + branches.count; branch++)
        json_array_append_new(
            json_object_get(*out, "branches"),
            ref_to_json("heads/", branch->name,
                        branch->head_id ? branch->head_id : run_empty_commit(repo->req->arena, &own->run)));
    for (size_t i = 0; i < tag_count; i++)
        json_array_append_new(json_object_get(*out, "tags"), ref_to_json("tags/", tags[i].name, tags[i].id));
    return RC_OK;
}

static enum rc history(struct hub_repo *repo, json_t **out, struct err *err)
{
    struct own *own = own_of(repo);
    return hub_history(&own->call, &own->run, &own->checkpoint, out, err);
}

static void release(void *own)
{
    source_free(((struct own *)own)->converted);
}

struct hub_repo *hub_own_repo(struct request *req, struct run_name name)
{
    static const struct hub_repo_ops ops = { check, refs, find_commit, find_file, list, info, history, open_file };
    const struct hub *hub = req->context;
    struct own *own = ARENA_NEW(req->arena, struct own, 1);
    own->repo = (struct hub_repo){ &ops, req, .name = arena_printf(req->arena, "%s/%s", name.project, name.run) };
    own->call = registry_call(hub->registry, req->arena, &req->caller);
    own->repo.project = name.project;
    own->name = name;
    arena_defer(req->arena, release, own);
    return &own->repo;
}
