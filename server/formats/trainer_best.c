/* A Trainer's state has the value and the step of its best evaluation, but neither the metric's name nor its direction.
 * Its log tells both: the metric is the one that had that value then, and has never gone past it. */
#include <math.h>

#include "common/names.h"
#include "common/text.h"
#include "server/formats/facts.h"
#include "server/formats/job_scores.h"

enum {
    MAX_METRICS = 256
};

struct tally {
    char name[METRIC_NAME_MAX_BYTES + 1];
    bool had_value; /* at the best step, if that is known */
    bool went_lower;
    bool went_higher;
};

struct search {
    double best;
    uint64_t step;
    bool has_step;
    struct tally *tallies;
    size_t count;
};

static struct tally *tally_for(struct search *search, const struct value *key)
{
    AUTO_ERR struct err refusal = { 0 };
    for (size_t i = 0; i < search->count; i++)
        if (text_equal(search->tallies[i].name, key->text))
            return &search->tallies[i];
    if (search->count == MAX_METRICS || name_check_metric(key->text, &refusal))
        return NULL;
    struct tally *tally = &search->tallies[search->count++];
    memcpy(tally->name, key->text, strlen(key->text) + 1);
    return tally;
}

static void count_entry(struct search *search, const struct value *entry)
{
    uint64_t step = 0;
    bool at_best = !search->has_step || (value_count(value_get(entry, "step"), &step) && step == search->step);
    for (struct items items = { .of = entry }; items_next(&items);) {
        double value;
        if (!value_text(items.key) || !text_starts(items.key->text, "eval_") ||
            !facts_number(NULL, items.value, &value))
            continue;
        struct tally *tally = tally_for(search, items.key);
        if (!tally)
            continue;
        tally->had_value |= at_best && value == search->best;
        tally->went_lower |= value < search->best;
        tally->went_higher |= value > search->best;
    }
}

static bool find_best_step(const struct value *state, uint64_t *out)
{
    const char *path = value_text(value_get(state, "best_model_checkpoint"));
    const char *dash = path ? strrchr(path, '-') : NULL;
    return dash && parse_u64(dash + 1, out) && *out <= INT64_MAX;
}

/* With one value so far, the direction is known only for a loss. */
static void note_metric(const struct search *search, json_t *record)
{
    for (const struct tally *tally = search->tallies; tally < search->tallies + search->count; tally++) {
        if (!tally->had_value || (tally->went_lower && tally->went_higher))
            continue;
        json_object_set_new(record, "metric", json_string(tally->name));
        if (tally->went_lower || tally->went_higher || text_ends(tally->name, "loss"))
            json_object_set_new(record, "mode", json_string(tally->went_lower ? "max" : "min"));
        return;
    }
}

void trainer_best_note(struct json_stream *json, const struct value *state, uint64_t log_at)
{
    struct reading *reading = json->reading;
    AUTO_JSON json_t *record = json_object();
    uint64_t saved_step;
    if (find_best_step(state, &saved_step))
        json_object_set_new(record, "step", json_integer((json_int_t)saved_step));

    /* The best evaluation may be of a step that was never saved. */
    struct search search = { 0 };
    search.has_step =
        value_count(value_get(state, "best_global_step"), &search.step) || find_best_step(state, &search.step);
    if (facts_number(NULL, value_get(state, "best_metric"), &search.best) && isfinite(search.best) &&
        (search.tallies = REGION_NEW(reading->region, struct tally, MAX_METRICS))) {
        size_t mark = region_mark(reading->region);
        struct value entry;
        cursor_open(reading, log_at, reading->source->size);
        for (size_t i = 0; json_stream_element(json, i) && json_stream_value(json, &entry); i++) {
            count_entry(&search, &entry);
            region_rewind(reading->region, mark);
        }
        note_metric(&search, record);
    }
    if (json_object_size(record) > 0)
        json_object_set(reading->report, "best_record", record);
}
