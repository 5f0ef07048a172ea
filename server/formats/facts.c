#include "server/formats/facts.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/names.h"
#include "common/text.h"
#include "server/formats/job_scores.h"
#include "server/formats/words.h"

enum {
    MAX_METRICS = 128,
    MAX_METRIC_DEPTH = 3,
    MAX_METRIC_VISITS = 4096,
    MAX_CONFIG_BYTES = 12 << 10,
    MAX_CONFIG_DEPTH = 8,
    MAX_NESTED_ITEMS = 256,
    MAX_KEYS = 32,
    MAX_KEY_BYTES = 40,
};

/* Each list is in order of trust. */
static const char *const step_keys[] = { "global_step", "step",        "global_steps", "iter_num",
                                         "iteration",   "num_updates", "train_step",   "iter" };
static const char *const state_keys[] = { "client_state",   "extra_state", "train_state", "trainer_state",
                                          "training_state", "state",       "meta",        "metadata" };
static const char *const config_keys[] = { "config",  "cfg",          "args",      "hyper_parameters",
                                           "hparams", "model_config", "model_args" };

static const char measures[] = "loss acc accuracy acc1 acc5 top1 top5 ppl perplexity bpb bpc f1 auc bleu rouge wer cer "
                               "miou mse mae rmse psnr fid reward score";
static const char records[] = "best lowest highest";
static const char not_measures[] = "min max prev previous scale scaler step steps weight coef interval every freq "
                                   "threshold target sum count";
/* DeepSpeed keeps the first of these in its optimizer's state, and Megatron the last two in its arguments. */
static const char *const count_keys[] = { "partition_count",
                                          "world_size",
                                          "dp_world_size",
                                          "mp_world_size",
                                          "tensor_model_parallel_size",
                                          "pipeline_model_parallel_size" };

struct finder {
    struct torch_file *torch;
    bool numbers_as_text;
    json_t *metrics;
    unsigned visits;
};

bool facts_names_measure(const char *name)
{
    size_t length = strlen(name);
    return words_occur(measures, name, length) && !words_occur(records, name, length) &&
           !words_occur(not_measures, name, length);
}

static bool to_number(const struct finder *finder, const struct value *value, struct value *out)
{
    if (value_is(value, VALUE_INT) || value_is(value, VALUE_FLOAT)) {
        *out = *value;
        return true;
    }
    if (finder->numbers_as_text && value_text(value)) {
        out->kind = parse_i64(value->text, &out->integer) ? VALUE_INT : VALUE_FLOAT;
        return out->kind == VALUE_INT || parse_double(value->text, &out->real);
    }
    return finder->torch && torch_scalar(finder->torch, value, out);
}

bool facts_number(struct torch_file *torch, const struct value *value, double *out)
{
    struct value number;
    if (!to_number(&(struct finder){ .torch = torch }, value, &number))
        return false;
    *out = number.kind == VALUE_INT ? (double)number.integer : number.real;
    return true;
}

static bool to_step(const struct finder *finder, const struct value *value, uint64_t *out)
{
    struct value number;
    return to_number(finder, value, &number) && value_count(&number, out);
}

static bool find_step(const struct finder *finder, const struct value *holder, uint64_t *out)
{
    for (size_t i = 0; i < COUNT_OF(step_keys); i++)
        if (to_step(finder, value_get(holder, step_keys[i]), out))
            return true;
    return false;
}

/* The first value found for a name stays. */
static void add_metric(struct finder *finder, const char *name, const struct value *value)
{
    AUTO_ERR struct err refusal = { 0 };
    struct value number;
    if (json_object_size(finder->metrics) == MAX_METRICS || json_object_get(finder->metrics, name) ||
        text_equal(name, "step") || !to_number(finder, value, &number) || name_check_metric(name, &refusal))
        return;
    json_object_set_new(finder->metrics, name,
                        json_from_double(number.kind == VALUE_INT ? (double)number.integer : number.real));
}

/* An object without items of its own, such as a dataclass or a Namespace, stands for its attributes. */
static const struct value *members_of(const struct value *value)
{
    const struct call *call = value_call(value);
    return call && value->container->count == 0 && call->state.kind == VALUE_DICT ? &call->state : value;
}

/* Takes every number in a dict that is known to hold metrics, but not the records of other steps. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_METRIC_DEPTH
static void add_all(struct finder *finder, const struct value *dict, const char *prefix, unsigned depth)
{
    for (struct items items = { .of = members_of(dict) }; items_next(&items) && finder->visits < MAX_METRIC_VISITS;) {
        finder->visits++;
        const char *key = value_text(items.key);
        char name[METRIC_NAME_MAX_BYTES + 1];
        if (!key || words_occur(records, key, strlen(key)) ||
            (size_t)snprintf(name, sizeof(name), "%s%s%s", prefix, depth ? "/" : "", key) >= sizeof(name))
            continue;
        add_metric(finder, name, items.value);
        if (depth < MAX_METRIC_DEPTH)
            add_all(finder, items.value, name, depth + 1);
    }
}

/* Among other state, only a name that is plainly a measurement counts. */
static void add_from_state(struct finder *finder, const struct value *holder)
{
    add_all(finder, value_get(holder, "metrics"), "", 0);
    if (value_get(value_get(holder, "train_metrics"), "fitness")) /* Ultralytics keeps its validation scores there */
        add_all(finder, value_get(holder, "train_metrics"), "", 0);
    for (struct items items = { .of = members_of(holder) }; items_next(&items);) {
        const char *key = value_text(items.key);
        if (key && facts_names_measure(key))
            add_metric(finder, key, items.value);
    }
}

/* What a Trainer logged at this very step, the latest entry first. */
static void add_from_log(struct finder *finder, const struct value *log, uint64_t step)
{
    for (size_t i = value_is(log, VALUE_LIST) ? log->container->count : 0, seen = 0; i-- > 0 && seen < 64; seen++) {
        const struct value *entry = value_at(log, i);
        uint64_t logged;
        if (!to_step(finder, value_get(entry, "step"), &logged) || logged != step)
            continue;
        for (struct items items = { .of = entry }; items_next(&items);) {
            const char *key = value_text(items.key);
            if (key && (text_starts(key, "eval_") || text_equal(key, "loss")) && !text_ends(key, "_runtime") &&
                !text_ends(key, "_per_second") && !text_ends(key, "_preparation_time"))
                add_metric(finder, key, items.value);
        }
    }
}

void facts_note_key(struct reading *reading, const char *key, size_t length)
{
    if (!json_object_get(reading->report, "keys"))
        json_object_set_new(reading->report, "keys", json_array());
    json_t *keys = json_object_get(reading->report, "keys");
    if (json_array_size(keys) == MAX_KEYS || length > MAX_KEY_BYTES)
        return;
    AUTO_JSON json_t *text = json_from_bytes(key, length);
    for (size_t i = 0; i < json_array_size(keys); i++)
        if (json_equal(json_array_get(keys, i), text))
            return;
    json_array_append(keys, text);
}

/* A list has one number for each group of parameters, and the largest is the number of ranks. */
static uint64_t largest_count(const struct value *value)
{
    uint64_t largest = 0;
    uint64_t count;
    for (struct items items = { .of = value_is(value, VALUE_LIST) ? value : NULL }; items_next(&items);)
        if (value_count(items.value, &count))
            largest = max_u64(largest, count);
    return value_count(value, &count) ? count : largest;
}

static void note_counts(struct reading *reading, const struct value *root)
{
    const struct value *holders[] = { root, value_get(root, "optimizer_state_dict"), value_get(root, "args") };
    AUTO_JSON json_t *counts = json_object();
    for (size_t i = 0; i < COUNT_OF(count_keys); i++) {
        uint64_t count = 0;
        /* A script's arguments have a world_size whether or not its ranks save files of their own. */
        for (size_t j = 0; j < COUNT_OF(holders) && !count && (j < 2 || !text_ends(count_keys[i], "world_size")); j++)
            count = largest_count(value_get(holders[j], count_keys[i]));
        if (count > 0)
            json_object_set_new(counts, count_keys[i], json_integer((json_int_t)count));
    }
    if (json_object_size(counts) > 0)
        json_object_set(reading->report, "counts", counts);
}

static void note_epoch(struct reading *reading, const struct finder *finder, const struct value *holder)
{
    uint64_t epoch;
    if (!json_object_get(reading->report, "epoch") && to_step(finder, value_get(holder, "epoch"), &epoch))
        reading_set_count(reading, "epoch", epoch);
}

static void note(struct reading *reading, struct finder *finder, const struct value *root)
{
    if (!reading->scan)
        return;
    AUTO_JSON json_t *metrics = json_object();
    finder->metrics = metrics;
    uint64_t step;
    bool has_step = find_step(finder, root, &step);
    add_from_state(finder, root);
    note_epoch(reading, finder, root);
    note_counts(reading, root);
    for (struct items items = { .of = root }; items_next(&items) && items.index < MAX_KEYS;)
        if (value_text(items.key) && !strchr(items.key->text, '.'))
            facts_note_key(reading, items.key->text, items.key->length);
    for (size_t i = 0; i < COUNT_OF(state_keys); i++) {
        const struct value *holder = value_get(root, state_keys[i]);
        has_step = has_step || find_step(finder, holder, &step);
        add_from_state(finder, holder);
        note_epoch(reading, finder, holder);
    }
    if (has_step || find_step(finder, value_last(value_get(root, "optimizer_history")), &step)) {
        reading_set_count(reading, "step", step);
        add_from_log(finder, value_get(root, "log_history"), step);
    }
    job_scores_note(reading, root, finder->torch, metrics);
    if (json_object_size(metrics) > 0)
        json_object_set(reading->report, "metrics", metrics);

    for (size_t i = 0; i < COUNT_OF(config_keys) && !json_object_get(reading->report, "config"); i++) {
        AUTO_JSON json_t *config = facts_to_json(value_get(root, config_keys[i]), finder->torch);
        if (json_object_size(config) > 0)
            json_object_set(reading->report, "config", config);
    }
}

void facts_note(struct reading *reading, const struct value *root, struct torch_file *torch)
{
    note(reading, &(struct finder){ .torch = torch }, root);
}

void facts_note_strings(struct reading *reading, const struct value *dict)
{
    note(reading, &(struct finder){ .numbers_as_text = true }, dict);
}

struct copy {
    struct torch_file *torch;
    int64_t bytes_left;
};

static json_t *left_out(void)
{
    return json_string("…");
}

static json_t *copy_text(struct copy *copy, const char *text)
{
    copy->bytes_left -= (int64_t)strlen(text);
    return copy->bytes_left < 0 ? left_out() : json_from_text(text);
}

static json_t *copy_large_integer(uint64_t number)
{
    char digits[NUMBER_TEXT_SIZE];
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, number);
    AUTO_ERR struct err err = { 0 };
    json_t *json;
    return json_parse(digits, (size_t)length, 1, &json, &err) ? left_out() : json;
}

// NOLINTBEGIN(misc-no-recursion): bounded by MAX_CONFIG_DEPTH
static json_t *copy_value(struct copy *copy, const struct value *value, unsigned depth);

static json_t *copy_items(struct copy *copy, const struct value *value, unsigned depth)
{
    bool keyed = value->kind >= VALUE_LIST && value->container->keyed;
    size_t count = value->kind >= VALUE_LIST ? value->container->count / (keyed ? 2 : 1) : value->length;
    if (depth == MAX_CONFIG_DEPTH || (count > MAX_NESTED_ITEMS && (depth > 0 || !keyed)))
        return left_out();
    json_t *json = keyed ? json_object() : json_array();
    for (struct items items = { .of = value }; copy->bytes_left > 0 && items_next(&items);) {
        if (!keyed) {
            json_array_append_new(json, copy_value(copy, items.value, depth + 1));
            continue;
        }
        AUTO_JSON json_t *key = value_is(items.key, VALUE_INT)
                                    ? json_sprintf("%" PRId64, items.key->integer)
                                    : copy_text(copy, value_text(items.key) ? items.key->text : "…");
        json_object_set_new(json, json_string_value(key), copy_value(copy, items.value, depth + 1));
    }
    return json;
}

static json_t *copy_folded(struct copy *copy, const struct value *value, unsigned depth)
{
    struct value number;
    if (!copy->torch)
        return left_out();
    return torch_scalar(copy->torch, value, &number) ? copy_value(copy, &number, depth)
                                                     : copy_text(copy, torch_folded_callee(value));
}

/* An object is its number, its items or its attributes. Failing those, a path or a device is its text. */
static json_t *copy_object(struct copy *copy, const struct value *value, unsigned depth)
{
    const struct call *call = value->container->call;
    struct value number;
    if (copy->torch && torch_scalar(copy->torch, value, &number))
        return copy_value(copy, &number, depth);
    if (value->container->count > 0 || call->state.kind == VALUE_DICT)
        return copy_items(copy, members_of(value), depth);
    if (text_starts(call->callee, "pathlib.")) {
        AUTO_BUF struct buf path = { 0 };
        for (struct items parts = { .of = &call->arguments };
             items_next(&parts) && value_text(parts.value) && path.length < VALUE_MAX_TEXT_BYTES;)
            buf_printf(&path, "%s%s", path.length && !text_ends(path.data, "/") ? "/" : "", parts.value->text);
        return copy_text(copy, buf_text(&path));
    }
    const struct value *only = value_at(&call->arguments, 1) ? NULL : value_at(&call->arguments, 0);
    return only && depth < MAX_CONFIG_DEPTH ? copy_value(copy, only, depth + 1) : copy_text(copy, call->callee);
}

static json_t *copy_value(struct copy *copy, const struct value *value, unsigned depth)
{
    copy->bytes_left -= 12;
    switch (value ? value->kind : VALUE_NONE) {
    case VALUE_NONE:
        return json_null();
    case VALUE_BOOL:
        return json_boolean(value->integer);
    case VALUE_INT:
        return json_integer(value->integer);
    case VALUE_UINT:
        return copy_large_integer((uint64_t)value->integer);
    case VALUE_FLOAT:
        return json_from_double(value->real);
    case VALUE_TEXT:
    case VALUE_GLOBAL:
        return copy_text(copy, value->text);
    case VALUE_TUPLE:
    case VALUE_LIST:
    case VALUE_DICT:
        return copy_items(copy, value, depth);
    case VALUE_RECORD:
        return copy_folded(copy, value, depth);
    case VALUE_OBJECT:
        return copy_object(copy, value, depth);
    default:
        return left_out();
    }
}
// NOLINTEND(misc-no-recursion)

json_t *facts_to_json(const struct value *value, struct torch_file *torch)
{
    return copy_value(&(struct copy){ torch, MAX_CONFIG_BYTES }, value, 0);
}
