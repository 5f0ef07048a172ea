#include "clients/cli/import/ledger.h"

#include "clients/cli/ui/table.h"
#include "common/clock.h"

static const json_t *origin_of(const json_t *checkpoint)
{
    return json_object_get(json_object_get(checkpoint, "meta"), "imported");
}

json_t *ledger_found(const json_t *checkpoint)
{
    return json_object_get(json_object_get(checkpoint, "meta"), "found");
}

static struct entry entry_of(struct arena *arena, const json_t *checkpoint)
{
    const json_t *origin = origin_of(checkpoint);
    int64_t shift = member_int(origin, "epoch_shift");
    return (struct entry){
        .step = member_int(checkpoint, "step"),
        .id = arena_strdup(arena, json_member_text(checkpoint, "id")),
        .attempt = arena_strdup(arena, json_member_text(checkpoint, "attempt")),
        .trashed = text_equal(member_text(checkpoint, "state"), "trashed"),
        .crash = text_equal(member_text(checkpoint, "kind"), "crash"),
        .source = arena_strdup(arena, json_member_text(origin, "source")),
        .signature = arena_strdup(arena, json_member_text(origin, "signature")),
        .content = arena_strdup(arena, json_member_text(origin, "content")),
        .written_ns = member_int(origin, "written_ns"),
        .unit = unit_from_name(json_member_text(origin, "counts")),
        .number = json_is_integer(json_object_get(origin, "number")) ? member_int(origin, "number") : -1,
        .epoch_shift = (shift > 0) - (shift < 0),
        .doubts = arena_json(arena, json_incref(json_object_get(checkpoint, "doubts"))),
    };
}

static const struct entry *append(struct ledger *ledger, const json_t *checkpoint)
{
    const json_t *logs = json_object_get(origin_of(checkpoint), "logs");
    for (size_t i = 0; i < json_array_size(logs); i++)
        json_object_set_new(ledger->logs, json_string_value(json_array_get(logs, i)), json_true());
    ledger->entries = arena_grow(ledger->arena, ledger->entries, ledger->count, sizeof *ledger->entries);
    ledger->entries[ledger->count] = entry_of(ledger->arena, checkpoint);
    return &ledger->entries[ledger->count++];
}

static void note_earlier(struct ledger *ledger, const json_t *checkpoint)
{
    const json_t *listed = json_object_get(checkpoint, "files");
    const char *source = json_member_text(origin_of(checkpoint), "source");
    if (!source || !listed || text_equal(member_text(checkpoint, "kind"), "crash"))
        return;
    json_t *paths = json_array();
    for (size_t i = 0; i < json_array_size(listed); i++)
        json_array_append(paths, json_object_get(json_array_get(listed, i), "path"));
    json_array_append_new(ledger->earlier, json_pack("{s:s, s:I, s:o}", "name", source, "step",
                                                     (json_int_t)member_int(checkpoint, "step"), "files", paths));
    if (json_array_size(ledger->earlier) > 2)
        json_array_remove(ledger->earlier, 0);
}

void ledger_add(struct ledger *ledger, const json_t *checkpoint, bool opened_attempt)
{
    const struct entry *entry = append(ledger, checkpoint);
    if (entry->step < ledger->tip.step && !opened_attempt)
        return;
    if (opened_attempt)
        json_array_clear(ledger->earlier);
    else if (entry->step == ledger->tip.step)
        json_array_remove(ledger->earlier, json_array_size(ledger->earlier) - 1);
    ledger->tip = *entry;
    note_earlier(ledger, checkpoint);
}

enum rc ledger_follow(const struct api *api, struct arena *arena, const struct target *target, json_t *checkpoint,
                      const char *key, json_t **out, struct err *err)
{
    const char *id = json_member_text(checkpoint, key);
    *out = checkpoint;
    if (id && api_get(api, arena, target_checkpoint_path(arena, target, id, ""), out, err) &&
        rc_status(err->code) != 404)
        return err->code;
    return RC_OK;
}

/* A job that keeps only its newest save has no other neighbours than the run's last two. */
static enum rc load_tip(struct ledger *ledger, const struct api *api, struct arena *scratch,
                        const struct target *target, struct err *err)
{
    json_t *latest = NULL;
    enum rc rc = api_get(api, scratch, target_checkpoint_path(scratch, target, "latest", ""), &latest, err);
    if (rc != RC_OK)
        return rc == RC_NO_CHECKPOINT || rc == RC_NO_HEALTHY_CHECKPOINT ? RC_OK : rc;
    ledger->tip = entry_of(ledger->arena, latest);
    ledger->job_best = arena_json(ledger->arena, json_incref(json_object_get(ledger_found(latest), "best")));
    const struct entry *before = NULL;
    for (size_t i = 0; i < ledger->count; i++) {
        const struct entry *entry = &ledger->entries[i];
        if (entry->id && entry->source && !entry->crash && text_equal(entry->attempt, ledger->tip.attempt) &&
            entry->step < ledger->tip.step && (!before || entry->step >= before->step))
            before = entry;
    }
    json_t *checkpoint = NULL;
    if (before && api_get(api, scratch, target_checkpoint_path(scratch, target, before->id, ""), &checkpoint, err) &&
        rc_status(err->code) != 404)
        return err->code;
    if (ledger_follow(api, scratch, target, checkpoint, "slimmed_from", &checkpoint, err))
        return err->code;
    note_earlier(ledger, checkpoint);
    note_earlier(ledger, latest);
    return RC_OK;
}

static int64_t time_of(const json_t *object, const char *key)
{
    int64_t unix_us = 0;
    return clock_parse(member_text(object, key), &unix_us) ? unix_us : 0;
}

static bool is_of_the_job(const struct ledger *ledger, const json_t *checkpoint)
{
    if (text_equal(member_text(checkpoint, "kind"), "extra"))
        return false;
    return !json_is_true(json_object_get(checkpoint, "visitor")) ||
           text_equal(member_text(checkpoint, "attempt"), ledger->attempt);
}

static enum rc load_lists(struct ledger *ledger, const struct api *api, struct arena *scratch,
                          const struct target *target, const json_t *run, struct err *err)
{
    static const char *const states[] = { "trashed", "complete" };
    json_t *left_out = arena_json(scratch, json_object());
    json_t *items = NULL;
    const json_t *item = NULL;
    size_t index = 0;
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        if (api_list(api, scratch, arena_printf(scratch, "%s/checkpoints?state=%s", target->path, states[i]), 0, &items,
                     err))
            return err->code;
        json_array_foreach (items, index, item) {
            if (is_of_the_job(ledger, item))
                append(ledger, item);
            else
                json_object_set_new(left_out, member_text(item, "id"), json_true());
        }
    }
    if (api_list(api, scratch, arena_printf(scratch, "%s/events?action=saved", target->path), 0, &items, err))
        return err->code;
    /* Earlier events belong to a deleted run of the same name. */
    json_array_foreach (items, index, item)
        if (time_of(item, "at") >= time_of(run, "created_at") && !json_object_get(left_out, member_text(item, "id")))
            json_object_set_new(ledger->ever_saved, show_int(scratch, member_int(item, "step")), json_true());
    return RC_OK;
}

enum rc ledger_check_run(const struct target *target, const json_t *run, struct err *err)
{
    if (!member_flag(run, "versioned"))
        return RC_OK;
    err_set(err, RC_RUN_VERSIONED, "%s is a versioned run, which takes no saves of a job", target->name);
    return err_hint(err, "save into another run, and then: ckpt release PROJECT/RUN@REF %s", target->name);
}

enum rc ledger_load(struct ledger *ledger, const struct api *api, const struct target *target, struct err *err)
{
    AUTO_ARENA struct arena *scratch = arena_new();
    *ledger = (struct ledger){ .arena = ledger->arena,
                               .attempt = ledger->attempt,
                               .ever_saved = arena_json(ledger->arena, json_object()),
                               .logs = arena_json(ledger->arena, json_object()),
                               .earlier = arena_json(ledger->arena, json_array()),
                               .tip.step = -1 };
    json_t *run = NULL;
    enum rc rc = api_get(api, scratch, target->path, &run, err);
    if (rc == RC_NO_RUN || rc == RC_NO_PROJECT || rc == RC_NO_CHECKPOINT)
        return RC_OK;
    if (rc != RC_OK || ledger_check_run(target, run, err) || load_lists(ledger, api, scratch, target, run, err))
        return err->code;
    ledger->has_config = json_object_size(json_object_get(run, "config")) > 0;
    ledger->had_heartbeats = json_member_text(run, "activity") != NULL;
    ledger->has_best = json_object_size(json_object_get(run, "best")) > 0;
    return load_tip(ledger, api, scratch, target, err);
}

const struct entry *ledger_at_step(const struct ledger *ledger, int64_t step)
{
    const struct entry *found = NULL;
    for (size_t i = ledger->count; i-- > 0;) {
        const struct entry *entry = &ledger->entries[i];
        if (entry->step == step && text_equal(entry->attempt, ledger->tip.attempt))
            return entry;
        if (entry->step == step && !found)
            found = entry;
    }
    return found;
}

const struct entry *ledger_same(const struct ledger *ledger, const struct candidate *candidate, const char *content)
{
    for (size_t i = ledger->count; i-- > 0;) {
        const struct entry *entry = &ledger->entries[i];
        bool same = content ? text_equal(entry->content, content) : text_equal(entry->signature, candidate->signature);
        if (same && (!candidate->step_is_named || entry->step == candidate->step))
            return entry;
    }
    return NULL;
}

bool ledger_ever_saved(const struct ledger *ledger, int64_t step)
{
    AUTO_FREE char *key = xasprintf("%lld", (long long)step);
    return json_object_get(ledger->ever_saved, key) != NULL;
}

const char *ledger_content(struct arena *arena, const struct local_files *files)
{
    AUTO_BUF struct buf listing = { 0 };
    for (size_t i = 0; i < files->count; i++)
        buf_printf(&listing, "%s %s\n", DIGEST_HEX(&files->items[i].digest),
                   files->count > 1 ? files->items[i].path : "");
    struct digest digest = digest_of(buf_text(&listing), listing.length);
    return arena_strdup(arena, DIGEST_HEX(&digest));
}

json_t *ledger_meta(struct arena *arena, const struct candidate *candidate)
{
    bool has_number = candidate->number >= 0 && candidate->named_unit != UNIT_STEP;
    return json_pack("{s:{s:o,s:s,s:s,s:I,s:s*,s:o*,s:o*}}", "imported", "source", json_from_text(candidate->source),
                     "signature", candidate->signature, "content", ledger_content(arena, &candidate->files),
                     "written_ns", (json_int_t)candidate->last_written_ns, "counts", unit_name(candidate->unit),
                     "number", has_number ? json_integer(candidate->number) : NULL, "epoch_shift",
                     candidate->epoch_shift ? json_integer(candidate->epoch_shift) : NULL);
}
