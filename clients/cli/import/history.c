#include "clients/cli/import/history.h"

#include "common/names.h"

enum {
    ROWS_PER_REQUEST = 5000
};

static json_t *read_member_file(struct arena *arena, const struct candidate *candidate, const char *path)
{
    const struct local_file *file = local_find(&candidate->files, path);
    return file ? survey_read_json(arena, file->place) : NULL;
}

/* Takes the numbers of one logged object. */
static void add_row(struct history *history, json_t *logged, int64_t step, bool own_step)
{
    AUTO_JSON json_t *row = json_object();
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (logged, name, value) {
        AUTO_ERR struct err refusal = { 0 };
        double number = 0;
        if (!text_equal(name, "step") && !text_equal(name, "time") && json_to_double(value, &number) &&
            name_check_metric(name, &refusal) == RC_OK)
            json_object_set(row, name, value);
    }
    if (!json_object_size(row))
        return;
    if (own_step)
        json_object_update(history->metrics, row);
    json_object_set_new(row, "step", json_integer(step));
    json_array_append(history->rows, row);
}

enum rc history_read(struct uploader *uploader, struct arena *arena, struct candidate *candidate, int64_t after_step,
                     struct history *out, struct err *err)
{
    *out = (struct history){ arena_json(arena, json_array()), arena_json(arena, json_object()) };
    const json_t *log = json_object_get(read_member_file(arena, candidate, "trainer_state.json"), "log_history");
    size_t index = 0;
    json_t *logged = NULL;
    json_array_foreach (log, index, logged) {
        int64_t step = json_is_integer(json_object_get(logged, "step")) ? member_int(logged, "step") : -1;
        if (step >= 0 && (step >= after_step || step == candidate->step))
            add_row(out, logged, step, step == candidate->step);
    }
    if (candidate->files.count != 1)
        return RC_OK;
    json_t *found = NULL;
    if (upload_look_inside(uploader, arena, candidate->files.items, true, &found, err))
        return err->code;
    add_row(out, json_object_get(found, "metrics"), candidate->step, true);
    return RC_OK;
}

enum rc history_send(const struct uploader *uploader, struct arena *arena, const struct history *history,
                     const char *attempt, struct err *err)
{
    const char *path = api_query(arena, arena_printf(arena, "%s/metrics", uploader->target->path), "attempt", attempt);
    size_t count = json_array_size(history->rows);
    for (size_t first = 0; first < count; first += ROWS_PER_REQUEST) {
        AUTO_JSON json_t *rows = json_array();
        for (size_t i = first; i < min_u64(first + ROWS_PER_REQUEST, count); i++)
            json_array_append(rows, json_array_get(history->rows, i));
        if (api_call(uploader->api, arena, "POST", path, rows, NULL, err))
            return err->code;
    }
    return RC_OK;
}

json_t *history_config(struct arena *arena, const struct candidate *candidate, const json_t *checkpoint)
{
    static const char *const config_files[] = { "params.json", "config.json" };
    json_t *config = json_object_get(json_object_get(json_object_get(checkpoint, "meta"), "found"), "config");
    for (size_t i = 0; !json_object_size(config) && i < COUNT_OF(config_files); i++)
        config = read_member_file(arena, candidate, config_files[i]);
    return json_object_size(config) ? config : NULL;
}
