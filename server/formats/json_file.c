/* A file that holds one JSON object. Its name is not known here, so the report keeps what any name might need. */
#include <inttypes.h>

#include "common/text.h"
#include "server/formats/dcp.h"
#include "server/formats/facts.h"
#include "server/formats/job_scores.h"
#include "server/formats/json_stream.h"
#include "server/formats/readers.h"

enum {
    MAX_FILE_BYTES = 128 << 20,
    MAX_KEPT_TEXT_BYTES = 64 << 10,
    KEPT_LOG_ENTRIES = 32,
};

struct document {
    struct reading *reading;
    struct json_stream json;
    struct value root; /* the members that were small enough */
    uint64_t kept_bytes;
    bool has_weight_map;
    bool has_log;
    uint64_t log_at;
};

static json_t *no_tensors(void)
{
    return json_pack("[ii]", 0, 0);
}

/* Each shard gets [how many tensors, the sum of their names' hashes]. */
static void add_to_shard(struct reading *reading, const struct value *file, uint32_t hash)
{
    json_t *entry = value_text(file) ? shards_entry(reading, file->text, file->length, no_tensors) : NULL;
    json_t *count = json_array_get(entry, 0);
    json_t *hashes = json_array_get(entry, 1);
    json_integer_set(count, json_integer_value(count) + 1);
    json_integer_set(hashes, (uint32_t)json_integer_value(hashes) + hash);
}

static bool read_weight_map(struct document *document)
{
    struct json_stream *json = &document->json;
    document->has_weight_map = true;
    for (size_t i = 0; json_stream_member(json, i); i++) {
        uint32_t hash = tensor_name_hash(json->text);
        size_t mark = region_mark(document->reading->region);
        struct value file;
        if (!json_stream_value(json, &file))
            return false;
        add_to_shard(document->reading, &file, hash);
        for (struct items files = { .of = &file }; items_next(&files);) /* Keras names a list */
            add_to_shard(document->reading, files.value, hash);
        region_rewind(document->reading->region, mark);
    }
    return true;
}

/* Steps over a value, and reads it again if it fits in what may still be kept. Otherwise `out` is opaque. */
static bool read_if_small(struct document *document, struct value *out)
{
    struct reading *reading = document->reading;
    uint64_t start = reading->at;
    *out = (struct value){ .kind = VALUE_OPAQUE };
    if (!json_stream_value(&document->json, NULL))
        return false;
    if (document->kept_bytes + (reading->at - start) > MAX_KEPT_TEXT_BYTES)
        return true;
    document->kept_bytes += reading->at - start;
    reading->at = start;
    return json_stream_value(&document->json, out);
}

/* A Trainer's log grows for the whole run, and only its end can be about this checkpoint. */
static bool read_log_end(struct document *document, struct value *out)
{
    struct reading *reading = document->reading;
    uint64_t starts[KEPT_LOG_ENTRIES];
    size_t count = 0;
    document->has_log = true;
    document->log_at = reading->at;
    for (; json_stream_element(&document->json, count); count++) {
        starts[count % KEPT_LOG_ENTRIES] = reading->at;
        if (!json_stream_value(&document->json, NULL))
            return false;
    }
    uint64_t end = reading->at;
    if (!value_new_container(reading->region, VALUE_LIST, out))
        return false;
    for (size_t i = count - min_u64(count, KEPT_LOG_ENTRIES); i < count; i++) {
        struct value entry;
        reading->at = starts[i % KEPT_LOG_ENTRIES];
        if (!read_if_small(document, &entry) || !container_add(reading->region, out->container, &entry, 1))
            return false;
    }
    reading->at = end;
    return true;
}

static bool read_member(struct document *document)
{
    struct json_stream *json = &document->json;
    struct region *region = document->reading->region;
    if (text_equal(json->text, "weight_map") && json_stream_enter(json, '{'))
        return read_weight_map(document);
    document->kept_bytes += json->text_length + 4;
    if (document->kept_bytes > MAX_KEPT_TEXT_BYTES)
        return json_stream_value(json, NULL);

    struct value pair[2] = {
        { VALUE_TEXT, (uint32_t)json->text_length, .text = region_text(region, json->text, json->text_length) },
    };
    bool is_log = text_equal(json->text, "log_history") && json_stream_enter(json, '[');
    return pair[0].text && (is_log ? read_log_end(document, &pair[1]) : read_if_small(document, &pair[1])) &&
           container_add(region, document->root.container, pair, 2);
}

void read_json_file(struct reading *reading)
{
    struct document document = { .reading = reading, .json.reading = reading };
    uint8_t first;
    if (!reading->scan || reading->source->size > MAX_FILE_BYTES || !reading_fetch(reading, 0, &first, 1) ||
        !value_new_container(reading->region, VALUE_DICT, &document.root))
        return;
    cursor_open(reading, first == 0xef ? 3 : 0, reading->source->size);
    bool going = json_stream_enter(&document.json, '{');
    for (size_t i = 0; going && json_stream_member(&document.json, i); i++)
        going = read_member(&document);

    if (!going || !json_stream_finish(&document.json)) {
        json_object_del(reading->report, "shards");
        if (document.json.bad && (document.has_weight_map || document.has_log || reading->at == reading->source->size))
            reading_suspect(reading, "json", "it is not valid JSON: it breaks off at byte %" PRIu64, reading->at);
        return;
    }
    reading_set(reading, "format", document.has_weight_map ? "shard_index" : "json");
    reading_set(reading, "checked", "structure");
    if (document.has_weight_map)
        return;
    facts_note(reading, &document.root, NULL);
    note_json_stand_in(reading, &document.root);
    if (document.has_log)
        trainer_best_note(&document.json, &document.root, document.log_at);
    else
        json_object_set_new(reading->report, "document", facts_to_json(&document.root, NULL));
}
