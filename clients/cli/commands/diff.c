/* What changed from one checkpoint to another. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/target.h"
#include "clients/cli/ui/views.h"

enum {
    MOST_VALUE_BYTES = 60,
    MOST_OPTIONS_SHOWN = 8,
};

static enum rc resolve(struct cli *cli, size_t operand, struct target *target, const char **out_id, struct err *err)
{
    json_t *checkpoint = NULL;
    if (target_parse(cli, cli_operand(cli, operand), TARGET_RUN | TARGET_REF, target, err) ||
        target_resolve(cli, target, &checkpoint, err))
        return err->code;
    *out_id = member_text(checkpoint, "id");
    return RC_OK;
}

static const char *add_choices(const struct cli *cli, const char *route)
{
    static const char *const options[][2] = {
        { "file", "file" },
        { "key", "key" },
        { "drop", "drop" },
        { "against-file", "against_file" },
        { "against-key", "against_key" },
    };
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        struct strings values = cli_values(cli, options[i][0]);
        for (size_t j = 0; j < values.count; j++)
            route = api_query(cli->arena, route, options[i][1], values.items[j]);
    }
    return route;
}

/* From the server's "against_key=G" to "--against-key G". */
static const char *spell_option(struct arena *arena, const char *option)
{
    const char *equals = option ? strchr(option, '=') : NULL;
    if (!equals)
        return "?";
    char *name = arena_strndup(arena, option, (size_t)(equals - option));
    for (char *gap = name; (gap = strchr(gap, '_'));)
        *gap = '-';
    return arena_printf(arena, "--%s %s", name, shell_quote(arena, equals + 1));
}

/* The server's hints speak of routes. */
static enum rc hint_in_commands(struct arena *arena, struct err *err)
{
    const json_t *options = json_object_get(err->detail, "options");
    struct strings spelt = { 0 };
    for (size_t i = 0; i < json_array_size(options) && i < MOST_OPTIONS_SHOWN; i++)
        strings_add(arena, &spelt, spell_option(arena, json_string_value(json_array_get(options, i))));
    if (spelt.count)
        return err_hint(err, "choose with %s", strings_join(arena, &spelt, " or "));
    if (err->code == RC_NO_WEIGHTS)
        return err_hint(err, "--drop GLOB leaves tensors out, and --no-tensors compares all the rest");
    return err->code;
}

/* NaN counts as the furthest, and what has no figure as the least. */
static double distance_of(const json_t *tensor)
{
    double change = -1;
    if (!json_to_double(json_object_get(tensor, "change"), &change))
        return -1;
    return isnan(change) ? INFINITY : change;
}

struct ranked {
    json_t *tensor;
    double distance;
    size_t place;
};

static int furthest_first(const void *a, const void *b)
{
    const struct ranked *left = a;
    const struct ranked *right = b;
    if (left->distance != right->distance)
        return left->distance > right->distance ? -1 : 1;
    return left->place < right->place ? -1 : 1;
}

static json_t *furthest(struct arena *arena, const json_t *tensors, size_t most)
{
    size_t count = json_array_size(tensors);
    struct ranked *ranking = ARENA_NEW(arena, struct ranked, count);
    for (size_t i = 0; i < count; i++)
        ranking[i] = (struct ranked){ json_array_get(tensors, i), distance_of(json_array_get(tensors, i)), i };
    qsort(ranking, count, sizeof(*ranking), furthest_first);
    json_t *chosen = arena_json(arena, json_array());
    for (size_t i = 0; i < count && i < most; i++)
        json_array_append(chosen, ranking[i].tensor);
    return chosen;
}

static const char *show_file(struct arena *arena, const json_t *file)
{
    return arena_printf(arena, "%s (%.8s)", show_size(arena, member_int(file, "size")), member_text(file, "sha256"));
}

/* In full precision, since two values that differ must not look alike. */
static const char *show_exactly(struct arena *arena, const json_t *value)
{
    const char *text = json_text(arena, value);
    if (strlen(text) <= MOST_VALUE_BYTES)
        return text;
    return arena_printf(arena, "%.*s...", (int)utf8_cut(text, MOST_VALUE_BYTES), text);
}

static void print_pairs(struct arena *arena, const json_t *items, const char *heading, const char *key,
                        const char *(*show)(struct arena *, const json_t *))
{
    if (json_array_size(items) == 0)
        return;
    struct table *table = table_new(arena, arena_printf(arena, "%s,A,B", heading));
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        const char *status = member_text(item, "status");
        table_cell(table, member_text(item, key));
        table_cell(table, text_equal(status, "removed") ? "-" : show(arena, json_object_get(item, "value")));
        table_cell(table, text_equal(status, "added") ? "-" : show(arena, json_object_get(item, "against")));
    }
    putchar('\n');
    table_print(table);
}

static const char *show_note(struct arena *arena, const json_t *tensor)
{
    const char *dtype = json_member_text(tensor, "dtype");
    const char *other_dtype = json_member_text(tensor, "against_dtype");
    if (text_equal(member_text(tensor, "status"), "reshaped"))
        return arena_printf(arena, "%s against %s", json_text(arena, json_object_get(tensor, "shape")),
                            json_text(arena, json_object_get(tensor, "against_shape")));
    if (dtype && other_dtype && !text_equal(dtype, other_dtype))
        return arena_printf(arena, "%s against %s", dtype, other_dtype);
    return "";
}

static void print_tensors(struct arena *arena, const json_t *tensors, bool same_too)
{
    static const char *const figures[] = { "norm", "change", "max_change" };
    struct table *table = table_new(arena, "TENSOR,STATUS,>NORM,>CHANGE,>MAX CHANGE,");
    size_t rows = 0;
    for (size_t i = 0; i < json_array_size(tensors); i++) {
        const json_t *tensor = json_array_get(tensors, i);
        if (!same_too && text_equal(member_text(tensor, "status"), "same"))
            continue;
        rows++;
        table_cell(table, member_text(tensor, "name"));
        table_cell(table, member_text(tensor, "status"));
        for (size_t f = 0; f < COUNT_OF(figures); f++)
            table_styled(table, json_member_text(tensor, figures[f]) ? STYLE_BAD : STYLE_PLAIN,
                         show_member(arena, tensor, figures[f]));
        table_cell(table, show_note(arena, tensor));
    }
    if (rows) {
        putchar('\n');
        table_print(table);
    }
}

static void print_totals(struct arena *arena, const json_t *tensors)
{
    static const char *const statuses[] = { "same", "changed", "reshaped", "added", "removed" };
    struct strings totals = { 0 };
    for (size_t s = 0; s < COUNT_OF(statuses); s++) {
        size_t count = 0;
        for (size_t i = 0; i < json_array_size(tensors); i++)
            count += text_equal(member_text(json_array_get(tensors, i), "status"), statuses[s]);
        if (count)
            strings_add(arena, &totals, arena_printf(arena, "%zu %s", count, statuses[s]));
    }
    putchar('\n');
    term_line(stdout, STYLE_PLAIN, "%s: %s", show_count(arena, json_array_size(tensors), "tensor"),
              strings_join(arena, &totals, ", "));
}

static void print_summary(struct arena *arena, const json_t *diff)
{
    term_line(stdout, STYLE_BOLD, "A  %s", checkpoint_label(arena, json_object_get(diff, "checkpoint")));
    term_line(stdout, STYLE_BOLD, "B  %s", checkpoint_label(arena, json_object_get(diff, "against")));
    print_pairs(arena, json_object_get(diff, "files"), "FILE", "path", show_file);
    print_pairs(arena, json_object_get(diff, "config"), "RUN CONFIG", "key", show_exactly);
    print_pairs(arena, json_object_get(diff, "found_config"), "SAVED CONFIG", "key", show_exactly);
    print_pairs(arena, json_object_get(diff, "metrics"), "METRIC", "name", show_exactly);
    if (json_array_size(json_object_get(diff, "files")) == 0) {
        putchar('\n');
        term_line(stdout, STYLE_PLAIN, "Their files are the same.");
    }
    if (member_flag(diff, "config_truncated"))
        term_notice("more keys of the configs differ than are listed");
}

/* Checkpoints that hold no tensors at all are compared without them. */
static bool has_no_tensors(const struct cli *cli, const struct err *err)
{
    const json_t *options = json_object_get(err->detail, "options");
    return err->code == RC_NO_WEIGHTS && options && json_array_size(options) == 0 && !cli_flag(cli, "top");
}

static enum rc run_diff(struct cli *cli, struct err *err)
{
    struct arena *arena = cli->arena;
    struct target ours = { 0 };
    struct target theirs = { 0 };
    const char *our_id = NULL;
    const char *their_id = NULL;
    int64_t top = 0;
    if (cli_number(cli, "top", 1, INT32_MAX, &top, err) || resolve(cli, 0, &ours, &our_id, err) ||
        resolve(cli, 1, &theirs, &their_id, err))
        return err->code;
    const char *query = api_query(arena, "", "against", arena_printf(arena, "%s@%s", theirs.name, their_id));
    const char *route = target_checkpoint_path(arena, &ours, our_id, "/diff");
    json_t *diff = NULL;
    if (api_get(&cli->api, arena, arena_printf(arena, "%s%s", route, query), &diff, err))
        return err->code;
    if (!cli->json)
        print_summary(arena, diff);
    fflush(stdout);

    json_t *tensors = NULL;
    cli->api.awaits_work = true;
    route = add_choices(cli, arena_printf(arena, "%s/tensors%s", route, query));
    if (!cli_flag(cli, "no-tensors") && api_list(&cli->api, arena, route, 0, &tensors, err)) {
        if (!has_no_tensors(cli, err))
            return hint_in_commands(arena, err);
        term_notice("no tensors were compared: %s", err->message);
        err_clear(err);
    }
    json_t *shown = tensors && top ? furthest(arena, tensors, (size_t)top) : tensors;
    json_object_set(diff, "tensors", shown ? shown : json_null());
    if (!cli_print_json(cli, diff) && tensors) {
        print_tensors(arena, shown, cli_flag(cli, "all"));
        print_totals(arena, tensors);
    }
    return RC_OK;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "PROJECT/RUN[@REF] PROJECT/RUN[@REF]",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Show how one checkpoint differs from another, tensor by tensor",
    .details = "It compares the first checkpoint, A, against the second, B: their files, configs and metrics, and then "
               "their weights. The server does the work, so nothing is downloaded.\n"
               "NORM is that of A's tensor. CHANGE is the norm of A - B over the norm of B, and MAX CHANGE is the "
               "largest difference in one element. What only A has is added, and what only B has is removed. The exit "
               "status is 0 whether or not they differ. With --json it prints the reply of the route diff, with the "
               "items of diff/tensors as `tensors`.",
    .examples = "ckpt diff tinylm/finetune@best tinylm/baseline@best\n"
                "ckpt diff tinylm/baseline@2000 tinylm/baseline@1000 --top 10",
    .options =
        (const struct option_spec[]){
            { "top", 0, "N", "Only the N tensors that moved furthest, in that order" },
            { "all", 'a', NULL, "Show the tensors that are the same too, as --json does" },
            { "no-tensors", 0, NULL, "Compare only files, configs and metrics, which reads no weights" },
            { "file", 0, "PATH", "The file to take the weights from" },
            { "key", 0, "KEY", "The entry of that file that holds them" },
            { "drop", 0, "GLOB", "Leave out the tensors that match; may be repeated" },
            { "against-file", 0, "PATH", "In place of --file, for B" },
            { "against-key", 0, "KEY", "In place of --key, for B" },
            { 0 },
        },
    .patient = true,
    .run = run_diff,
};
