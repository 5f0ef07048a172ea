#include "server/registry/settings.h"

#include <string.h>

#include "common/fields.h"
#include "common/names.h"
#include "server/model/links.h"

enum {
    STATUS_MAX_BYTES = 64,
    NOTES_MAX_BYTES = 1 << 20,
    KEEP_MAX_RULES = 100,
    LONGEST_STALL_S = 366 * 24 * 3600,
};

enum rc settings_best(struct arena *arena, const struct run_settings *settings, const char *metric, const char *mode,
                      struct best_rule *out, struct err *err)
{
    const char *set_metric = NULL;
    const char *set_mode = NULL;
    const struct field fields[] = {
        { .name = "metric", .type = FIELD_TEXT, .target = &set_metric },
        { .name = "mode", .type = FIELD_TEXT, .target = &set_mode },
        { 0 },
    };
    if (settings->best && fields_read(arena, settings->best, "best", fields, err))
        return err->code;

    /* The direction belongs to the metric that it was set for: asking for a loss must not inherit an accuracy's max. */
    if (!mode && (!metric || text_equal(metric, set_metric)))
        mode = set_mode;
    if (!metric)
        metric = set_metric;
    if (metric && name_check_metric(metric, err))
        return err->code;
    if (mode && !text_equal(mode, "min") && !text_equal(mode, "max")) {
        err_set(err, RC_BAD_REQUEST, "mode is '%s', but must be min or max", mode);
        return err_hint(err, "use min for a loss and max for an accuracy");
    }
    *out = (struct best_rule){ .metric = metric, .highest = text_equal(mode, "max") };
    return RC_OK;
}

struct strings best_rule_metrics(const struct best_rule *rule)
{
    static const char *defaults[] = { "val_loss", "eval_loss" };
    if (rule->metric)
        return (struct strings){ (const char **)&rule->metric, 1 };
    return (struct strings){ defaults, COUNT_OF(defaults) };
}

static enum rc read_schedules(struct arena *arena, const json_t *every, struct keep_policy *policy, struct err *err)
{
    policy->every_count = json_array_size(every);
    struct keep_schedule *schedules = ARENA_NEW(arena, struct keep_schedule, policy->every_count);
    policy->every = schedules;
    for (size_t i = 0; i < policy->every_count; i++) {
        const struct field fields[] = {
            { .name = "steps", .type = FIELD_INT, .target = &schedules[i].steps, .required = true, .min = 1 },
            { .name = "last", .type = FIELD_INT, .target = &schedules[i].last, .min = 1 },
            { 0 },
        };
        if (fields_read(arena, json_array_get(every, i), "an entry of keep.every", fields, err))
            return err->code;
    }
    return RC_OK;
}

enum rc settings_keep(struct arena *arena, const struct run_settings *settings, struct keep_policy *out,
                      struct err *err)
{
    struct keep_policy policy = { 0 };
    json_t *every = NULL;
    const struct field fields[] = {
        { .name = "last", .type = FIELD_INT, .target = &policy.last, .min = 1 },
        { .name = "best", .type = FIELD_INT, .target = &policy.best, .min = 1 },
        { .name = "crash", .type = FIELD_INT, .target = &policy.crash, .min = 1 },
        { .name = "full", .type = FIELD_INT, .target = &policy.full, .min = 1 },
        { .name = "every", .type = FIELD_ARRAY, .target = &every },
        { .name = "off_schedule", .type = FIELD_BOOL, .target = &policy.off_schedule },
        { .name = "unscored", .type = FIELD_STRINGS, .target = &policy.unscored },
        { 0 },
    };
    if (settings->keep && fields_read(arena, settings->keep, "keep", fields, err)) {
        if (err->code == RC_BAD_REQUEST)
            err_hint(err, "counts start at 1: leave a rule out to drop it, or send \"keep\": {} to keep everything");
        return err->code;
    }
    if (json_array_size(every) > KEEP_MAX_RULES || policy.unscored.count > KEEP_MAX_RULES) {
        err_set(err, RC_TOO_LARGE, "keep.every and keep.unscored take at most %d entries each", KEEP_MAX_RULES);
        return err_hint(err, "tag single checkpoints to keep them");
    }
    if (read_schedules(arena, every, &policy, err))
        return err->code;
    for (size_t i = 0; i < policy.unscored.count; i++)
        if (name_check_metric(policy.unscored.items[i], err))
            return err->code;
    /* A script writes an unset limit as null, and must not lose its checkpoints for it. */
    policy.everything = !policy.last && !policy.best && !policy.crash && !policy.every_count && !policy.off_schedule &&
                        !policy.unscored.count;
    policy.crash = policy.crash ? policy.crash : 1;
    *out = policy;
    return RC_OK;
}

static enum rc check_texts(const struct run_settings *sent, struct err *err)
{
    if (sent->notes && strlen(sent->notes) > NOTES_MAX_BYTES) {
        err_set(err, RC_TOO_LARGE, "notes are limited to %d bytes", NOTES_MAX_BYTES);
        return err_hint(err, "save long text as a file of a checkpoint");
    }
    size_t length = sent->status ? strlen(sent->status) : 1;
    if (length == 0 || length > STATUS_MAX_BYTES || (sent->status && text_has_control(sent->status, length))) {
        err_set(err, RC_BAD_REQUEST, "status must be one line of 1 to %d bytes", STATUS_MAX_BYTES);
        return err_hint(err, "use a word such as running, finished or failed, and put the rest in notes");
    }
    return RC_OK;
}

enum rc settings_apply(struct arena *arena, const json_t *changes, struct run_settings *settings, int64_t *quota_bytes,
                       struct err *err)
{
    struct run_settings sent = { 0 };
    bool allow_nan = false;
    double stall_after_s = 1;
    int64_t quota = -1;
    const struct field fields[] = {
        { .name = "config", .type = FIELD_OBJECT, .target = &sent.config },
        { .name = "notes", .type = FIELD_TEXT, .target = &sent.notes },
        { .name = "status", .type = FIELD_TEXT, .target = &sent.status },
        { .name = "best", .type = FIELD_OBJECT, .target = &sent.best },
        { .name = "keep", .type = FIELD_OBJECT, .target = &sent.keep },
        { .name = "allow_nan", .type = FIELD_BOOL, .target = &allow_nan },
        { .name = "stall_after_s", .type = FIELD_NUMBER, .target = &stall_after_s, .max = LONGEST_STALL_S },
        { .name = quota_bytes ? "quota_bytes" : NULL, .type = FIELD_INT, .target = &quota },
        { 0 },
    };
    struct best_rule rule;
    struct keep_policy policy;
    if (fields_read(arena, changes, "the body", fields, err) || check_texts(&sent, err) ||
        settings_best(arena, &sent, NULL, NULL, &rule, err) || settings_keep(arena, &sent, &policy, err))
        return err->code;
    if (stall_after_s == 0) {
        err_set(err, RC_BAD_REQUEST, "stall_after_s must be more than 0");
        return err_hint(err, "give the longest time that a job may take for a step, or null to set no limit");
    }

    if (json_object_get(changes, "config"))
        settings->config = sent.config;
    if (json_object_get(changes, "notes"))
        settings->notes = sent.notes;
    if (json_object_get(changes, "status"))
        settings->status = sent.status;
    if (json_object_get(changes, "best"))
        settings->best = sent.best;
    if (json_object_get(changes, "keep"))
        settings->keep = sent.keep;
    const json_t *sent_allow_nan = json_object_get(changes, "allow_nan");
    if (sent_allow_nan)
        settings->allow_nan = json_is_null(sent_allow_nan) ? NULL : json_boolean(allow_nan);
    json_t *sent_stall = json_object_get(changes, "stall_after_s");
    if (sent_stall)
        settings->stall_after_s = json_is_null(sent_stall) ? NULL : sent_stall;
    if (quota_bytes && json_object_get(changes, "quota_bytes"))
        *quota_bytes = quota;
    return RC_OK;
}

bool settings_change_texts(const json_t *changes)
{
    return json_object_get(changes, "config") || json_object_get(changes, "notes");
}

json_t *settings_without(struct arena *arena, json_t *changes, const char *const *names)
{
    json_t *rest = arena_json(arena, json_copy(changes));
    for (; *names; names++)
        json_object_del(rest, *names);
    return rest;
}

static json_t *or_null(json_t *value)
{
    return value ? json_incref(value) : json_null();
}

static void settings_show(json_t *object, const struct run_settings *settings)
{
    json_object_set_new(object, "status", json_from_text(settings->status));
    json_object_set_new(object, "notes", json_string(settings->notes ? settings->notes : ""));
    json_object_set_new(object, "config", settings->config ? json_incref(settings->config) : json_object());
    json_object_set_new(object, "best", or_null(settings->best));
    json_object_set_new(object, "keep", or_null(settings->keep));
    json_object_set_new(object, "allow_nan", json_boolean(json_is_true(settings->allow_nan)));
    json_object_set_new(object, "stall_after_s", or_null(settings->stall_after_s));
}

static json_t *limit_to_json(int64_t bytes)
{
    return bytes < 0 ? json_null() : json_integer(bytes);
}

void settings_show_project(json_t *object, const struct project *project)
{
    settings_show(object, &project->settings);
    json_object_set_new(object, "quota_bytes", limit_to_json(project->quota_bytes));
    json_object_set_new(object, "quota_ceiling_bytes", limit_to_json(project->quota_ceiling_bytes));
    json_object_set_new(object, "protected_tags", strings_to_json(&project->protected_tags));
}

void settings_show_run(json_t *object, const struct caller *viewer, const struct run *run)
{
    json_object_set_new(object, "versioned", json_boolean(run->versioned));
    json_object_set_new(object, "parent", link_show_locator(viewer, run->parent));
    settings_show(object, &run->settings);
}

struct strings settings_changed(struct arena *arena, const struct run_settings *before,
                                const struct run_settings *after)
{
    const struct {
        const char *name;
        const char *before;
        const char *after;
    } settings[] = {
        { "config", json_text(arena, before->config), json_text(arena, after->config) },
        { "notes", before->notes, after->notes },
        { "status", before->status, after->status },
        { "best", json_text(arena, before->best), json_text(arena, after->best) },
        { "keep", json_text(arena, before->keep), json_text(arena, after->keep) },
        { "allow_nan", json_text(arena, before->allow_nan), json_text(arena, after->allow_nan) },
        { "stall_after_s", json_text(arena, before->stall_after_s), json_text(arena, after->stall_after_s) },
    };
    struct strings changed = { 0 };
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (!text_equal(settings[i].before, settings[i].after))
            strings_add(arena, &changed, settings[i].name);
    return changed;
}
