#include "server/registry/draft.h"

#include "common/failpoint.h"
#include "server/db/checkpoint_writes.h"
#include "server/db/files.h"
#include "server/db/lineage.h"
#include "server/db/slimming.h"
#include "server/registry/alerts.h"
#include "server/registry/checkpoints.h"
#include "server/registry/curves.h"
#include "server/registry/events.h"
#include "server/registry/file_set.h"
#include "server/registry/news.h"
#include "server/registry/parents.h"
#include "server/registry/protection.h"
#include "server/registry/prune.h"
#include "server/registry/runs.h"
#include "server/registry/scores.h"
#include "server/registry/succession.h"
#include "server/registry/tag_history.h"
#include "server/registry/tags.h"
#include "server/registry/trash.h"

struct checkpoint draft_new(const struct call *call, const struct run *run, const struct attempt *attempt, int64_t step)
{
    return (struct checkpoint){
        .project_id = run->project.id,
        .run_id = run->id,
        .attempt_id = attempt->id,
        .project = run->project.name,
        .run = run->name,
        .attempt = attempt->name,
        .step = step,
        .placed = true,
        .saved_by = call->caller->name,
    };
}

/* The tags of `marks` that the checkpoint was never sent. Adds them to its `sent_tags`. */
static struct strings note_new_tags(struct arena *arena, struct checkpoint *checkpoint, const struct save_marks *marks)
{
    struct strings all = { 0 };
    struct strings fresh = { 0 };
    for (size_t i = 0; i < checkpoint->sent_tags.count; i++)
        strings_add(arena, &all, checkpoint->sent_tags.items[i]);
    for (size_t i = 0; i < marks->tags.count; i++) {
        if (strings_contain(&all, marks->tags.items[i]))
            continue;
        strings_add(arena, &all, marks->tags.items[i]);
        strings_add(arena, &fresh, marks->tags.items[i]);
    }
    checkpoint->sent_tags = all;
    return fresh;
}

static enum rc move_tags(struct call *call, const struct run *run, const struct strings *tags,
                         const struct checkpoint *target, struct err *err)
{
    for (size_t i = 0; i < tags->count; i++)
        if (tag_move(call, run, tags->items[i], target, err))
            return err->code;
    return RC_OK;
}

enum rc draft_add(struct call *call, const struct run *run, struct checkpoint *draft, const struct files *files,
                  const struct save_marks *marks, struct err *err)
{
    struct arena *arena = call->sql.arena;
    draft->extra |= marks->extra;
    /* The files of a stored draft will get the tags that it was sent, whoever adds them. */
    if ((draft->pk && protect_tags(call, run, draft->sent_tags, err)) || protect_tags(call, run, marks->tags, err) ||
        (!draft->pk && db_draft_create(&call->sql, draft, err)) ||
        (files->count && db_files_add(&call->sql, draft->pk, project_owner(arena, &run->project), files, err)) ||
        db_checkpoint_set_metrics(&call->sql, draft, &marks->metrics, ORIGIN_SCORE, err))
        return err->code;

    draft->file_count += (int64_t)files->count;
    for (size_t i = 0; i < files->count; i++)
        draft->size += files->items[i].size;
    draft->crash = !draft->extra && (draft->crash || marks->crash);
    note_new_tags(arena, draft, marks);
    if (json_object_size(marks->meta)) {
        draft->meta = arena_json(arena, draft->meta ? json_copy(draft->meta) : json_object());
        json_object_update(draft->meta, marks->meta);
    }
    return RC_OK;
}

enum rc draft_set_origin(struct call *call, struct checkpoint *draft, const struct origin *origin, struct err *err)
{
    draft->slim = origin->checkpoint->slim;
    draft->source = origin->ancestry.link;
    if (draft->slim && db_slimming_copy(&call->sql, origin->checkpoint->pk, draft->pk, err))
        return err->code;
    return db_checkpoint_set_source(&call->sql, draft->pk, origin->ancestry, err);
}

enum rc draft_keep(struct call *call, const struct run *run, const struct checkpoint *draft, struct saved *out,
                   struct err *err)
{
    *out = (struct saved){ 0 };
    if (db_draft_update(&call->sql, draft, err) || (draft->file_count <= 1 && run_touch(call, run, err)))
        return err->code;
    return checkpoint_load(call, draft->pk, &out->checkpoint, err);
}

static enum rc judge(struct call *call, const struct run *run, struct checkpoint *draft, const struct files *files,
                     const struct circumstances *known, struct err *err)
{
    struct arena *arena = call->sql.arena;
    /* Acknowledging the last file promises that the checkpoint can be loaded, so the earlier ones must be whole. */
    for (size_t i = 0; i < files->count && !known->base && !known->unfinished; i++)
        if (file_check_whole(&files->items[i], err))
            return err->code;
    if (judge_draft(call, run, draft, files, known, err) ||
        (!draft->source && !draft->extra && !draft->visitor && parent_from_adapter(call, run, files, err)))
        return err->code;

    /* What a file says about itself must never cost the save. */
    AUTO_ERR struct err ignored = { 0 };
    struct metrics found;
    if (scores_from_json(arena, json_object_get(draft->found, "metrics"), true, &found, &ignored))
        return RC_OK;
    return db_checkpoint_set_metrics(&call->sql, draft, &found, ORIGIN_FOUND, err);
}

/* `old`, which may be NULL, gives up its place; it goes to the trash unless a tag stays on it. */
static enum rc publish(struct call *call, const struct run *run, struct checkpoint *draft, const struct checkpoint *old,
                       const struct strings *tags, struct saved *out, struct err *err)
{
    struct checkpoint former = old ? *old : (struct checkpoint){ 0 };
    former.placed = false;
    const char *action = draft->root_pk ? "appended" : "saved";
    bool is_promotion = draft->source && !draft->root_pk;
    if (!draft->id || draft->root_pk)
        draft->id = checkpoint_new_id(call->sql.arena);
    draft->state = STATE_COMPLETE;
    if ((old && db_checkpoint_update_marks(&call->sql, &former, err)) || db_draft_update(&call->sql, draft, err) ||
        failpoint("save.after_complete", err) || event_record(call, run, action, draft, former.id, err) ||
        (is_promotion && news_promoted(call, run, draft, err)) ||
        (draft->root_pk && names_follow(call, run, &former, draft, action, err)) ||
        move_tags(call, run, tags, draft, err) || (old && checkpoint_load(call, old->pk, &former, err)))
        return err->code;
    if (former.state == STATE_COMPLETE && !former.tags.count &&
        checkpoint_trash(call, run, &former, TRASH_SUPERSEDED, err))
        return err->code;

    /* A look that is over gives back at once what it would have abandoned. */
    *out = (struct saved){ 0 };
    const struct stretch place = { .attempt_id = draft->attempt_id, .from = draft->step, .to = draft->step };
    if ((draft->abandoned && succession_give_back(call, run, false, err)) ||
        curves_checkpoint_completed(call, run, draft, err) || run_touch(call, run, err) ||
        checkpoint_load(call, draft->pk, &out->checkpoint, err) ||
        (!draft->root_pk && alert_saved(call, run, &out->checkpoint, err)) ||
        (out->checkpoint.metrics.count && news_best(call, run, place, err)))
        return err->code;
    /* An extra says nothing about what the job still needs. */
    if (draft->extra)
        return RC_OK;
    if ((is_promotion && prune_spare(call, run, draft, &out->warnings, err)) ||
        prune_after_write(call, run, draft->crash, err) || prune_warn(call, run, draft, &out->warnings, err))
        return err->code;
    return json_object_size(run->settings.keep) ? checkpoint_load(call, draft->pk, &out->checkpoint, err) : RC_OK;
}

/* A replacement in pieces that turns out to be what is there already was a retry after all. */
static enum rc drop_twin(struct call *call, const struct run *run, const struct checkpoint *draft,
                         const struct checkpoint *placed, struct saved *out, struct err *err)
{
    struct checkpoint twin;
    struct checkpoint kept = *placed;
    kept.replaces = true;
    if (checkpoint_load(call, draft->pk, &twin, err) || db_draft_remove(&call->sql, draft, false, err) ||
        db_checkpoint_update_marks(&call->sql, &kept, err))
        return err->code;
    return save_repeat(call, run, &kept, &(struct save_marks){ .metrics = twin.metrics, .tags = draft->sent_tags }, out,
                       err);
}

enum rc draft_complete(struct call *call, const struct run *run, struct checkpoint *draft, const struct place *place,
                       struct saved *out, struct err *err)
{
    const struct checkpoint *placed = place->placed;
    struct files files;
    struct file_difference difference = { 0 };
    if (checkpoint_files(call, draft, true, &files, err) ||
        (placed && !placed->slim && placed->file_count == draft->file_count &&
         file_set_compare(call, placed, &files, true, &difference, err)))
        return err->code;
    if (difference.none)
        return drop_twin(call, run, draft, placed, out, err);

    draft->root_pk = 0;
    if ((placed && protect_checkpoint(call, run, placed, "replace", err)) ||
        succession_place_draft(call, run, draft, placed, err) ||
        judge(call, run, draft, &files, &(struct circumstances){ 0 }, err))
        return err->code;
    return publish(call, run, draft, placed, &draft->sent_tags, out, err);
}

enum rc draft_complete_append(struct call *call, const struct run *run, struct checkpoint *draft,
                              const struct checkpoint *base, struct saved *out, struct err *err)
{
    /* Of the tags that were sent, only the new ones are moved here: the others may have moved on since. */
    struct checkpoint before = *base;
    struct strings tags = note_new_tags(call->sql.arena, &before, &(struct save_marks){ .tags = draft->sent_tags });
    struct files files;
    if (protect_checkpoint(call, run, base, "append to", err) ||
        db_checkpoint_inherit(&call->sql, base->pk, draft->pk, err) || curves_draft_inherited(call, draft, err) ||
        checkpoint_files(call, draft, true, &files, err) ||
        judge(call, run, draft, &files, &(struct circumstances){ .base = base }, err))
        return err->code;
    return publish(call, run, draft, base, &tags, out, err);
}

enum rc draft_complete_push(struct call *call, const struct run *run, struct checkpoint *draft,
                            const struct circumstances *known, struct saved *out, struct err *err)
{
    struct files files;
    if (checkpoint_files(call, draft, true, &files, err) || succession_place_draft(call, run, draft, NULL, err) ||
        judge(call, run, draft, &files, known, err))
        return err->code;
    return publish(call, run, draft, NULL, &draft->sent_tags, out, err);
}

static enum rc find_unsent_metrics(struct call *call, const struct checkpoint *checkpoint, const struct metrics *sent,
                                   struct metrics *out, struct err *err)
{
    struct strings scored = { 0 };
    if (sent->count && db_checkpoint_score_names(&call->sql, checkpoint->pk, &scored, err))
        return err->code;
    *out = (struct metrics){
        .names = ARENA_NEW(call->sql.arena, const char *, sent->count),
        .values = ARENA_NEW(call->sql.arena, double, sent->count),
    };
    for (size_t i = 0; i < sent->count; i++) {
        if (strings_contain(&scored, sent->names[i]))
            continue;
        out->names[out->count] = sent->names[i];
        out->values[out->count++] = sent->values[i];
    }
    return RC_OK;
}

/* A tag names nothing in the trash, so one that retention has put there comes back. */
static enum rc bring_back(struct call *call, const struct run *run, struct checkpoint *same, struct err *err)
{
    if (!same->placed || !text_equal(same->trash_cause, "retention"))
        return checkpoint_refuse_trashed(call, same, err);
    same->state = STATE_COMPLETE;
    return checkpoint_bring_back(call, run, same, err);
}

static void warn_of_moved_tags(struct arena *arena, const struct strings *sent, struct saved *out)
{
    for (size_t i = 0; i < sent->count && out->checkpoint.state != STATE_DRAFT; i++)
        if (out->checkpoint.state == STATE_TRASHED || !strings_contain(&out->checkpoint.tags, sent->items[i]))
            strings_add(arena, &out->warnings,
                        arena_printf(arena,
                                     "This repeats an earlier save, and its tag '%s' has been moved or removed since. "
                                     "To put it back: ckpt tag %s/%s@%s %s",
                                     sent->items[i], out->checkpoint.project, out->checkpoint.run, out->checkpoint.id,
                                     sent->items[i]));
}

enum rc save_repeat(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                    const struct save_marks *marks, struct saved *out, struct err *err)
{
    struct checkpoint same = *checkpoint;
    const struct strings fresh = note_new_tags(call->sql.arena, &same, marks);
    const struct strings *tags = marks->insists ? &marks->tags : &fresh;
    struct metrics metrics;
    if (protect_tags(call, run, fresh, err) || find_unsent_metrics(call, &same, &marks->metrics, &metrics, err) ||
        (same.state == STATE_TRASHED && (fresh.count || marks->insists) && bring_back(call, run, &same, err)) ||
        (fresh.count && db_checkpoint_update_marks(&call->sql, &same, err)) ||
        (same.state == STATE_COMPLETE && move_tags(call, run, tags, &same, err)))
        return err->code;
    if (same.state == STATE_DRAFT ? db_checkpoint_set_metrics(&call->sql, &same, &metrics, ORIGIN_SCORE, err)
                                  : scores_store(call, run, &same, &metrics, err))
        return err->code;
    *out = (struct saved){ .repeat = true };
    if ((same.state == STATE_COMPLETE && !same.extra && prune_warn(call, run, &same, &out->warnings, err)) ||
        checkpoint_load(call, same.pk, &out->checkpoint, err))
        return err->code;
    warn_of_moved_tags(call->sql.arena, &marks->tags, out);
    return RC_OK;
}
