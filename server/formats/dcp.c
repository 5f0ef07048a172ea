#include "server/formats/dcp.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/text.h"
#include "server/formats/facts.h"
#include "server/formats/pickle.h"
#include "server/formats/tensor_roles.h"

enum {
    MAX_SHARDS = 16384,
    MAX_SHARD_NAME_BYTES = 255,
    MAX_SPARED_CHUNKS = 8192,
};

/* One entry of `storage_data`. */
struct item {
    const char *name;
    const uint64_t *corner;
    size_t rank;
    const struct value *info;
};

struct items_table {
    struct item *items;
    size_t count;
};

json_t *shards_entry(struct reading *reading, const char *name, size_t length, json_t *(*initial)(void))
{
    if (!json_object_get(reading->report, "shards"))
        json_object_set_new(reading->report, "shards", json_object());
    json_t *shards = json_object_get(reading->report, "shards");
    json_t *entry = json_object_getn(shards, name, length);
    if (entry)
        return entry;
    if (json_object_size(shards) == MAX_SHARDS || length > MAX_SHARD_NAME_BYTES || !text_is_utf8(name, length) ||
        text_has_control(name, length)) {
        reading_limit(reading, "it names more than %d shards, or one whose name is too long or not text", MAX_SHARDS);
        return NULL;
    }
    json_object_setn_new(shards, name, length, initial());
    return json_object_getn(shards, name, length);
}

static json_t *size_unknown(void)
{
    return json_integer(0);
}

bool shards_note_size(struct reading *reading, const char *name, size_t length, uint64_t size)
{
    json_t *entry = shards_entry(reading, name, length, size_unknown);
    if (entry && json_integer_value(entry) < (json_int_t)size)
        json_integer_set(entry, (json_int_t)size);
    return entry != NULL;
}

/* Finds the shards' names even in metadata that is too large to hold. */
static void note_shard_name(struct reading *reading, const char *text, size_t length)
{
    static const char suffix[] = ".distcp";
    size_t suffix_length = strlen(suffix);
    if (length > suffix_length && memcmp(text + length - suffix_length, suffix, suffix_length) == 0 &&
        memcmp(text, "__", 2) == 0)
        shards_note_size(reading, text, length, 0);
    if (length == strlen("transform_descriptors") && memcmp(text, "transform_descriptors", length) == 0)
        json_object_set_new(reading->report, "transformed", json_true());
}

bool dcp_starts_metadata(struct reading *reading)
{
    static const char module[] = "torch.distributed.checkpoint.metadata";
    char head[80] = { 0 };
    if (!reading_fetch(reading, 0, head, min_u64(sizeof(head), reading->source->size)))
        return false;
    const char *found = memmem(head, 16 + strlen(module), module, strlen(module));
    return found && (memcmp(found + strlen(module), "\x94\x8c\x08Metadata", 11) == 0 ||
                     memcmp(found + strlen(module), "\nMetadata\n", 10) == 0);
}

static const uint64_t *copy_counts(struct reading *reading, const struct value *value, size_t *out_rank)
{
    uint64_t counts[TENSOR_MAX_RANK];
    if (!value_counts(value, TENSOR_MAX_RANK, counts, out_rank))
        return NULL;
    uint64_t *copy = REGION_NEW(reading->region, uint64_t, *out_rank);
    if (!copy)
        reading_over_budget(reading);
    return copy ? memcpy(copy, counts, *out_rank * sizeof(*copy)) : NULL;
}

static int by_name_and_corner(const void *a, const void *b)
{
    const struct item *left = a;
    const struct item *right = b;
    int order = strcmp(left->name, right->name);
    if (order != 0 || left->rank != right->rank)
        return order != 0 ? order : (int)left->rank - (int)right->rank;
    return memcmp(left->corner, right->corner, left->rank * sizeof(uint64_t));
}

static bool read_place(const struct value *info, struct chunk *out)
{
    const char *path = value_text(value_field(info, "relative_path"));
    if (!path || !value_count(value_field(info, "offset"), &out->offset) ||
        !value_count(value_field(info, "length"), &out->length) || out->length > INT64_MAX - out->offset)
        return false;
    out->path = path;
    return true;
}

static void note_shard_sizes(struct reading *reading, const struct value *storage_data)
{
    json_object_del(reading->report, "shards");
    for (struct items items = { .of = storage_data }; items_next(&items);) {
        struct chunk place;
        if (read_place(items.value, &place))
            shards_note_size(reading, place.path, strlen(place.path), place.offset + place.length);
    }
}

static bool index_items(struct reading *reading, const struct value *storage_data, struct items_table *out)
{
    out->items = REGION_NEW(reading->region, struct item, storage_data->container->count / 2);
    if (!out->items)
        return reading_over_budget(reading);
    for (struct items items = { .of = storage_data }; items_next(&items);) {
        struct item item = { .name = value_text(value_field(items.key, "fqn")), .info = items.value };
        item.corner = copy_counts(reading, value_field(items.key, "offset"), &item.rank);
        if (item.name && item.corner)
            out->items[out->count++] = item;
    }
    qsort(out->items, out->count, sizeof(struct item), by_name_and_corner);
    return true;
}

static bool read_chunk(struct reading *reading, const struct items_table *table, const struct tensor *tensor,
                       const struct value *value, struct chunk *out)
{
    struct item wanted = { .name = tensor->name };
    size_t rank;
    out->corner = wanted.corner = copy_counts(reading, value_field(value, "offsets"), &wanted.rank);
    out->shape = copy_counts(reading, value_field(value, "sizes"), &rank);
    if (!out->corner || !out->shape || rank != tensor->rank || wanted.rank != rank)
        return false;
    for (size_t i = 0; i < rank; i++)
        if (out->shape[i] > 0 && out->corner[i] + out->shape[i] > tensor->shape[i])
            return false;
    const struct item *item = bsearch(&wanted, table->items, table->count, sizeof(wanted), by_name_and_corner);
    return item && read_place(item->info, out);
}

static bool read_chunks(struct reading *reading, const struct items_table *table, const struct value *list,
                        struct tensor *tensor)
{
    tensor->chunks = REGION_NEW(reading->region, struct chunk, value_is(list, VALUE_LIST) ? list->container->count : 0);
    if (!tensor->chunks)
        return reading_over_budget(reading);
    uint64_t covered = 0;
    for (struct items items = { .of = list }; value_is(list, VALUE_LIST) && items_next(&items);) {
        if (!reading_spend(reading, 64))
            return false;
        struct chunk *chunk = &tensor->chunks[tensor->chunk_count];
        uint64_t elements;
        if (read_chunk(reading, table, tensor, items.value, chunk) &&
            shape_elements(chunk->shape, tensor->rank, &elements) && elements > 0) {
            covered = min_u64(covered + elements, (uint64_t)INT64_MAX + 1);
            tensor->chunk_count++;
        }
    }
    if (covered != tensor->elements)
        tensor->obstacle = "is not covered exactly by its chunks";
    return true;
}

/* `planner_data` has the keys that were joined to make each name, in the same order as the tensors or nearly so. */
static size_t own_name_at(struct reading *reading, struct items *plan, const char *name)
{
    for (unsigned laps = 0; laps < 2 && reading_spend(reading, 1);) {
        if (!items_next(plan)) {
            *plan = (struct items){ .of = plan->of };
            laps++;
        } else if (text_equal(value_text(plan->key), name)) {
            const char *last = value_text(value_last(plan->value));
            const char *dot = strrchr(name, '.');
            if (last && text_ends(name, last))
                return strlen(name) - strlen(last);
            return dot ? (size_t)(dot + 1 - name) : 0;
        }
    }
    return 0;
}

static void list_tensors(struct reading *reading, const struct value *root, const struct items_table *table)
{
    struct items plan = { .of = value_field(root, "planner_data") };
    for (struct items items = { .of = value_field(root, "state_dict_metadata") }; items_next(&items);) {
        uint64_t shape[TENSOR_MAX_RANK];
        size_t rank;
        struct tensor tensor = { .name = value_text(items.key), .shape = shape };
        if (!tensor.name || strlen(tensor.name) >= TENSOR_MAX_NAME_BYTES ||
            !value_counts(value_field(items.value, "size"), TENSOR_MAX_RANK, shape, &rank) ||
            !shape_elements(shape, rank, &tensor.elements))
            continue;
        const struct value *properties = value_field(items.value, "properties");
        const struct value *dtype = value_field(properties, "dtype");
        if (!dtype && value_call(properties))
            dtype = value_at(&value_call(properties)->state, 0);
        tensor.rank = (uint8_t)rank;
        tensor.dtype_name = value_global(dtype);
        tensor.dtype = dtype_from_torch(tensor.dtype_name);
        tensor.own_name_at = (uint16_t)own_name_at(reading, &plan, tensor.name);
        if (!read_chunks(reading, table, value_field(items.value, "chunks"), &tensor) ||
            !reading_add_tensor(reading, &tensor))
            return;
    }
}

static void add_ranges(const struct reading *reading, json_t *by_shard, const struct tensor *tensor)
{
    for (const struct chunk *chunk = tensor->chunks; chunk < tensor->chunks + tensor->chunk_count; chunk++) {
        if (!json_object_get(json_object_get(reading->report, "shards"), chunk->path))
            continue;
        if (!json_object_get(by_shard, chunk->path))
            json_object_set_new(by_shard, chunk->path, json_array());
        json_t *ranges = json_object_get(by_shard, chunk->path);
        json_array_append_new(ranges, json_integer((json_int_t)chunk->offset));
        json_array_append_new(ranges, json_integer((json_int_t)chunk->offset + (json_int_t)chunk->length));
    }
}

/* A shard does not know the names of its items, so only this can tell which NaN in it is harmless. */
static void note_spared(struct reading *reading)
{
    AUTO_JSON json_t *spared = json_object();
    AUTO_JSON json_t *unclear = json_object();
    size_t count = 0;
    bool weights_are_plain = false;
    tensors_find_roles(reading);
    for (const struct tensor *tensor = reading->tensors; tensor; tensor = tensor->next)
        weights_are_plain |= tensor->role == TENSOR_WEIGHT;
    for (const struct tensor *tensor = reading->tensors; tensor; tensor = tensor->next) {
        bool is_record = tensor->packed || tensor->role == TENSOR_RECORD;
        if (!tensor->dtype || tensor->dtype->nan == NAN_NEVER || count + tensor->chunk_count > MAX_SPARED_CHUNKS ||
            (!is_record &&
             (tensor->role != TENSOR_UNCLEAR || !weights_are_plain || tensor_lies_among_weights(reading, tensor))))
            continue;
        add_ranges(reading, is_record ? spared : unclear, tensor);
        count += tensor->chunk_count;
    }
    if (count > 0) {
        json_object_set(reading->report, "spared", spared);
        json_object_set(reading->report, "unclear", unclear);
    }
}

void read_dcp_metadata(struct reading *reading)
{
    reading_set(reading, "format", "dcp_metadata");
    struct pickle pickle = { .on_text = note_shard_name };
    cursor_open(reading, 0, reading->source->size);
    pickle_read(reading, &pickle);
    if (pickle.end <= PICKLE_SKIMMED)
        reading_set(reading, "checked", "structure");
    if (!pickle_usable(reading, &pickle, "the pickle"))
        return;

    if (!value_call(&pickle.root)) {
        reading_damage(reading, "the pickle ends at byte %" PRIu64 ", before its Metadata", pickle.end_offset);
        return;
    }
    const struct value *storage_data = value_field(&pickle.root, "storage_data");
    struct items_table table = { 0 };
    if (!value_is(storage_data, VALUE_DICT)) {
        reading_limit(reading, "it does not say where its tensors are stored");
        return;
    }
    note_shard_sizes(reading, storage_data);
    if (index_items(reading, storage_data, &table))
        list_tensors(reading, &pickle.root, &table);
    if (!reading->scan)
        return;
    for (struct items items = { .of = value_field(&pickle.root, "state_dict_metadata") }; items_next(&items);)
        if (value_text(items.key))
            facts_note_key(reading, items.key->text, strcspn(items.key->text, "."));
    note_spared(reading);
}
