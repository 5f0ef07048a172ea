#include "server/formats/dcp_tables.h"

#include <stdlib.h>

#include "common/text.h"
#include "server/formats/leftovers.h"

enum record_kind {
    RECORD_SIZE,   /* torch.Size */
    RECORD_BOX,    /* ChunkStorageMetadata */
    RECORD_TENSOR, /* TensorStorageMetadata */
    RECORD_INDEX,  /* MetadataIndex, a key of `storage_data` */
    RECORD_PLACE,  /* _StorageInfo, its value */
};

/* What an object is folded into. */
struct record {
    enum record_kind kind;
    union {
        const struct interned *size;
        struct {
            const struct interned *corner, *shape;
        } box;
        struct dcp_tensor *tensor;
        struct {
            const struct interned *name, *corner; /* no corner for a plain value */
        } index;
        struct {
            struct interned *shard;
            uint64_t offset, length;
        } place;
    };
};

static const struct record *record_of(const struct value *value, enum record_kind kind)
{
    const struct record *record = value_record(value);
    return record && record->kind == kind ? record : NULL;
}

static struct interned *intern(struct dcp_tables *tables, struct intern_table *table, const void *bytes, size_t length)
{
    struct interned *entry = intern_add(table, tables->reading->region, bytes, length);
    tables->over_budget |= !entry;
    return entry;
}

static struct interned *intern_text(struct dcp_tables *tables, struct intern_table *table, const char *text)
{
    return text ? intern(tables, table, text, strlen(text)) : NULL;
}

static const struct interned *intern_counts(struct dcp_tables *tables, const struct value *value)
{
    const struct record *record = record_of(value, RECORD_SIZE);
    if (record)
        return record->size;
    uint64_t counts[TENSOR_MAX_RANK];
    size_t rank;
    if (!value_counts(value, TENSOR_MAX_RANK, counts, &rank))
        return NULL;
    return intern(tables, &tables->counts, counts, rank * sizeof(*counts));
}

static void *keep(struct dcp_tables *tables, uint64_t count, size_t size)
{
    void *memory = region_keep(tables->reading->region, count, size);
    tables->over_budget |= !memory;
    return memory;
}

/* Each of these is false if the object does not make a record. */

static bool fold_size(struct dcp_tables *tables, const struct value *object, struct record *out)
{
    *out = (struct record){ RECORD_SIZE, .size = intern_counts(tables, object) };
    return out->size != NULL;
}

static bool fold_box(struct dcp_tables *tables, const struct value *object, struct record *out)
{
    *out = (struct record){ RECORD_BOX, .box.corner = intern_counts(tables, value_field(object, "offsets")) };
    out->box.shape = intern_counts(tables, value_field(object, "sizes"));
    return out->box.corner && out->box.shape;
}

static bool fold_index(struct dcp_tables *tables, const struct value *object, struct record *out)
{
    const char *name = value_text(value_field(object, "fqn"));
    *out = (struct record){ RECORD_INDEX, .index.name = intern_text(tables, &tables->names, name) };
    out->index.corner = intern_counts(tables, value_field(object, "offset"));
    return out->index.name != NULL;
}

static bool fold_place(struct dcp_tables *tables, const struct value *object, struct record *out)
{
    *out = (struct record){ .kind = RECORD_PLACE };
    if (!value_count(value_field(object, "offset"), &out->place.offset) ||
        !value_count(value_field(object, "length"), &out->place.length) ||
        out->place.length > INT64_MAX - out->place.offset)
        return false;
    out->place.shard = intern_text(tables, &tables->shards, value_text(value_field(object, "relative_path")));
    return out->place.shard != NULL;
}

static bool box_fits(const struct record *record, const struct interned *size)
{
    const struct interned *corner = record->box.corner;
    const struct interned *shape = record->box.shape;
    if (corner->length != size->length || shape->length != size->length)
        return false;
    for (size_t i = 0; i < size->length / sizeof(uint64_t); i++)
        if (shape->words[i] == 0 || corner->words[i] + shape->words[i] > size->words[i])
            return false;
    return true;
}

/* Equal corners have the same address. The kept end of a region grows downwards, so this is their order of arrival. */
static int by_corner(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t)((const struct chunk *)a)->corner;
    uintptr_t right = (uintptr_t)((const struct chunk *)b)->corner;
    return (left < right) - (left > right);
}

static const char *dtype_name_of(struct dcp_tables *tables, const struct value *properties)
{
    const struct value *dtype = value_field(properties, "dtype");
    if (!dtype && value_call(properties))
        dtype = value_at(&value_call(properties)->state, 0);
    const struct interned *name = intern_text(tables, &tables->names, value_global(dtype));
    return name ? interned_text(name) : NULL;
}

static bool fold_tensor(struct dcp_tables *tables, const struct value *object, struct record *out)
{
    const struct interned *size = intern_counts(tables, value_field(object, "size"));
    const struct value *list = value_field(object, "chunks");
    list = value_is(list, VALUE_LIST) ? list : NULL;
    struct dcp_tensor *tensor = size ? keep(tables, 1, sizeof(*tensor)) : NULL;
    struct chunk *chunks = tensor ? keep(tables, list ? list->container->count : 0, sizeof(*chunks)) : NULL;
    if (!chunks)
        return false;
    *tensor = (struct dcp_tensor){
        .dtype_name = dtype_name_of(tables, value_field(object, "properties")),
        .shape = size->words,
        .rank = (uint8_t)(size->length / sizeof(uint64_t)),
        .chunks = chunks,
    };
    for (struct items items = { .of = list }; items_next(&items);) {
        const struct record *record = record_of(items.value, RECORD_BOX);
        if (record && box_fits(record, size))
            chunks[tensor->chunk_count++] =
                (struct chunk){ .corner = record->box.corner->words, .shape = record->box.shape->words };
    }
    qsort(chunks, tensor->chunk_count, sizeof(*chunks), by_corner);
    *out = (struct record){ RECORD_TENSOR, .tensor = tensor };
    return true;
}

/* An object is known by a field and not by its class, since other writers have classes of their own. */
static bool fold_object(struct dcp_tables *tables, const struct value *object, struct record *out)
{
    static const struct {
        const char *field;
        bool (*fold)(struct dcp_tables *tables, const struct value *object, struct record *out);
    } kinds[] = {
        { "offsets", fold_box },
        { "fqn", fold_index },
        { "relative_path", fold_place },
        { "chunks", fold_tensor },
    };
    const struct call *call = value_call(object);
    if (call->state.kind != VALUE_DICT)
        return text_equal(call->callee, "torch.Size") && fold_size(tables, object, out);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (value_field(&call->state, kinds[i].field))
            return kinds[i].fold(tables, object, out);
    return false;
}

enum fold dcp_tables_fold(void *context, const struct value *object, struct folded *out)
{
    struct dcp_tables *tables = context;
    struct record record;
    bool made = fold_object(tables, object, &record);
    if (tables->over_budget)
        return FOLD_OVER_BUDGET;
    return made && folded_start(out, &record, sizeof(record)) ? FOLD_DONE : FOLD_NOTHING;
}

/* One description may serve several names, but each name has its chunks in places of its own. */
static struct dcp_tensor *copy_tensor(struct dcp_tables *tables, const struct dcp_tensor *tensor)
{
    struct dcp_tensor *copy = keep(tables, 1, sizeof(*copy));
    struct chunk *chunks = keep(tables, tensor->chunk_count, sizeof(*chunks));
    if (!copy || !chunks)
        return NULL;
    *copy = *tensor;
    copy->chunks = chunks;
    for (size_t i = 0; i < tensor->chunk_count; i++)
        chunks[i] = (struct chunk){ .corner = tensor->chunks[i].corner, .shape = tensor->chunks[i].shape };
    return copy;
}

static void name_tensor(struct dcp_tables *tables, const struct value *key, const struct value *value)
{
    const struct record *record = record_of(value, RECORD_TENSOR);
    struct interned *name = record ? intern_text(tables, &tables->names, value_text(key)) : NULL;
    if (!name || name->pointer)
        return;
    name->pointer = record->tensor->named ? copy_tensor(tables, record->tensor) : record->tensor;
    record->tensor->named = true;
    tables->has_tensors = true;
}

/* The same place may be offered twice. */
static void note_plain_item(struct dcp_tables *tables, const struct record *index, const struct record *place)
{
    struct interned *name = intern_text(tables, &tables->plain, interned_text(index->index.name));
    struct plain_item *item = name && !name->pointer ? keep(tables, 1, sizeof(*item)) : NULL;
    if (!item)
        return;
    *item = (struct plain_item){ tables->items, interned_text(name), interned_text(place->place.shard),
                                 place->place.offset, place->place.length };
    name->pointer = tables->items = item;
}

/* False if the two are not an item of `storage_data`. */
static bool place_item(struct dcp_tables *tables, const struct value *key, const struct value *value)
{
    const struct record *index = record_of(key, RECORD_INDEX);
    const struct record *place = record_of(value, RECORD_PLACE);
    if (!place)
        return false;
    struct interned *shard = place->place.shard;
    shard->number = max_u64(shard->number, place->place.offset + place->place.length);
    if (index && !index->index.corner && tables->reading->leftovers)
        note_plain_item(tables, index, place);

    const struct dcp_tensor *tensor = index && index->index.corner ? index->index.name->pointer : NULL;
    struct chunk *chunk = tensor ? bsearch(&(struct chunk){ .corner = index->index.corner->words }, tensor->chunks,
                                           tensor->chunk_count, sizeof(*chunk), by_corner)
                                 : NULL;
    if (chunk) {
        chunk->path = interned_text(shard);
        chunk->offset = place->place.offset;
        chunk->length = place->place.length;
    }
    return index != NULL;
}

/* Torch writes the tensors before their places. Places that come first stay in the tree until the end. */
enum fold dcp_tables_take(void *context, const struct value *values, size_t count)
{
    struct dcp_tables *tables = context;
    bool all_placed = tables->has_tensors;
    for (size_t i = 0; i < count; i += 2) {
        name_tensor(tables, &values[i], &values[i + 1]);
        all_placed = all_placed && place_item(tables, &values[i], &values[i + 1]);
    }
    if (tables->over_budget)
        return FOLD_OVER_BUDGET;
    return all_placed ? FOLD_DONE : FOLD_NOTHING;
}

bool dcp_tables_finish(struct dcp_tables *tables, const struct value *state_dict, const struct value *storage_data)
{
    for (struct items items = { .of = state_dict }; items_next(&items);)
        name_tensor(tables, items.key, items.value);
    for (struct items items = { .of = storage_data }; items_next(&items);)
        place_item(tables, items.key, items.value);
    return !tables->over_budget;
}

struct dcp_tensor *dcp_tables_find(const struct dcp_tables *tables, const struct value *name)
{
    const char *text = value_text(name);
    const struct interned *entry = text ? intern_find(&tables->names, text, strlen(text)) : NULL;
    return entry ? entry->pointer : NULL;
}
