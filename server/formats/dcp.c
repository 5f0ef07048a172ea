#include "server/formats/dcp.h"

#include <inttypes.h>

#include "common/text.h"
#include "server/formats/dcp_tables.h"
#include "server/formats/facts.h"
#include "server/formats/leftovers.h"
#include "server/formats/tensor_roles.h"

enum {
    MAX_SHARDS = 16384,
    MAX_SHARD_NAME_BYTES = 255,
    MAX_SPARED_CHUNKS = 32768,
    /* Torch spends about 160 bytes on a chunk, and a region holds the chunks of about this much. */
    MAX_METADATA_BYTES = 384 << 20,
};

json_t *shards_entry(struct reading *reading, const char *name, size_t length, json_t *(*initial)(void))
{
    if (!json_object_get(reading->report, "shards"))
        json_object_set_new(reading->report, "shards", json_object());
    json_t *shards = json_object_get(reading->report, "shards");
    json_t *entry = length <= MAX_SHARD_NAME_BYTES ? json_get_counted(shards, name, length) : NULL;
    if (entry)
        return entry;
    if (json_object_size(shards) == MAX_SHARDS || length > MAX_SHARD_NAME_BYTES || !text_is_utf8(name, length) ||
        text_has_control(name, length)) {
        reading_limit(reading, "it names more than %d shards, or one whose name is too long or not text", MAX_SHARDS);
        return NULL;
    }
    json_set_counted(shards, name, length, initial());
    return json_get_counted(shards, name, length);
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

static void note_shard_sizes(struct reading *reading, const struct dcp_tables *tables)
{
    json_object_del(reading->report, "shards");
    for (const struct interned *shard = tables->shards.first; shard; shard = shard->later)
        shards_note_size(reading, interned_text(shard), shard->length, shard->number);
}

/* `planner_data` has the keys that were joined to make each name. */
static void note_own_names(struct dcp_tables *tables, const struct value *plan)
{
    for (struct items items = { .of = plan }; items_next(&items);) {
        const char *name = value_text(items.key);
        struct dcp_tensor *tensor = dcp_tables_find(tables, items.key);
        if (!tensor)
            continue;
        const char *last = value_text(value_last(items.value));
        const char *dot = strrchr(name, '.');
        if (last && text_ends(name, last))
            tensor->own_name_at = strlen(name) - strlen(last);
        else
            tensor->own_name_at = dot ? (size_t)(dot + 1 - name) : 0;
    }
}

/* Leaves out the chunks that no shard holds. */
static void settle_chunks(struct dcp_tensor *described, struct tensor *tensor)
{
    uint64_t covered = 0;
    tensor->chunks = described->chunks;
    for (size_t i = 0; i < described->chunk_count; i++) {
        uint64_t elements;
        if (!described->chunks[i].path || !shape_elements(described->chunks[i].shape, tensor->rank, &elements))
            continue;
        covered = min_u64(covered + elements, (uint64_t)INT64_MAX + 1);
        tensor->chunks[tensor->chunk_count++] = described->chunks[i];
    }
    described->chunk_count = tensor->chunk_count;
    if (covered != tensor->elements)
        tensor->obstacle = "is not covered exactly by its chunks";
}

static void list_tensors(struct reading *reading, struct dcp_tables *tables, const struct value *state_dict)
{
    for (struct items items = { .of = state_dict }; items_next(&items);) {
        struct dcp_tensor *described = dcp_tables_find(tables, items.key);
        if (!described || items.key->length >= TENSOR_MAX_NAME_BYTES)
            continue;
        struct tensor tensor = {
            .name = items.key->text,
            .dtype = dtype_from_torch(described->dtype_name),
            .dtype_name = described->dtype_name,
            .shape = described->shape,
            .rank = described->rank,
            .own_name_at = (uint16_t)described->own_name_at,
        };
        if (!shape_elements(tensor.shape, tensor.rank, &tensor.elements))
            continue;
        if (!reading_spend(reading, 64 * (uint64_t)described->chunk_count))
            return;
        settle_chunks(described, &tensor);
        if (!reading_add_tensor(reading, &tensor))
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
    struct dcp_tables tables = { .reading = reading };
    struct pickle pickle = {
        .hooks = { .on_text = note_shard_name, .fold = dcp_tables_fold, .take_items = dcp_tables_take },
        .context = &tables,
        .skim_only = reading->source->size > MAX_METADATA_BYTES,
    };
    if (pickle.skim_only)
        reading_limit(reading, "it is larger than the %d MiB of metadata that a reader follows",
                      MAX_METADATA_BYTES >> 20);
    else
        region_foresee(reading->region, reading->source->size / 2);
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
    const struct value *state_dict = value_field(&pickle.root, "state_dict_metadata");
    if (!value_is(storage_data, VALUE_DICT)) {
        reading_limit(reading, "it does not say where its tensors are stored");
        return;
    }
    if (!dcp_tables_finish(&tables, state_dict, storage_data)) {
        reading_over_budget(reading);
        return;
    }
    note_shard_sizes(reading, &tables);
    note_own_names(&tables, value_field(&pickle.root, "planner_data"));
    list_tensors(reading, &tables, state_dict);
    if (reading->leftovers && value_is(state_dict, VALUE_DICT))
        leftovers_take_dcp(reading, tables.items, state_dict->container->count / 2);
    if (!reading->scan)
        return;
    for (struct items items = { .of = state_dict }; items_next(&items);)
        if (value_text(items.key))
            facts_note_key(reading, items.key->text, strcspn(items.key->text, "."));
    note_spared(reading);
}
