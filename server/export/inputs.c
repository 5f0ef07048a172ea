#include "server/export/inputs.h"

#include <stdlib.h>

#include "common/names.h"
#include "server/formats/readers.h"
#include "server/layouts/families.h"
#include "server/layouts/layouts.h"

enum {
    MAX_HINTED_OPTIONS = 8,
    LARGE_FROM_ENTRIES = 4096, /* tensors and chunks */
    METADATA_BYTES_PER_CHUNK = 160,
};

bool input_has_tensors(const struct file *file, const json_t *report)
{
    static const char *const endings[] = { ".pt", ".pth", ".bin", ".ckpt", ".safetensors", ".gguf", ".metadata" };
    if (report)
        return (json_object_get(report, "tensors") || formats_report_outgrew_old_budget(report)) &&
               !text_ends(file->path, ".distcp");
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends(file->path, endings[i]))
            return true;
    return false;
}

static int by_path(const void *path, const void *file)
{
    return strcmp(path, ((const struct file *)file)->path);
}

const struct file *input_beside(const struct files *files, const struct file *from, const char *name)
{
    AUTO_FREE char *path = layouts_path_beside(from->path, name);
    return bsearch(path, files->items, files->count, sizeof(*files->items), by_path);
}

enum rc input_read(struct blobs *blobs, const struct file *file, input_visit_fn *visit, void *context, struct err *err)
{
    AUTO_SOURCE struct source *source = NULL;
    if (blobs_open(blobs, file->blob_id, &source, err))
        return err->code;
    AUTO_READING struct reading *reading = reading_new(source, NULL, err);
    AUTO_ARENA struct arena *arena = arena_new();
    const json_t *report = json_parse_stored(arena, file->report);
    reading->trusted = report && !json_object_get(report, "damage");
    formats_read(reading);
    if (reading->failed)
        return err->code;
    if (json_object_get(reading->report, "damage"))
        reading_forget_tensors(reading);
    return visit(context, file, reading, err);
}

bool inputs_are_large(const struct inputs *inputs)
{
    uint64_t entries = 0;
    for (size_t i = 0; i < inputs->count && entries < LARGE_FROM_ENTRIES; i++) {
        AUTO_ARENA struct arena *arena = arena_new();
        const json_t *report = json_parse_stored(arena, inputs->items[i]->report);
        if (!report || json_object_get(report, "limit"))
            return true;
        entries += (uint64_t)json_integer_value(json_object_get(report, "tensors"));
        if (text_equal(json_member_text(report, "format"), "dcp_metadata"))
            entries += inputs->items[i]->size / METADATA_BYTES_PER_CHUNK;
    }
    return entries >= LARGE_FROM_ENTRIES;
}

static void hash_text(struct sha256 *hash, const char *text)
{
    sha256_update(hash, text, strlen(text) + 1);
}

struct digest inputs_digest(const struct files *files)
{
    struct sha256 *hash = sha256_new();
    for (const struct file *file = files->items; file < files->items + files->count; file++) {
        hash_text(hash, file->path);
        hash_text(hash, file->report ? file->report : "");
        sha256_update(hash, file->digest.bytes, DIGEST_BYTES);
        sha256_update(hash, &file->blob_id, sizeof(file->blob_id));
    }
    struct digest digest = sha256_finish(hash);
    sha256_free(hash);
    return digest;
}

struct digest inputs_key(const struct digest *files, const char *const *words, size_t count)
{
    struct sha256 *hash = sha256_new();
    sha256_update(hash, files->bytes, DIGEST_BYTES);
    for (size_t i = 0; i < count; i++)
        hash_text(hash, words[i]);
    struct digest digest = sha256_finish(hash);
    sha256_free(hash);
    return digest;
}

enum rc inputs_offer(struct err *err, const char *parameter, const struct strings *options)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_BUF struct buf hint = { 0 };
    json_t *list = json_array();
    for (size_t i = 0; i < options->count; i++) {
        const char *option = options->items[i][0] ? options->items[i] : ".";
        json_array_append_new(list, json_from_text(arena_printf(arena, "%s=%s", parameter, option)));
        if (i < MAX_HINTED_OPTIONS)
            buf_printf(&hint, "%s?%s=%s", i ? " or " : "", parameter, percent_encode(arena, option, true));
    }
    err_detail(err, "options", list);
    if (options->count == 0)
        return err_hint(err, "See what the checkpoint holds at …/tensors, or download its files as they are.");
    return err_hint(err, "Choose with %s; …/tensors lists what each holds.", buf_text(&hint));
}

static void add_input(struct arena *arena, struct inputs *inputs, const struct file *file)
{
    inputs->items =
        (const struct file **)arena_grow(arena, (void *)inputs->items, inputs->count, sizeof(struct file *));
    inputs->items[inputs->count++] = file;
}

static struct model_families find_families(struct arena *arena, const struct files *files)
{
    const char **paths = ARENA_NEW(arena, const char *, files->count);
    for (size_t i = 0; i < files->count; i++) {
        AUTO_ARENA struct arena *scratch = arena_new();
        const struct file *file = &files->items[i];
        const json_t *report = json_parse_stored(scratch, file->report);
        if (input_has_tensors(file, report) && (!report || json_object_get(report, "weights")))
            paths[i] = file->path;
    }
    return layouts_find_families(arena, paths, files->count);
}

static enum rc offer_families(struct arena *arena, const struct model_families *families, struct err *err)
{
    struct strings options = { 0 };
    for (size_t i = 0; i < families->count; i++)
        strings_add(arena, &options, families->items[i].pattern);
    return inputs_offer(err, "file", &options);
}

/* Marks the file, or the shards that it is the index of. */
static void mark_named(const struct files *files, const struct file *file, bool exactly, bool *marks)
{
    AUTO_ARENA struct arena *arena = arena_new();
    json_t *report = json_parse_stored(arena, file->report);
    if (!text_equal(json_member_text(report, "format"), "shard_index")) {
        marks[file - files->items] |= exactly || input_has_tensors(file, report);
        return;
    }
    json_t *shards = json_object_get(report, "shards");
    for (void *at = json_object_iter(shards); at; at = json_object_iter_next(shards, at)) {
        const struct file *shard = input_beside(files, file, json_object_iter_key(at));
        if (shard)
            marks[shard - files->items] = true;
    }
}

static enum rc choose_named(struct arena *arena, const struct files *files, const struct strings *globs,
                            struct inputs *out, struct err *err)
{
    bool *marks = ARENA_NEW(arena, bool, files->count);
    for (size_t g = 0; g < globs->count; g++) {
        const struct file *exact = bsearch(globs->items[g], files->items, files->count, sizeof(*exact), by_path);
        bool matched = exact != NULL;
        if (exact)
            mark_named(files, exact, true, marks);
        for (size_t i = 0; i < files->count && !exact; i++) {
            if (!text_glob(globs->items[g], files->items[i].path))
                continue;
            mark_named(files, &files->items[i], false, marks);
            matched = true;
        }
        if (!matched) {
            struct model_families families = find_families(arena, files);
            err_set(err, RC_NO_FILE, "no file of the checkpoint matches %.300s", globs->items[g]);
            return offer_families(arena, &families, err);
        }
    }
    for (size_t i = 0; i < files->count; i++)
        if (marks[i])
            add_input(arena, out, &files->items[i]);
    return RC_OK;
}

/* With no likely model, the one file that has tensors or went unread is taken, so that the refusal can be about it. */
static const struct file *only_candidate(const struct files *files)
{
    const struct file *only = NULL;
    for (size_t i = 0; i < files->count; i++) {
        AUTO_ARENA struct arena *arena = arena_new();
        const json_t *report = json_parse_stored(arena, files->items[i].report);
        if (!input_has_tensors(&files->items[i], report) && !json_object_get(report, "limit"))
            continue;
        if (only)
            return NULL;
        only = &files->items[i];
    }
    return only;
}

enum rc inputs_choose(struct arena *arena, const struct files *files, const struct strings *globs, struct inputs *out,
                      struct err *err)
{
    *out = (struct inputs){ 0 };
    if (globs->count > 0)
        return choose_named(arena, files, globs, out, err);
    struct model_families families = find_families(arena, files);
    if (families.likeliest > 1) {
        err_set(err, RC_AMBIGUOUS, "more than one file could be the model, such as %s and %s",
                families.items[0].pattern, families.items[1].pattern);
        return offer_families(arena, &families, err);
    }
    for (size_t i = 0; families.count > 0 && i < families.items[0].count; i++)
        add_input(arena, out, &files->items[families.items[0].members[i]]);
    const struct file *only = out->count == 0 ? only_candidate(files) : NULL;
    if (only)
        add_input(arena, out, only);
    return RC_OK;
}
