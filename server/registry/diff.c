#include "server/registry/diff.h"

#include <string.h>

#include "common/failpoint.h"
#include "common/json_scan.h"
#include "server/export/differences.h"
#include "server/export/inputs.h"
#include "server/registry/checkpoints.h"
#include "server/registry/diff_turns.h"
#include "server/registry/projects.h"
#include "server/registry/reads.h"
#include "server/registry/runs.h"
#include "server/registry/slim_record.h"

enum rc diff_resolve(struct call *call, const struct locator *ours, const char *against, struct diff_sides *out,
                     struct err *err)
{
    struct locator theirs;
    const struct permit *permit = NULL;
    if (locator_parse(call->sql.arena, against, "against", &theirs, err) ||
        project_permit(call, theirs.name.project, SCOPE_READ, &permit, err) ||
        ref_resolve(call, ours->name, &ours->ref, &out->ours, err))
        return err->code;
    return locator_resolve(call, against, "against", &out->theirs, err);
}

const char *diff_against_id(struct arena *arena, const char *against, const char *id)
{
    return arena_printf(arena, "%.*s@%s", (int)strcspn(against, "@"), against, id);
}

/* An old id stands for all the files that it had. */
static enum rc load_files(struct call *call, const struct checkpoint *checkpoint, struct files *out, struct err *err)
{
    struct slim_record record;
    if (!checkpoint->remnant)
        return checkpoint_files(call, checkpoint, false, out, err);
    if (slim_record_load(call, checkpoint, &record, err))
        return err->code;
    *out = record.whole;
    return RC_OK;
}

static enum rc load_config_text(struct call *call, const struct run *run, const char **out, struct err *err)
{
    struct run_summary *summary = NULL;
    size_t count = 0;
    if (runs_summarise(call, &run->id, 1, &summary, &count, err))
        return err->code;
    if (!count)
        return checkpoint_refuse_removed(err);
    const char *text = json_written_text(summary->run.settings.config);
    *out = text ? text : "{}";
    return RC_OK;
}

/* Its tree, and the text of its values in the reply. */
static uint64_t config_cost(const char *text)
{
    return json_parse_cost(text, strlen(text)) + 2 * strlen(text);
}

/* Leaves both alone if they are written alike. */
static enum rc load_configs(struct call *call, const struct diff_sides *sides, const struct memory_grant *grant,
                            const json_t **out_ours, const json_t **out_theirs, struct err *err)
{
    const char *ours = "";
    const char *theirs = "";
    if (sides->ours.run.id != sides->theirs.run.id && (load_config_text(call, &sides->ours.run, &ours, err) ||
                                                       load_config_text(call, &sides->theirs.run, &theirs, err)))
        return err->code;
    if (text_equal(ours, theirs))
        return RC_OK;
    if (memory_grant_claim(grant, config_cost(ours) + config_cost(theirs), err))
        return err_prefix(err, "comparing the two runs' configs");
    *out_ours = json_parse_stored(call->sql.arena, ours);
    *out_theirs = json_parse_stored(call->sql.arena, theirs);
    return RC_OK;
}

static json_t *side_to_json(const struct checkpoint *checkpoint)
{
    return json_pack("{s:s, s:s, s:s, s:I}", "project", checkpoint->project, "run", checkpoint->run, "id",
                     checkpoint->id, "step", (json_int_t)checkpoint->step);
}

enum rc diff_summarise(struct call *call, const struct diff_sides *sides, const struct memory_grant *grant,
                       json_t **out, struct err *err)
{
    const struct checkpoint *ours = &sides->ours.checkpoint;
    const struct checkpoint *theirs = &sides->theirs.checkpoint;
    struct files our_files = { 0 };
    struct files their_files = { 0 };
    const json_t *our_config = NULL;
    const json_t *their_config = NULL;
    if (load_files(call, ours, &our_files, err) || load_files(call, theirs, &their_files, err) ||
        load_configs(call, sides, grant, &our_config, &their_config, err))
        return err->code;

    bool cut = false;
    json_t *config = differences_of_configs(our_config, their_config, &cut);
    json_t *found_config =
        differences_of_configs(json_object_get(ours->found, "config"), json_object_get(theirs->found, "config"), &cut);
    *out = json_pack("{s:o, s:o, s:o, s:o, s:o, s:b, s:o}", "checkpoint", side_to_json(ours), "against",
                     side_to_json(theirs), "files", differences_of_files(&our_files, &their_files), "config", config,
                     "found_config", found_config, "config_truncated", cut, "metrics",
                     differences_of_metrics(&ours->metrics, &theirs->metrics));
    return RC_OK;
}

/* Callers without a token cannot be told apart, so each project's count as one. */
static const char *whose_turn(const struct call *call, const struct checkpoint *checkpoint)
{
    if (call->caller->token_id)
        return arena_printf(call->sql.arena, "token %s", call->caller->token_id);
    return arena_printf(call->sql.arena, "project %s", checkpoint->project);
}

/* Says which side a refusal is about, and spells its options, such as `key=G`, as those for that side alone. */
static enum rc blame_against(struct arena *arena, struct err *err)
{
    const json_t *options = json_object_get(err->detail, "options");
    const char *parameter = NULL;
    struct strings values = { 0 };
    for (size_t i = 0; i < json_array_size(options); i++) {
        const char *option = json_string_value(json_array_get(options, i));
        size_t length = strcspn(option, "=");
        parameter = arena_printf(arena, "against_%.*s", (int)length, option);
        strings_add(arena, &values, arena_strdup(arena, option + length + 1));
    }
    if (parameter)
        inputs_offer(err, parameter, &values);
    return err_prefix(err, "against");
}

enum rc diff_tensors(struct call *call, const struct diff_sides *sides, struct diff_choices choices,
                     const struct tensor_diff_page *page, json_t *items, bool *out_more, struct err *err)
{
    AUTO_ARENA struct arena *holder = arena_new();
    struct weights ours;
    struct weights theirs;
    choices.ours.listed = choices.theirs.listed = true;
    checkpoint_pin(call, &sides->ours.checkpoint);
    checkpoint_pin(call, &sides->theirs.checkpoint);
    if (diff_turn_take(call->registry->diff_turns, whose_turn(call, &sides->ours.checkpoint), holder, err) ||
        tensor_diff_check_wanted(page, err) ||
        checkpoint_weights(call, &sides->ours.checkpoint, &choices.ours, &ours, err))
        return err->code;
    source_in_arena(holder, ours.source);
    if (checkpoint_weights(call, &sides->theirs.checkpoint, &choices.theirs, &theirs, err))
        return blame_against(holder, err);
    source_in_arena(holder, theirs.source);
    if (failpoint("diff.before_read", err))
        return err->code;
    return export_tensor_diff(&ours, &theirs, page, items, out_more, err);
}
