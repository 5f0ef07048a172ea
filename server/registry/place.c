#include "server/registry/place.h"

#include <inttypes.h>

#include "server/db/checkpoints.h"
#include "server/registry/checkpoints.h"
#include "server/registry/file_set.h"

enum rc place_load(struct call *call, int64_t run_id, int64_t attempt_id, int64_t step, bool extra, struct place *out,
                   struct err *err)
{
    *out = (struct place){ 0 };
    if (db_checkpoints_at_step(&call->sql, run_id, attempt_id, step, extra, &out->all, err))
        return err->code;
    const struct checkpoint *last = NULL;
    for (size_t i = 0; i < out->all.count; i++) {
        const struct checkpoint *checkpoint = &out->all.items[i];
        if (checkpoint->state == STATE_DRAFT)
            out->draft = checkpoint;
        else if (!last && checkpoint->placed)
            last = checkpoint;
    }
    out->placed = checkpoints_find_placed(&out->all);
    out->result = out->placed;
    if (!out->placed && last && text_equal(last->trash_cause, "retention"))
        out->result = last;
    return RC_OK;
}

static const char *how_to_drop(struct call *call, const struct checkpoint *draft)
{
    struct arena *arena = call->sql.arena;
    return arena_printf(arena, "DELETE /v1/runs/%s/%s/checkpoints/%" PRId64 "?state=draft&attempt=%s", draft->project,
                        draft->run, draft->step, percent_encode(arena, draft->attempt, false));
}

enum rc place_refuse_other_mode(struct call *call, const struct checkpoint *draft, struct err *err)
{
    struct arena *arena = call->sql.arena;
    const char *begun =
        draft->expected_files ? arena_printf(arena, "files=%" PRId64, draft->expected_files) : "draft=1";
    err_set(err, RC_CONFLICT,
            "step %" PRId64 " of attempt '%s' has a draft that was begun with %s, and has %" PRId64 " so far",
            draft->step, draft->attempt, begun, draft->file_count);
    return err_hint(err, "send its other files with %s%s; or use a new attempt; or drop it with %s", begun,
                    draft->expected_files ? " (it needs no commit)" : " and commit it", how_to_drop(call, draft));
}

static enum rc refuse_taken(const struct checkpoint *result, const struct file_difference *difference, struct err *err)
{
    if (difference->changed)
        err_set(err, RC_CONFLICT, "step %" PRId64 " of attempt '%s' already has other bytes for '%s'", result->step,
                result->attempt, difference->changed);
    else if (difference->added.count)
        err_set(err, RC_CONFLICT, "step %" PRId64 " of attempt '%s' is complete without '%s'", result->step,
                result->attempt, difference->added.items->path);
    else
        err_set(err, RC_CONFLICT, "step %" PRId64 " of attempt '%s' is complete with more files than these",
                result->step, result->attempt);
    return err_hint(err, "add replace=1 to take its place, append=1 to add a late file, or attempt=NEW if the job has "
                         "restarted; a checkpoint of several files needs files=N or draft=1 on each");
}

bool place_once_had(const struct place *place, size_t count)
{
    if (place->result->slim && place->result->expected_files == (int64_t)count)
        return true;
    for (size_t i = 0; i < place->all.count; i++)
        if (place->all.items[i].root_pk == place->result->root_pk && place->all.items[i].file_count == (int64_t)count)
            return true;
    return false;
}

/* Given that the result has all these files: is the request a retry, or does it ask for something new? */
static bool is_retry(const struct place *place, const struct save_request *request, const struct files *files)
{
    const struct checkpoint *result = place->result;
    if (!request->replace)
        return request->mode != SAVE_WHOLE || !request->lists_all || place_once_had(place, files->count);
    if (result->slim && !result->replaces) /* the same files make it whole again */
        return false;
    if (request->mode == SAVE_WHOLE)
        return result->file_count == (int64_t)files->count || (result->replaces && place_once_had(place, files->count));
    /* An unchanged file may be the first of a replacement or a retry from the last one. Taking a retry for a beginning
     * would leave a file for some later replacement to count as its own, so in doubt it is a retry. A draft that
     * waits for commit counts nothing, and may always begin. */
    return request->mode == SAVE_COUNTED && result->replaces && !place->draft;
}

enum rc place_load_for(struct call *call, int64_t run_id, int64_t attempt_id, const struct save_request *request,
                       const struct files *files, bool digests_known, struct place *out, struct err *err)
{
    if (place_load(call, run_id, attempt_id, request->ref.step, request->marks.extra, out, err))
        return err->code;
    if (!request->marks.extra || request->mode != SAVE_WHOLE || request->replace)
        return RC_OK;
    for (const struct checkpoint *extra = out->all.items; extra < out->all.items + out->all.count; extra++) {
        struct file_difference difference = { 0 };
        out->placed = out->result = extra;
        if (extra->state == STATE_COMPLETE && extra->placed &&
            file_set_compare(call, extra, files, digests_known, &difference, err))
            return err->code;
        if (difference.none && is_retry(out, request, files))
            return RC_OK;
    }
    out->placed = out->result = NULL;
    return RC_OK;
}

static enum rc plan_for_draft(struct call *call, const struct checkpoint *draft, const struct save_request *request,
                              const struct files *files, bool digests_known, struct plan *out, struct err *err)
{
    bool agrees = request->mode == SAVE_DRAFT
                      ? draft->expected_files == 0
                      : request->mode == SAVE_COUNTED && draft->expected_files == request->file_count;
    struct file_difference difference;
    if (!agrees)
        return place_refuse_other_mode(call, draft, err);
    if (file_set_compare(call, draft, files, digests_known, &difference, err))
        return err->code;
    if (difference.changed) {
        err_set(err, RC_CONFLICT, "the draft at step %" PRId64 " of attempt '%s' already has other bytes for '%s'",
                draft->step, draft->attempt, difference.changed);
        return err_hint(err,
                        "give each rank's file its own path; use attempt=NEW if the job has restarted; or drop "
                        "the draft with %s",
                        how_to_drop(call, draft));
    }
    *out = (struct plan){ .repeats = difference.none ? draft : NULL, .added = difference.added };
    return file_set_check_fit(call, draft, &difference.added, err);
}

enum rc place_plan(struct call *call, const struct place *place, const struct save_request *request,
                   const struct files *files, bool digests_known, struct plan *out, struct err *err)
{
    *out = (struct plan){ .added = *files };
    if (place->result) {
        struct file_difference difference;
        if (file_set_compare(call, place->result, files, digests_known, &difference, err))
            return err->code;
        /* Before a tar has been read, nothing is known that could conflict. */
        if (difference.none && (!files->count || is_retry(place, request, files))) {
            out->repeats = place->result;
            return RC_OK;
        }
        /* A pruned checkpoint does not block a whole new one, but does block one in pieces: any piece that it shared
         * with the new one would be taken for a retry, and the draft would never fill. */
        if (!request->replace && (place->placed || request->mode != SAVE_WHOLE))
            return refuse_taken(place->result, &difference, err);
    }
    return place->draft ? plan_for_draft(call, place->draft, request, files, digests_known, out, err) : RC_OK;
}
