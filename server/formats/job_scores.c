#include "server/formats/job_scores.h"

#include <math.h>
#include <stdio.h>

#include "common/names.h"
#include "common/text.h"
#include "server/formats/facts.h"

enum {
    MAX_CALLBACKS = 8,
    MAX_NAMES = 8,
    MAX_LISTED_SAVES = 1 << 14,
    MAX_EPOCHS = 1024, /* a longer list of numbers is not kept whole */
    MAX_COLUMNS = 64,
};

static bool is_metric_name(const char *name)
{
    AUTO_ERR struct err refusal = { 0 };
    return name && name_check_metric(name, &refusal) == RC_OK;
}

static void note_rule(struct reading *reading, const char *metric, const char *mode)
{
    if (is_metric_name(metric) && !json_object_get(reading->report, "best"))
        json_object_set_new(reading->report, "best", json_pack("{s:s, s:s*}", "metric", metric, "mode", mode));
}

/* The direction is only in the callback's key: "ModelCheckpoint{'monitor': 'val_loss', 'mode': 'min', …}". */
static const char *callback_mode(const char *key)
{
    if (key && strstr(key, "'mode': 'max'"))
        return "max";
    return key && strstr(key, "'mode': 'min'") ? "min" : NULL;
}

static json_t *read_callback(struct torch_file *torch, const struct value *state, const char *metric)
{
    const char *best_path = value_text(value_field(state, "best_model_path"));
    json_t *names = json_array();
    json_t *callback = json_pack("{s:s, s:o, s:o}", "metric", metric, "names", names, "best_name",
                                 json_from_text(best_path ? path_base(best_path) : NULL));
    double score;
    if (!facts_number(torch, value_field(state, "current_score"), &score))
        return callback;
    json_object_set_new(callback, "score", json_from_double(score));
    for (struct items saves = { .of = value_field(state, "best_k_models") };
         items_next(&saves) && saves.index < MAX_LISTED_SAVES;) {
        double listed;
        if (!value_text(saves.key) || !facts_number(torch, saves.value, &listed) || listed != score)
            continue;
        json_array_insert_new(names, 0, json_from_text(path_base(saves.key->text)));
        json_array_remove(names, MAX_NAMES);
    }
    return callback;
}

static void note_lightning(struct reading *reading, const struct value *root, struct torch_file *torch)
{
    AUTO_JSON json_t *callbacks = json_array();
    for (struct items items = { .of = value_get(root, "callbacks") };
         items_next(&items) && json_array_size(callbacks) < MAX_CALLBACKS;) {
        const char *metric = value_text(value_field(items.value, "monitor"));
        /* Monitoring a counter is how people keep the last few saves. */
        if (!is_metric_name(metric) || !value_field(items.value, "current_score") || text_equal(metric, "step") ||
            text_equal(metric, "global_step") || text_equal(metric, "epoch"))
            continue;
        note_rule(reading, metric, callback_mode(value_text(items.key)));
        json_array_append_new(callbacks, read_callback(torch, items.value, metric));
    }
    if (json_array_size(callbacks) > 0)
        json_object_set(reading->report, "callbacks", callbacks);
}

/* The Trainer logs its metrics with a prefix that its arguments may leave out. */
static void note_training_arguments(struct reading *reading, const struct value *root)
{
    const char *metric = value_text(value_get(root, "metric_for_best_model"));
    const struct value *greater = value_get(root, "greater_is_better");
    if (!metric || !value_is(greater, VALUE_BOOL))
        return;
    AUTO_FREE char *logged = xasprintf("%s%s", text_starts(metric, "eval_") ? "" : "eval_", metric);
    note_rule(reading, logged, greater->integer ? "max" : "min");
}

/* It is given the name that it has in summary.csv. */
static void note_timm(struct reading *reading, const struct value *root, struct torch_file *torch, json_t *metrics)
{
    const char *metric = value_text(value_get(value_get(root, "args"), "eval_metric"));
    AUTO_FREE char *logged = metric ? xasprintf("eval_%s", metric) : NULL;
    double score;
    if (!is_metric_name(logged) || !facts_number(torch, value_get(root, "metric"), &score))
        return;
    json_object_set_new(metrics, logged, json_from_double(score));
    note_rule(reading, logged, text_equal(metric, "loss") ? "min" : "max");
}

/* When training ends, Ultralytics sets the epoch in last.pt and best.pt to -1, and gives both the whole run's results.
 * The epoch is then the last row of those that agrees with the file's own scores. */
static void find_stripped_epoch(struct reading *reading, const struct value *results, const json_t *metrics)
{
    const struct value *epochs = value_field(results, "epoch");
    size_t count = value_is(epochs, VALUE_LIST) ? epochs->container->count : 0;
    bool differs[MAX_EPOCHS] = { false };
    bool compared = false;
    for (struct items columns = { .of = results };
         count <= MAX_EPOCHS && items_next(&columns) && columns.index < MAX_COLUMNS;) {
        double own;
        if (!value_text(columns.key) || !json_to_double(json_object_get(metrics, columns.key->text), &own))
            continue;
        compared = true;
        double logged;
        for (struct items rows = { .of = columns.value }; items_next(&rows) && rows.index < count;)
            if (facts_number(NULL, rows.value, &logged)) /* both were rounded, to five places or six digits */
                differs[rows.index] |= fabs(logged - own) > 1e-5 * fmax(1, fabs(own));
    }
    while (compared && count > 0 && differs[count - 1])
        count--;
    double first;
    double own;
    if (compared && count > 0 && facts_number(NULL, value_at(epochs, 0), &first) &&
        facts_number(NULL, value_at(epochs, count - 1), &own) && own >= first && own - first < INT32_MAX)
        reading_set_count(reading, "epoch", (uint64_t)(own - first));
}

static void note_ultralytics(struct reading *reading, const struct value *root, const json_t *metrics)
{
    if (!value_get(value_get(root, "train_metrics"), "fitness"))
        return;
    note_rule(reading, "fitness", "max");
    if (!json_object_get(reading->report, "epoch"))
        find_stripped_epoch(reading, value_get(root, "train_results"), metrics);
}

void job_scores_note(struct reading *reading, const struct value *root, struct torch_file *torch, json_t *metrics)
{
    note_lightning(reading, root, torch);
    note_training_arguments(reading, root);
    note_timm(reading, root, torch, metrics);
    note_ultralytics(reading, root, metrics);
}
