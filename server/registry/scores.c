#include "server/registry/scores.h"

#include "common/names.h"
#include "server/db/checkpoint_writes.h"
#include "server/registry/alerts.h"
#include "server/registry/checkpoints.h"
#include "server/registry/curves.h"
#include "server/registry/news.h"
#include "server/registry/prune.h"
#include "server/registry/runs.h"

enum {
    SCORES_MAX = 10000
};

/* Recurses no deeper than the JSON parser allows. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static enum rc flatten(struct arena *arena, const char *prefix, const json_t *object, bool lenient, json_t *flat,
                       struct err *err)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)object, key, value) {
        const char *name = prefix ? arena_printf(arena, "%s/%s", prefix, key) : key;
        double number = 0;
        bool numeric = json_to_double(value, &number) ||
                       (json_is_string(value) && parse_double(json_string_value(value), &number));
        if (json_is_null(value) || (lenient && !numeric && !json_is_object(value)))
            continue;
        if (name_check_metric(name, err))
            return err->code;
        if (json_is_object(value)) {
            if (flatten(arena, name, value, lenient, flat, err))
                return err->code;
        } else if (!numeric) {
            err_set(err, RC_BAD_REQUEST, "metric '%s' is not a number", name);
            return err_hint(err, "metrics are numbers, NaN or Infinity; put anything else under meta");
        } else if (json_object_size(flat) >= SCORES_MAX) {
            err_set(err, RC_TOO_LARGE, "one request takes at most %d metrics for a checkpoint", SCORES_MAX);
            return err_hint(err, "append the full results as a file, and send the few that you rank by");
        } else {
            json_object_set_new(flat, name, json_from_double(number));
        }
    }
    return RC_OK;
}

enum rc scores_from_json(struct arena *arena, const json_t *object, bool lenient, struct metrics *out, struct err *err)
{
    json_t *flat = arena_json(arena, json_object());
    if (flatten(arena, NULL, object, lenient, flat, err))
        return err->code;
    *out = (struct metrics){
        .names = ARENA_NEW(arena, const char *, json_object_size(flat)),
        .values = ARENA_NEW(arena, double, json_object_size(flat)),
    };
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (flat, name, value) {
        out->names[out->count] = name;
        json_to_double(value, &out->values[out->count++]);
    }
    return RC_OK;
}

enum rc scores_store(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                     const struct metrics *scores, struct err *err)
{
    if (!scores->count)
        return RC_OK;
    if (db_checkpoint_set_metrics(&call->sql, checkpoint, scores, ORIGIN_SCORE, err) ||
        db_checkpoint_end_leases(&call->sql, checkpoint->pk, scores, err))
        return err->code;
    struct checkpoint scored;
    const struct stretch place = { .attempt_id = checkpoint->attempt_id,
                                   .from = checkpoint->step,
                                   .to = checkpoint->step };
    if (curves_scores_changed(call, run, checkpoint, err) || news_scored(call, run, checkpoint, scores, err) ||
        checkpoint_load(call, checkpoint->pk, &scored, err) ||
        (checkpoint_bad_loss(&scored) && !checkpoint_bad_loss(checkpoint) && alert_doubts(call, run, &scored, err)))
        return err->code;
    return news_best(call, run, place, err);
}

struct posting {
    const struct ref *ref;
    const struct metrics *scores;
    struct checkpoint *out;
};

static enum rc post_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    const struct posting *posting = context;
    struct checkpoint named;
    struct checkpoint heir;
    /* A worker that claimed an id scores that id, though a late file may have given the same weights a new one. */
    if (ref_resolve_fixed(call, run, posting->ref, &named, err) || ref_follow_appends(call, &named, &heir, err) ||
        (heir.pk != named.pk && db_checkpoint_set_metrics(&call->sql, &named, posting->scores, ORIGIN_SCORE, err)) ||
        scores_store(call, run, &heir, posting->scores, err) || prune_after_write(call, run, false, err))
        return err->code;
    return checkpoint_load(call, heir.pk, posting->out, err);
}

enum rc scores_post(struct call *call, struct run_name name, const struct ref *ref, const struct metrics *scores,
                    struct checkpoint *out, struct err *err)
{
    if (!scores->count) {
        err_set(err, RC_BAD_REQUEST, "the body holds no score");
        return err_hint(err, "send names and numbers, such as {\"mmlu\": 0.41}");
    }
    return run_write(call, name, SCOPE_EVAL, RUN_EXISTING, post_work, &(struct posting){ ref, scores, out }, err);
}
