#include "clients/cli/import/numbering.h"

#include <stdlib.h>
#include <string.h>

void numbering_start(struct numbering *numbering, const struct ledger *ledger, const struct survey *survey)
{
    if (numbering->unit == UNIT_NONE)
        *numbering = (struct numbering){ ledger->tip.unit, ledger->tip.epoch_shift };
    for (size_t i = 0; i < survey->count && numbering->unit == UNIT_NONE; i++)
        if (survey->items[i].named_unit == UNIT_STEP && !survey->items[i].crash && !survey->items[i].alias)
            numbering->unit = UNIT_STEP;
}

static bool is_coarse(enum unit unit)
{
    return unit == UNIT_EPOCH || unit == UNIT_COUNTER;
}

static bool would_mix(enum unit a, enum unit b)
{
    return (a == UNIT_STEP && is_coarse(b)) || (b == UNIT_STEP && is_coarse(a));
}

static int64_t count_in(const json_t *inside, const char *key)
{
    return json_is_integer(json_object_get(inside, key)) ? member_int(inside, key) : -1;
}

/* The job may have deleted earlier saves, so the count goes on from what the run has had. -1 if it is not the newest.
 */
static int64_t count_in_order(const struct ledger *ledger, const struct candidate *candidate)
{
    int64_t next = 0;
    bool is_newest = true;
    for (const struct entry *entry = ledger->entries; entry && entry < ledger->entries + ledger->count; entry++) {
        if (text_equal(entry->source, candidate->source))
            return entry->step;
        if (entry->step >= next && entry->step < INT64_MAX)
            next = entry->step + 1;
        is_newest &= entry->unit != UNIT_COUNTER || !entry->source || strcmp(entry->source, candidate->source) < 0;
    }
    while (ledger_ever_saved(ledger, next) && next < INT64_MAX)
        next++;
    return is_newest ? next : -1;
}

static const char *units_named(enum unit unit)
{
    return unit == UNIT_EPOCH ? "epochs" : unit == UNIT_COUNTER ? "saves" : "steps";
}

const char *numbering_place(const struct numbering *numbering, struct arena *arena, const struct ledger *ledger,
                            struct candidate *candidate, const json_t *inside)
{
    int64_t epoch = count_in(inside, "epoch");
    int64_t number = candidate->number;
    bool epochs_agree = epoch >= 0 && number >= 0 && llabs(number - epoch) <= 1;
    enum unit named = candidate->named_unit == UNIT_TIME ? UNIT_COUNTER : candidate->named_unit;
    if (epochs_agree && named != UNIT_STEP)
        named = UNIT_EPOCH;
    const struct {
        enum unit unit;
        int64_t step;
    } choices[] = {
        { UNIT_STEP, named == UNIT_STEP ? number : count_in(inside, "step") },
        { named, candidate->named_unit == UNIT_TIME ? count_in_order(ledger, candidate) : number },
        { UNIT_EPOCH, named == UNIT_NONE && epoch >= 0 && epoch < INT64_MAX ? epoch + numbering->epoch_shift : -1 },
    };
    const char *reason = candidate->named_unit == UNIT_TIME
                             ? "its name gives only a time, and the run has counted later saves; use `ckpt push --step`"
                             : "no step in its name or inside; use `ckpt push --step`";
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (choices[i].step < 0)
            continue;
        if (would_mix(choices[i].unit, numbering->unit)) {
            reason = arena_printf(arena, "it counts %s, and the run counts %s; use `ckpt push --step`",
                                  units_named(choices[i].unit), units_named(numbering->unit));
            continue;
        }
        candidate->step = choices[i].step;
        candidate->unit = choices[i].unit;
        candidate->step_is_named = candidate->named_unit != UNIT_NONE;
        candidate->epoch_shift = epochs_agree && named == UNIT_EPOCH ? number - epoch : numbering->epoch_shift;
        return NULL;
    }
    return reason;
}

void numbering_note(struct numbering *numbering, const struct candidate *candidate)
{
    bool is_guess = numbering->unit == UNIT_NUMBER || numbering->unit == UNIT_COUNTER;
    if (candidate->unit != UNIT_NONE && (numbering->unit == UNIT_NONE || (is_guess && candidate->number >= 0)))
        numbering->unit = candidate->unit;
    if (candidate->unit == UNIT_EPOCH)
        numbering->epoch_shift = candidate->epoch_shift;
}
