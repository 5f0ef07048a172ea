#include "server/layouts/job_best.h"

#include <string.h>

#include "common/names.h"
#include "common/text.h"
#include "server/formats/words.h"
#include "server/layouts/name_fields.h"

static bool same_number(const json_t *a, const json_t *b)
{
    return json_is_number(a) && json_is_number(b) && json_number_value(a) == json_number_value(b);
}

/* Lightning changes `current_score` only when it keeps a new save, so last.ckpt may carry an earlier one's. The score
 * is this file's if the callback lists it under a name with this step, or with this epoch, or under this very name. */
static bool is_own_score(struct arena *arena, const json_t *callback, const char *path, const json_t *report)
{
    const char *own_name = path_base(path);
    const json_t *names = json_object_get(callback, "names");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        const json_t *fields = name_fields(arena, name);
        const char *counter = json_object_get(fields, "step") ? "step" : "epoch";
        bool is_copy = words_occur("last", own_name, strlen(own_name));
        /* An epoch may have several saves. */
        if (text_equal(name, own_name) ||
            (same_number(json_object_get(fields, counter), json_object_get(report, counter)) &&
             (!is_copy || text_equal(counter, "step"))))
            return true;
    }
    return json_array_size(names) == 0 && !words_occur("last", own_name, strlen(own_name));
}

static void keep_first(struct arena *arena, json_t **place, json_t *value)
{
    if (!*place && value)
        *place = arena_json(arena, json_incref(value));
}

json_t *job_best_add(struct arena *arena, struct job_best *best, const char *path, const json_t *report)
{
    AUTO_ARENA struct arena *scratch = arena_new();
    json_t *scores = arena_json(arena, json_object());
    if (strchr(path_base(path), '='))
        json_object_update(scores, name_scores(scratch, path));
    keep_first(arena, &best->rule, json_object_get(report, "best"));
    if (text_equal(path_base(path), "trainer_state.json"))
        keep_first(arena, &best->record, json_object_get(report, "best_record"));

    const json_t *callbacks = json_object_get(report, "callbacks");
    for (size_t i = 0; i < json_array_size(callbacks); i++) {
        const json_t *callback = json_array_get(callbacks, i);
        json_t *score = json_object_get(callback, "score");
        if (score && is_own_score(scratch, callback, path, report))
            json_object_set(scores, json_member_text(callback, "metric"), score);
        const char *best_name = json_member_text(callback, "best_name");
        const json_t *step = best_name && i == 0 ? json_object_get(name_fields(scratch, best_name), "step") : NULL;
        if (json_number_value(step) > 0 && json_number_value(step) < 1e15)
            keep_first(arena, &best->step, arena_json(scratch, json_integer((json_int_t)json_number_value(step))));
    }
    return scores;
}

json_t *job_best_finish(const struct job_best *best)
{
    AUTO_JSON json_t *result = json_object();
    json_object_update(result, best->record);
    json_object_update(result, best->rule);
    if (best->step)
        json_object_set(result, "step", best->step);
    return json_object_size(result) ? TAKE(result) : NULL;
}
