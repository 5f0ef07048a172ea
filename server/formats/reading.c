#include "server/formats/reading.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_FINDING_BYTES = 400
};

struct reading *reading_new(struct source *source, const struct format_scan *scan, struct err *err)
{
    struct reading *reading = xmalloc(sizeof(*reading));
    *reading = (struct reading){
        .source = source,
        .scan = scan,
        .region = region_new(),
        .err = err,
        .report = json_object(),
        .work_left = 16 * MIB + 16 * source->size,
        .window = xmalloc(min_u64(source->size + 1, CURSOR_WINDOW_BYTES)),
    };
    return reading;
}

void reading_cleanup(struct reading **reading)
{
    if (!*reading)
        return;
    region_free((*reading)->region);
    json_decref((*reading)->report);
    free((*reading)->window);
    free(*reading);
}

void reading_set(struct reading *reading, const char *member, const char *text)
{
    json_object_set_new(reading->report, member, json_from_text(text));
}

void reading_set_count(struct reading *reading, const char *member, uint64_t count)
{
    json_object_set_new(reading->report, member, json_integer((json_int_t)min_u64(count, INT64_MAX)));
}

PRINTF_LIKE(3, 0) static void keep_first(struct reading *reading, const char *member, const char *format, va_list args)
{
    if (json_object_get(reading->report, member))
        return;
    char text[MAX_FINDING_BYTES];
    (void)vsnprintf(text, sizeof(text), format, args);
    reading_set(reading, member, text);
}

bool reading_damage(struct reading *reading, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    keep_first(reading, "damage", format, args);
    va_end(args);
    return false;
}

bool reading_limit(struct reading *reading, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    keep_first(reading, "limit", format, args);
    va_end(args);
    return false;
}

bool reading_suspect(struct reading *reading, const char *as_format, const char *format, ...)
{
    if (!json_object_get(reading->report, "suspect_format"))
        reading_set(reading, "suspect_format", as_format);
    va_list args;
    va_start(args, format);
    keep_first(reading, "suspect_damage", format, args);
    va_end(args);
    return false;
}

bool reading_over_budget(struct reading *reading)
{
    return reading_limit(reading, "its structure needs more than the %d MiB that a reader may use",
                         REGION_MAX_BYTES >> 20);
}

bool reading_spend(struct reading *reading, uint64_t work)
{
    if (work > reading->work_left) {
        reading->work_left = 0;
        return reading_limit(reading, "it refers to the same data too often to follow");
    }
    reading->work_left -= work;
    return !reading->failed;
}

struct tensor *reading_add_tensor(struct reading *reading, const struct tensor *tensor)
{
    bool strided = !tensor_is_row_major(tensor);
    struct tensor *copy = REGION_NEW(reading->region, struct tensor, 1);
    uint64_t *numbers = REGION_NEW(reading->region, uint64_t, (uint64_t)tensor->rank * (strided ? 2 : 1));
    const char *name = region_text(reading->region, tensor->name, strlen(tensor->name));
    if (!copy || !numbers || !name) {
        reading_over_budget(reading);
        return NULL;
    }
    *copy = *tensor;
    copy->name = name;
    copy->shape = memcpy(numbers, tensor->shape, tensor->rank * sizeof(uint64_t));
    copy->strides = strided ? memcpy(numbers + tensor->rank, tensor->strides, tensor->rank * sizeof(uint64_t)) : NULL;
    if (tensor->dtype)
        copy->dtype_name = tensor->dtype->name;
    if (reading->last_tensor)
        reading->last_tensor->next = copy;
    else
        reading->tensors = copy;
    reading->last_tensor = copy;
    reading->tensor_count++;
    return copy;
}

void reading_forget_tensors(struct reading *reading)
{
    reading->tensors = NULL;
    reading->last_tensor = NULL;
    reading->tensor_count = 0;
}

bool reading_fetch(struct reading *reading, uint64_t offset, void *out, size_t length)
{
    if (reading->failed || offset > reading->source->size || length > reading->source->size - offset)
        return false;
    reading->failed = source_read(reading->source, offset, out, length, reading->err) != RC_OK;
    return !reading->failed;
}

void cursor_open(struct reading *reading, uint64_t start, uint64_t end)
{
    reading->end = min_u64(end, reading->source->size);
    reading->at = min_u64(start, reading->end);
}

const uint8_t *cursor_refill(struct reading *reading, size_t length)
{
    size_t wanted = min_u64(reading->end - reading->at, CURSOR_WINDOW_BYTES);
    reading->window_length = 0;
    if (length > wanted || !reading_fetch(reading, reading->at, reading->window, wanted))
        return NULL;
    reading->window_start = reading->at;
    reading->window_length = wanted;
    reading->at += length;
    return reading->window;
}

const uint8_t *cursor_piece(struct reading *reading, size_t *out_length)
{
    *out_length = min_u64(reading->end - reading->at, CURSOR_WINDOW_BYTES);
    return *out_length ? cursor_take(reading, *out_length) : NULL;
}

bool cursor_skip(struct reading *reading, uint64_t length)
{
    if (length > reading->end - reading->at)
        return false;
    reading->at += length;
    return true;
}

bool cursor_number(struct reading *reading, size_t width, uint64_t *out)
{
    const uint8_t *bytes = cursor_take(reading, width);
    if (bytes)
        *out = little_endian(bytes, width);
    return bytes != NULL;
}
