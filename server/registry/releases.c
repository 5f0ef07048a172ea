#include "server/registry/releases.h"

#include <inttypes.h>
#include <string.h>

#include "common/failpoint.h"
#include "server/db/checkpoints.h"
#include "server/model/standing.h"
#include "server/registry/checkpoints.h"
#include "server/registry/draft.h"
#include "server/registry/file_set.h"
#include "server/registry/lineage.h"
#include "server/registry/locator.h"
#include "server/registry/projects.h"
#include "server/registry/protection.h"
#include "server/registry/quota.h"
#include "server/registry/runs.h"
#include "server/registry/save_stored.h"
#include "server/registry/second_look.h"
#include "server/registry/versions.h"

enum {
    NOTE_MAX_BYTES = 16 << 10
};

struct release {
    const struct release_request *request;
    struct locator from;
    struct ref after;
    struct err *refusal; /* of the source. A repeat does not need the source, which may be gone by then */
    struct resolved source;
    struct origin origin;
    struct files files;
    struct saved *out;
};

static enum rc read_request(struct call *call, struct release *release, struct err *err)
{
    const struct release_request *request = release->request;
    struct arena *arena = call->sql.arena;
    const struct permit *permit = NULL;
    if (project_permit(call, request->name.project, SCOPE_WRITE, &permit, err) ||
        locator_parse(arena, request->from, "from", &release->from, err) ||
        project_permit(call, release->from.name.project, SCOPE_READ, &permit, err) ||
        save_marks_check(&(struct save_marks){ .tags = request->tags }, err))
        return err->code;
    if (release->from.ref.kind != REF_ID) {
        err_set(err, RC_MOVING_REF, "from must end in an id: a retry could find another checkpoint as '%s'",
                release->from.ref.text);
        return err_hint(err, "GET /v1/runs/%s/%s/checkpoints/%s/id gives the id, and `ckpt release` looks it up itself",
                        release->from.name.project, release->from.name.run, release->from.ref.text);
    }
    if (request->after && (ref_parse(arena, request->after, &release->after, err) || ref_moves(&release->after))) {
        err_set(err, RC_BAD_REQUEST, "after must be a version's number or its id, not '%.100s'", request->after);
        return err_hint(err, "send the step of the newest version, or 0 if there must be none yet");
    }
    if (!request->note || strlen(request->note) <= NOTE_MAX_BYTES)
        return RC_OK;
    err_set(err, RC_TOO_LARGE, "a release's note is limited to %d bytes", NOTE_MAX_BYTES);
    return err_hint(err, "append a longer text to the version as a file, such as README.md");
}

static enum rc check_sound(const struct resolved *source, struct err *err)
{
    const struct checkpoint *checkpoint = &source->checkpoint;
    AUTO_JSON json_t *doubts = checkpoint_doubts(checkpoint);
    bool healthy = checkpoint_standing(checkpoint, &source->run.settings).healthy;
    if (healthy && !json_array_size(doubts))
        return RC_OK;
    err_set(err, RC_UNSOUND_SOURCE, "step %" PRId64 " of %s/%s %s%s", checkpoint->step, checkpoint->project,
            checkpoint->run, healthy ? "is in doubt: " : "holds NaN",
            healthy ? json_member_text(json_array_get(doubts, 0), "message") : "");
    err_detail(err, "health", json_string(checkpoint_health(checkpoint)));
    err_detail(err, "doubts", TAKE(doubts));
    return err_hint(err, "release another checkpoint; or, if you know that this one is right, add force=1");
}

/* "Missing blobs" would ask the caller to upload them into the wrong project. */
static enum rc as_damage(enum rc rc, const struct checkpoint *source, struct err *err)
{
    if (rc != RC_MISSING_BLOBS)
        return rc;
    err_set(err, RC_DAMAGED_BLOB, "stored bytes of step %" PRId64 " of %s/%s are lost, changed or removed",
            source->step, source->project, source->run);
    return err_hint(err, "upload the same files into project %s again to heal them, or release another checkpoint",
                    source->project);
}

static enum rc load_source(struct call *call, struct release *release, struct err *err)
{
    struct arena *arena = call->sql.arena;
    struct checkpoint *source = &release->source.checkpoint;
    struct files *files = &release->files;
    if (locator_resolve(call, release->request->from, "from", &release->source, err) ||
        checkpoint_look_again(call, source, err) || checkpoint_files(call, source, false, files, err) ||
        lineage_origin(call, source, &release->origin, err))
        return err->code;
    struct blob *blobs = ARENA_NEW(arena, struct blob, files->count);
    if (blobs_lookup(&call->sql, project_owner(arena, &release->source.run.project), file_set_digests(arena, files),
                     files->count, blobs, err) ||
        as_damage(stored_files_check(call, files, blobs, err), source, err))
        return err->code;
    return release->request->force ? RC_OK : check_sound(&release->source, err);
}

static enum rc check_after(const struct release *release, const struct checkpoint *newest, struct err *err)
{
    const struct ref *after = &release->after;
    if (!release->request->after ||
        (after->kind == REF_ID ? text_equal(after->text, newest->id) : after->step == newest->step))
        return RC_OK;
    if (newest->pk)
        err_set(err, RC_PRECONDITION_FAILED, "the newest version is %" PRId64 ", not %s", newest->step, after->text);
    else
        err_set(err, RC_PRECONDITION_FAILED, "there is no version yet, so none is %s", after->text);
    err_detail(err, "current", json_integer(newest->step));
    return err_hint(err,
                    "look at what was released meanwhile, and send after=%" PRId64 " if yours should still follow it",
                    newest->step);
}

static enum rc repeat(struct call *call, const struct run *run, const struct release *release,
                      const struct checkpoint *newest, struct err *err)
{
    const struct release_request *request = release->request;
    const struct save_marks marks = { .tags = request->tags, .insists = true };
    if (save_repeat(call, run, newest, &marks, release->out, err))
        return err->code;
    if (request->note && !text_equal(request->note, json_member_text(newest->meta, "note")))
        strings_add(call->sql.arena, &release->out->warnings,
                    arena_printf(call->sql.arena,
                                 "Version %" PRId64 " was released from this checkpoint already, and keeps its note.",
                                 newest->step));
    return RC_OK;
}

/* What people wrote about the source is for the readers of its project. */
static struct save_marks marks_of(struct arena *arena, const struct run *run, const struct release *release)
{
    static const char *const of_a_push[] = { "description", "branch", "parent_commit", "pushed_onto" };
    const struct checkpoint *source = &release->source.checkpoint;
    bool shares_meta = source->meta && source->project_id == run->project.id;
    json_t *meta = arena_json(arena, shares_meta ? json_copy(source->meta) : json_object());
    json_object_del(meta, "note");
    /* These describe a push, which the version is not. */
    for (size_t i = 0; i < COUNT_OF(of_a_push) && release->source.run.versioned; i++)
        json_object_del(meta, of_a_push[i]);
    if (release->request->note)
        json_object_set_new(meta, "note", json_string(release->request->note));
    return (struct save_marks){ .metrics = source->metrics, .meta = meta, .tags = release->request->tags };
}

static enum rc add_version(struct call *call, const struct run *run, const struct release *release, struct err *err)
{
    const struct save_marks marks = marks_of(call->sql.arena, run, release);
    struct checkpoint draft;
    if (versions_next_draft(call, run, &draft, err))
        return err->code;
    draft.expected_files = (int64_t)release->files.count;
    draft.doubts = release->source.checkpoint.doubts;
    if (draft_add(call, run, &draft, &release->files, &marks, err) ||
        draft_set_origin(call, &draft, &release->origin, err))
        return err->code;
    return draft_complete(call, run, &draft, &(struct place){ 0 }, release->out, err);
}

/* A push on top of a release keeps its source, but has changed its files. */
static bool is_released_from(const struct checkpoint *version, const struct locator *from)
{
    return text_equal(json_member_text(version->source, "id"), from->ref.text) &&
           text_equal(json_member_text(version->source, "project"), from->name.project) &&
           !json_object_get(version->meta, "pushed_onto");
}

static enum rc release_work(struct call *call, const struct run *found, void *context, struct err *err)
{
    const struct release *release = context;
    struct run run;
    struct checkpoint newest;
    if (versions_begin(call, found, &run, err) || db_checkpoint_newest_version(&call->sql, run.id, &newest, err))
        return err->code;
    if (is_released_from(&newest, &release->from))
        return repeat(call, &run, release, &newest, err);
    if (protect_main(call, &run, "release a version", err) || protect_tags(call, &run, release->request->tags, err) ||
        check_after(release, &newest, err))
        return err->code;
    if (release->refusal->code)
        return err_copy(err, release->refusal);
    if (as_damage(staged_borrow(call, &run.project, &release->source.run.project, &release->files, err),
                  &release->source.checkpoint, err))
        return err->code;
    return add_version(call, &run, release, err);
}

static enum rc write_release(struct call *call, void *context, struct err *err)
{
    const struct release *release = context;
    return run_write(call, release->request->name, SCOPE_WRITE, RUN_CREATE, release_work, context, err);
}

enum rc release_make(struct call *call, const struct release_request *request, struct saved *out, struct err *err)
{
    AUTO_ERR struct err refusal = { 0 };
    struct release release = { .request = request, .refusal = &refusal, .out = out };
    struct way_made made;
    if (read_request(call, &release, err))
        return err->code;
    (void)!load_source(call, &release, &refusal);
    if (failpoint("release.after_source", err) ||
        quota_write(call, request->name.project, write_release, &release, &made, err))
        return err->code;
    saved_warn_of_way(call->sql.arena, out, &made);
    saved_count(out);
    return RC_OK;
}
