#include "server/formats/nan_report.h"

#include "common/text.h"
#include "server/formats/scan.h"
#include "server/formats/tensor_roles.h"

enum {
    MAX_NAMED_NAN_TENSORS = 5,
    MAX_NAN_RANGES = 512,
    RUN_WORK = 256,
};

static const char digits[] = "0123456789abcdef";

static const struct fault_members {
    const char *flag, *tensors, *in, *ranges;
} members[] = {
    [FLOATS_INFINITE] = { "inf", "inf_tensors", "inf_in", "inf_ranges" },
    [FLOATS_NAN] = { "nan", "nan_tensors", "nan_in", "nan_ranges" },
};

static enum float_fault tensor_fault(struct reading *reading, const struct tensor *tensor)
{
    uint64_t span;
    if (!tensor->placed || tensor->packed || tensor->dtype->nan == NAN_NEVER || tensor->elements == 0 ||
        !tensor_span(tensor, &span))
        return FLOATS_FINITE;
    uint64_t width = tensor->dtype->block_bytes;
    enum float_fault in_span = scan_floats(reading, tensor->dtype, tensor->offset, span * width);
    if (in_span == FLOATS_FINITE || !tensor->strides)
        return in_span;

    /* The value may lie in a gap between the elements. */
    uint64_t sizes[TENSOR_MAX_RANK];
    for (size_t i = 0; i < tensor->rank; i++)
        sizes[i] = tensor->strides[i] == 0 ? 1 : tensor->shape[i];
    struct runs runs;
    runs_start(&runs, tensor->rank, sizes, tensor->strides, tensor->strides);
    enum float_fault worst = FLOATS_FINITE;
    do
        worst = max_u64(worst,
                        scan_floats(reading, tensor->dtype, tensor->offset + runs.from * width, runs.length * width));
    while (worst < in_span && reading_spend(reading, RUN_WORK) && runs_advance(&runs));
    return worst;
}

/* The tensor that makes it worse is named first, so that the few names always show the reason. */
static void note_tensor(struct reading *reading, const struct tensor *tensor, const struct fault_members *names)
{
    json_t *report = reading->report;
    if (!json_object_get(report, names->flag)) {
        json_object_set_new(report, names->flag, json_true());
        json_object_set_new(report, names->tensors, json_array());
        reading_set(reading, names->in, "record");
    }
    json_t *named = json_object_get(report, names->tensors);
    size_t place = json_array_size(named);
    enum tensor_role role = text_equal(json_member_text(report, names->in), "state") ? TENSOR_RECORD : tensor->role;
    if (role == TENSOR_UNCLEAR && !tensor_lies_among_weights(reading, tensor)) {
        place = text_equal(json_member_text(report, names->in), "record") ? 0 : place;
        reading_set(reading, names->in, "unclear");
    } else if (role != TENSOR_RECORD) {
        reading_set(reading, names->in, "state");
        place = 0;
    }
    if (place < MAX_NAMED_NAN_TENSORS)
        json_array_insert_new(named, place, json_from_bytes(tensor->name, strnlen(tensor->name, 200)));
    json_array_remove(named, MAX_NAMED_NAN_TENSORS);
}

void nan_report_note_tensors(struct reading *reading)
{
    AUTO_BUF struct buf map = { 0 };
    size_t index = 0;
    size_t kept = 0;
    unsigned bits = 0;
    for (const struct tensor *tensor = reading->tensors; tensor; tensor = tensor->next, index++) {
        enum float_fault fault = tensor_fault(reading, tensor);
        if (fault != FLOATS_FINITE)
            note_tensor(reading, tensor, &members[fault]);
        if (fault == FLOATS_NAN) {
            bits |= 1U << index % 4;
            kept = index / 4 + 1;
        }
        if (index % 4 == 3 || !tensor->next) {
            buf_putc(&map, digits[bits]);
            bits = 0;
        }
    }
    if (kept > 0)
        json_object_set_new(reading->report, "nan_map", json_stringn(map.data, kept));
}

void nan_report_note_item(struct reading *reading, uint64_t start, uint64_t end)
{
    enum float_fault worst = FLOATS_FINITE;
    for (const struct tensor *tensor = reading->tensors; tensor && worst != FLOATS_NAN; tensor = tensor->next)
        worst = max_u64(worst, tensor_fault(reading, tensor));
    if (worst == FLOATS_FINITE)
        return;
    const struct fault_members *names = &members[worst];
    if (!json_object_get(reading->report, names->flag)) {
        json_object_set_new(reading->report, names->flag, json_true());
        json_object_set_new(reading->report, names->ranges, json_array());
    }
    json_t *ranges = json_object_get(reading->report, names->ranges);
    if (json_array_size(ranges) > 0 && json_integer_value(json_array_get(ranges, 0)) == (json_int_t)end) {
        json_array_set_new(ranges, 0, json_integer((json_int_t)start));
    } else if (json_is_array(ranges) && json_array_size(ranges) / 2 < MAX_NAN_RANGES) {
        json_array_insert_new(ranges, 0, json_integer((json_int_t)end));
        json_array_insert_new(ranges, 0, json_integer((json_int_t)start));
    } else {
        json_object_set_new(reading->report, names->ranges, json_null());
    }
}

static enum nan_answer none_found(const json_t *report)
{
    return json_object_get(report, "format") && !json_object_get(report, "limit") ? NAN_ABSENT : NAN_UNKNOWN;
}

enum nan_answer nan_report_tensor(const json_t *report, size_t index)
{
    const json_t *map = json_object_get(report, "nan_map");
    const char *digit = index / 4 < json_string_length(map) ? strchr(digits, json_string_value(map)[index / 4]) : NULL;
    return digit && (digit - digits) >> index % 4 & 1 ? NAN_PRESENT : none_found(report);
}

struct nan_items {
    enum nan_answer elsewhere;
    size_t count;
    uint64_t edges[]; /* start, end, start, end, … in rising order */
};

const struct nan_items *nan_report_items(struct arena *arena, const json_t *report)
{
    const json_t *ranges = json_object_get(report, "nan_ranges");
    size_t count = json_array_size(ranges);
    struct nan_items *items = arena_alloc(arena, 1, sizeof(*items) + count * sizeof(uint64_t));
    items->count = count;
    for (size_t i = 0; i < count; i++)
        items->edges[i] = (uint64_t)json_integer_value(json_array_get(ranges, i));
    if (!ranges && json_object_get(report, "nan")) /* a shard with one item reads as a plain torch file */
        items->elsewhere = NAN_PRESENT;
    else
        items->elsewhere = json_is_null(ranges) ? NAN_UNKNOWN : none_found(report);
    return items;
}

enum nan_answer nan_items_at(const struct nan_items *items, uint64_t offset)
{
    size_t passed = 0;
    for (size_t high = items->count; passed < high;) {
        size_t middle = passed + (high - passed) / 2;
        if (items->edges[middle] <= offset)
            passed = middle + 1;
        else
            high = middle;
    }
    return passed % 2 == 1 ? NAN_PRESENT : items->elsewhere;
}
