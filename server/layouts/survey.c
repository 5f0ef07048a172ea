/* Runs a survey, and writes its answer. */
#include <string.h>

#include "common/names.h"
#include "server/layouts/finds.h"

enum {
    MOST_IGNORED = 10000
};

static json_t *number_or_null(int64_t number)
{
    return number < 0 ? json_null() : json_integer(number);
}

static const char *counts_of(const struct found_run *run, const struct save_name *name)
{
    static const char *const words[] = { [NAMING_STEP] = "step",
                                         [NAMING_EPOCH] = "epoch",
                                         [NAMING_NUMBER] = "number",
                                         [NAMING_TIME] = "time",
                                         [NAMING_NONE] = NULL };
    return name->naming == NAMING_NUMBER && run->numbers_count ? "counter" : words[name->naming];
}

/* Notes a path, and the folders above it, as not left out. */
static void mark_used(json_t *used, const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    json_object_set_new(used, copy, json_true());
    for (char *slash; (slash = strrchr(copy, '/'));) {
        *slash = '\0';
        if (json_object_get(used, copy))
            break;
        json_object_set_new(used, copy, json_true());
    }
}

static json_t *save_to_json(const struct found_run *run, const struct found_save *save, json_t *used)
{
    const struct contents *contents = save->contents;
    json_t *parts = json_array();
    for (const struct save_part *part = save->parts; part < save->parts + save->part_count; part++) {
        json_array_append_new(parts, json_pack("[s, s]", part->path, part->as));
        mark_used(used, part->path);
    }
    /* Scripts rely on a folder such as checkpoint_10 being step 10, whatever its files count. */
    bool goes_by_name = save->is_folder && save->name.naming == NAMING_NUMBER &&
                        pattern_match("checkpoint{n} checkpoint_{n} checkpoint-{n} ckpt{n} ckpt_{n} ckpt-{n} crash{n} "
                                      "crash_{n} crash-{n} {n}",
                                      save->path, NULL);
    const char *probe = goes_by_name ? NULL : contents->probe;
    return json_pack("{s:s, s:o, s:b, s:b, s:s?, s:o, s:b, s:b, s:s?, s:s*, s:s*, s:s*, s:O*, s:O*}", "name",
                     save->path, "parts", parts, "folder", save->is_folder, "final", save->is_final, "counts",
                     counts_of(run, &save->name), "number", number_or_null(save->name.number), "crash",
                     save->name.crash, "alias", save->name.alias, "torn", save->torn, "probe", probe, "record",
                     contents->record, "history", contents->history, "side_files", contents->side_files, "metrics",
                     save->metrics);
}

/* The name for a run's home: its path, less the folders that every run of a framework has. */
static const char *label_of(struct arena *arena, const char *home)
{
    struct strings names = strings_split(arena, home, '/');
    AUTO_BUF struct buf label = { 0 };
    for (size_t i = 0; i < names.count; i++)
        if (i + 1 == names.count ||
            !(folder_is_for_saves(names.items[i]) || pattern_match("lightning_logs runs", names.items[i], NULL)))
            buf_printf(&label, "%s%s", label.length ? "-" : "", names.items[i]);
    return arena_strdup(arena, buf_text(&label));
}

static json_t *run_to_json(struct finds *finds, const struct found_run *run, json_t *used)
{
    json_t *saves = json_array();
    for (size_t i = 0; i < run->save_count && !finds->listing.excess; i++) {
        json_array_append_new(saves, save_to_json(run, run->saves[i], used));
        listing_claim(&finds->listing, 0);
    }
    for (size_t i = 0; i < run->log_files.count; i++)
        mark_used(used, run->log_files.items[i]);
    return json_pack("{s:s, s:s, s:o, s:O, s:n, s:n}", "folder", run->home, "label", label_of(finds->arena, run->home),
                     "saves", saves, "logs", run->logs, "latest", "left_out");
}

/* A folder that holds saves, and the last of them in each way of numbering. */
struct place {
    json_t *run;
    int64_t last[NAMING_NONE + 1];
};

static struct place *place_of(struct finds *finds, const json_t *indexes, struct place *places, const char *path)
{
    const json_t *index = json_object_get(indexes, listing_parent(finds->arena, path));
    return index ? &places[json_integer_value(index)] : NULL;
}

static void note_latest(struct finds *finds, const struct place *place, const char *path, json_t *used)
{
    const char *text = listing_text(&finds->listing, path, 1);
    if (!text)
        return;
    const char *name = arena_strndup(finds->arena, text, strcspn(text, "\r\n"));
    int64_t step = -1;
    if (!parse_i64(name, &step) && strlen(name) < PATH_DEFAULT_MAX_BYTES)
        step = layouts_step_in_name(path_base(name), true);
    json_object_set_new(place->run, "latest",
                        json_pack("{s:s, s:s, s:o}", "file", path, "text", name, "step", number_or_null(step)));
    mark_used(used, path);
}

/* A save that still has its temporary name is no candidate, but it may be the newest. */
static void note_unfinished(struct place *place, const char *path)
{
    const char *name = path_base(path);
    struct save_name read = save_name_read(name, false);
    struct match match;
    if (read.number < 0 && pattern_match("{step}.* *checkpoint-{step} *checkpoint_{step}*", name, &match))
        read = (struct save_name){ .naming = NAMING_STEP, .number = match_number(&match, SLOT_STEP) };
    if (read.number <= place->last[read.naming] ||
        (read.naming == NAMING_STEP && read.number <= place->last[NAMING_NUMBER]))
        return;
    place->last[read.naming] = read.number;
    json_object_set_new(place->run, "left_out",
                        json_pack("{s:s, s:s}", "name", path, "why", "it still has the name of an unfinished save"));
}

/* Adds to each run what lies beside its saves. */
static void note_beside(struct finds *finds, json_t *runs, json_t *used)
{
    AUTO_JSON json_t *indexes = json_object();
    struct place *places = ARENA_NEW(finds->arena, struct place, finds->save_count);
    for (size_t i = 0; i < finds->run_count; i++) {
        for (size_t j = 0; j < finds->runs[i].save_count; j++) {
            const struct found_save *save = finds->runs[i].saves[j];
            if (!json_object_get(indexes, save->place)) {
                places[json_object_size(indexes)] = (struct place){ json_array_get(runs, i), { -1, -1, -1, -1, -1 } };
                json_object_set_new(indexes, save->place, json_integer((json_int_t)json_object_size(indexes)));
            }
            places[json_integer_value(json_object_get(indexes, save->place))].last[save->name.naming] =
                save->name.number;
        }
    }
    for (size_t i = 0; i < finds->latest_files.count; i++) {
        const struct place *place = place_of(finds, indexes, places, finds->latest_files.items[i]);
        if (place)
            note_latest(finds, place, finds->latest_files.items[i], used);
    }
    for (size_t i = 0; i < finds->unfinished.count; i++) {
        struct place *place = place_of(finds, indexes, places, finds->unfinished.items[i]);
        if (place)
            note_unfinished(place, finds->unfinished.items[i]);
    }
}

/* A folder of which nothing is used stands for all that is in it. */
static void add_ignored(const struct strings *paths, const json_t *used, const json_t *passed, json_t *out)
{
    for (size_t i = 0; i < paths->count && json_array_size(out) < MOST_IGNORED; i++) {
        const char *path = paths->items[i];
        size_t length = (size_t)(path_base(path) - path);
        if (!json_object_get(used, path) && !json_object_get(passed, path) &&
            (!length || json_get_counted(used, path, length - 1)))
            json_array_append_new(out, json_string(path));
    }
}

static json_t *find_ignored(const struct finds *finds, const json_t *used)
{
    json_t *ignored = json_array();
    AUTO_JSON json_t *by_products = json_object();
    for (size_t i = 0; i < finds->by_products.count; i++)
        json_object_set_new(by_products, finds->by_products.items[i], json_true());
    add_ignored(&finds->entries, used, by_products, ignored);
    add_ignored(&finds->by_products, used, NULL, ignored);
    return ignored;
}

static void describe(struct finds *finds, json_t *answer)
{
    AUTO_JSON json_t *used = json_object();
    json_t *runs = json_array();
    json_t *unsearched = json_array();
    finds_sort_into_runs(finds);
    for (size_t i = 0; i < finds->run_count; i++) {
        finds_align_logs(finds, &finds->runs[i]);
        finds_judge_saves(finds, &finds->runs[i]);
        json_array_append_new(runs, run_to_json(finds, &finds->runs[i], used));
    }
    note_beside(finds, runs, used);
    const char *path;
    json_t *value;
    json_object_foreach (finds->listing.unsearched, path, value)
        json_array_append_new(unsearched, json_string(path));
    AUTO_JSON json_t *found =
        json_pack("{s:o, s:o, s:o}", "runs", runs, "ignored", find_ignored(finds, used), "unsearched", unsearched);
    if (!listing_wants_more(&finds->listing))
        json_object_update(answer, found);
}

enum rc layouts_survey(struct arena *arena, const struct survey_question *question, json_t **out, struct err *err)
{
    AUTO_ARENA struct arena *scratch = arena_new();
    struct finds finds = { .arena = scratch,
                           .question = question,
                           .plain_lists = arena_json(scratch, json_object()),
                           .contents = arena_json(scratch, json_object()) };
    if (listing_start(&finds.listing, scratch, question->folders, question->texts, question->memory, err))
        return err->code;
    finds_walk(&finds);
    if (!listing_wants_more(&finds.listing) && !finds.listing.excess)
        describe(&finds, finds.listing.wanted);
    if (finds.listing.refusal && finds.listing.refusal->code != RC_TOO_LARGE)
        return err_copy(err, finds.listing.refusal);
    if (finds.listing.excess) {
        err_set(err, RC_TOO_LARGE, "the folder has %s, which is too much to survey", finds.listing.excess);
        return err_hint(err, "name a folder further down that holds one run's saves, or move old saves out of it");
    }
    *out = arena_json(arena, json_incref(finds.listing.wanted));
    return RC_OK;
}
