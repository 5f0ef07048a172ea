#include "server/api/views.h"

#include "server/model/links.h"
#include "server/model/standing.h"
#include "server/registry/checkpoints.h"
#include "server/registry/settings.h"
#include "server/registry/slim_record.h"
#include "server/registry/trash_listing.h"

/* As a tree, the list would take seven times the memory of its text. */
static json_t *files_to_json(const struct files *files)
{
    AUTO_BUF struct buf text = { 0 };
    buf_putc(&text, '[');
    for (const struct file *file = files->items; file < files->items + files->count; file++) {
        AUTO_JSON json_t *item = json_pack("{s:s, s:I, s:s}", "path", file->path, "size", (json_int_t)file->size,
                                           "sha256", DIGEST_HEX(&file->digest));
        if (file->damaged)
            json_object_set_new(item, "damaged", json_true());
        if (file > files->items)
            buf_putc(&text, ',');
        json_write(&text, item, 0);
    }
    buf_putc(&text, ']');
    return json_from_written(text.data);
}

static json_t *meta_to_json(const struct checkpoint *checkpoint)
{
    json_t *meta = checkpoint->meta ? json_copy(checkpoint->meta) : json_object();
    if (checkpoint->found)
        json_object_set(meta, "found", checkpoint->found);
    return meta;
}

static void add_state_details(json_t *object, const struct checkpoint *checkpoint)
{
    if (checkpoint->state == STATE_TRASHED) {
        json_object_set_new(object, "trashed_at", json_from_time(checkpoint->trashed_us));
        json_object_set_new(object, "trash_cause", json_string(checkpoint->trash_cause));
    }
    if (checkpoint->slimmed_from)
        json_object_set_new(object, "slimmed_from", json_string(checkpoint->slimmed_from));
    if (checkpoint->slimmed_to)
        json_object_set_new(object, "slimmed_to", json_string(checkpoint->slimmed_to));
    if (checkpoint->state == STATE_DRAFT && checkpoint->expected_files)
        json_object_set_new(object, "expected_files", json_integer(checkpoint->expected_files));
    if (checkpoint->state == STATE_DRAFT && checkpoint->world_size)
        json_object_set_new(object, "world_size", json_integer(checkpoint->world_size));
}

json_t *checkpoint_to_json(const struct caller *viewer, const struct checkpoint *checkpoint, const struct files *files)
{
    static const char *const states[] = {
        [STATE_DRAFT] = "draft", [STATE_COMPLETE] = "complete", [STATE_TRASHED] = "trashed"
    };
    const struct strings *tags = checkpoint->state == STATE_DRAFT ? &checkpoint->sent_tags : &checkpoint->tags;
    json_t *object = json_object();
    json_object_set_new(object, "id", json_from_text(checkpoint->id));
    json_object_set_new(object, "project", json_string(checkpoint->project));
    json_object_set_new(object, "run", json_string(checkpoint->run));
    json_object_set_new(object, "step", json_integer(checkpoint->step));
    json_object_set_new(object, "attempt", json_string(checkpoint->attempt));
    json_object_set_new(object, "state", json_string(states[checkpoint->state]));
    json_object_set_new(object, "health", json_string(checkpoint_health(checkpoint)));
    json_object_set_new(object, "doubts", checkpoint_doubts(checkpoint));
    json_object_set_new(object, "kind", json_string(checkpoint_kind(checkpoint)));
    json_object_set_new(object, "size", json_integer((json_int_t)checkpoint->size));
    json_object_set_new(object, "file_count", json_integer(checkpoint->file_count));
    json_object_set_new(object, "tags", strings_to_json(tags));
    json_object_set_new(object, "metrics", metrics_to_json(&checkpoint->metrics));
    json_object_set_new(object, "meta", meta_to_json(checkpoint));
    json_object_set_new(object, "abandoned", json_boolean(checkpoint->abandoned));
    json_object_set_new(object, "visitor", json_boolean(checkpoint->visitor));
    json_object_set_new(object, "slim", json_boolean(checkpoint->slim));
    json_object_set_new(object, "superseded", json_boolean(!checkpoint->placed));
    /* The reply to a save is the checkpoint, member for member. Only there is this one filled in. */
    json_object_set_new(object, "superseded_by", json_null());
    json_object_set_new(object, "source", link_show(viewer, checkpoint->source));
    json_object_set_new(object, "saved_by", json_from_text(checkpoint->saved_by));
    json_object_set_new(object, "created_at", json_from_time(checkpoint->created_us));
    add_state_details(object, checkpoint);
    if (files)
        json_object_set_new(object, "files", files_to_json(files));
    return object;
}

json_t *json_add_expiry(const struct call *call, json_t *object, int64_t trashed_us)
{
    if (trashed_us)
        json_object_set_new(object, "expires_at", json_from_time(trash_expiry_us(call->registry, trashed_us)));
    return object;
}

enum rc json_add_missing_ranks(struct call *call, json_t *object, const struct checkpoint *checkpoint, struct err *err)
{
    const int64_t *ranks = NULL;
    size_t count = 0;
    if (checkpoint->state != STATE_DRAFT || !checkpoint->world_size)
        return RC_OK;
    if (draft_missing_ranks(call, checkpoint, &ranks, &count, err))
        return err->code;
    json_t *missing = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(missing, json_integer(ranks[i]));
    json_object_set_new(object, "missing_ranks", missing);
    return RC_OK;
}

enum rc checkpoint_to_full_json(struct call *call, const struct checkpoint *checkpoint, json_t **out, struct err *err)
{
    struct files files;
    struct slim_record record;
    if (slim_record_load(call, checkpoint, &record, err) ||
        (!checkpoint->remnant && checkpoint_files(call, checkpoint, false, &files, err)))
        return err->code;
    AUTO_JSON json_t *object =
        checkpoint_to_json(call->caller, checkpoint, checkpoint->remnant ? &record.whole : &files);
    if (!checkpoint->remnant)
        json_add_expiry(call, object, checkpoint->trashed_us);
    if (record.dropped.count)
        json_object_set_new(object, "dropped_files", strings_to_json(&record.dropped));
    if (json_add_missing_ranks(call, object, checkpoint, err))
        return err->code;
    *out = TAKE(object);
    return RC_OK;
}

json_t *json_add_supersession(json_t *object, struct supersession superseded)
{
    json_object_set_new(object, "superseded_by", json_from_text(superseded.by));
    if (superseded.by)
        json_object_set_new(object, "should_stop", json_boolean(superseded.for_good));
    return object;
}

json_t *json_add_saved(json_t *object, const struct saved *saved)
{
    if (saved->warnings.count)
        json_object_set_new(object, "warnings", strings_to_json(&saved->warnings));
    return json_add_supersession(object, saved->superseded);
}

void json_add_skipped(const struct caller *viewer, json_t *object, const struct checkpoints *skipped)
{
    if (!skipped->count)
        return;
    json_t *array = json_array();
    for (size_t i = 0; i < skipped->count; i++)
        json_array_append_new(array, checkpoint_to_json(viewer, &skipped->items[i], NULL));
    json_object_set_new(object, "skipped", array);
}

/* The settings that come from the project. */
static json_t *inherited_to_json(const struct run *run)
{
    const struct run_settings *own = &run->own;
    const struct run_settings *used = &run->settings;
    const struct {
        const char *name;
        bool inherited;
    } settings[] = {
        { "status", own->status != used->status },
        { "notes", own->notes != used->notes },
        { "config", own->config != used->config },
        { "best", own->best != used->best },
        { "keep", own->keep != used->keep },
        { "allow_nan", own->allow_nan != used->allow_nan },
        { "stall_after_s", own->stall_after_s != used->stall_after_s },
    };
    json_t *names = json_array();
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (settings[i].inherited)
            json_array_append_new(names, json_string(settings[i].name));
    return names;
}

json_t *run_to_json(const struct caller *viewer, const struct run_summary *summary)
{
    const struct run *run = &summary->run;
    json_t *object = json_pack("{s:s, s:s, s:s, s:s}", "project", run->project.name, "run", run->name, "name",
                               run->name, "state", run->trashed_us ? "trashed" : "active");
    json_object_set_new(object, "activity", json_from_text(summary->activity));
    settings_show_run(object, viewer, run);
    json_object_set_new(object, "inherited", inherited_to_json(run));
    json_object_set_new(object, "checkpoints", json_integer(run->checkpoint_count));
    json_object_set_new(object, "size", json_integer((json_int_t)run->size));
    json_object_set_new(
        object, "latest",
        summary->latest_id ? json_pack("{s:s, s:I}", "id", summary->latest_id, "step", (json_int_t)summary->latest_step)
                           : json_null());
    json_object_set_new(object, "created_at", json_from_time(run->created_us));
    json_object_set_new(object, "updated_at", json_from_time(run->updated_us));
    if (run->trashed_us)
        json_object_set_new(object, "trashed_at", json_from_time(run->trashed_us));
    return object;
}

json_t *attempt_to_json(const struct caller *viewer, const struct attempt *attempt, const struct attempt_start *start,
                        bool is_live)
{
    json_t *resume = attempt->resume_id
                         ? json_pack("{s:s, s:I}", "id", attempt->resume_id, "step", (json_int_t)attempt->resume_step)
                         : json_null();
    return json_pack("{s:s, s:b, s:o, s:b, s:b, s:b, s:b, s:s?, s:o, s:o, s:O?}", "name", attempt->name, "declared",
                     attempt->declared, "resume", resume, "rewind", attempt->rewind, "live", is_live, "saved",
                     attempt->saved, "side", attempt_is_side(attempt), "status", attempt->ended, "opened_at",
                     json_from_time(attempt->opened_us), "init", link_show(viewer, start->init), "context",
                     start->context);
}
