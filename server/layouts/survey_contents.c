/* Judges a save by the names of its files. A job's saves nearly all have the same names, so each set is judged once. */
#include <stdlib.h>
#include <string.h>

#include "common/digest.h"
#include "common/names.h"
#include "server/layouts/finds.h"
#include "server/layouts/layouts.h"

enum {
    MOST_SIDE_FILES = 100,
    MOST_NAME_BYTES_IN_SAVE = 32 << 20,
};

/* Adds each path and a NUL. The walk has bounded the depth. */
// NOLINTNEXTLINE(misc-no-recursion)
static void gather(struct listing *listing, struct arena *scratch, const char *folder, const char *as, struct buf *out)
{
    const json_t *names = listing_names(listing, folder, LISTING_ALL);
    for (size_t i = 0; i < json_array_size(names) && !listing->excess; i++) {
        const char *name = listing_name_at(names, i);
        const char *path = listing_path(listing, scratch, as, name);
        if (listing_is_folder(name))
            gather(listing, scratch, listing_path(listing, scratch, folder, name), path, out);
        else
            buf_add(out, path, strlen(path) + 1);
        listing_limit(listing, out->length, MOST_NAME_BYTES_IN_SAVE, "bytes of paths in one save");
    }
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct layout_file *)a)->path, ((const struct layout_file *)b)->path);
}

/* Counts the files of the family that has the most ranks, which are more than those if it has two axes. */
static size_t count_rank_files(const json_t *shape, const struct layout_file *files, size_t count)
{
    const json_t *most = json_object_get(shape, "ranks");
    if (!most || LAYOUT_WITH(folder.model_parts, json_member_text(most, "file"), NULL))
        return 0;
    size_t matching = 0;
    for (size_t i = 0; i < count; i++) {
        const char *family = json_member_text(most, "file");
        const char *path = files[i].path;
        for (; *family && (*family == '#' || *family == *path); family++)
            path += *family == '#' ? strspn(path, "0123456789") : 1;
        matching += !*family && !*path;
    }
    return max_u64(matching, (uint64_t)json_integer_value(json_object_get(most, "ranks")));
}

static void read_names(struct arena *arena, const struct layout_file *files, struct contents *out)
{
    AUTO_JSON json_t *side_files = json_array();
    AUTO_JSON json_t *records = json_array();
    bool has_tensors_at_top = false;
    for (const struct layout_file *file = files; file < files + out->count; file++) {
        bool holds_tensors = name_holds_tensors(file->path);
        out->has_tensors |= holds_tensors;
        has_tensors_at_top |= holds_tensors && !strchr(file->path, '/');
        out->has_arguments |= text_equal(file->path, "training_args.bin");
        out->is_other |= LAYOUT_WITH(folder.not_a_save, file->path, NULL) != NULL;
        if (!holds_tensors && json_array_size(side_files) < MOST_SIDE_FILES)
            json_array_append_new(side_files, json_string(file->path));
        if (LAYOUT_WITH(roles[ROLE_PROGRESS], file->path, NULL))
            json_array_append_new(records, json_string(file->path));
        if (!strchr(file->path, '/') && LAYOUT_WITH(logs.in_save, file->path, NULL))
            out->history = arena_strdup(arena, file->path);
        if (!out->probe && pattern_match("*.pt *.pth *.ckpt *.tar", file->path, NULL) &&
            !name_is_beside_model(file->path))
            out->probe = arena_strdup(arena, file->path);
    }
    out->is_other &= !has_tensors_at_top;
    out->side_files = arena_json(arena, TAKE(side_files));
    out->record = arena_strdup(arena, layouts_progress_file(records));
    out->is_remains = out->count == 1 && LAYOUT_WITH(folder.remains, files->path, NULL);
    if (out->record || out->count == 1)
        out->probe = out->record ? out->record : arena_strdup(arena, files->path);
}

static struct contents *judge_names(struct finds *finds, const struct buf *paths)
{
    AUTO_ARENA struct arena *scratch = arena_new();
    struct contents *contents = ARENA_NEW(finds->arena, struct contents, 1);
    struct layout_file *files = NULL;
    size_t count = 0;
    for (size_t at = 0; at < paths->length; at += strlen(paths->data + at) + 1) {
        files = arena_grow(scratch, files, count, sizeof *files);
        files[count++] = (struct layout_file){ .path = paths->data + at };
    }
    finds->judged_files += count;
    listing_limit(&finds->listing, count, LISTING_MOST_IN_SAVE, "files in one save");
    listing_limit(&finds->listing, finds->judged_files, LISTING_MOST_JUDGED, "files in saves whose names differ");
    if (!count || finds->listing.excess)
        return contents;
    qsort(files, count, sizeof *files, by_path);
    contents->count = count;
    read_names(finds->arena, files, contents);

    AUTO_ERR struct err refusal = { 0 };
    struct layout_set set;
    if (layouts_judge_names(scratch, files, count, &set, &refusal))
        contents->refusal = arena_strdup(finds->arena, refusal.message);
    contents->shape = arena_json(finds->arena, json_incref(set.shape));
    contents->rank_files = count_rank_files(set.shape, files, count);
    return contents;
}

static const struct contents *look_up(struct finds *finds, const struct buf *paths)
{
    struct digest digest = digest_of(buf_text(paths), paths->length);
    const json_t *index = json_object_get(finds->contents, DIGEST_HEX(&digest));
    if (index)
        return finds->known[json_integer_value(index)];
    size_t count = json_object_size(finds->contents);
    finds->known = arena_grow(finds->arena, (void *)finds->known, count, sizeof(struct contents *));
    finds->known[count] = judge_names(finds, paths);
    json_object_set_new(finds->contents, DIGEST_HEX(&digest), json_integer((json_int_t)count));
    return finds->known[count];
}

const struct contents *finds_contents(struct finds *finds, const struct found_save *save)
{
    AUTO_ARENA struct arena *scratch = arena_new();
    AUTO_BUF struct buf paths = { 0 };
    for (const struct save_part *part = save->parts; part < save->parts + save->part_count; part++) {
        if (part->is_folder)
            gather(&finds->listing, scratch, part->path, part->as, &paths);
        else
            buf_add(&paths, part->as, strlen(part->as) + 1);
    }
    if (save->marker)
        buf_add(&paths, save->marker, strlen(save->marker) + 1);
    return look_up(finds, &paths);
}

const struct contents *finds_contents_of(struct finds *finds, const json_t *paths)
{
    AUTO_BUF struct buf joined = { 0 };
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        if (path && *path)
            buf_add(&joined, path, strlen(path) + 1);
    }
    return look_up(finds, &joined);
}
