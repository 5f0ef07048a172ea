#include "server/registry/pushes.h"

#include <string.h>

#include "common/names.h"
#include "server/db/pushes.h"
#include "server/registry/branches.h"
#include "server/registry/checkpoints.h"
#include "server/registry/file_set.h"
#include "server/registry/projects.h"
#include "server/registry/push_ending.h"
#include "server/registry/quota.h"
#include "server/registry/runs.h"
#include "server/registry/save_stored.h"
#include "server/registry/versions.h"

/* What huggingface_hub writes into the summaries of its commits. */
#define PART_MARK " (part "
#define LARGE_FOLDER_SUMMARY "Add files using upload-large-folder tool"

#define PUSH_AGAIN                                                                                                     \
    "Push all the files again. For upload_large_folder, first delete the folder .cache/huggingface inside the one "    \
    "that you upload."

enum {
    FULL_PREUPLOAD = 256,
    MESSAGE_MAX_BYTES = 16 << 10,
};

const char *push_pusher(const struct caller *caller)
{
    return caller->token_id ? caller->token_id : caller->name;
}

/* A project would hide the Hub's owner of the same name, so a push never makes one. */
enum rc repo_find(struct call *call, struct run_name name, struct run *out, struct err *err)
{
    if (run_find(call, name, SCOPE_WRITE, out, err))
        return err->code;
    if (out->project.id)
        return versions_check(call, out, err);
    err_set(err, RC_NO_PROJECT, "'%s' is not a project of this registry, and nothing is ever pushed on to the Hub",
            name.project);
    return err_hint(err,
                    "Push to PROJECT/NAME of a project that exists. To make one: curl -X PATCH -d '{}' "
                    "$HF_ENDPOINT/v1/projects/%s",
                    name.project);
}

enum rc push_check(struct call *call, struct push_target target, struct run *out, const char **out_branch,
                   struct err *err)
{
    if (repo_find(call, target.name, out, err))
        return err->code;
    return branch_check_writable(call, out, target.revision, out_branch, err);
}

static enum rc create_work(struct call *call, const struct run *found, void *out_existed, struct err *err)
{
    struct run run;
    *(bool *)out_existed = found->versioned;
    if (versions_begin(call, found, &run, err))
        return err->code;
    return db_pushes_seal(&call->sql, run.id, push_pusher(call->caller), err);
}

enum rc repo_create(struct call *call, struct run_name name, bool *out_existed, struct err *err)
{
    struct run run;
    if (repo_find(call, name, &run, err))
        return err->code;
    return run_write(call, name, SCOPE_WRITE, RUN_CREATE, create_work, out_existed, err);
}

/* Inside run_write: the checks of push_check again. */
static enum rc enter(struct call *call, const struct run *found, const char *revision, struct run *run,
                     struct push_line *line, struct err *err)
{
    *line = (struct push_line){ .run_id = found->id, .pusher = push_pusher(call->caller) };
    if (versions_begin(call, found, run, err))
        return err->code;
    return branch_check_writable(call, run, revision, &line->branch, err);
}

static enum rc add_push(struct call *call, const struct run *run, struct push_line line, struct strings paths,
                        bool awaits_more, int64_t *out_id, struct err *err)
{
    struct push push = { .line = line,
                         .actor = call->caller->name,
                         .by_admin = caller_may(call->caller, SCOPE_ADMIN, run->project.name),
                         .commit_id = checkpoint_new_id(call->sql.arena),
                         .awaits_more = awaits_more };
    enum rc rc = db_push_add(&call->sql, &push, paths, err);
    *out_id = push.id;
    return rc;
}

/* A preupload has no digests. A file of the same size as one that the project has may be that very one, such as what a
 * killed push had sent, and then needs no room. */
static enum rc check_room(struct call *call, const struct project *project, const struct files *files, struct err *err)
{
    struct arena *arena = call->sql.arena;
    int64_t *sizes = ARENA_NEW(arena, int64_t, files->count);
    struct allowance allowance;
    uint64_t largest = 0;
    uint64_t fresh = 0;
    for (size_t i = 0; i < files->count; i++) {
        sizes[i] = (int64_t)files->items[i].size;
        largest = max_u64(largest, files->items[i].size);
        fresh += min_u64(files->items[i].size, UINT64_MAX / 2 - fresh);
    }
    if (ingest_admit(call->registry->blobs, largest, err) || allowance_measure(call, project, &allowance, err) ||
        fresh <= allowance.room)
        return err->code;
    int64_t owned = 0;
    if (db_push_bytes_perhaps_owned(&call->sql, project_owner(arena, project), sizes, files->count, &owned, err))
        return err->code;
    return allowance_check(call, &allowance, fresh - (uint64_t)owned, err);
}

static enum rc settle_all(struct call *call, const int64_t *ids, size_t count, struct err *err)
{
    for (size_t i = 0; i < count; i++)
        if (push_settle(call->registry, ids[i], true, err))
            return err->code;
    return RC_OK;
}

struct announcing {
    const char *revision;
    struct strings paths;
    size_t named;
};

static enum rc announce_work(struct call *call, const struct run *found, void *context, struct err *err)
{
    const struct announcing *work = context;
    struct run run;
    struct push_line line;
    int64_t id = 0;
    if (enter(call, found, work->revision, &run, &line, err) || db_pushes_touch(&call->sql, run.id, line.pusher, err))
        return err->code;
    return add_push(call, &run, line, work->paths, work->named >= FULL_PREUPLOAD, &id, err);
}

enum rc push_announce(struct call *call, struct push_target target, const struct files *files, size_t named,
                      struct err *err)
{
    struct announcing work = { .revision = target.revision, .named = named };
    struct run run;
    struct push_line line = { .pusher = push_pusher(call->caller) };
    const int64_t *waiting = NULL;
    size_t count = 0;
    if (push_check(call, target, &run, &line.branch, err) || file_set_check_count(call->registry, files->count, err))
        return err->code;
    for (size_t i = 0; i < files->count; i++)
        strings_add(call->sql.arena, &work.paths, files->items[i].path);
    line.run_id = run.id;
    if (check_room(call, &run.project, files, err) ||
        db_pushes_waiting(&call->sql, line, work.paths, &waiting, &count, err))
        return err->code;
    /* No push names a path twice, so these are over. */
    if (settle_all(call, waiting, count, err))
        return err->code;
    return run_write(call, target.name, SCOPE_WRITE, RUN_CREATE, announce_work, &work, err);
}

enum rc pushes_conclude(struct call *call, struct run_name name, struct err *err)
{
    struct run run;
    const int64_t *waiting = NULL;
    size_t count = 0;
    if (run_find(call, name, SCOPE_WRITE, &run, err) ||
        db_pushes_waiting_in_run(&call->sql, run.id, push_pusher(call->caller), &waiting, &count, err))
        return err->code;
    return settle_all(call, waiting, count, err);
}

struct committing {
    const char *revision;
    const struct hub_commit *commit;
    struct files puts; /* those of the changes that bring a file, in their order */
    const char **out_id;
    struct saved saved;
};

static bool brings_file(const struct change *change)
{
    return change->kind == CHANGE_PUT || change->kind == CHANGE_COPY;
}

static void delete_below(json_t *outcome, const char *folder, const struct files *files)
{
    size_t length = strlen(folder);
    for (const struct file *file = files->items; file < files->items + files->count; file++)
        if (strncmp(file->path, folder, length) == 0 && file->path[length] == '/')
            json_object_set_new(outcome, file->path, json_integer(0));
}

/* What the commit leaves at each path that it touches: a file, or one with no blob. */
static enum rc net_changes(struct call *call, const struct committing *work, const struct checkpoint *head,
                           int64_t push_id, struct files *out, struct err *err)
{
    AUTO_JSON json_t *outcome = json_object();
    struct files base = { 0 };
    struct files gathered = { 0 };
    struct files earlier = { work->puts.items, 0 };
    for (const struct change *change = work->commit->changes; change < work->commit->changes + work->commit->count;
         change++) {
        if (change->kind != CHANGE_DELETE_FOLDER) {
            json_object_set_new(outcome, change->file.path,
                                json_integer(brings_file(change) ? earlier.items[earlier.count++].blob_id : 0));
            continue;
        }
        if (!gathered.items && ((head->pk && checkpoint_files(call, head, false, &base, err)) ||
                                db_push_changes(&call->sql, push_id, &gathered, err)))
            return err->code;
        delete_below(outcome, change->file.path, &base);
        delete_below(outcome, change->file.path, &gathered);
        delete_below(outcome, change->file.path, &earlier);
    }
    const char *path;
    json_t *blob_id;
    *out = (struct files){ 0 };
    json_object_foreach (outcome, path, blob_id)
        file_set_add(
            call->sql.arena, out,
            (struct file){ .path = arena_strdup(call->sql.arena, path), .blob_id = json_integer_value(blob_id) });
    return RC_OK;
}

static enum rc changes_nothing(struct call *call, const struct committing *work, const struct checkpoint *head,
                               bool *out, struct err *err)
{
    struct files had = { 0 };
    struct files changes;
    if ((head->pk && checkpoint_files(call, head, false, &had, err)) || net_changes(call, work, head, 0, &changes, err))
        return err->code;
    *out = true;
    for (size_t i = 0; *out && i < changes.count; i++) {
        const struct file *old = file_set_find(&had, changes.items[i].path);
        *out = changes.items[i].blob_id == (old ? old->blob_id : 0);
    }
    return RC_OK;
}

/* A commit whose files no push expects may be a retry from a push that has closed. That changes nothing, and must join
 * no other push. Any other later commit of a push that is over would put a part of it on the branch. */
static enum rc place_unexpected(struct call *call, const struct committing *work, const struct checkpoint *head,
                                struct push_clues clues, struct push_matches *matches, struct err *err)
{
    bool is_retry = false;
    if (changes_nothing(call, work, head, &is_retry, err))
        return err->code;
    if (is_retry && !clues.gathers)
        *matches = (struct push_matches){ .ids = matches->ids };
    if (is_retry || !(clues.continues || (clues.gathers && !matches->announced)))
        return RC_OK;
    err_set(err, RC_CONFLICT, "this commit belongs to a push that has expired, or that a later push has overtaken");
    return err_hint(err, PUSH_AGAIN);
}

static enum rc find_push(struct call *call, const struct run *run, const struct committing *work, struct push_line line,
                         const struct checkpoint *head, int64_t *out_id, struct err *err)
{
    struct arena *arena = call->sql.arena;
    const struct hub_commit *commit = work->commit;
    const char *summary = commit->header.summary;
    const char *mark = text_ends(summary, ")") ? strrchr(summary, '(') : NULL;
    struct files announced = { 0 };
    struct push_clues clues = { &announced, NULL, text_equal(summary, LARGE_FOLDER_SUMMARY) ? summary : NULL };
    if (mark && mark > summary && text_starts(mark - 1, PART_MARK))
        clues.continues = arena_strndup(arena, summary, (size_t)(mark - 1 - summary));
    for (size_t i = 0, put = 0; i < commit->count; put += brings_file(&commit->changes[i++]))
        if (commit->changes[i].kind == CHANGE_PUT)
            file_set_add(arena, &announced, work->puts.items[put]);

    struct push_matches matches;
    if (db_pushes_of_commit(&call->sql, line, clues, &matches, err) ||
        (announced.count && !matches.expected && place_unexpected(call, work, head, clues, &matches, err)))
        return err->code;
    size_t count = matches.count;
    int64_t *ids = memcpy(ARENA_NEW(arena, int64_t, count + 1), matches.ids, count * sizeof *ids);
    if (!matches.announced && add_push(call, run, line, (struct strings){ 0 }, false, &ids[count++], err))
        return err->code;
    return db_pushes_merge(&call->sql, line, ids, count, out_id, err);
}

static enum rc commit_work(struct call *call, const struct run *found, void *context, struct err *err)
{
    struct committing *work = context;
    struct arena *arena = call->sql.arena;
    struct run run;
    struct push_line line;
    struct checkpoint head;
    struct push push;
    struct files changes;
    int64_t id = 0;
    if (enter(call, found, work->revision, &run, &line, err) || branch_head(call, &run, line.branch, &head, err) ||
        staged_record(call, &run.project, staged_from_files(arena, &work->puts, false), err) ||
        find_push(call, &run, work, line, &head, &id, err) || net_changes(call, work, &head, id, &changes, err) ||
        db_push_commit(&call->sql, id, work->commit->header, project_owner(arena, &run.project), &changes, &work->puts,
                       err) ||
        db_push_find(&call->sql, id, &push, err))
        return err->code;
    work->saved = (struct saved){ .repeat = true, .checkpoint.id = push.commit_id };
    if (push.pending || push.awaits_more ? push_check_parent(&push, &head, err)
                                         : push_close(call, &run, &push, &work->saved, err))
        return err->code;
    *work->out_id = work->saved.checkpoint.id;
    return RC_OK;
}

static enum rc check_header(const struct commit_header *header, struct err *err)
{
    size_t digits = header->parent ? strlen(header->parent) : 1;
    if (strlen(header->summary) + (header->description ? strlen(header->description) : 0) > MESSAGE_MAX_BYTES) {
        err_set(err, RC_TOO_LARGE, "a commit's summary and description are limited to %d bytes", MESSAGE_MAX_BYTES);
        return err_hint(err, "Put a longer text into README.md.");
    }
    if (!header->parent || (digits && digits <= CHECKPOINT_ID_LENGTH && text_is_hex(header->parent, digits)))
        return RC_OK;
    err_set(err, RC_BAD_REQUEST, "parentCommit is not the id of a commit, or the start of one");
    return err_hint(err, "model_info(repo).sha gives the id of main.");
}

enum rc push_commit(struct call *call, struct push_target target, const struct hub_commit *commit, const char **out_id,
                    struct err *err)
{
    struct committing work = { .revision = target.revision, .commit = commit, .out_id = out_id };
    struct run run;
    const char *branch = NULL;
    if (push_check(call, target, &run, &branch, err) || check_header(&commit->header, err))
        return err->code;
    for (const struct change *change = commit->changes; change < commit->changes + commit->count; change++) {
        struct file file = change->file;
        file.checked = true;
        if (path_check(file.path, call->registry->max_path_bytes, err))
            return err->code;
        if (brings_file(change))
            file_set_add(call->sql.arena, &work.puts, file);
    }
    if (stored_files_find(call, &run.project, &work.puts, err) ||
        run_write(call, target.name, SCOPE_WRITE, RUN_CREATE, commit_work, &work, err))
        return err->code == RC_MISSING_BLOBS ? err_hint(err, PUSH_AGAIN) : err->code;
    saved_count(&work.saved);
    return RC_OK;
}
