#include "server/layouts/found.h"

#include <limits.h>
#include <string.h>

#include "common/names.h"
#include "server/layouts/families.h"
#include "server/layouts/job_best.h"
#include "server/layouts/pattern.h"

enum {
    MAX_WARNINGS = 20,
    MAX_NAMES = 64,
    MAX_METRICS = 256,
};

/* A value, and how far from the obvious place it was found. The nearest wins; of equals, the first. */
struct pick {
    json_t *value;
    unsigned distance;
};

struct found {
    struct arena *arena;
    struct pick step;
    struct pick epoch;
    struct pick config;
    struct job_best best;
    json_t *metrics;
    json_t *metric_distances;
    json_t *imports; /* as keys */
    json_t *checked; /* level to count of files */
    json_t *warnings;
    size_t count;
    const char **weight_paths;
    int64_t *parameters; /* -1: not known */
    bool recognised;
};

struct found *found_new(struct arena *arena, size_t file_count)
{
    struct found *found = ARENA_NEW(arena, struct found, 1);
    *found = (struct found){
        .arena = arena,
        .step.distance = UINT_MAX,
        .epoch.distance = UINT_MAX,
        .config.distance = UINT_MAX,
        .metrics = arena_json(arena, json_object()),
        .metric_distances = arena_json(arena, json_object()),
        .imports = arena_json(arena, json_object()),
        .checked = arena_json(arena, json_object()),
        .warnings = arena_json(arena, json_array()),
        .weight_paths = ARENA_NEW(arena, const char *, file_count),
        .parameters = ARENA_NEW(arena, int64_t, file_count),
    };
    return found;
}

static bool named_like(const char *path, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (text_glob(*patterns, path_base(path)))
            return true;
    return false;
}

static void offer(struct found *found, struct pick *pick, json_t *value, unsigned distance)
{
    if (value && distance < pick->distance)
        *pick = (struct pick){ arena_json(found->arena, json_incref(value)), distance };
}

static void offer_metrics(struct found *found, json_t *metrics, unsigned distance)
{
    const char *name;
    json_t *value;
    json_object_foreach (metrics, name, value) {
        const json_t *held = json_object_get(found->metric_distances, name);
        double number;
        if (!json_to_double(value, &number))
            continue;
        if (held ? json_integer_value(held) <= distance : json_object_size(found->metrics) == MAX_METRICS)
            continue;
        json_object_set(found->metrics, name, value);
        json_object_set_new(found->metric_distances, name, json_integer(distance));
    }
}

static void add_facts(struct found *found, const char *path, json_t *report)
{
    static const char *const state_files[] = { "trainer_state.json", "train*_state*.json", "meta.json",
                                               "meta_*.json",        "metadata.json",      "state.json",
                                               "metrics.json",       "training_step.json", NULL };
    static const char *const config_files[] = { "config.json", "params.json", NULL };
    static const char *const other_config_files[] = { "adapter_config.json", "args.json", "hparams.json", NULL };
    /* An older generation or a running best that was uploaded along describes another step. */
    static const char *const other_steps[] = { "*best*", "*.prev", NULL };

    unsigned distance = named_like(path, other_steps) ? 4 : 0;
    for (const char *at = path; (at = strchr(at, '/')); at++)
        distance += 8;
    bool is_json = text_equal(json_member_text(report, "format"), "json");
    if (is_json && (named_like(path, config_files) || named_like(path, other_config_files)))
        offer(found, &found->config, json_object_get(report, "document"), distance + !named_like(path, config_files));
    if (is_json && pattern_match("metrics/metrics", path, NULL)) /* Orbax's, which holds nothing else */
        offer_metrics(found, json_object_get(report, "document"), distance);
    /* The `step` in accelerate's random states counts the batches since the last update. */
    if ((is_json && !named_like(path, state_files)) || pattern_match("random_states_{n}.pkl", path, NULL))
        return;

    distance += is_json ? 0 : 1 + layouts_is_side_file(path);
    offer(found, &found->step, json_object_get(report, "step"), distance);
    offer(found, &found->epoch, json_object_get(report, "epoch"), distance);
    offer(found, &found->config, json_object_get(report, "config"), distance + 1);
    offer_metrics(found, json_object_get(report, "metrics"), distance);
    offer_metrics(found, job_best_add(found->arena, &found->best, path, report), distance);
}

static void warn(struct found *found, const char *path, const char *text, const json_t *names)
{
    if (json_array_size(found->warnings) == MAX_WARNINGS)
        return;
    AUTO_BUF struct buf line = { 0 };
    buf_printf(&line, "%s %s", path, text);
    for (size_t i = 0; i < json_array_size(names) && i < 8; i++)
        buf_printf(&line, "%s%s", i ? ", " : ": ", json_string_value(json_array_get(names, i)));
    if (json_array_size(names) > 8)
        buf_puts(&line, ", …");
    json_array_append_new(found->warnings, json_from_text(line.data));
}

void found_warn(struct found *found, const char *path, const char *text)
{
    warn(found, path, text, NULL);
}

static void add_warnings(struct found *found, const char *path, const json_t *report)
{
    const char *format = json_member_text(report, "format");
    const json_t *unsafe = json_object_get(report, "unsafe_imports");
    if (json_is_true(json_object_get(report, "nan")))
        warn(found, path, "holds NaN", json_object_get(report, "nan_tensors"));
    if (unsafe && (text_equal(format, "torch") || text_equal(format, "torch_legacy") || text_equal(format, "pickle")))
        warn(found, path, "imports what torch.load(weights_only=True) refuses", unsafe);
    if (json_member_text(report, "limit")) {
        AUTO_FREE char *text = xasprintf("was not checked in full: %s", json_member_text(report, "limit"));
        warn(found, path, text, NULL);
    }
}

void found_add(struct found *found, const char *path, json_t *report)
{
    if (path_longest_name(path) > NAME_MAX)
        warn(found, path, "has a name of over 255 bytes, so most file systems take it only under another", NULL);
    const char *level = report ? json_member_text(report, "checked") : NULL;
    level = level ? level : "none";
    json_object_set_new(found->checked, level,
                        json_integer(json_integer_value(json_object_get(found->checked, level)) + 1));
    const json_t *parameters = json_object_get(report, "parameters");
    bool holds_weights = json_is_true(json_object_get(report, "weights")) && !text_ends(path, ".distcp");
    found->weight_paths[found->count] = holds_weights ? path : NULL;
    found->parameters[found->count++] = parameters ? json_integer_value(parameters) : -1;
    if (!json_member_text(report, "format"))
        return;

    found->recognised |= !text_equal(json_member_text(report, "format"), "json") &&
                         !text_equal(json_member_text(report, "format"), "tar");
    add_facts(found, path, report);
    add_warnings(found, path, report);
    const json_t *imports = json_object_get(report, "imports");
    for (size_t i = 0; i < json_array_size(imports) && json_object_size(found->imports) < MAX_NAMES; i++)
        json_object_set(found->imports, json_string_value(json_array_get(imports, i)), json_null());
}

/* -1 if it is not clear which files are the model. */
static int64_t count_parameters(const struct found *found)
{
    struct model_families families = layouts_find_families(found->arena, found->weight_paths, found->count);
    if (families.likeliest != 1)
        return -1;
    int64_t total = 0;
    for (size_t i = 0; i < families.items[0].count; i++) {
        int64_t part = found->parameters[families.items[0].members[i]];
        if (part < 0 || __builtin_add_overflow(total, part, &total))
            return -1;
    }
    return total;
}

json_t *found_finish(struct found *found)
{
    if (!found->recognised && !found->step.value && !found->config.value && json_object_size(found->metrics) == 0 &&
        json_array_size(found->warnings) == 0)
        return NULL;
    json_t *result = json_pack("{sO*sO*sO*}", "step", found->step.value, "metrics",
                               json_object_size(found->metrics) ? found->metrics : NULL, "config", found->config.value);
    if (found->epoch.value)
        json_object_set(result, "epoch", found->epoch.value);
    json_t *best = job_best_finish(&found->best);
    if (best)
        json_object_set_new(result, "best", best);
    int64_t parameters = count_parameters(found);
    if (parameters >= 0)
        json_object_set_new(result, "parameters", json_integer(parameters));
    AUTO_JSON json_t *imports = json_array();
    for (void *at = json_object_iter(found->imports); at; at = json_object_iter_next(found->imports, at))
        json_array_append_new(imports, json_string(json_object_iter_key(at)));
    if (json_array_size(imports) > 0)
        json_object_set(result, "imports", imports);
    if (json_array_size(found->warnings) > 0)
        json_object_set(result, "warnings", found->warnings);
    json_object_set(result, "checked", found->checked);
    return result;
}
