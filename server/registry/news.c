#include "server/registry/news.h"

#include <inttypes.h>
#include <math.h>

#include "server/db/alerts.h"
#include "server/db/checkpoints.h"
#include "server/metrics/chunking.h"
#include "server/model/links.h"
#include "server/registry/checkpoints.h"
#include "server/registry/events.h"
#include "server/registry/settings.h"

enum {
    MOST_SCORES_SHOWN = 100,
    MOST_SCORES_SPELT = 5,
};

static const char *spell(struct arena *arena, const char *name, double value)
{
    return arena_printf(arena, "%s = %s", name, format_double(value, (char[NUMBER_TEXT_SIZE]){ 0 }));
}

enum rc news_best(struct call *call, const struct run *run, struct stretch touched, struct err *err)
{
    struct arena *arena = call->sql.arena;
    struct best_rule rule;
    struct checkpoints found = { 0 };
    struct checkpoint_choice choice = { .run_id = run->id, .healthy_only = true, .limit = 1 };
    if (settings_best(arena, &run->settings, NULL, NULL, &rule, err))
        return err->code;
    choice.highest = rule.highest;
    struct strings names = best_rule_metrics(&rule);
    for (size_t i = 0; i < names.count && !found.count; i++) {
        choice.metric = names.items[i];
        if (db_checkpoints_choose(&call->sql, &choice, &found, err))
            return err->code;
    }
    const struct checkpoint *best = found.items;
    double value = NAN;
    bool is_new = false;
    if (!found.count || best->attempt_id != touched.attempt_id || best->step < touched.from ||
        best->step > touched.to || !checkpoint_metric(best, choice.metric, &value))
        return RC_OK;
    if (db_alert_raise(&call->sql, run, "new_best", arena_printf(arena, "%" PRId64, best->root_pk), &is_new, err))
        return err->code;
    if (!is_new)
        return RC_OK;
    return event_record_data(
        call, run, "new_best", best,
        arena_printf(arena, "Step %" PRId64 " is the new best, with %s.", best->step,
                     spell(arena, choice.metric, value)),
        json_pack("{s:s, s:s, s:f}", "metric", choice.metric, "mode", rule.highest ? "max" : "min", "value", value),
        err);
}

enum rc news_scored(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                    const struct metrics *scores, struct err *err)
{
    struct arena *arena = call->sql.arena;
    AUTO_JSON json_t *shown = json_object();
    struct strings spelt = { 0 };
    size_t count = 0;
    for (size_t i = 0; i < scores->count; i++) {
        double value = scores->values[i];
        double had = 0;
        if (checkpoint_metric(checkpoint, scores->names[i], &had) && values_equal(had, value))
            continue;
        if (count++ < MOST_SCORES_SHOWN)
            json_object_set_new(shown, scores->names[i], json_from_double(value));
        if (count <= MOST_SCORES_SPELT)
            strings_add(arena, &spelt, spell(arena, scores->names[i], value));
    }
    if (count == 0)
        return RC_OK;
    const char *more = count > spelt.count ? arena_printf(arena, " and %zu more", count - spelt.count) : "";
    return event_record_data(
        call, run, "scored", checkpoint,
        arena_printf(arena, "Step %" PRId64 " scored %s%s.", checkpoint->step, strings_join(arena, &spelt, ", "), more),
        json_pack("{s:O, s:I}", "metrics", shown, "count", (json_int_t)count), err);
}

/* A reader of the event may not know the source's project, so the sentence names only one of the event's own. */
enum rc news_promoted(struct call *call, const struct run *run, const struct checkpoint *checkpoint, struct err *err)
{
    struct arena *arena = call->sql.arena;
    json_t *source = link_show(call->caller, checkpoint->source);
    const char *what = "A checkpoint of another project";
    if (text_equal(json_member_text(source, "project"), run->project.name))
        what = arena_printf(arena, "Step %" PRId64 " of %s/%s",
                            (int64_t)json_integer_value(json_object_get(source, "step")), run->project.name,
                            json_member_text(source, "run"));
    return event_record_data(call, run, "promoted", checkpoint,
                             arena_printf(arena, "%s was %s %" PRId64 ".", what,
                                          run->versioned ? "released as version" : "promoted to step",
                                          checkpoint->step),
                             json_pack("{s:o}", "source", source), err);
}

enum rc news_settings(struct call *call, const struct run *run, const struct run_settings *after,
                      struct strings changed, struct err *err)
{
    struct arena *arena = call->sql.arena;
    if (changed.count == 0)
        return RC_OK;
    if (event_record_data(call, run, "changed", NULL,
                          arena_printf(arena, "These settings were changed: %s.", strings_join(arena, &changed, ", ")),
                          json_pack("{s:o}", "settings", strings_to_json(&changed)), err))
        return err->code;
    /* The policy decides what is deleted, so it belongs in the record. */
    return strings_contain(&changed, "keep")
               ? event_record(call, run, "set_keep", NULL, json_text(arena, after->keep), err)
               : RC_OK;
}
