#include "server/registry/judging.h"

#include <inttypes.h>

#include "server/db/attempts.h"
#include "server/db/doubts.h"
#include "server/model/standing.h"
#include "server/registry/checkpoints.h"

enum rc judge_files(struct arena *arena, const struct files *files, struct layout_set *out, struct err *err)
{
    struct layout_file *inputs = ARENA_NEW(arena, struct layout_file, files->count);
    for (size_t i = 0; i < files->count; i++) {
        const struct file *file = &files->items[i];
        inputs[i] = (struct layout_file){ .path = file->path, .size = file->size, .report = file->report };
    }
    return layouts_judge_set(arena, inputs, files->count, out, err);
}

/* Judges a stored checkpoint's files by today's rules, which may be stricter than those that let it in. */
static enum rc judge_stored(struct call *call, int64_t pk, struct layout_set *out, bool *out_refused, struct err *err)
{
    struct files files;
    AUTO_ERR struct err refusal = { 0 };
    if (checkpoint_files(call, &(struct checkpoint){ .pk = pk }, true, &files, err))
        return err->code;
    *out_refused = judge_files(call->sql.arena, &files, out, &refusal) != RC_OK;
    return RC_OK;
}

static enum rc ensure_shape(struct call *call, struct judged *judged, struct err *err)
{
    struct layout_set set;
    bool refused;
    if (!judged->pk || judged->shape)
        return RC_OK;
    if (judge_stored(call, judged->pk, &set, &refused, err))
        return err->code;
    judged->shape = set.shape;
    return RC_OK;
}

/* What is doubted about a checkpoint, and how gravely. */
struct doubting {
    json_t *doubts;
    bool smaller;
};

static enum doubt_level level_of(struct doubting doubting)
{
    if (doubting.smaller || doubts_have(doubting.doubts, "no_weights"))
        return DOUBT_LOST_SOMETHING;
    if (doubts_have(doubting.doubts, "diverged"))
        return DOUBT_WENT_WRONG;
    return json_array_size(doubting.doubts) ? DOUBT_TOO_LITTLE_KNOWN : DOUBT_NONE;
}

/* Where every save has some doubt, such as a file past the budget, one with a further doubt must not take their place.
 */
static bool has_new_doubt(const json_t *doubts, const struct judged *before)
{
    for (size_t i = 0; i < json_array_size(doubts) && before->pk; i++) {
        const char *code = json_member_text(json_array_get(doubts, i), "code");
        if (doubts_count(doubts, code) > doubts_count(before->doubts, code))
            return true;
    }
    return false;
}

static const char *step_has(struct arena *arena, int64_t step)
{
    return arena_printf(arena, "step %" PRId64 " has", step);
}

/* A flaw that a checkpoint free of `shrunk` has too is the job's habit. */
static struct doubting compare(struct arena *arena, const json_t *doubts, const json_t *shape,
                               const struct judged *before)
{
    struct doubting result = { arena_json(arena, doubts ? json_deep_copy(doubts) : json_array()), false };
    if (!doubts_have(doubts, "no_weights") && layouts_lost_weights(shape, before->shape))
        doubts_add(result.doubts, "no_weights", "it has no tensors, though step %" PRId64 " has weights", before->step);
    const char *smaller = layouts_is_smaller(arena, shape, before->shape, step_has(arena, before->step));
    const char *flaw = layouts_looks_unfinished(shape, doubts_have(before->doubts, "shrunk") ? NULL : before->shape);
    if (!doubts_have(doubts, "shrunk") && (smaller || flaw))
        doubts_add(result.doubts, "shrunk", "%s", smaller ? smaller : flaw);
    result.smaller = smaller != NULL;
    return result;
}

static bool has_shape_of(struct arena *arena, const json_t *shape, const json_t *proven)
{
    return !layouts_is_smaller(arena, shape, proven, "") && !layouts_looks_unfinished(shape, proven);
}

static json_t *without_shrunk(struct arena *arena, const json_t *doubts)
{
    json_t *rest = arena_json(arena, json_array());
    for (size_t i = 0; i < json_array_size(doubts); i++)
        if (!text_equal(json_member_text(json_array_get(doubts, i), "code"), "shrunk"))
            json_array_append(rest, json_array_get(doubts, i));
    return rest;
}

/* The shape loads, so no checkpoint that has it is shrunk any longer. */
static enum rc clear_shrunk(struct call *call, int64_t run_id, const json_t *proven, struct err *err)
{
    struct arena *arena = call->sql.arena;
    struct judged_list doubted;
    if (db_judged_in_doubt(&call->sql, run_id, &doubted, err))
        return err->code;
    for (const struct judged *other = doubted.items; other < doubted.items + doubted.count; other++) {
        struct doubting rest = { without_shrunk(arena, other->doubts), false };
        if (doubts_have(other->doubts, "shrunk") && has_shape_of(arena, other->shape, proven) &&
            db_checkpoint_set_doubts(&call->sql, other->pk, rest.doubts, level_of(rest), err))
            return err->code;
    }
    return RC_OK;
}

/* An attempt that resumed from a shrunk checkpoint, and has trained on to a good save of that shape, has shown that the
 * shape loads. A crash save shows nothing: the job may have died of loading it. */
static enum rc take_proof(struct call *call, const struct checkpoint *draft, const struct run_settings *settings,
                          bool had_weights, struct doubting *doubting, struct err *err)
{
    struct arena *arena = call->sql.arena;
    struct attempt attempt;
    struct judged resumed = { 0 };
    struct checkpoint scored;
    struct doubting rest = { without_shrunk(arena, doubting->doubts), false };
    if (!doubts_have(doubting->doubts, "shrunk") || draft->crash || level_of(rest) >= DOUBT_WENT_WRONG ||
        !checkpoint_standing(draft, settings).healthy)
        return RC_OK;
    if (db_attempt_find(&call->sql, draft->run_id, draft->attempt, &attempt, err) ||
        (attempt.resume_id && db_judged_by_id(&call->sql, draft->run_id, attempt.resume_id, &resumed, err)))
        return err->code;
    if (!doubts_have(resumed.doubts, "shrunk") || resumed.attempt_id == draft->attempt_id ||
        !has_shape_of(arena, draft->shape, resumed.shape) || layouts_lacks_part(arena, resumed.shape, draft->shape, ""))
        return RC_OK;
    /* A job that found no weights to load may well have started afresh. */
    if (doubts_have(resumed.doubts, "no_weights") || (had_weights && !layouts_has_weights(resumed.shape)))
        return RC_OK;
    if (checkpoint_load(call, draft->pk, &scored, err))
        return err->code;
    if (checkpoint_bad_loss(&scored))
        return RC_OK;
    *doubting = rest;
    return clear_shrunk(call, draft->run_id, resumed.shape, err);
}

/* The saves that overtook this one had nothing to be compared with until now. */
static enum rc judge_overtakers(struct call *call, const struct checkpoint *draft, struct err *err)
{
    const struct judged own = { .step = draft->step, .doubts = draft->doubts, .shape = draft->shape };
    struct judged_list later;
    if (db_judged_after(&call->sql, draft->attempt_id, draft->step, &later, err))
        return err->code;
    for (const struct judged *other = later.items; other < later.items + later.count; other++) {
        struct doubting doubting =
            other->shape ? compare(call->sql.arena, other->doubts, other->shape, &own) : (struct doubting){ 0 };
        if (doubting.smaller &&
            db_checkpoint_set_doubts(&call->sql, other->pk, doubting.doubts, level_of(doubting), err))
            return err->code;
    }
    return RC_OK;
}

static enum rc compare_with_run(struct call *call, struct checkpoint *draft, const struct run_settings *settings,
                                struct err *err)
{
    struct judged before;
    if (db_least_doubted(&call->sql, draft->run_id, draft->attempt_id, draft->step, &before, err))
        return err->code;
    bool is_earliest = !before.pk;
    if ((is_earliest && db_least_doubted(&call->sql, draft->run_id, INT64_MAX, INT64_MAX, &before, err)) ||
        ensure_shape(call, &before, err))
        return err->code;

    struct doubting doubting = compare(call->sql.arena, draft->doubts, draft->shape, &before);
    if (take_proof(call, draft, settings, layouts_has_weights(before.shape), &doubting, err))
        return err->code;
    draft->doubts = json_array_size(doubting.doubts) ? doubting.doubts : NULL;
    draft->doubt_level =
        max_u64(level_of(doubting), has_new_doubt(doubting.doubts, &before) ? DOUBT_WENT_WRONG : DOUBT_NONE);
    bool sets_norm = !draft->crash && !draft->visitor && !draft->abandoned && draft->doubt_level < DOUBT_WENT_WRONG &&
                     checkpoint_standing(draft, settings).healthy;
    return is_earliest && before.pk && sets_norm ? judge_overtakers(call, draft, err) : RC_OK;
}

/* A file can be added to a checkpoint that today's rules would refuse, and it is then doubted instead. */
static enum rc forgive_old_fault(struct call *call, const struct checkpoint *base, json_t *doubts, struct err *err)
{
    AUTO_ERR struct err failure = { 0 };
    struct layout_set set;
    bool refused = false;
    if (judge_stored(call, base->pk, &set, &refused, &failure))
        return err_copy(err, &failure);
    if (!refused)
        return err->code;
    doubts_add(doubts, "unrecognised", "%s", err->message);
    err_clear(err);
    return RC_OK;
}

/* Late files, such as an export, must not make the next save look small. Those that mend a shrunk one count. */
static enum rc keep_first_size(struct call *call, const struct checkpoint *base, json_t *shape, struct err *err)
{
    struct judged judged;
    if (db_judged_by_id(&call->sql, base->run_id, base->id, &judged, err))
        return err->code;
    if (base->slim && judged.shape) /* later saves are compared with what it was when whole */
        json_object_update(shape, judged.shape);
    else if (!doubts_have(judged.doubts, "shrunk"))
        layouts_keep_size(shape, judged.shape, base->size);
    return RC_OK;
}

/* A version's files cannot show what was doubted only by comparison with the source's run. */
static void carry_doubts(const json_t *earlier, json_t *doubts)
{
    for (size_t i = 0; i < json_array_size(earlier); i++) {
        const char *code = json_member_text(json_array_get(earlier, i), "code");
        if (!doubts_have(doubts, code))
            doubts_add(doubts, code, "the checkpoint that it was made from had this doubt");
    }
}

static json_t *with_progress(struct arena *arena, json_t *found, const json_t *progress)
{
    static const char *const members[] = { "step", "epoch", "metrics" };
    found = found ? found : arena_json(arena, json_object());
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        json_object_del(found, members[i]);
        if (json_object_get(progress, members[i]))
            json_object_set(found, members[i], json_object_get(progress, members[i]));
    }
    return json_object_size(found) ? found : NULL;
}

enum rc judge_draft(struct call *call, const struct run *run, struct checkpoint *draft, const struct files *files,
                    const struct circumstances *known, struct err *err)
{
    const struct checkpoint *base = known->base;
    struct layout_set set;
    if (judge_files(call->sql.arena, files, &set, err) && !known->unfinished &&
        (!base || forgive_old_fault(call, base, set.doubts, err)))
        return err->code;
    err_clear(err);
    if (known->unfinished)
        doubts_add(set.doubts, "shrunk", "%s", known->unfinished);
    if (run->versioned)
        carry_doubts(draft->doubts, set.doubts);
    draft->nan = set.nan;
    draft->found = known->progress ? with_progress(call->sql.arena, set.found, known->progress) : set.found;
    draft->doubts = set.doubts;
    draft->shape = set.shape;
    if (draft->world_size)
        layouts_note_world_size(draft->shape, draft->world_size);
    /* An extra, a slim one or a version is meant to be unlike the others, so only its own files can be doubted. */
    bool stands_alone = draft->extra || draft->slim || run->versioned;
    if (stands_alone) {
        draft->doubt_level = level_of((struct doubting){ set.doubts, false });
        draft->doubts = json_array_size(set.doubts) ? set.doubts : NULL;
    }
    if ((!stands_alone && compare_with_run(call, draft, &run->settings, err)) ||
        (base && keep_first_size(call, base, draft->shape, err)))
        return err->code;
    return db_draft_set_judged(&call->sql, draft, err);
}
