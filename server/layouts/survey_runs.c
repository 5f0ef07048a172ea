/* Sorts saves and logs into runs. A run's home is the folder of its saves, or the one above if that is named like
 * checkpoints/ or weights/. Saves with different homes are never merged. */
#include <stdlib.h>
#include <string.h>

#include "common/names.h"
#include "server/formats/words.h"
#include "server/layouts/loose_files.h"

enum {
    /* How deep a file such as model.pt is taken for a save, when nothing else is one. */
    MOST_WEAK_DEPTH = 2,
    /* A lone number from here on is more likely a step than a count of saves. */
    LEAST_LONE_STEP = 50,
};

static const char *home_of(struct arena *arena, const char *place)
{
    while (*place &&
           (folder_is_for_saves(path_base(place)) || pattern_match("epoch_{n} epoch-{n} epoch{n}", place, NULL)))
        place = listing_parent(arena, place);
    return place;
}

static size_t depth_of(const char *path)
{
    size_t depth = *path != '\0';
    for (; (path = strchr(path, '/')); path++)
        depth++;
    return depth;
}

bool save_sets_the_norm(const struct found_save *save)
{
    return save->name.naming != NAMING_NONE && !save->name.alias && !save->name.crash;
}

/* Originals come before likely copies. */
static int in_import_order(const void *left, const void *right)
{
    const struct found_save *a = *(struct found_save *const *)left;
    const struct found_save *b = *(struct found_save *const *)right;
    if (a->name.naming != b->name.naming)
        return a->name.naming < b->name.naming ? -1 : 1;
    if (a->name.number != b->name.number)
        return a->name.number < b->name.number ? -1 : 1;
    int order = (a->is_final - b->is_final) * 8 + (a->name.crash - b->name.crash) * 4 +
                (a->name.alias - b->name.alias) * 2 + (b->is_folder - a->is_folder);
    if (order == 0) /* an original comes before the versions of it */
        order = pattern_match("*-v{n}.*", a->path, NULL) - pattern_match("*-v{n}.*", b->path, NULL);
    return order ? order : strverscmp(a->path, b->path);
}

static struct found_run *run_at(const struct finds *finds, const json_t *by_home, const char *home)
{
    const json_t *index = json_object_get(by_home, home);
    return json_is_integer(index) ? &finds->runs[json_integer_value(index)] : NULL;
}

/* What the saves in each folder show of each other. */
struct places {
    json_t *with_tensors; /* the set of those that have a numbered save with tensors */
    json_t *trials;       /* from a folder to the one seed, fold or trial in its saves' names, or true for several */
    json_t *outputs;      /* from a folder to how many outputs of finished jobs it has */
};

static bool is_nameless_folder(const struct found_save *save)
{
    return save->is_folder && !save->is_final && save->name.naming == NAMING_NONE && !save->name.alias;
}

/* It has the job's whole log, and nothing to resume with. */
static bool is_output_of_job(const struct found_save *save)
{
    return is_nameless_folder(save) && !save->name.crash && save->contents->history && save->contents->has_arguments &&
           !json_object_get(json_object_get(save->contents->shape, "roles"), file_role_name(ROLE_OPTIMIZER));
}

static void note_place(struct arena *arena, const struct places *places, const struct found_save *save)
{
    const char *trial = save->contents->has_tensors ? name_of_trial(arena, path_base(save->path)) : NULL;
    const json_t *known = json_object_get(places->trials, save->place);
    if (trial && !text_equal(json_string_value(known), trial))
        json_object_set_new(places->trials, save->place, known ? json_true() : json_string(trial));
    if (save->contents->has_tensors && save->name.naming != NAMING_NONE)
        json_object_set_new(places->with_tensors, save->place, json_true());
    if (is_output_of_job(save))
        json_object_set_new(places->outputs, save->place,
                            json_integer(json_integer_value(json_object_get(places->outputs, save->place)) + 1));
}

/* Each seed's folder may be nothing but its finished model. Seeds that save into one folder get a home that is named
 * like a folder in it. */
static const char *home_of_save(struct finds *finds, const struct places *places, const struct found_save *save)
{
    if (is_nameless_folder(save) && pattern_match("*seed* trial* version* run* fold* exp* lr* *=*", save->path, NULL))
        return save->path;
    if (is_output_of_job(save) && json_integer_value(json_object_get(places->outputs, save->place)) > 1 &&
        !json_object_get(places->with_tensors, save->place))
        return save->path;
    const char *home = home_of(finds->arena, save->place);
    const char *trial = json_is_true(json_object_get(places->trials, save->place)) && !save->is_final
                            ? name_of_trial(finds->arena, path_base(save->path))
                            : NULL;
    return trial ? listing_path(&finds->listing, finds->arena, home, trial) : home;
}

static void add_save(struct finds *finds, json_t *by_home, const char *home, struct found_save *save)
{
    struct found_run *run = run_at(finds, by_home, home);
    if (!run) {
        json_object_set_new(by_home, home, json_integer((json_int_t)finds->run_count));
        finds->runs = arena_grow(finds->arena, finds->runs, finds->run_count, sizeof *finds->runs);
        run = &finds->runs[finds->run_count++];
        *run = (struct found_run){ .home = home };
    }
    run->saves = arena_grow(finds->arena, (void *)run->saves, run->save_count, sizeof(struct found_save *));
    run->saves[run->save_count++] = save;
    const struct save_name *name = &save->name;
    run->strong |= save->contents->has_tensors && !save->is_final &&
                   (name->naming != NAMING_NONE || name->alias || name->crash || save->contents->history);
}

/* A folder such as samples_step_100 names a step, but holds no tensors. One with a bare number may be a save that has
 * only begun, if it stands among others. */
static bool is_by_product(const struct found_save *save, const json_t *places_with_tensors)
{
    if (save->contents->is_other && text_is_digits(path_base(save->path)))
        return true;
    if (!save->is_folder || save->contents->has_tensors || save->name.firm)
        return false;
    return !text_is_digits(path_base(save->path)) || !json_object_get(places_with_tensors, save->place);
}

static void leave_out(struct finds *finds, const struct found_save *save)
{
    strings_add(finds->arena, &finds->by_products, save->path);
}

/* Drops what the job has pruned. The newest may instead be a save that has only begun, so it stays to be judged. */
static void put_in_order(struct finds *finds, struct found_run *run)
{
    qsort((void *)run->saves, run->save_count, sizeof(struct found_save *), in_import_order);
    size_t kept = 0;
    for (size_t i = 0; i < run->save_count; i++) {
        struct found_save *save = run->saves[i];
        const struct found_save *before = kept ? run->saves[kept - 1] : NULL;
        /* checkpoint-100-merged is an export of checkpoint-100. */
        if (before && save->is_folder && save->name.naming == NAMING_STEP && save_sets_the_norm(save) &&
            before->name.number == save->name.number && !save->name.alone &&
            !names_are_of_a_series(path_base(before->path), path_base(save->path)))
            save->name.alias = save->name.by_choice = true;
        if (save->is_folder && save->contents->is_remains && i + 1 < run->save_count)
            leave_out(finds, save);
        else
            run->saves[kept++] = save;
    }
    run->save_count = kept;
}

/* Numbers that follow each other, or are padded as Ray's are while still small, count saves rather than steps. */
static bool numbers_count(const struct found_run *run)
{
    int64_t last = -1;
    size_t count = 0;
    for (size_t i = 0; i < run->save_count; i++) {
        const struct save_name *name = &run->saves[i]->name;
        if (name->naming != NAMING_NUMBER || name->number == last || name->crash)
            continue;
        if (count++ && name->number == last + 1)
            return true;
        last = name->number;
    }
    return count == 1 && last < LEAST_LONE_STEP;
}

/* A finished model alone is no run. Files such as model.pt make one only where nothing better is found. */
static bool is_a_run(const struct found_run *run, bool any_strong)
{
    bool has_tensors = false;
    bool has_other_save = false;
    for (size_t i = 0; i < run->save_count; i++) {
        has_other_save |= !run->saves[i]->is_final;
        has_tensors |= !run->saves[i]->is_final && run->saves[i]->contents->has_tensors;
    }
    if (run->strong || any_strong)
        return run->strong;
    return *run->home ? has_tensors && depth_of(run->home) <= MOST_WEAK_DEPTH : has_other_save;
}

static bool is_log_folder(const char *name, size_t length)
{
    return words_include("logs log tb tb_logs tensorboard lightning_logs train validation", name, length);
}

/* A log outside every home belongs to the run whose home is named in its path, as logs/a does to checkpoints/a. A lone
 * run also has those above it, and those in folders that are plainly for logs. But version_0 is not version_1's. */
static struct found_run *run_outside(const struct finds *finds, const json_t *by_name, const char *folder,
                                     struct arena *scratch)
{
    struct strings names = strings_split(scratch, folder, '/');
    struct strings home = strings_split(scratch, finds->runs[0].home, '/');
    bool below_logs = false;
    bool is_plain = true;
    for (size_t i = 0, shared = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (below_logs && run_at(finds, by_name, name))
            return run_at(finds, by_name, name);
        shared += shared == i && i < home.count && text_equal(name, home.items[i]);
        below_logs |= is_log_folder(name, strlen(name));
        is_plain &= shared > i || is_log_folder(name, strlen(name));
    }
    return finds->run_count == 1 && is_plain ? finds->runs : NULL;
}

static void hand_out_logs(struct finds *finds)
{
    AUTO_JSON json_t *by_home = json_object();
    AUTO_JSON json_t *by_name = json_object();
    for (size_t i = 0; i < finds->run_count; i++) {
        const char *name = path_base(finds->runs[i].home);
        json_object_set_new(by_home, finds->runs[i].home, json_integer((json_int_t)i));
        json_object_set_new(by_name, name, json_object_get(by_name, name) ? json_null() : json_integer((json_int_t)i));
    }
    for (size_t i = 0; i < finds->log_files.count && finds->run_count; i++) {
        AUTO_ARENA struct arena *scratch = arena_new();
        const char *folder = listing_parent(scratch, finds->log_files.items[i]);
        const char *above = folder;
        while (*above && !run_at(finds, by_home, above))
            above = listing_parent(scratch, above);
        struct found_run *run = run_at(finds, by_home, above);
        if (!run)
            run = run_outside(finds, by_name, folder, scratch);
        if (run)
            strings_add(finds->arena, &run->log_files, finds->log_files.items[i]);
    }
}

static int by_home_name(const void *a, const void *b)
{
    return strverscmp(((const struct found_run *)a)->home, ((const struct found_run *)b)->home);
}

void finds_sort_into_runs(struct finds *finds)
{
    AUTO_JSON json_t *by_home = json_object();
    const struct places places = { arena_json(finds->arena, json_object()), arena_json(finds->arena, json_object()),
                                   arena_json(finds->arena, json_object()) };
    for (size_t i = 0; i < finds->save_count; i++) {
        struct found_save *save = finds->saves[i];
        save->contents = finds_contents(finds, save);
        note_place(finds->arena, &places, save);
    }
    for (size_t i = 0; i < finds->save_count; i++) {
        if (is_by_product(finds->saves[i], places.with_tensors))
            leave_out(finds, finds->saves[i]);
        else
            add_save(finds, by_home, home_of_save(finds, &places, finds->saves[i]), finds->saves[i]);
    }
    bool any_strong = false;
    for (size_t i = 0; i < finds->run_count; i++)
        any_strong |= finds->runs[i].strong;
    size_t kept = 0;
    for (struct found_run *run = finds->runs; run && run < finds->runs + finds->run_count; run++) {
        if (!is_a_run(run, any_strong))
            continue;
        put_in_order(finds, run);
        run->numbers_count = numbers_count(run);
        finds->runs[kept++] = *run;
    }
    finds->run_count = kept;
    if (kept)
        qsort(finds->runs, kept, sizeof *finds->runs, by_home_name);
    hand_out_logs(finds);
}
