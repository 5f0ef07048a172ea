/* Tells a folder's saves from its logs, from the folders that may hold more of either, and from the rest. */
#include <string.h>

#include "common/names.h"
#include "server/formats/words.h"
#include "server/layouts/loose_files.h"

enum {
    MOST_SEARCH_DEPTH = 6,
    MOST_SAVE_DEPTH = 40,
};

/* Folders that are large, and whose files may be named like saves. */
static const char NEVER_SEARCHED[] =
    "wandb data dataset datasets cache __pycache__ node_modules site-packages venv pretrained pretrained_models";

struct loose_files {
    struct loose_file *items;
    size_t count;
};

/* One folder, or one rank's folder in it, while its names are gone through. */
struct visit {
    struct finds *finds;
    const char *place;
    const char *folder;
    const char *rank; /* the name of `folder` if that is a rank's, else "" */
    const json_t *names;
    json_t *name_set;
    json_t *groups; /* from what the parts of a save have in common to its index */
    struct loose_files *loose;
    unsigned depth;
    struct found_save *final;
    bool final_has_folders;
};

bool folder_is_for_saves(const char *name)
{
    return words_include("checkpoints checkpoint ckpts ckpt chkpt weights saves saved saved_models models model "
                         "snapshots best last",
                         name, strlen(name));
}

/* Takes a name from a listing, with its slash if it has one. */
static struct save_name read_listed(const char *name)
{
    AUTO_FREE char *bare = xasprintf("%.*s", (int)(strlen(name) - listing_is_folder(name)), name);
    return save_name_read(bare, listing_is_folder(name));
}

static bool has_name(const json_t *names, const char *name)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        if (text_equal(listing_name_at(names, i), name))
            return true;
    return false;
}

/* Parts of one save may be numbered too, as model_0.pt and the folders 0 and 1 of two ranks are. */
static bool is_other_save(const char *name, const struct save_name *around, bool has_folder_zero)
{
    struct save_name read = read_listed(name);
    if (read.naming != NAMING_NONE && read.naming != NAMING_TIME && read.number == around->number)
        return false;
    if (listing_is_folder(name))
        return read.firm || (read.by_table && (read.naming != NAMING_STEP || !has_folder_zero));
    if (!save_name_fits_file(name, &read))
        return false;
    if (read.naming == NAMING_NONE)
        return read.alias && !around->alias;
    return read.firm || (read.naming != NAMING_NUMBER && !LAYOUT_WITH(folder.pieces, name, NULL));
}

/* A thousand saves may share one list of a thousand names, which is then read once. */
static bool is_plain_list(struct finds *finds, const json_t *names)
{
    const struct save_name nameless = { .naming = NAMING_NONE, .number = -1 };
    AUTO_FREE char *key = xasprintf("%p", (const void *)names);
    if (!json_object_get(finds->plain_lists, key)) {
        size_t i = 0;
        while (i < json_array_size(names) && !is_other_save(listing_name_at(names, i), &nameless, false) &&
               !LAYOUT_WITH(folder.not_a_save, listing_name_at(names, i), NULL))
            i++;
        json_object_set_new(finds->plain_lists, key, json_boolean(i == json_array_size(names)));
    }
    return json_is_true(json_object_get(finds->plain_lists, key));
}

static bool marks_a_job(const char *name)
{
    if (!listing_is_folder(name))
        return false;
    AUTO_FREE char *bare = xasprintf("%.*s", (int)strlen(name) - 1, name);
    return LAYOUT_WITH(folder.job_folders, bare, NULL) != NULL;
}

/* Tells the folder of seed 1, or run_steps500, from the save of step 1 or 500. */
// NOLINTNEXTLINE(misc-no-recursion): it goes down one level
static bool holds_saves(struct finds *finds, const char *path, const json_t *names, const struct save_name *own,
                        bool looks_deeper)
{
    bool has_folder_zero = has_name(names, "0/");
    bool is_plain = is_plain_list(finds, names);
    bool is_marked = false;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = listing_name_at(names, i);
        if (!is_plain && LAYOUT_WITH(folder.not_a_save, name, NULL) && text_is_digits(path_base(path)))
            is_marked = true;
        if ((!is_plain && is_other_save(name, own, has_folder_zero)) || marks_a_job(name))
            return true;
        const char *below = listing_is_folder(name) ? listing_path(&finds->listing, finds->arena, path, name) : NULL;
        if (below && looks_deeper && folder_is_for_saves(path_base(below)) &&
            holds_saves(finds, below, listing_names(&finds->listing, below, LISTING_ALL), own, false))
            return true;
    }
    for (size_t i = 0; is_marked && i < json_array_size(names); i++)
        is_marked = !name_holds_tensors(listing_name_at(names, i));
    return is_marked;
}

static bool looks_like_one_save(const json_t *names, const struct save_name *own)
{
    if (own->naming != NAMING_NONE)
        return true;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = listing_name_at(names, i);
        if (!listing_is_folder(name) &&
            (LAYOUT_WITH(roles[ROLE_PROGRESS], name, NULL) || ((own->alias || own->crash) && name_holds_tensors(name))))
            return true;
    }
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_SAVE_DEPTH
static void list_below(struct finds *finds, const char *path, unsigned depth)
{
    const json_t *names = listing_names(&finds->listing, path, LISTING_ALL);
    listing_limit(&finds->listing, depth, MOST_SAVE_DEPTH, "levels of folders in a save");
    for (size_t i = 0; i < json_array_size(names); i++)
        if (listing_is_folder(listing_name_at(names, i)))
            list_below(finds, listing_path(&finds->listing, finds->arena, path, listing_name_at(names, i)), depth + 1);
}

static struct found_save *new_save(struct visit *visit, const char *path, const struct save_name *name)
{
    struct finds *finds = visit->finds;
    struct found_save *save = ARENA_NEW(finds->arena, struct found_save, 1);
    *save = (struct found_save){ .path = path, .place = visit->place, .name = *name };
    finds->saves = arena_grow(finds->arena, (void *)finds->saves, finds->save_count, sizeof(struct found_save *));
    finds->saves[finds->save_count++] = save;
    listing_limit(&finds->listing, finds->save_count, LISTING_MOST_SAVES, "saves");
    return save;
}

static void add_part(struct finds *finds, struct found_save *save, struct save_part part)
{
    save->parts = arena_grow(finds->arena, save->parts, save->part_count, sizeof *save->parts);
    save->parts[save->part_count++] = part;
    if (part.is_folder)
        list_below(finds, part.path, 0);
}

static const char *find_marker(const struct visit *visit, const char *name)
{
    size_t length = strlen(name) - (text_ends(name, ".ckpt") ? strlen(".ckpt") : 0);
    const struct match match = { .slots[SLOT_STEM] = { name, length } };
    for (const struct layout *layout = layout_table; layout < layout_table + layout_count; layout++) {
        const char *marker =
            layout->folder.marker ? pattern_fill(visit->finds->arena, layout->folder.marker, &match) : NULL;
        if (marker && json_object_get(visit->name_set, marker))
            return marker;
    }
    return NULL;
}

static void add_to_save(struct visit *visit, const struct loose_file *file)
{
    struct finds *finds = visit->finds;
    const json_t *index = json_object_get(visit->groups, file->key);
    struct found_save *save = index ? finds->saves[json_integer_value(index)] : NULL;
    if (!save) {
        json_object_set_new(visit->groups, file->key, json_integer((json_int_t)finds->save_count));
        save = new_save(visit, listing_path(&finds->listing, finds->arena, file->folder, file->name), &file->read);
        save->is_folder = file->part.is_folder;
        save->marker = find_marker(visit, file->name);
    }
    add_part(finds, save, file->part);
}

/* Which save a file belongs to is known only when all the names beside it are. */
static void note_loose(struct visit *visit, struct loose_file file)
{
    struct loose_files *loose = visit->loose;
    loose->items = arena_grow(visit->finds->arena, loose->items, loose->count, sizeof *loose->items);
    loose->items[loose->count++] = file;
}

static void add_loose(struct visit *visit)
{
    AUTO_ARENA struct arena *scratch = arena_new();
    if (!visit->loose->count || visit->finds->listing.excess)
        return;
    loose_files_group(scratch, visit->loose->items, visit->loose->count);
    for (size_t i = 0; i < visit->loose->count && !visit->finds->listing.excess; i++)
        add_to_save(visit, &visit->loose->items[i]);
}

static const char *owner_of_piece(const struct visit *visit, const char *name)
{
    struct match match;
    const struct layout *layout = LAYOUT_WITH(folder.pieces, name, &match);
    const char *owner = layout ? pattern_fill(visit->finds->arena, layout->folder.pieces_of, &match) : NULL;
    return owner && json_object_get(visit->name_set, owner) ? owner : name;
}

static void take_file(struct visit *visit, const char *path)
{
    struct finds *finds = visit->finds;
    const char *name = path_base(path);
    bool previous = text_ends(name, ".prev");
    const char *source = previous ? arena_strndup(finds->arena, name, strlen(name) - strlen(".prev")) : name;
    const char *owner = owner_of_piece(visit, source);
    struct save_name read = save_name_read(owner, false);
    read.alias |= previous;
    const struct save_part part = {
        path, *visit->rank ? listing_path(&finds->listing, finds->arena, visit->rank, source) : source, false
    };
    bool joins_final = visit->final && !read.alias && read.number < 0 && name_is_beside_model(name);
    if (LAYOUT_WITH(folder.latest, name, NULL))
        strings_add(finds->arena, &finds->latest_files, path);
    else if (file_is_log(name))
        strings_add(finds->arena, &finds->log_files, path);
    else if (!joins_final && save_name_fits_file(owner, &read))
        note_loose(visit, (struct loose_file){ previous ? name : owner, visit->folder, read, part, NULL });
    else if (visit->final && !pattern_match("*.log *.out *.err", name, NULL))
        add_part(finds, visit->final, part);
}

static void visit_folder(struct finds *finds, const char *path, const json_t *names, unsigned depth);
static void visit_names(struct visit *visit);

static void limit_entries(struct finds *finds, const json_t *names)
{
    listing_limit(&finds->listing, finds->entries.count + json_array_size(names), LISTING_MOST_ENTRIES,
                  "names outside the folders of saves");
}

static bool is_rank_folder(const struct visit *visit, const char *name)
{
    struct match match;
    if (*visit->rank || !LAYOUT_WITH(folder.rank_folders, name, &match))
        return false;
    /* The folders rank8 and rank16 of a search for a LoRA's rank have no rank0 beside them. */
    AUTO_FREE char *first = xasprintf("%s/", name);
    memset(first + (match.slots[SLOT_RANK].text - name), '0', match.slots[SLOT_RANK].length);
    AUTO_FREE char *unpadded = xasprintf("%.*s0/", (int)(match.slots[SLOT_RANK].text - name), name);
    return json_object_get(visit->name_set, first) || json_object_get(visit->name_set, unpadded);
}

// NOLINTNEXTLINE(misc-no-recursion): a rank's folder has none of its own
static void visit_rank(const struct visit *around, const char *path)
{
    struct visit visit = *around;
    visit.folder = path;
    visit.rank = path_base(path);
    visit.names = listing_names(&visit.finds->listing, path, LISTING_ALL);
    visit.final = NULL;
    visit.depth++;
    limit_entries(visit.finds, visit.names);
    visit_names(&visit);
}

static bool is_part_of_final(const struct visit *visit, const json_t *names)
{
    return visit->final && visit->final_has_folders && listing_first_match(names, "*config.json") != NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_SEARCH_DEPTH
static void take_folder(struct visit *visit, const char *path)
{
    struct finds *finds = visit->finds;
    const char *name = path_base(path);
    const struct save_name read = save_name_read(name, true);
    const struct loose_file whole = { name, visit->folder, read, { path, visit->rank, true }, name };
    if (read.firm) {
        add_to_save(visit, &whole);
        return;
    }
    if (visit->depth >= MOST_SEARCH_DEPTH || words_include(NEVER_SEARCHED, name, strlen(name)))
        return;
    if (is_rank_folder(visit, name)) {
        visit_rank(visit, path);
        return;
    }
    /* The classes of a dataset may be numbered, so a number is trusted only where saves are expected. */
    bool among_saves = !visit->depth || folder_is_for_saves(path_base(visit->folder));
    bool is_expected = read.naming == NAMING_NONE ? folder_is_for_saves(name) && !read.alias : among_saves;
    const json_t *names = listing_names(&finds->listing, path, is_expected ? LISTING_ALL : LISTING_SEARCH);
    if (!names && !(is_expected && read.naming != NAMING_NONE && json_object_get(finds->listing.unsearched, path)))
        return;
    if (looks_like_one_save(names, &read) && !holds_saves(finds, path, names, &read, true))
        add_to_save(visit, &whole);
    else if (is_part_of_final(visit, names))
        add_part(finds, visit->final, (struct save_part){ path, name, true });
    else
        visit_folder(finds, path, names, visit->depth + 1);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_SEARCH_DEPTH
static void visit_names(struct visit *visit)
{
    struct finds *finds = visit->finds;
    /* A rank's folder adds to the names around it, since a marker lies there. */
    for (size_t i = 0; i < json_array_size(visit->names); i++)
        json_object_set_new(visit->name_set, listing_name_at(visit->names, i), json_true());
    for (size_t i = 0; i < json_array_size(visit->names) && !finds->listing.excess; i++) {
        const char *name = listing_name_at(visit->names, i);
        const char *path = listing_path(&finds->listing, finds->arena, visit->folder, name);
        strings_add(finds->arena, &finds->entries, path);
        if (name[0] == '.')
            continue;
        if (save_name_is_unfinished(path_base(path)))
            strings_add(finds->arena, &finds->unfinished, path);
        else if (listing_is_folder(name))
            take_folder(visit, path);
        else
            take_file(visit, path);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_SEARCH_DEPTH
static void visit_folder(struct finds *finds, const char *path, const json_t *names, unsigned depth)
{
    AUTO_JSON json_t *name_set = json_object();
    AUTO_JSON json_t *groups = json_object();
    struct loose_files loose = { 0 };
    struct visit visit = { finds, path, path, "", names, name_set, groups, &loose, depth, NULL, false };
    limit_entries(finds, names);
    if (finds->listing.excess)
        return;
    for (const struct layout *layout = layout_table; layout < layout_table + layout_count; layout++) {
        const struct save_name final = { .naming = NAMING_NONE, .number = -1, .alias = true, .by_choice = true };
        if (!visit.final && listing_first_match(names, layout->folder.final))
            visit.final = new_save(&visit, *path ? path : ".", &final);
        visit.final_has_folders |= listing_first_match(names, layout->folder.final_folders) != NULL;
    }
    if (visit.final)
        visit.final->is_final = visit.final->is_folder = true;
    visit_names(&visit);
    add_loose(&visit);
}

void finds_walk(struct finds *finds)
{
    visit_folder(finds, "", listing_names(&finds->listing, "", LISTING_ALL), 0);
}
