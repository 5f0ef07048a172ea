#include "server/metrics/tfevents.h"

#include <inttypes.h>
#include <string.h>

#include "common/names.h"
#include "server/metrics/metric_batch.h"
#include "server/metrics/tfevents_event.h"
#include "server/metrics/tfevents_restarts.h"
#include "server/metrics/tfrecord.h"

#define HPARAMS_TAGS "_hparams_/"

enum {
    MOST_MARKS = 100000,
    SHOWN_TAG_BYTES = 60,
};

/* Values that were left out for one reason. */
struct skipped {
    size_t count;
    const char *first_tag;
};

struct tfevents {
    struct batch_builder builder;
    struct tfrecord_reader records;
    struct tfevent event;
    struct log_marks marks;
    json_t *scalar_tags; /* whose tensors are scalars, as their metadata once said */

    struct skipped not_scalars;
    struct skipped bad_tags;
    bool has_hparams;
    bool has_graph;
    size_t damage_count;
    const char *first_damage;
};

static void release(void *event)
{
    tfevent_release(event);
}

static void add_mark(struct tfevents *reader, struct log_mark mark)
{
    struct log_marks *marks = &reader->marks;
    mark.at = reader->builder.batch.count;
    marks->items = arena_grow(reader->builder.arena, marks->items, marks->count, sizeof mark);
    marks->items[marks->count++] = mark;
}

struct tfevents *tfevents_begin(struct arena *arena, const struct log_options *options)
{
    struct tfevents *reader = ARENA_NEW(arena, struct tfevents, 1);
    reader->builder = batch_begin(arena, options);
    reader->scalar_tags = arena_json(arena, json_object());
    arena_defer(arena, release, &reader->event);
    add_mark(reader, (struct log_mark){ .starts_file = true });
    return reader;
}

static bool is_metric_name(const struct tfevents *reader, const struct tfevent_value *value)
{
    const char *prefix = reader->builder.options.prefix;
    size_t length = value->tag_length;
    return length > 0 && length + (prefix ? strlen(prefix) : 0) <= METRIC_NAME_MAX_BYTES &&
           !text_has_control(value->tag, length) && text_is_utf8(value->tag, length);
}

static void skip(struct tfevents *reader, struct skipped *skipped, struct tfevent_value *value)
{
    /* The tag goes into the reply, and from there to a terminal. */
    if (!is_metric_name(reader, value)) {
        value->tag[min_u64(value->tag_length, SHOWN_TAG_BYTES)] = '\0';
        for (size_t i = 0; i < min_u64(value->tag_length, SHOWN_TAG_BYTES); i++)
            if (value->tag[i] < ' ' || value->tag[i] > '~')
                value->tag[i] = '?';
    }
    if (skipped->count++ == 0)
        skipped->first_tag = arena_strdup(reader->builder.arena, value->tag);
    batch_ignore(&reader->builder, value->tag);
}

static bool tensor_is_scalar(struct tfevents *reader, const struct tfevent_value *value)
{
    if (value->plugin == PLUGIN_SCALARS)
        json_object_set_new(reader->scalar_tags, value->tag, json_true());
    else if (value->plugin == PLUGIN_OTHER)
        json_object_del(reader->scalar_tags, value->tag);
    return json_object_get(reader->scalar_tags, value->tag) != NULL;
}

static enum rc take_value(struct tfevents *reader, struct tfevent_value *value, struct logged_point point,
                          struct err *err)
{
    point.value = value->number;
    if (!is_metric_name(reader, value))
        skip(reader, value->is_number ? &reader->bad_tags : &reader->not_scalars, value);
    else if ((!value->is_tensor || tensor_is_scalar(reader, value)) && value->is_number)
        return batch_add_point(&reader->builder, value->tag, point, err);
    else if (text_starts(value->tag, HPARAMS_TAGS))
        reader->has_hparams = true;
    else
        skip(reader, &reader->not_scalars, value);
    return RC_OK;
}

static enum rc take_event(struct tfevents *reader, struct err *err)
{
    struct tfevent *event = &reader->event;
    struct batch_builder *builder = &reader->builder;
    struct logged_point point = { .step = event->step };
    (void)unix_time_read(event->wall_time_s, &point.time_us);
    if (event->starts_file)
        add_mark(reader, (struct log_mark){ .starts_file = true, .time_us = point.time_us });
    int64_t purged_from = 0;
    if (event->restarts && !__builtin_add_overflow(event->step, builder->options.step_offset, &purged_from))
        add_mark(reader, (struct log_mark){ .step = purged_from });
    reader->has_graph |= event->has_graph;

    size_t count_before = builder->batch.count;
    for (size_t i = 0; i < event->count; i++)
        if (take_value(reader, &event->values[i], point, err))
            return err->code;
    builder->batch.rows += builder->batch.count > count_before;
    if (event->has_too_many_values || json_object_size(reader->scalar_tags) > RUN_MOST_CURVES)
        return batch_refuse_names(err);
    if (reader->marks.count <= MOST_MARKS)
        return RC_OK;
    err_set(err, RC_TOO_LARGE, "a request holds at most %d event files and restarts", MOST_MARKS);
    return err_hint(err, "Send each file in a request of its own.");
}

static void note_damage(struct tfevents *reader, const char *what)
{
    if (reader->damage_count++ == 0)
        reader->first_damage = arena_printf(reader->builder.arena, "the record at byte %" PRIu64 " %s",
                                            reader->records.record_offset, what);
}

enum rc tfevents_write(struct tfevents *reader, const void *bytes, size_t length, struct err *err)
{
    struct tfrecord_reader *records = &reader->records;
    struct byte_span input = { bytes, length };
    for (;;) {
        switch (tfrecord_next(records, &input)) {
        case TFRECORD_WANTS_INPUT:
            return RC_OK;
        case TFRECORD_BEGINS:
            tfevent_begin(&reader->event, records->payload_left);
            break;
        case TFRECORD_PAYLOAD:
            proto_write(&reader->event.walker, records->piece.bytes, records->piece.length);
            break;
        case TFRECORD_DAMAGED:
            note_damage(reader, "has a wrong checksum");
            break;
        case TFRECORD_SOUND:
            if (!tfevent_is_whole(&reader->event))
                note_damage(reader, "is not a TensorBoard event");
            else if (take_event(reader, err))
                return err_prefix(err, "the record at byte %" PRIu64, records->record_offset);
            break;
        }
    }
}

enum rc tfevents_claim(struct tfevents *reader, struct err *err)
{
    enum {
        GROWN_COPIES = 3 /* of an array that doubles in an arena */
    };
    reader->builder.reader_bytes = GROWN_COPIES * reader->marks.count * sizeof *reader->marks.items +
                                   reader->event.capacity * sizeof *reader->event.values +
                                   json_object_size(reader->scalar_tags) * 2 * METRIC_NAME_MAX_BYTES;
    return batch_claim(&reader->builder, 0, err);
}

static void report_skipped(struct tfevents *reader)
{
    struct batch_builder *builder = &reader->builder;
    uint64_t unfinished_bytes = tfrecord_unfinished_bytes(&reader->records);
    if (reader->damage_count)
        batch_notice(builder, "The file is damaged in %zu place%s, and what stood there is lost: %s.",
                     reader->damage_count, plural(reader->damage_count), reader->first_damage);
    if (unfinished_bytes)
        batch_notice(builder, "The last record, from byte %" PRIu64 ", is unfinished and was not read.",
                     reader->records.offset - unfinished_bytes);
    if (reader->not_scalars.count)
        batch_notice(builder, "Only scalars are read: skipped %zu other value%s, such as '%s'.",
                     reader->not_scalars.count, plural(reader->not_scalars.count), reader->not_scalars.first_tag);
    if (reader->bad_tags.count)
        batch_notice(builder,
                     "A metric's name is 1 to %d bytes of UTF-8 without control characters: skipped %zu value%s with "
                     "another tag, such as '%s'.",
                     METRIC_NAME_MAX_BYTES, reader->bad_tags.count, plural(reader->bad_tags.count),
                     reader->bad_tags.first_tag);
    if (reader->has_hparams)
        batch_notice(builder, "Hyperparameters (hparams) were skipped; they belong in the run's config.");
    if (reader->has_graph)
        batch_notice(builder, "The model's graph was skipped.");
}

enum rc tfevents_finish(struct tfevents *reader, struct point_batch *out, struct err *err)
{
    struct batch_builder *builder = &reader->builder;
    if (reader->damage_count && batch_is_blank(builder)) {
        err_set(err, RC_BAD_REQUEST, "the body is not text, and no scalar can be read from it as an event file: %s",
                reader->first_damage);
        return err_hint(err, "Send an events.out.tfevents file as it was written, with --data-binary @FILE.");
    }
    report_skipped(reader);
    if (batch_is_blank(builder))
        batch_notice(builder, "The event file holds no scalars.");
    size_t gone = restarts_apply(&builder->batch, reader->marks);
    if (gone)
        batch_notice(builder, "The job went back to an earlier step: left out %zu point%s that it had logged past it.",
                     gone, plural(gone));
    return batch_finish(builder, out, err);
}
