/* safetensors: the length of a JSON header, the header, and the tensors' bytes with no gap. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/text.h"
#include "server/formats/facts.h"
#include "server/formats/json_stream.h"
#include "server/formats/readers.h"

struct extent {
    struct extent *next;
    uint64_t begin;
    uint64_t end;
    struct tensor *tensor;
};

struct header {
    struct reading *reading;
    struct json_stream json;
    uint64_t data_offset;
    bool recognised; /* it has shown a member that only this format would have */
    struct extent *extents;
    uint32_t name_hashes;
};

static bool broken(struct header *header, const char *problem, uint64_t offset)
{
    if (header->recognised)
        return reading_damage(header->reading, "%s at byte %" PRIu64, problem, offset);
    return reading_suspect(header->reading, "safetensors", "%s at byte %" PRIu64, problem, offset);
}

static void recognise(struct header *header)
{
    if (!header->recognised)
        reading_set(header->reading, "format", "safetensors");
    header->recognised = true;
}

static bool read_metadata(struct header *header)
{
    size_t mark = region_mark(header->reading->region);
    struct value metadata;
    recognise(header);
    if (!json_stream_value(&header->json, &metadata))
        return false;
    facts_note_strings(header->reading, &metadata);
    region_rewind(header->reading->region, mark);
    return true;
}

static bool add_tensor(struct header *header, const struct tensor *tensor, const uint64_t offsets[2])
{
    struct reading *reading = header->reading;
    uint64_t bytes;
    if (offsets[1] < offsets[0] ||
        (tensor->dtype && (!dtype_bytes(tensor->dtype, tensor->elements, &bytes) || bytes != offsets[1] - offsets[0])))
        return reading_damage(reading, "the shape and dtype of \"%.200s\" do not match its data_offsets", tensor->name);
    struct extent *extent = REGION_NEW(reading->region, struct extent, 1);
    struct tensor *added = extent ? reading_add_tensor(reading, tensor) : NULL;
    if (!added)
        return reading_over_budget(reading);
    if (!tensor->dtype) {
        added->dtype_name = region_text(reading->region, tensor->dtype_name, strlen(tensor->dtype_name));
        added->obstacle = "has a dtype that is not known here";
    }
    added->offset = header->data_offset + offsets[0];
    *extent = (struct extent){ header->extents, offsets[0], offsets[1], added };
    header->extents = extent;
    header->name_hashes += tensor_name_hash(tensor->name);
    return true;
}

static bool read_tensor(struct header *header)
{
    struct reading *reading = header->reading;
    char name[sizeof(header->json.text)];
    memcpy(name, header->json.text, header->json.text_length + 1);
    if (header->json.text_cut)
        return reading_limit(reading, "it has a name longer than %d bytes", VALUE_MAX_TEXT_BYTES);
    uint64_t at = reading->at;
    size_t mark = region_mark(reading->region);
    struct value member;
    if (!json_stream_value(&header->json, &member))
        return false;

    const char *dtype = value_text(value_get(&member, "dtype"));
    uint64_t offsets[2];
    size_t count;
    if (!dtype || !value_counts(value_get(&member, "data_offsets"), 2, offsets, &count) || count != 2)
        return broken(header, "the header has a tensor without dtype or data_offsets", at);
    recognise(header);
    if (value_at(value_get(&member, "shape"), TENSOR_MAX_RANK))
        return reading_limit(reading, "it has a tensor of more than %d dimensions", TENSOR_MAX_RANK);

    char dtype_name[32];
    (void)snprintf(dtype_name, sizeof(dtype_name), "%s", dtype);
    uint64_t shape[TENSOR_MAX_RANK];
    struct tensor tensor = {
        .name = name, .dtype = dtype_from_safetensors(dtype), .dtype_name = dtype_name, .shape = shape
    };
    if (!value_counts(value_get(&member, "shape"), TENSOR_MAX_RANK, shape, &count) ||
        !shape_elements(shape, count, &tensor.elements))
        return broken(header, "the header has a tensor without a possible shape", at);
    tensor.rank = (uint8_t)count;
    region_rewind(reading->region, mark);
    return add_tensor(header, &tensor, offsets);
}

static bool read_members(struct header *header)
{
    struct json_stream *json = &header->json;
    bool going = json_stream_enter(json, '{');
    for (size_t i = 0; going && json_stream_member(json, i); i++)
        going = text_equal(json->text, "__metadata__") ? read_metadata(header) : read_tensor(header);
    going = going && json_stream_finish(json);

    uint64_t size = header->reading->source->size;
    if (json->full)
        return reading_over_budget(header->reading);
    if (header->data_offset > size)
        return broken(header, "it is cut short inside its header", size);
    return json->bad ? broken(header, "the header is not JSON", header->reading->at) : going;
}

static int by_place(const void *a, const void *b)
{
    const struct extent *left = *(struct extent *const *)a;
    const struct extent *right = *(struct extent *const *)b;
    if (left->begin != right->begin)
        return left->begin < right->begin ? -1 : 1;
    return (left->end > right->end) - (left->end < right->end);
}

static bool check_tiling(struct header *header)
{
    struct reading *reading = header->reading;
    struct extent **order = REGION_NEW(reading->region, struct extent *, reading->tensor_count);
    if (!order)
        return reading_over_budget(reading);
    size_t count = 0;
    for (struct extent *extent = header->extents; extent; extent = extent->next)
        order[count++] = extent;
    qsort((void *)order, count, sizeof(struct extent *), by_place);

    uint64_t size = reading->source->size;
    uint64_t end = 0;
    for (size_t i = 0; i < count; i++) {
        struct tensor *tensor = order[i]->tensor;
        if (order[i]->begin != end)
            return reading_damage(reading, "\"%.200s\" %s", tensor->name,
                                  order[i]->begin < end ? "overlaps another tensor" : "comes after a gap");
        end = order[i]->end;
        if (end > size - header->data_offset)
            return reading_damage(reading,
                                  "it is cut short at byte %" PRIu64 ", in \"%.200s\"; it should have %" PRIu64, size,
                                  tensor->name, header->data_offset + order[count - 1]->end);
        tensor->placed = tensor->dtype != NULL;
    }
    return header->data_offset + end == size ||
           broken(header, "more bytes follow the last tensor", header->data_offset + end);
}

void read_safetensors(struct reading *reading)
{
    struct header header = { .reading = reading, .json.reading = reading };
    if (!reading_fetch(reading, 0, &header.data_offset, sizeof(header.data_offset)))
        return;
    header.data_offset += sizeof(header.data_offset);
    region_foresee(reading->region, 2 * min_u64(header.data_offset, reading->source->size));
    cursor_open(reading, sizeof(header.data_offset), header.data_offset);
    if (!read_members(&header) || !check_tiling(&header))
        return;
    recognise(&header);
    reading_set(reading, "checked", "structure");
    reading_set_count(reading, "name_hashes", header.name_hashes);
}
