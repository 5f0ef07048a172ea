#include "server/registry/commit.h"

#include <inttypes.h>

#include "common/names.h"
#include "server/db/checkpoint_writes.h"
#include "server/registry/checkpoints.h"
#include "server/registry/draft.h"
#include "server/registry/file_set.h"
#include "server/registry/runs.h"
#include "server/registry/slim_record.h"

static enum rc check_request(const struct registry *registry, const struct commit_request *request, struct err *err)
{
    if (!request->attempt)
        return save_needs_attempt(err);
    if ((request->rank >= 0) != (request->world_size > 0) ||
        request->rank >= request->world_size + !request->world_size) {
        err_set(err, RC_BAD_REQUEST, "rank and world_size come together, and ranks count from 0 to world_size - 1");
        return err_hint(err, "send {\"rank\": $RANK, \"world_size\": $WORLD_SIZE, \"files\": [that rank's paths]}");
    }
    if (request->world_size && request->file_count) {
        err_set(err, RC_BAD_REQUEST, "with a rank, files is the list of that rank's paths, not a count");
        return err_hint(err, "send \"files\": [\"rank0.pt\"]");
    }
    if (file_set_check_count(registry, max_u64(request->paths.count, (uint64_t)request->world_size), err))
        return err->code;
    for (size_t i = 0; i < request->paths.count; i++)
        if (path_check(request->paths.items[i], registry->max_path_bytes, err))
            return err->code;
    return save_marks_check(&request->marks, err);
}

static enum rc check_paths(struct call *call, const struct checkpoint *checkpoint, const struct strings *paths,
                           struct err *err)
{
    struct files present = { 0 };
    if (paths->count && checkpoint->pk && checkpoint_saved_files_at(call, checkpoint, paths, &present, err))
        return err->code;
    AUTO_JSON json_t *missing = json_array();
    for (size_t i = 0; i < paths->count; i++)
        if (!file_set_find(&present, paths->items[i]))
            json_array_append_new(missing, json_from_text(paths->items[i]));
    if (!json_array_size(missing))
        return RC_OK;
    err_set(err, RC_MISSING_FILES, "step %" PRId64 " of attempt '%s' lacks %zu of the files named, such as '%s'",
            checkpoint->step, checkpoint->attempt, json_array_size(missing),
            json_string_value(json_array_get(missing, 0)));
    err_detail(err, "missing", TAKE(missing));
    return err_hint(err, checkpoint->id ? "it is complete already: add late files with append=1"
                                        : "upload them with draft=1 and the same attempt, then commit again");
}

static enum rc check_count(const struct place *place, const struct checkpoint *checkpoint, int64_t count,
                           struct err *err)
{
    if (!count || checkpoint->file_count == count || (checkpoint->id && place_once_had(place, (size_t)count)))
        return RC_OK;
    err_set(err, checkpoint->file_count < count ? RC_MISSING_FILES : RC_CONFLICT,
            "step %" PRId64 " of attempt '%s' has %" PRId64 " files, not %" PRId64, checkpoint->step,
            checkpoint->attempt, checkpoint->file_count, count);
    return err_hint(err, "GET checkpoints/%" PRId64 "%s lists them; upload what is missing, or correct the count",
                    checkpoint->step, checkpoint->id ? "" : "?state=draft");
}

static enum rc refuse_no_draft(const struct commit_request *request, struct err *err)
{
    err_set(err, RC_NOT_FOUND, "step %" PRId64 " of attempt '%s' has no files to commit", request->step,
            request->attempt);
    return err_hint(err, "upload them first, with draft=1 and the same attempt");
}

static bool states_files(const struct commit_request *request)
{
    return request->file_count || request->paths.count || (request->world_size && request->lists_paths);
}

/* A piece of a replacement that is sent again after its commit begins a new draft. The commit, sent again, would then
 * replace the checkpoint with that piece alone. */
static enum rc check_not_leftovers(struct call *call, const struct place *place, const struct checkpoint *draft,
                                   const struct commit_request *request, struct err *err)
{
    const struct checkpoint *result = place->result;
    if (states_files(request) || request->world_size || !result || !result->replaces ||
        draft->file_count >= result->file_count)
        return RC_OK;
    struct files files;
    struct file_difference difference = { 0 };
    if (checkpoint_files(call, draft, false, &files, err) ||
        file_set_compare(call, result, &files, true, &difference, err))
        return err->code;
    if (!difference.none)
        return RC_OK;
    err_set(err, RC_MISSING_FILES,
            "the draft at step %" PRId64 " holds only %" PRId64 " of the %" PRId64
            " files of checkpoint %s, and nothing new",
            draft->step, draft->file_count, result->file_count, result->id);
    return err_hint(err, "upload the others; or, to drop them, commit with \"files\": %" PRId64, draft->file_count);
}

/* If an earlier draft here was removed, this one may hold only the files that came after. */
static enum rc check_nothing_lost(struct call *call, const struct checkpoint *draft,
                                  const struct commit_request *request, struct err *err)
{
    bool lost = false;
    if (states_files(request))
        return RC_OK;
    if (db_draft_was_lost(&call->sql, draft->attempt_id, draft->step, &lost, err))
        return err->code;
    if (!lost)
        return RC_OK;
    err_set(err, RC_MISSING_FILES,
            "an earlier draft at step %" PRId64 " of attempt '%s' expired or was deleted, so "
            "files that were sent may be missing",
            draft->step, draft->attempt);
    return err_hint(err, "commit with \"files\": a count or a list of paths, or with a rank, that rank's paths");
}

static enum rc check_world(const struct checkpoint *draft, const struct commit_request *request, struct err *err)
{
    if (!draft->world_size || draft->world_size == request->world_size)
        return RC_OK;
    err_set(err, RC_CONFLICT, "the draft at step %" PRId64 " of attempt '%s' waits for each of %" PRId64 " ranks",
            draft->step, draft->attempt, draft->world_size);
    return err_hint(err, "commit from every rank, with its \"rank\" and \"world_size\": %" PRId64, draft->world_size);
}

struct committing {
    const struct commit_request *request;
    struct saved *out;
};

/* The pieces or the commit may be alone in saying that it is an extra. That holds where it can mean nothing else. */
static enum rc find_place(struct call *call, const struct run *run, const struct attempt *attempt,
                          const struct commit_request *request, struct place *out, struct err *err)
{
    bool extra = request->marks.extra;
    struct place other = { 0 };
    if (place_load(call, run->id, attempt->id, request->step, extra, out, err) ||
        (!out->draft && !out->result && place_load(call, run->id, attempt->id, request->step, !extra, &other, err)))
        return err->code;
    if (extra && other.draft && !other.draft->world_size && !request->world_size)
        out->draft = other.draft;
    else if (!extra && !request->marks.crash && !request->world_size && other.all.count)
        *out = other;
    return RC_OK;
}

static enum rc commit_at_step(struct call *call, const struct run *run, const struct commit_request *request,
                              struct saved *out, struct err *err)
{
    struct attempt attempt;
    struct place place;
    if (attempt_join(call, run, request->attempt, &attempt, err) ||
        find_place(call, run, &attempt, request, &place, err))
        return err->code;

    if (!place.draft && place.result) {
        if (check_paths(call, place.result, &request->paths, err) ||
            check_count(&place, place.result, request->file_count, err))
            return err->code;
        return save_repeat(call, run, place.result, &request->marks, out, err);
    }
    /* A rank with no files of its own may report before any other has uploaded. */
    if (!place.draft && !request->world_size)
        return refuse_no_draft(request, err);
    struct checkpoint draft = place.draft ? *place.draft : draft_new(call, run, &attempt, request->step);
    if (draft.expected_files)
        return place_refuse_other_mode(call, &draft, err);
    if (check_world(&draft, request, err) || check_paths(call, &draft, &request->paths, err) ||
        check_count(&place, &draft, request->file_count, err) || check_nothing_lost(call, &draft, request, err) ||
        check_not_leftovers(call, &place, &draft, request, err) ||
        draft_add(call, run, &draft, &(struct files){ 0 }, &request->marks, err))
        return err->code;

    int64_t reported = 0;
    draft.world_size = request->world_size;
    if (draft.world_size && db_draft_add_rank(&call->sql, draft.pk, request->rank, &reported, err))
        return err->code;
    if (reported < draft.world_size)
        return draft_keep(call, run, &draft, out, err);
    return draft.file_count ? draft_complete(call, run, &draft, &place, out, err) : refuse_no_draft(request, err);
}

static enum rc commit_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    const struct committing *work = context;
    return commit_at_step(call, run, work->request, work->out, err) ? err->code
                                                                    : saved_conclude(call, run, work->out, err);
}

enum rc commit_draft(struct call *call, const struct commit_request *request, struct saved *out, struct err *err)
{
    if (check_request(call->registry, request, err) ||
        run_write(call, request->name, SCOPE_WRITE, RUN_CREATE, commit_work, &(struct committing){ request, out }, err))
        return err->code;
    out->paths = request->paths;
    saved_count(out);
    return RC_OK;
}
