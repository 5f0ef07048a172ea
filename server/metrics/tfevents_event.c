#include "server/metrics/tfevents_event.h"

#include <stdlib.h>
#include <string.h>

#include "server/metrics/metric_rows.h"

/* The messages of TensorBoard's event.proto, summary.proto and tensor.proto that lead to a scalar. */
enum message {
    EVENT,
    SESSION_LOG,
    SUMMARY,
    VALUE,
    METADATA,
    PLUGIN_DATA,
    TENSOR,
    SHAPE,
    DIMENSION,
};

static const struct proto_nesting NESTINGS[] = {
    { EVENT, 5, SUMMARY },  { EVENT, 7, SESSION_LOG },    { SUMMARY, 1, VALUE }, { VALUE, 8, TENSOR },
    { VALUE, 9, METADATA }, { METADATA, 1, PLUGIN_DATA }, { TENSOR, 2, SHAPE },  { SHAPE, 2, DIMENSION },
};

enum {
    EVENT_WALL_TIME = 1,
    EVENT_STEP = 2,
    EVENT_FILE_VERSION = 3,
    EVENT_GRAPH = 4,
    VALUE_TAG = 1,
    VALUE_SIMPLE = 2,
    SESSION_STATUS = 1,
    PLUGIN_NAME = 1,
    DIMENSION_SIZE = 1,
};

enum {
    STATUS_START = 1
};

static bool is_field(const struct proto_field *field, unsigned number, enum proto_wire wire)
{
    return field->number == number && field->wire == wire;
}

static bool holds_text(const struct proto_field *field, const char *text)
{
    return field->value == strlen(text) && memcmp(field->bytes, text, strlen(text)) == 0;
}

static void take_event_field(struct tfevent *event, const struct proto_field *field)
{
    if (is_field(field, EVENT_WALL_TIME, WIRE_FIXED64))
        event->wall_time_s = number_from_double_bits(field->value);
    else if (is_field(field, EVENT_STEP, WIRE_VARINT))
        event->step = (int64_t)field->value;
    else if (field->number <= EVENT_STEP)
        event->is_foreign = true;
    event->starts_file |= is_field(field, EVENT_FILE_VERSION, WIRE_BYTES);
    event->has_graph |= is_field(field, EVENT_GRAPH, WIRE_BYTES);
}

static void take_value_field(struct tfevent_value *value, const struct proto_field *field)
{
    if (is_field(field, VALUE_TAG, WIRE_BYTES)) {
        value->tag_length = min_u64(field->value, PROTO_KEPT_BYTES);
        memcpy(value->tag, field->bytes, value->tag_length);
        value->tag[value->tag_length] = '\0';
    } else if (is_field(field, VALUE_SIMPLE, WIRE_FIXED32)) {
        value->is_number = true;
        value->number = number_from_float_bits(field->value);
    }
}

static void take_field(void *context, const struct proto_field *field)
{
    struct tfevent *event = context;
    if (field->message == EVENT)
        take_event_field(event, field);
    else if (field->message == VALUE)
        take_value_field(&event->value, field);
    else if (field->message == TENSOR)
        small_tensor_take(&event->tensor, field);
    else if (field->message == DIMENSION && is_field(field, DIMENSION_SIZE, WIRE_VARINT))
        event->dimension = field->value;
    else if (field->message == PLUGIN_DATA && is_field(field, PLUGIN_NAME, WIRE_BYTES))
        event->value.plugin = holds_text(field, "scalars") ? PLUGIN_SCALARS : PLUGIN_OTHER;
    else if (field->message == SESSION_LOG && is_field(field, SESSION_STATUS, WIRE_VARINT))
        event->restarts = field->value == STATUS_START;
}

static void end_value(struct tfevent *event)
{
    if (event->count == RUN_MOST_CURVES) {
        event->has_too_many_values = true;
        return;
    }
    if (event->count == event->capacity) {
        event->capacity = 2 * event->capacity + 1;
        event->values = xrealloc(event->values, event->capacity * sizeof *event->values);
    }
    event->values[event->count++] = event->value;
    event->value = (struct tfevent_value){ 0 };
}

static void end_message(void *context, unsigned message)
{
    struct tfevent *event = context;
    if (message == DIMENSION) {
        event->tensor.is_no_number |= event->dimension != 1;
        event->dimension = 0;
    } else if (message == TENSOR) {
        event->value.is_tensor = true;
        event->value.is_number = small_tensor_number(&event->tensor, &event->value.number);
        event->tensor = (struct small_tensor){ 0 };
    } else if (message == VALUE) {
        end_value(event);
    }
}

void tfevent_begin(struct tfevent *event, uint64_t length)
{
    static const struct proto_schema schema = { NESTINGS, COUNT_OF(NESTINGS), take_field, end_message };
    *event = (struct tfevent){ .values = event->values, .capacity = event->capacity };
    proto_begin(&event->walker, &schema, event, length);
}

bool tfevent_is_whole(const struct tfevent *event)
{
    return proto_is_whole(&event->walker) && !event->is_foreign;
}

void tfevent_release(struct tfevent *event)
{
    free(event->values);
}
