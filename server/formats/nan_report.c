#include "server/formats/nan_report.h"

#include "common/text.h"
#include "server/formats/scan.h"

enum {
    MAX_NAMED_NAN_TENSORS = 5,
    MAX_NAN_RANGES = 512,
    RUN_WORK = 256,
};

static const char digits[] = "0123456789abcdef";

static bool tensor_has_nan(struct reading *reading, const struct tensor *tensor)
{
    uint64_t span;
    if (!tensor->placed || tensor->dtype->nan == NAN_NEVER || tensor->elements == 0 || !tensor_span(tensor, &span))
        return false;
    uint64_t width = tensor->dtype->block_bytes;
    bool in_span = scan_has_nan(reading, tensor->dtype, tensor->offset, span * width);
    if (!in_span || !tensor->strides)
        return in_span;

    /* The NaN may lie in a gap between the elements. */
    uint64_t sizes[TENSOR_MAX_RANK];
    for (size_t i = 0; i < tensor->rank; i++)
        sizes[i] = tensor->strides[i] == 0 ? 1 : tensor->shape[i];
    struct runs runs;
    runs_start(&runs, tensor->rank, sizes, tensor->strides, tensor->strides);
    do {
        if (scan_has_nan(reading, tensor->dtype, tensor->offset + runs.from * width, runs.length * width))
            return true;
    } while (reading_spend(reading, RUN_WORK) && runs_advance(&runs));
    return false;
}

void nan_report_note_tensors(struct reading *reading)
{
    AUTO_JSON json_t *names = json_array();
    AUTO_BUF struct buf map = { 0 };
    size_t index = 0;
    size_t kept = 0;
    unsigned bits = 0;
    for (const struct tensor *tensor = reading->tensors; tensor; tensor = tensor->next, index++) {
        if (tensor_has_nan(reading, tensor)) {
            bits |= 1U << index % 4;
            kept = index / 4 + 1;
            if (json_array_size(names) < MAX_NAMED_NAN_TENSORS)
                json_array_append_new(names, json_from_bytes(tensor->name, strnlen(tensor->name, 200)));
        }
        if (index % 4 == 3 || !tensor->next) {
            buf_putc(&map, digits[bits]);
            bits = 0;
        }
    }
    if (kept == 0)
        return;
    json_object_set_new(reading->report, "nan", json_true());
    json_object_set(reading->report, "nan_tensors", names);
    json_object_set_new(reading->report, "nan_map", json_stringn(map.data, kept));
}

void nan_report_note_item(struct reading *reading, uint64_t start, uint64_t end)
{
    const struct tensor *tensor = reading->tensors;
    while (tensor && !tensor_has_nan(reading, tensor))
        tensor = tensor->next;
    if (!tensor)
        return;
    if (!json_object_get(reading->report, "nan")) {
        json_object_set_new(reading->report, "nan", json_true());
        json_object_set_new(reading->report, "nan_ranges", json_array());
    }
    json_t *ranges = json_object_get(reading->report, "nan_ranges");
    if (json_array_size(ranges) > 0 && json_integer_value(json_array_get(ranges, 0)) == (json_int_t)end) {
        json_array_set_new(ranges, 0, json_integer((json_int_t)start));
    } else if (json_is_array(ranges) && json_array_size(ranges) / 2 < MAX_NAN_RANGES) {
        json_array_insert_new(ranges, 0, json_integer((json_int_t)end));
        json_array_insert_new(ranges, 0, json_integer((json_int_t)start));
    } else {
        json_object_set_new(reading->report, "nan_ranges", json_null());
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

enum nan_answer nan_report_item(const json_t *report, uint64_t offset)
{
    const json_t *ranges = json_object_get(report, "nan_ranges");
    if (json_is_null(ranges))
        return NAN_UNKNOWN;
    if (!ranges && json_object_get(report, "nan")) /* a shard with one item reads as a plain torch file */
        return NAN_PRESENT;
    for (size_t i = 0; i + 1 < json_array_size(ranges); i += 2)
        if ((json_int_t)offset >= json_integer_value(json_array_get(ranges, i)) &&
            (json_int_t)offset < json_integer_value(json_array_get(ranges, i + 1)))
            return NAN_PRESENT;
    return none_found(report);
}
