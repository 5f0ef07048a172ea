#include "server/registry/preconditions.h"

#include "common/fields.h"
#include "common/names.h"
#include "server/db/retention.h"
#include "server/db/slimming.h"
#include "server/registry/settings.h"
#include "server/registry/slimming.h"

static enum rc read_ids(struct arena *arena, const json_t *sent, const char *member, json_t **out, struct err *err)
{
    const json_t *list = json_object_get(sent, member);
    if (!list)
        return RC_OK;
    *out = arena_json(arena, json_object());
    bool is_right = json_is_array(list);
    for (size_t i = 0; is_right && i < json_array_size(list); i++) {
        const char *id = json_string_value(json_array_get(list, i));
        is_right = id && text_is_lower_hex(id, CHECKPOINT_ID_LENGTH);
        if (is_right)
            json_object_set_new(*out, id, json_true());
    }
    if (is_right)
        return RC_OK;
    err_set(err, RC_BAD_REQUEST, "if.%s must be a list of the whole ids of checkpoints", member);
    return err_hint(err, "take them from the items of POST prune?dry_run=1");
}

static enum rc check_names(struct arena *arena, const json_t *settings, bool of_run, struct err *err)
{
    json_t *known = arena_json(arena, json_object());
    if (of_run)
        settings_show_run(known, NULL, &(struct run){ 0 });
    else
        settings_show_project(known, &(struct project){ 0 });
    struct field *fields = ARENA_NEW(arena, struct field, json_object_size(known) + 1);
    json_t *unused = NULL;
    size_t count = 0;
    for (void *at = json_object_iter(known); at; at = json_object_iter_next(known, at))
        fields[count++] = (struct field){ .name = json_object_iter_key(at), .type = FIELD_ANY, .target = &unused };
    return fields_read(arena, settings, "if", fields, err);
}

enum rc preconditions_read(struct arena *arena, json_t *sent, bool of_run, struct preconditions *out, struct err *err)
{
    *out = (struct preconditions){ 0 };
    if (!sent || json_is_null(sent))
        return RC_OK;
    out->settings = of_run ? settings_without(arena, sent, (const char *[]){ "prunes", "slims", NULL }) : sent;
    if (check_names(arena, out->settings, of_run, err) || read_ids(arena, sent, "prunes", &out->prunes, err))
        return err->code;
    return read_ids(arena, sent, "slims", &out->slims, err);
}

static bool is_pruned(const struct retention_item *item)
{
    return !item->reasons;
}

static bool is_slimmed(const struct retention_item *item)
{
    return item->to_slim && !item->slim_refusal;
}

static json_t *ids_where(struct arena *arena, const struct verdicts *verdicts,
                         bool (*holds)(const struct retention_item *item))
{
    json_t *ids = arena_json(arena, json_object());
    for (size_t i = 0; i < verdicts->checkpoints.count; i++)
        if (holds(&verdicts->items[i]))
            json_object_set_new(ids, verdicts->checkpoints.items[i].id, json_true());
    return ids;
}

static struct strings keys_of(struct arena *arena, json_t *object)
{
    struct strings keys = { 0 };
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        strings_add(arena, &keys, json_object_iter_key(at));
    return keys;
}

enum rc preconditions_preview(struct call *call, struct run_name name, const json_t *changes,
                              struct preconditions *conditions, struct err *err)
{
    struct verdicts verdicts = { 0 };
    struct slim_outcome *outcomes = NULL;
    if (!conditions->slims)
        return RC_OK;
    if (prune_preview(call, name, changes, &verdicts, err) == RC_NO_RUN)
        err_clear(err);
    if (err->code || json_equal(conditions->slims, ids_where(call->sql.arena, &verdicts, is_slimmed)) ||
        slimming_follow_verdicts(call, &verdicts, false, &outcomes, err))
        return err->code;
    conditions->stay_whole = arena_json(call->sql.arena, json_object());
    for (size_t i = 0; i < verdicts.checkpoints.count; i++) {
        const char *id = verdicts.checkpoints.items[i].id;
        if (outcomes[i].why_whole && !json_object_get(conditions->slims, id))
            json_object_set_new(conditions->stay_whole, id, json_true());
    }
    return RC_OK;
}

void preconditions_spare(const struct preconditions *conditions, const struct verdicts *verdicts)
{
    for (size_t i = 0; i < verdicts->checkpoints.count; i++)
        verdicts->items[i].to_slim &= !json_object_get(conditions->stay_whole, verdicts->checkpoints.items[i].id);
}

enum rc preconditions_check(struct arena *arena, const struct preconditions *conditions, const json_t *shown,
                            const struct verdicts *verdicts, struct err *err)
{
    AUTO_JSON json_t *current = json_object();
    struct strings failed = { 0 };
    const char *name = NULL;
    json_t *seen = NULL;
    json_object_foreach (conditions->settings, name, seen) {
        json_t *now = json_object_get(shown, name);
        if (json_written_text(now))
            now = json_parse_stored(arena, json_written_text(now));
        json_object_set(current, name, now);
        if (!json_same(seen, now))
            strings_add(arena, &failed, name);
    }
    const struct {
        const char *name;
        json_t *seen;
        bool (*holds)(const struct retention_item *item);
    } sets[] = { { "prunes", conditions->prunes, is_pruned }, { "slims", conditions->slims, is_slimmed } };
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        if (!sets[i].seen)
            continue;
        json_t *now = ids_where(arena, verdicts, sets[i].holds);
        const struct strings ids = keys_of(arena, now);
        json_object_set_new(current, sets[i].name, strings_to_json(&ids));
        if (!json_equal(sets[i].seen, now))
            strings_add(arena, &failed, sets[i].name);
    }
    if (failed.count == 0)
        return RC_OK;
    err_set(err, RC_PRECONDITION_FAILED, "nothing was changed, since this is no longer as `if` says: %s",
            strings_join(arena, &failed, ", "));
    err_detail(err, "current", TAKE(current));
    return err_hint(err, "error.current has the present values; decide again with those");
}

enum rc preconditions_are_met_already(struct call *call, const struct run *run, const struct preconditions *conditions,
                                      const struct verdicts *verdicts, bool *out, struct err *err)
{
    struct arena *arena = call->sql.arena;
    const struct strings named = keys_of(arena, conditions->prunes);
    const struct strings slims = keys_of(arena, ids_where(arena, verdicts, is_slimmed));
    *out = false;
    /* More may have become due since the first try. That is not this request's to remove. */
    if (named.count && db_retention_has_pruned(&call->sql, run->id, &named, out, err))
        return err->code;
    if (*out || json_object_size(ids_where(arena, verdicts, is_pruned)))
        return RC_OK;
    return db_slim_tasks_are_due(&call->sql, &slims, out, err);
}
