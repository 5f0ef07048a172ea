#include "server/export/weights.h"

#include <inttypes.h>
#include <stdlib.h>

#include "server/export/cast.h"
#include "server/export/inputs.h"
#include "server/export/shelf.h"
#include "server/export/weights_file.h"
#include "server/formats/weight_keys.h"

enum {
    MAX_DESCRIPTION_BYTES = 64 << 20,
    MAX_LISTED_BYTES = SHELF_BYTES / 2, /* a comparison holds two */
    HEADER_ENTRY_BYTES = 80,            /* about, without the name */
    MAX_FILE_OPTIONS = 64,
};
#define MAX_EXPORT_BYTES (64 * TIB)

struct weight {
    const char *name;
    const struct dtype *dtype; /* in the result */
    const struct dtype *stored_dtype;
    const uint64_t *shape;
    uint8_t rank;
    bool packed;
    const struct file *file;
    uint64_t offset;
    uint64_t zip_header;
    uint64_t bytes;
    struct gather *gather; /* NULL if it is one range of the file */
};

struct plan {
    struct blobs *blobs;
    const struct files *files;
    const struct weights_choice *choice;
    const struct dtype *cast_to; /* NULL: none */
    struct inputs inputs;
    struct arena *arena; /* for the planning only */
    struct shelf_item *result;
    bool *sound_shards;           /* by file */
    struct gather_input *sources; /* by file */

    struct weight *weights; /* on the heap */
    size_t count;
    size_t capacity;
    uint64_t bytes;
    size_t dropped;
    struct strings keys; /* that some file has tensors under */
};

static const uint64_t *copy_counts(struct arena *arena, const uint64_t *counts, size_t rank)
{
    return memcpy(ARENA_NEW(arena, uint64_t, rank), counts, rank * sizeof(*counts));
}

/* torch.compile puts `_orig_mod.` wherever a compiled module sits in the tree. */
static const char *plain_name(struct arena *arena, const char *name)
{
    static const char wrapper[] = "_orig_mod.";
    AUTO_JSON json_t *valid = json_from_text(name);
    char *plain = arena_strdup(arena, json_string_value(valid));
    for (char *at = plain; (at = strstr(at, wrapper));) {
        if (at == plain || at[-1] == '.')
            memmove(at, at + strlen(wrapper), strlen(at + strlen(wrapper)) + 1);
        else
            at++;
    }
    return plain;
}

static enum rc refuse_weight(const struct weight *weight, const char *reason, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    err_set(err, RC_NO_WEIGHTS, "\"%.300s\" in %s cannot go into a safetensors file: it %s", weight->name,
            weight->file->path, reason);
    return err_hint(err, "Leave it out with ?drop=%s, or download the file as it is.",
                    percent_encode(arena, weight->name, false));
}

/* Its items are opened as they are sent, when a refusal can only cut the reply. So refuse now what the report shows. */
static bool shard_is_sound(struct plan *plan, const struct file *shard)
{
    bool *sound = &plan->sound_shards[shard - plan->files->items];
    if (!*sound) {
        AUTO_ARENA struct arena *arena = arena_new();
        const char *format = json_member_text(json_parse_stored(arena, shard->report), "format");
        *sound = !shard->report || text_equal(format, "distcp") || text_equal(format, "torch");
    }
    return *sound;
}

static const struct gather_input *source_of(struct plan *plan, const struct file *file)
{
    struct gather_input *source = &plan->sources[file - plan->files->items];
    *source = (struct gather_input){ file->blob_id, file->size };
    return source;
}

static enum rc plan_gather(struct plan *plan, const struct tensor *tensor, struct weight *weight, struct err *err)
{
    struct arena *arena = plan->result->arena;
    size_t rank = tensor->rank;
    size_t count = tensor->chunks ? tensor->chunk_count : 1;
    struct gather_part *parts = ARENA_NEW(arena, struct gather_part, count);
    uint64_t *boxes = ARENA_NEW(arena, uint64_t, 2 * rank * count);
    weight->gather = ARENA_NEW(arena, struct gather, 1);
    *weight->gather = (struct gather){
        .name = arena_strdup(arena, weight->name),
        .dtype = tensor->dtype,
        .shape = copy_counts(arena, tensor->shape, rank),
        .rank = rank,
        .parts = parts,
        .boxes = boxes,
        .count = count,
    };
    if (!tensor->chunks) {
        parts[0] = (struct gather_part){ .input = source_of(plan, weight->file), .offset = tensor->offset };
        memcpy(boxes + rank, tensor->shape, rank * sizeof(*boxes));
        weight->gather->strides = copy_counts(arena, tensor->strides, rank);
        weight->gather->zip_header = tensor->zip_header;
        return RC_OK;
    }
    for (size_t i = 0; i < count; i++) {
        const struct chunk *chunk = &tensor->chunks[i];
        const struct file *shard = input_beside(plan->files, weight->file, chunk->path);
        if (!shard || !shard_is_sound(plan, shard))
            return refuse_weight(weight, "is in a shard that is missing, compressed or of another format", err);
        parts[i] = (struct gather_part){ source_of(plan, shard), chunk->offset, chunk->length };
        memcpy(boxes + 2 * i * rank, chunk->corner, rank * sizeof(*boxes));
        memcpy(boxes + (2 * i + 1) * rank, chunk->shape, rank * sizeof(*boxes));
    }
    return RC_OK;
}

static bool needs_labels(const struct plan *plan)
{
    return plan->cast_to || plan->choice->listed;
}

/* What the tensor adds to the struct weights_file. */
static uint64_t description_bytes(const struct plan *plan, const struct tensor *tensor, const char *name)
{
    uint64_t box_bytes = 2 * sizeof(uint64_t) * tensor->rank;
    uint64_t bytes = sizeof(struct piece) + (plan->choice->listed ? 0 : HEADER_ENTRY_BYTES + strlen(name));
    if (needs_labels(plan))
        bytes += sizeof(struct label) + strlen(name) + sizeof(uint64_t) * (tensor->rank + 1U);
    if (tensor->chunks || tensor->strides)
        bytes += sizeof(struct gather) + strlen(name) + box_bytes +
                 max_u64(tensor->chunk_count, 1) * (sizeof(struct gather_part) + box_bytes);
    return bytes;
}

static bool is_dropped(const struct plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->choice->drop.count; i++)
        if (text_glob(plan->choice->drop.items[i], name) || text_equal(plan->choice->drop.items[i], name))
            return true;
    return false;
}

static enum rc plan_tensor(struct plan *plan, const struct file *file, const struct tensor *tensor, const char *name,
                           struct err *err)
{
    struct weight weight = {
        .name = plan->choice->only.count ? arena_strdup(plan->arena, name) : plain_name(plan->arena, name),
        .dtype = tensor->dtype,
        .stored_dtype = tensor->dtype,
        .shape = copy_counts(plan->arena, tensor->shape, tensor->rank),
        .rank = tensor->rank,
        .packed = tensor->packed,
        .file = file,
        .offset = tensor->offset,
        .zip_header = tensor->zip_header,
    };
    if (is_dropped(plan, weight.name)) {
        plan->dropped++;
        return RC_OK;
    }
    if (tensor->obstacle)
        return refuse_weight(&weight, tensor->obstacle, err);
    if (!tensor->dtype || !tensor->dtype->in_safetensors)
        return refuse_weight(&weight, "has a dtype that safetensors lacks", err);
    if (text_equal(weight.name, "__metadata__"))
        return refuse_weight(&weight, "has a name that safetensors keeps for itself", err);
    if (!tensor->placed && !tensor->chunks)
        return refuse_weight(&weight, "lies in a file that was not read to its end", err);
    if (plan->cast_to && !tensor->packed && cast_changes(tensor->dtype, plan->cast_to))
        weight.dtype = plan->cast_to;
    if (!dtype_bytes(weight.dtype, tensor->elements, &weight.bytes) || weight.bytes > MAX_EXPORT_BYTES - plan->bytes)
        return refuse_weight(&weight, "would take the file past 64 TiB", err);
    plan->result->bytes += description_bytes(plan, tensor, weight.name);
    if (plan->choice->listed && plan->result->bytes > MAX_LISTED_BYTES)
        return refuse_weight(&weight, "would take the list of the tensors and chunks to compare past 40 MiB", err);
    if (plan->result->bytes > MAX_DESCRIPTION_BYTES)
        return refuse_weight(&weight, "would take the list of the file's tensors and chunks past 64 MiB", err);
    if ((tensor->chunks || tensor->strides) && plan_gather(plan, tensor, &weight, err))
        return err->code;

    plan->bytes += weight.bytes;
    if (plan->count == plan->capacity) {
        plan->capacity = max_u64(2 * plan->capacity, 64);
        plan->weights = xrealloc(plan->weights, plan->capacity * sizeof(weight));
    }
    plan->weights[plan->count++] = weight;
    return RC_OK;
}

static enum rc plan_named(struct plan *plan, const struct file *file, const struct tensor *tensors, struct err *err)
{
    const struct strings *only = &plan->choice->only;
    for (const struct tensor *tensor = tensors; tensor; tensor = tensor->next)
        if (strings_sorted_contain(only, tensor->name) && plan_tensor(plan, file, tensor, tensor->name, err))
            return err->code;
    return RC_OK;
}

static enum rc plan_file(void *context, const struct file *file, const struct reading *reading, struct err *err)
{
    struct plan *plan = context;
    const char *trouble = json_member_text(reading->report, "damage");
    trouble = trouble ? trouble : json_member_text(reading->report, "limit");
    if (trouble) {
        err_set(err, RC_NO_WEIGHTS, "%s cannot be read in full: %s", file->path, trouble);
        return err_hint(err, "Download the file as it is, from …/files/.");
    }
    if (plan->choice->only.count)
        return plan_named(plan, file, reading->tensors, err);
    struct model_keys keys = model_find_keys(plan->arena, reading->tensors);
    if (plan->keys.count == 0)
        plan->keys = keys.all;
    const char *key = text_equal(plan->choice->key, ".") ? "" : plan->choice->key;
    if (!key && keys.likeliest.count > 1) {
        err_set(err, RC_AMBIGUOUS, "%s has weights under more than one key, such as \"%.200s\" and \"%.200s\"",
                file->path, keys.likeliest.items[0], keys.likeliest.items[1]);
        return inputs_offer(err, "key", &keys.all);
    }
    if (!key)
        key = keys.likeliest.count ? keys.likeliest.items[0] : "";

    for (const struct tensor *tensor = reading->tensors; tensor; tensor = tensor->next) {
        const char *name = plan->choice->everything ? tensor->name : model_weight_name(tensor, key);
        if (name && plan_tensor(plan, file, tensor, name, err))
            return err->code;
    }
    return RC_OK;
}

static int by_name(const void *a, const void *b)
{
    const struct weight *left = a;
    const struct weight *right = b;
    int order = strcmp(left->name, right->name);
    return order != 0 ? order : (left->file > right->file) - (left->file < right->file);
}

static int by_name_and_number(const void *a, const void *b)
{
    return strverscmp(((const struct weight *)a)->name, ((const struct weight *)b)->name);
}

static int wider_first(const struct dtype *left, const struct dtype *right)
{
    return (int)(right->block_bytes / right->block_elements) - (int)(left->block_bytes / left->block_elements);
}

/* The widest elements first, which keeps every tensor aligned; then as they lie, for reading forward. */
static int by_place(const void *a, const void *b)
{
    const struct weight *left = a;
    const struct weight *right = b;
    int order = wider_first(left->dtype, right->dtype);
    order = order != 0 ? order : wider_first(left->stored_dtype, right->stored_dtype);
    if (order != 0)
        return order;
    if (left->file != right->file)
        return left->file < right->file ? -1 : 1;
    if (left->offset != right->offset)
        return left->offset < right->offset ? -1 : 1;
    return strcmp(left->name, right->name);
}

/* Slimming stores the weights in the order of by_place, and casting them must give the same bytes afterwards. An empty
 * tensor then shares its offset with the next, so only its name can place it. */
static int by_place_for_cast(const void *a, const void *b)
{
    const struct weight *left = a;
    const struct weight *right = b;
    if (left->bytes && right->bytes)
        return by_place(a, b);
    if (left->bytes || right->bytes)
        return left->bytes ? 1 : -1;
    return strcmp(left->name, right->name);
}

static enum rc refuse_clash(struct plan *plan, const struct weight *one, const struct weight *other, struct err *err)
{
    if (one->file == other->file)
        return refuse_weight(one, "has the same name as another tensor there", err);
    struct strings options = { 0 };
    for (size_t i = 0; i < plan->inputs.count && i < MAX_FILE_OPTIONS; i++)
        strings_add(plan->arena, &options, plan->inputs.items[i]->path);
    err_set(err, RC_AMBIGUOUS, "%s and %s both have \"%.300s\", so they cannot be merged", one->file->path,
            other->file->path, one->name);
    return inputs_offer(err, "file", &options);
}

static enum rc refuse_empty(const struct plan *plan, struct err *err)
{
    if (plan->dropped > 0) {
        err_set(err, RC_NO_WEIGHTS, "drop= leaves out all %zu weights", plan->dropped);
        return err_hint(err, "Use a narrower glob; …/tensors lists the names.");
    }
    if (plan->choice->key)
        err_set(err, RC_NO_WEIGHTS, "there are no tensors under the key \"%.300s\"", plan->choice->key);
    else
        err_set(err, RC_NO_WEIGHTS, "no model weights were found in %s",
                plan->inputs.count == 1 ? plan->inputs.items[0]->path : "the checkpoint's files");
    return inputs_offer(err, "key", &plan->keys);
}

static void write_header(const struct plan *plan, struct buf *out)
{
    uint64_t length = 0;
    buf_add(out, &length, sizeof(length));
    buf_puts(out, "{\"__metadata__\":{\"format\":\"pt\"}");
    uint64_t at = 0;
    for (size_t i = 0; i < plan->count; i++) {
        const struct weight *weight = &plan->weights[i];
        AUTO_JSON json_t *name = json_from_text(weight->name);
        buf_putc(out, ',');
        json_write(out, name, 0);
        buf_printf(out, ":{\"dtype\":\"%s\",\"shape\":[", weight->dtype->name);
        for (size_t d = 0; d < weight->rank; d++)
            buf_printf(out, "%s%" PRIu64, d ? "," : "", weight->shape[d]);
        buf_printf(out, "],\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}", at, at + weight->bytes);
        at += weight->bytes;
    }
    buf_putc(out, '}');
    while (out->length % 8 != 0)
        buf_putc(out, ' ');
    length = out->length - sizeof(length);
    memcpy(out->data, &length, sizeof(length));
}

/* The same files, read under the same key to the same header, give the same bytes. */
static struct digest fingerprint(const struct plan *plan, const struct buf *header)
{
    struct sha256 *hash = sha256_new();
    sha256_update(hash, header->data, header->length);
    for (size_t i = 0; i < plan->files->count; i++) {
        sha256_update(hash, plan->files->items[i].path, strlen(plan->files->items[i].path) + 1);
        sha256_update(hash, plan->files->items[i].digest.bytes, DIGEST_BYTES);
    }
    for (size_t i = 0; i < plan->inputs.count; i++)
        sha256_update(hash, plan->inputs.items[i]->path, strlen(plan->inputs.items[i]->path) + 1);
    if (plan->choice->key)
        sha256_update(hash, plan->choice->key, strlen(plan->choice->key) + 1);
    if (plan->cast_to)
        sha256_update(hash, plan->cast_to->name, strlen(plan->cast_to->name));
    struct digest digest = sha256_finish(hash);
    sha256_free(hash);
    return digest;
}

static void add_labels(const struct plan *plan, struct weights_file *file)
{
    struct arena *arena = plan->result->arena;
    struct label *labels = ARENA_NEW(arena, struct label, plan->count);
    for (size_t i = 0; i < plan->count; i++) {
        const struct weight *weight = &plan->weights[i];
        labels[i] = (struct label){
            .name = arena_strdup(arena, weight->name),
            .dtype = weight->stored_dtype,
            .shape = copy_counts(arena, weight->shape, weight->rank),
            .rank = weight->rank,
            .packed = weight->packed,
            .is_cast = weight->dtype != weight->stored_dtype,
        };
        file->can_overflow |= cast_can_overflow(weight->stored_dtype, weight->dtype);
    }
    file->labels = labels;
}

static const struct weights_file *lay_out(struct plan *plan)
{
    struct arena *arena = plan->result->arena;
    comparison_fn_t in_file = plan->cast_to ? by_place_for_cast : by_place;
    qsort(plan->weights, plan->count, sizeof(*plan->weights), plan->choice->listed ? by_name_and_number : in_file);
    struct piece *pieces = ARENA_NEW(arena, struct piece, plan->count);
    uint64_t end = 0;
    for (size_t i = 0; i < plan->count; i++) {
        const struct weight *weight = &plan->weights[i];
        end += weight->bytes;
        pieces[i] = (struct piece){ end, weight->gather, weight->file->blob_id, weight->offset, weight->zip_header };
    }
    struct buf header = { 0 };
    if (!plan->choice->listed)
        write_header(plan, &header);
    arena_defer(arena, free, header.data);
    struct weights_file *file = ARENA_NEW(arena, struct weights_file, 1);
    *file = (struct weights_file){
        .header = header.data,
        .header_length = header.length,
        .pieces = pieces,
        .count = plan->count,
        .cast_to = plan->cast_to,
    };
    if (!plan->choice->listed)
        file->fingerprint = fingerprint(plan, &header);
    if (needs_labels(plan))
        add_labels(plan, file);
    return file;
}

static void free_weights(void *plan)
{
    free(((struct plan *)plan)->weights);
}

static enum rc describe_file(void *context, struct shelf_item *result, struct err *err)
{
    struct plan *plan = context;
    AUTO_ARENA struct arena *arena = arena_new();
    arena_defer(arena, free_weights, plan);
    plan->arena = arena;
    plan->result = result;
    plan->sound_shards = ARENA_NEW(arena, bool, plan->files->count);
    plan->sources = ARENA_NEW(result->arena, struct gather_input, plan->files->count);
    result->bytes = plan->files->count * sizeof(*plan->sources);
    for (size_t i = 0; i < plan->inputs.count; i++)
        if (input_read(plan->blobs, plan->inputs.items[i], plan_file, plan, err))
            return err->code;
    if (plan->count == 0)
        return refuse_empty(plan, err);

    qsort(plan->weights, plan->count, sizeof(*plan->weights), by_name);
    for (size_t i = 1; i < plan->count; i++)
        if (text_equal(plan->weights[i - 1].name, plan->weights[i].name))
            return refuse_clash(plan, &plan->weights[i - 1], &plan->weights[i], err);
    result->value = lay_out(plan);
    return RC_OK;
}

/* Covers all that the description depends on. */
static struct digest shelf_key(struct arena *arena, const struct plan *plan)
{
    const struct weights_choice *choice = plan->choice;
    struct strings question = { 0 };
    strings_add(arena, &question,
                arena_printf(arena, "weights %s %d %d %d %zu %s", choice->dtype ? choice->dtype : "-", choice->listed,
                             choice->everything, choice->key != NULL, plan->inputs.count,
                             choice->key ? choice->key : ""));
    for (size_t i = 0; i < plan->inputs.count; i++)
        strings_add(arena, &question, plan->inputs.items[i]->path);
    for (size_t i = 0; i < choice->drop.count; i++)
        strings_add(arena, &question, choice->drop.items[i]);
    struct digest files = inputs_digest(plan->files);
    return inputs_key(&files, question.items, question.count);
}

enum rc export_weights(struct blobs *blobs, const struct files *files, const struct weights_choice *choice,
                       struct weights *out, struct err *err)
{
    AUTO_ARENA struct arena *scratch = arena_new();
    struct plan plan = {
        .blobs = blobs, .files = files, .choice = choice, .cast_to = dtype_from_safetensors(choice->dtype)
    };
    if (inputs_choose(scratch, files, &choice->files, &plan.inputs, err))
        return err->code;
    bool is_large = !choice->only.count && inputs_are_large(&plan.inputs);
    struct digest key = is_large ? shelf_key(scratch, &plan) : (struct digest){ 0 };

    AUTO_ARENA struct arena *holder = arena_new();
    const void *value;
    if (shelf_take(holder, is_large ? &key : NULL, describe_file, &plan, &value, err))
        return err->code;
    const struct weights_file *file = value;
    *out = (struct weights){ weights_file_open(blobs, file, TAKE(holder)), file->fingerprint, file };
    return RC_OK;
}

bool export_has_torch_weights(const struct files *files)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    struct inputs inputs;
    if (inputs_choose(arena, files, &(struct strings){ 0 }, &inputs, &err) || inputs.count == 0)
        return false;
    const json_t *report = json_parse_stored(arena, inputs.items[0]->report);
    const char *format = json_member_text(report, "format");
    return json_object_get(report, "parameters") &&
           (text_equal(format, "torch") || text_equal(format, "torch_legacy") || text_equal(format, "dcp_metadata"));
}

bool export_refusal_lasts(enum rc rc)
{
    return rc == RC_NO_WEIGHTS || rc == RC_AMBIGUOUS || rc == RC_TOO_LARGE || rc == RC_DAMAGED_FILE;
}
