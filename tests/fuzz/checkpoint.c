/* Several files as one checkpoint: the verdict on the set, the tensor list, the weights and slimming.
 * The input is a series of "\n==> NAME\n" and that file's bytes. */
#include "server/export/slim_plan.h"
#include "server/export/tensors.h"
#include "server/export/weights.h"
#include "server/formats/formats.h"
#include "server/layouts/layouts.h"
#include "tests/fuzz/fuzz.h"

enum {
    MAX_FILES = 8,
    PIECE_BYTES = 16 << 10,
};

/* Stands in for the store: a blob's id is its place here. */
struct blobs {
    const uint8_t *bytes[MAX_FILES];
    size_t sizes[MAX_FILES];
};

enum rc blobs_open(struct blobs *blobs, int64_t blob_id, struct source **out, struct err *err)
{
    (void)err;
    *out = source_from_memory(blobs->bytes[blob_id], blobs->sizes[blob_id]);
    return RC_OK;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct file *)a)->path, ((const struct file *)b)->path);
}

static struct files split(struct arena *arena, const uint8_t *data, const uint8_t *end, struct blobs *blobs)
{
    static const char marker[] = "\n==> ";
    struct files files = { ARENA_NEW(arena, struct file, MAX_FILES), 0 };
    const uint8_t *at = memmem(data, (size_t)(end - data), marker, strlen(marker));
    while (at && files.count < MAX_FILES) {
        const uint8_t *name = at + strlen(marker);
        const uint8_t *name_end = memchr(name, '\n', (size_t)(end - name));
        if (!name_end)
            break;
        const uint8_t *bytes = name_end + 1;
        at = memmem(bytes, (size_t)(end - bytes), marker, strlen(marker));
        blobs->bytes[files.count] = bytes;
        blobs->sizes[files.count] = (size_t)((at ? at : end) - bytes);
        files.items[files.count] = (struct file){
            .path = arena_strndup(arena, (const char *)name, (size_t)(name_end - name)),
            .blob_id = (int64_t)files.count,
            .size = blobs->sizes[files.count],
        };
        /* Large results are kept from one input to the next, under the digests of their files. */
        struct sha256 *hash = sha256_new();
        sha256_update(hash, bytes, blobs->sizes[files.count]);
        files.items[files.count].digest = sha256_finish(hash);
        sha256_free(hash);
        files.count++;
    }
    qsort(files.items, files.count, sizeof(struct file), by_path);
    return files;
}

/* A file that is refused stays in the set without a report, as it would with check=0. */
static void judge(struct arena *arena, struct blobs *blobs, struct files *files, struct err *err)
{
    struct layout_file judged[MAX_FILES];
    for (size_t i = 0; i < files->count; i++) {
        struct file *file = &files->items[i];
        AUTO_SOURCE struct source *source = NULL;
        AUTO_JSON json_t *report = NULL;
        REQUIRE(!blobs_open(blobs, file->blob_id, &source, err) && !formats_inspect(source, NULL, &report, err));
        judged[i] = (struct layout_file){ file->path, file->size, json_text(arena, report) };
        if (layouts_judge_file(&judged[i], err))
            judged[i].report = NULL;
        file->report = judged[i].report;
    }
    struct layout_set set;
    struct layout_set by_names;
    enum rc rc = layouts_judge_set(arena, judged, files->count, &set, err);
    REQUIRE(rc == RC_OK || rc == RC_INCOMPLETE_CHECKPOINT);
    rc = layouts_judge_names(arena, judged, files->count, &by_names, err);
    REQUIRE(rc == RC_OK || rc == RC_INCOMPLETE_CHECKPOINT);
    if (set.found)
        require_json(arena, set.found);
    require_json(arena, set.doubts);
    require_json(arena, set.shape);
    REQUIRE(!layouts_is_smaller(arena, set.shape, set.shape, "") && !layouts_lost_weights(set.shape, set.shape));
}

static void export(struct blobs *blobs, const struct files *files, struct err *err)
{
    struct weights weights;
    if (export_weights(blobs, files, &(struct weights_choice){ 0 }, &weights, err)) {
        REQUIRE(err->code == RC_NO_WEIGHTS || err->code == RC_AMBIGUOUS);
        return;
    }
    AUTO_SOURCE struct source *source = weights.source;
    uint8_t piece[PIECE_BYTES];
    size_t length = min_u64(source->size, sizeof(piece));
    enum rc rc = source_read(source, source->size - length, piece, length, err);
    REQUIRE(rc == RC_OK || rc == RC_NO_WEIGHTS);
    if (rc != RC_OK || length < source->size)
        return;
    AUTO_JSON json_t *report = NULL;
    REQUIRE(formats_inspect(source, NULL, &report, err) == RC_OK);
    REQUIRE(text_equal(json_member_text(report, "format"), "safetensors") && !json_object_get(report, "damage"));
}

static void plan_slim(struct arena *arena, struct blobs *blobs, const struct files *files, struct err *err)
{
    struct slim_plan plan;
    REQUIRE(export_plan_slim(blobs, arena, files, &plan, err) == RC_OK);
    if (plan.why_whole)
        return;
    REQUIRE(plan.dropped.count > 0 && plan.kept.count + plan.dropped.count == files->count);
    for (size_t i = 0; i < plan.new_count; i++) {
        struct source *source = plan.new_files[i].source;
        if (!text_equal(plan.new_files[i].path, SLIM_VALUES_PATH))
            continue;
        char *text = arena_alloc(arena, source->size + 1, 1);
        REQUIRE(source_read(source, 0, text, source->size, err) == RC_OK && json_parse_stored(arena, text));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    struct blobs blobs;
    struct files files = split(arena, data, data + size, &blobs);
    judge(arena, &blobs, &files, &err);
    json_t *items = arena_json(arena, json_array());
    REQUIRE(export_tensors(&blobs, &files, NULL, 100, &(struct tensor_place){ 0 }, items, &err) == RC_OK);
    require_json(arena, items);
    export(&blobs, &files, &err);
    err_clear(&err);
    plan_slim(arena, &blobs, &files, &err);
    return 0;
}
