#include "clients/cli/ui/views.h"

#include <string.h>

enum {
    MOST_METRIC_COLUMNS = 4,
    MOST_PATHS = 8,
};

/* Losses first: they are what checkpoints are chosen by. */
static struct strings metric_columns(struct arena *arena, const json_t *checkpoints)
{
    struct strings names = { 0 };
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < json_array_size(checkpoints); i++) {
            const char *name = NULL;
            json_t *value = NULL;
            json_object_foreach (json_object_get(json_array_get(checkpoints, i), "metrics"), name, value)
                if (names.count < MOST_METRIC_COLUMNS && (round || strstr(name, "loss")) &&
                    !strings_contain(&names, name))
                    strings_add(arena, &names, name);
        }
    }
    return names;
}

const char *view_doubt_codes(struct arena *arena, const json_t *checkpoint)
{
    const json_t *doubts = json_object_get(checkpoint, "doubts");
    AUTO_BUF struct buf codes = { 0 };
    for (size_t i = 0; i < json_array_size(doubts); i++) {
        const char *code = member_text(json_array_get(doubts, i), "code");
        if (!strstr(buf_text(&codes), code))
            buf_printf(&codes, "%s%s", codes.length ? ", " : "", code);
    }
    return arena_strdup(arena, buf_text(&codes));
}

enum style view_activity_style(const char *activity)
{
    if (text_equal(activity, "lost") || text_equal(activity, "stalled"))
        return STYLE_BAD;
    return text_equal(activity, "running") ? STYLE_GOOD : STYLE_PLAIN;
}

void view_doubt_fields(struct arena *arena, struct table *table, const json_t *checkpoint)
{
    const json_t *doubts = json_object_get(checkpoint, "doubts");
    for (size_t i = 0; i < json_array_size(doubts); i++)
        view_field(table, "doubt",
                   arena_printf(arena, "%s: %s", member_text(json_array_get(doubts, i), "code"),
                                member_text(json_array_get(doubts, i), "message")));
}

const char *view_paths(struct arena *arena, const json_t *paths)
{
    size_t count = json_array_size(paths);
    AUTO_BUF struct buf text = { 0 };
    for (size_t i = 0; i < min_u64(count, MOST_PATHS); i++)
        buf_printf(&text, "%s%s", i ? ", " : "", show_value(arena, json_array_get(paths, i)));
    if (count > MOST_PATHS)
        buf_printf(&text, " and %zu more", count - MOST_PATHS);
    return arena_strdup(arena, buf_text(&text));
}

void view_slim_fields(struct arena *arena, struct table *table, const json_t *checkpoint)
{
    const json_t *dropped = json_object_get(checkpoint, "dropped_files");
    bool is_slim = member_flag(checkpoint, "slim");
    if (is_slim)
        view_field(table, "slim", "it has its weights, but no optimizer");
    if (is_slim && json_member_text(checkpoint, "slimmed_from"))
        view_field(table, "slimmed from", member_text(checkpoint, "slimmed_from"));
    if (json_member_text(checkpoint, "slimmed_to"))
        view_field(table, "slimmed to", member_text(checkpoint, "slimmed_to"));
    if (json_array_size(dropped))
        view_field(table, "dropped", view_paths(arena, dropped));
}

void tell_of_slimming(struct arena *arena, const json_t *checkpoint)
{
    const json_t *dropped = json_object_get(checkpoint, "dropped_files");
    long long step = member_int(checkpoint, "step");
    const char *slim_id = json_member_text(checkpoint, "slimmed_to");
    if (member_flag(checkpoint, "slim"))
        term_line(stderr, STYLE_NOTICE, "step %lld is slim: it has its weights, but no optimizer", step);
    else if (slim_id && json_array_size(dropped))
        term_line(stderr, STYLE_NOTICE, "step %lld was slimmed to %s, and has lost %s", step, slim_id,
                  view_paths(arena, dropped));
    else if (slim_id)
        term_line(stderr, STYLE_NOTICE, "step %lld was slimmed to %s, and is whole only in the trash", step, slim_id);
}

const char *view_successor(struct arena *arena, const json_t *reply)
{
    const char *newer = json_member_text(reply, "superseded_by");
    if (!newer)
        return NULL;
    bool is_final = json_is_true(json_object_get(reply, "should_stop"));
    return arena_printf(arena, "attempt '%s' has superseded '%s', so a restart will not load what that saves now%s",
                        newer, member_text(reply, "attempt"),
                        is_final ? "" : ", unless the newer one ends without saving");
}

void warn_of_doubts(const json_t *checkpoint)
{
    const json_t *doubts = json_object_get(checkpoint, "doubts");
    for (size_t i = 0; i < json_array_size(doubts); i++) {
        const json_t *doubt = json_array_get(doubts, i);
        term_line(stderr, STYLE_NOTICE, "step %lld is in doubt (%s): %s", (long long)member_int(checkpoint, "step"),
                  member_text(doubt, "code"), member_text(doubt, "message"));
    }
}

void show_warnings(const json_t *reply)
{
    const json_t *warnings = json_object_get(reply, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        if (json_is_string(json_array_get(warnings, i)))
            term_line(stderr, STYLE_NOTICE, "%s", json_string_value(json_array_get(warnings, i)));
}

void show_doubts(const json_t *checkpoint)
{
    const json_t *found = json_object_get(json_object_get(json_object_get(checkpoint, "meta"), "found"), "warnings");
    warn_of_doubts(checkpoint);
    show_warnings(checkpoint);
    /* Nearly every Trainer's save has imports that torch.load refuses by default; `ckpt show` lists those. */
    for (size_t i = 0; i < json_array_size(found); i++) {
        const char *text = json_string_value(json_array_get(found, i));
        if (text && !strstr(text, "weights_only=True") && !strstr(text, "was not checked in full"))
            term_notice("%s", text);
    }
}

const char *view_condition(struct arena *arena, const json_t *checkpoint)
{
    static const char *const usual[][2] = { { "state", "complete" }, { "health", "ok" }, { "kind", "regular" } };
    json_t *words = arena_json(arena, json_array());
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (!text_equal(member_text(checkpoint, usual[i][0]), usual[i][1]))
            json_array_append(words, json_object_get(checkpoint, usual[i][0]));
    if (member_flag(checkpoint, "slim"))
        json_array_append_new(words, json_string("slim"));
    if (json_is_true(json_object_get(checkpoint, "visitor")))
        json_array_append_new(words, json_string("visitor"));
    if (json_is_true(json_object_get(checkpoint, "abandoned")))
        json_array_append_new(words, json_string("abandoned"));
    const char *doubts = view_doubt_codes(arena, checkpoint);
    if (*doubts)
        json_array_append_new(words, json_from_text(arena_printf(arena, "doubt: %s", doubts)));
    return json_array_size(words) ? show_value(arena, words) : "ok";
}

void view_checkpoints(struct arena *arena, const json_t *checkpoints, const json_t *marks)
{
    struct strings metrics = metric_columns(arena, checkpoints);
    struct table *table = table_new(arena, ">STEP,ID,ATTEMPT,STATE,>SIZE");
    for (size_t i = 0; i < metrics.count; i++)
        table_add_column(table, metrics.items[i], true);
    table_add_column(table, "SAVED", false);
    table_add_column(table, "REFS", false);
    for (size_t i = 0; i < json_array_size(checkpoints); i++) {
        const json_t *checkpoint = json_array_get(checkpoints, i);
        const char *condition = view_condition(arena, checkpoint);
        table_cell(table, show_member(arena, checkpoint, "step"));
        table_styled(table, STYLE_DIM, arena_printf(arena, "%.8s", show_member(arena, checkpoint, "id")));
        table_cell(table, member_text(checkpoint, "attempt"));
        table_styled(table, text_equal(condition, "ok") ? STYLE_PLAIN : STYLE_NOTICE, condition);
        table_cell(table, show_size(arena, member_int(checkpoint, "size")));
        for (size_t j = 0; j < metrics.count; j++)
            table_cell(table, show_member(arena, json_object_get(checkpoint, "metrics"), metrics.items[j]));
        table_cell(table, show_time(arena, json_member_text(checkpoint, "created_at")));
        json_t *refs = arena_json(arena, json_array());
        json_array_extend(refs, json_object_get(marks, member_text(checkpoint, "id")));
        json_array_extend(refs, json_object_get(checkpoint, "tags"));
        table_styled(table, STYLE_GOOD, json_array_size(refs) ? show_value(arena, refs) : "");
    }
    table_print(table);
}

void view_files(struct arena *arena, const json_t *files)
{
    view_members(arena, files, "PATH,>SIZE,SHA256", "path,size,sha256");
}

void view_members(struct arena *arena, const json_t *items, const char *headings, const char *keys)
{
    struct table *table = table_new(arena, headings);
    struct strings names = strings_split(arena, keys, ',');
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        for (size_t j = 0; j < names.count; j++) {
            const char *name = names.items[j];
            if (text_ends(name, "size"))
                table_cell(table, show_size(arena, member_int(item, name)));
            else if (text_ends(name, "_at") || text_equal(name, "at"))
                table_cell(table, show_time(arena, json_member_text(item, name)));
            else
                table_cell(table, show_member(arena, item, name));
        }
    }
    table_print(table);
}

bool view_wanted(const struct cli *cli, const json_t *items, const char *none)
{
    if (cli_print_json(cli, items))
        return false;
    if (!json_array_size(items))
        term_notice("%s", none);
    return json_array_size(items) > 0;
}

void view_field(struct table *table, const char *name, const char *value)
{
    table_styled(table, STYLE_BOLD, name);
    table_cell(table, value);
}

enum rc view_fetch_list(const struct cli *cli, const char *path, json_t **out, struct err *err)
{
    int64_t limit = 0;
    if (cli_number(cli, "limit", 1, INT32_MAX, &limit, err))
        return err->code;
    return api_list(&cli->api, cli->arena, path, (size_t)limit, out, err);
}
