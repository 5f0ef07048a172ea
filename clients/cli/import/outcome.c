#include "clients/cli/import/outcome.h"

#include "clients/cli/ui/views.h"

static json_t *list_or_empty(json_t *list)
{
    return json_is_array(list) ? json_incref(list) : json_array();
}

json_t *outcome_describe(const struct pass *pass, const struct outcome *outcome)
{
    static const char *const results[] = {
        [VERDICT_SAVE] = "saved",      [VERDICT_REPLACE] = "replaced",  [VERDICT_REWIND] = "saved",
        [VERDICT_PRESENT] = "present", [VERDICT_COPY] = "copy",         [VERDICT_GONE] = "gone",
        [VERDICT_DIFFERS] = "differs", [VERDICT_TORN] = "torn",         [VERDICT_BUSY] = "busy",
        [VERDICT_NO_STEP] = "no_step", [VERDICT_UNREADABLE] = "failed",
    };
    const struct candidate *candidate = outcome->candidate;
    const struct decision *decision = &outcome->decision;
    const char *result = results[decision->verdict];
    if (pass->importer->dry_run && decision->verdict <= VERDICT_REWIND)
        result = decision->verdict == VERDICT_REPLACE ? "would_replace" : "would_save";
    const char *note =
        decision->verdict == VERDICT_REWIND ? "the job went back, so a new attempt starts here" : decision->note;
    /* A save that was skipped unread shows the number in its name. */
    bool by_name = candidate->step < 0 && decision->verdict != VERDICT_NO_STEP;
    int64_t step = by_name ? candidate->number : candidate->step;
    return arena_json(
        pass->arena,
        json_pack("{s:o,s:o,s:s,s:I,s:I,s:s,s:o,s:s,s:s?,s:o,s:o}", "name", json_from_text(candidate->name), "step",
                  step < 0 ? json_null() : json_integer(step), "kind", candidate->crash ? "crash" : "regular", "files",
                  (json_int_t)candidate->files.count, "size", (json_int_t)local_total_bytes(&candidate->files),
                  "result", result, "note", json_from_text(note), "run", pass->importer->target.name, "counts",
                  unit_name(by_name ? candidate->named_unit : candidate->unit), "doubts",
                  list_or_empty(decision->doubts), "warnings", list_or_empty(decision->warnings)));
}

const char *outcome_remark(struct arena *arena, const json_t *row)
{
    const char *note = member_text(row, "note");
    const char *doubts = view_doubt_codes(arena, row);
    return *doubts ? arena_printf(arena, "%s%sdoubt: %s", note, *note ? "; " : "", doubts) : note;
}

static bool may_be_of_another_attempt(const struct outcome *outcome)
{
    return outcome->decision.verdict == VERDICT_DIFFERS || outcome->decision.written_again;
}

/* Steps decide where both have one, then the numbers in names of one kind, and then the time of writing. But a job that
 * has started again writes its newest save at a low step. */
static bool is_newer(const struct outcome *left, const struct candidate *b)
{
    const struct candidate *a = left->candidate;
    if (may_be_of_another_attempt(left) && a->first_written_ns > b->last_written_ns)
        return true;
    if (a->step >= 0 && b->step >= 0)
        return a->step > b->step;
    if (a->named_unit == b->named_unit && a->named_unit != UNIT_NONE)
        return a->named_unit == UNIT_TIME ? a > b : a->number > b->number;
    return a->last_written_ns >= b->last_written_ns;
}

static bool is_in_run(const struct outcome *outcome)
{
    return outcome->decision.verdict < VERDICT_GONE;
}

void outcomes_check_newest(const struct intake *intake, const struct pass *pass, const struct outcome *outcomes,
                           size_t count)
{
    const struct candidate *top = NULL;
    const struct outcome *newest[2] = { NULL, NULL }; /* of those without a number in their name, and with one */
    for (const struct outcome *outcome = outcomes; outcome < outcomes + count; outcome++)
        if (is_in_run(outcome) && (!top || outcome->candidate->step > top->step))
            top = outcome->candidate;
    for (const struct outcome *outcome = outcomes; outcome < outcomes + count; outcome++) {
        /* What was pruned may lie on the disk still, when the newer saves that the run has do not. */
        const struct entry *tip = &pass->importer->ledger.tip;
        bool is_outrun =
            may_be_of_another_attempt(outcome)
                ? outcome->candidate->step < tip->step && outcome->candidate->last_written_ns < tip->written_ns
                : outcome->decision.verdict == VERDICT_GONE && outcome->candidate->step < tip->step;
        const struct outcome **rival = &newest[outcome->candidate->named_unit != UNIT_NONE];
        if (!is_in_run(outcome) && !is_outrun && (!top || is_newer(outcome, top)) &&
            (!*rival || is_newer(outcome, (*rival)->candidate)))
            *rival = outcome;
    }
    for (size_t i = 0; i < COUNT_OF(newest); i++) {
        const char *name = newest[i] ? newest[i]->candidate->name : NULL;
        if (name)
            intake_say_last(intake, text_equal(name, ".") ? "the model in the folder itself" : name,
                            newest[i]->decision.note);
    }
    const json_t *unfinished = json_object_get(pass->survey.surveyed, "left_out");
    if (json_is_object(unfinished))
        intake_say_last(intake, member_text(unfinished, "name"), member_text(unfinished, "why"));
}
