/* Decodes one record of an event file, TensorBoard's `Event` message, as its bytes arrive.
 *
 * Order: tfevent_begin, proto_write on its walker, tfevent_is_whole; again for each record, and tfevent_release at the
 * end. Start from a zeroed struct. Nothing in it may be believed before the record's checksum has been checked. */
#pragma once

#include "server/metrics/tfevents_tensor.h"

enum value_plugin {
    PLUGIN_UNSTATED, /* writers may state it only with a tag's first value */
    PLUGIN_SCALARS,
    PLUGIN_OTHER,
};

struct tfevent_value {
    char tag[PROTO_KEPT_BYTES + 1]; /* as written, so perhaps no text at all; a longer one is cut */
    size_t tag_length;
    enum value_plugin plugin;
    bool is_tensor;
    bool is_number;
    double number;
};

struct tfevent {
    double wall_time_s;
    int64_t step;
    bool starts_file;
    bool restarts; /* what was logged before, at its step or later, is void */
    bool has_graph;
    bool has_too_many_values;
    struct tfevent_value *values;
    size_t count;

    struct proto_walker walker;
    size_t capacity;
    bool is_foreign;
    struct tfevent_value value;
    struct small_tensor tensor;
    uint64_t dimension;
};

void tfevent_begin(struct tfevent *event, uint64_t length);
/* False if the record is not an event. */
bool tfevent_is_whole(const struct tfevent *event);
void tfevent_release(struct tfevent *event);
