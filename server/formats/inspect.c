/* Picks a file's reader, and turns the tensors that it found into a few members of the report. */
#include <stdlib.h>
#include <xxhash.h>

#include "server/formats/nan_report.h"
#include "server/formats/readers.h"
#include "server/formats/scan.h"
#include "server/formats/tensor_roles.h"
#include "server/formats/weight_keys.h"

enum {
    MAX_SAFETENSORS_HEADER_BYTES = 100 * 1000 * 1000,
    SCAN_PIECE_BYTES = 256 << 10,
};

enum family formats_sniff(const uint8_t *head, size_t length)
{
    if (length >= 4 && memcmp(head, "PK\3\4", 4) == 0)
        return FAMILY_ZIP;
    if (length >= 8 && (memcmp(head, "GGUF\2\0\0\0", 8) == 0 || memcmp(head, "GGUF\3\0\0\0", 8) == 0))
        return FAMILY_GGUF;
    if (length >= 9 && head[8] == '{' && little_endian(head, 8) >= 2 &&
        little_endian(head, 8) <= MAX_SAFETENSORS_HEADER_BYTES)
        return FAMILY_SAFETENSORS;
    if (length >= 3 && head[0] == 0x80 && head[1] >= 2 && head[1] <= 5)
        return FAMILY_PICKLE;
    size_t at = length >= 3 && memcmp(head, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    while (at < length && head[at] && strchr(" \t\r\n", head[at]))
        at++;
    return at < length && head[at] == '{' ? FAMILY_JSON : FAMILY_UNKNOWN;
}

/* A zip whose start was overwritten is still known by its end. */
static void read_other_file(struct reading *reading)
{
    if (!read_stand_in(reading) && !read_tar_file(reading) && !read_hdf5(reading) && !read_tf_index(reading) &&
        !read_npy(reading) && !read_msgpack(reading))
        read_zip_file(reading);
}

void formats_read(struct reading *reading)
{
    static void (*const readers[])(struct reading *) = {
        [FAMILY_UNKNOWN] = read_other_file,      [FAMILY_ZIP] = read_zip_file, [FAMILY_PICKLE] = read_pickle_file,
        [FAMILY_SAFETENSORS] = read_safetensors, [FAMILY_GGUF] = read_gguf,    [FAMILY_JSON] = read_json_file,
    };
    uint8_t head[SNIFF_BYTES];
    size_t length = min_u64(reading->source->size, sizeof(head));
    if (length > 0 && reading_fetch(reading, 0, head, length))
        readers[formats_sniff(head, length)](reading);
    tensors_find_roles(reading);
}

uint32_t tensor_name_hash(const char *name)
{
    return XXH32(name, strlen(name), 0);
}

struct weight {
    uint64_t offset;
    uint64_t elements;
};

static int by_bytes(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct weight));
}

/* Tied weights count once. */
static void note_parameters(struct reading *reading)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct model_keys keys = model_find_keys(arena, reading->tensors);
    if (keys.likeliest.count == 0)
        return;
    json_object_set_new(reading->report, "weights", json_true());
    struct weight *weights = REGION_NEW(reading->region, struct weight, reading->tensor_count);
    if (keys.likeliest.count > 1 || !weights)
        return;
    size_t count = 0;
    for (const struct tensor *tensor = reading->tensors; tensor; tensor = tensor->next) {
        if (!model_weight_name(tensor, keys.likeliest.items[0]))
            continue;
        weights[count] = (struct weight){ tensor->placed ? tensor->offset : UINT64_MAX - count, tensor->elements };
        count++;
    }
    qsort(weights, count, sizeof(*weights), by_bytes);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || by_bytes(&weights[i - 1], &weights[i]) != 0)
            total = min_u64(total + weights[i].elements, INT64_MAX);
    reading_set_count(reading, "parameters", total);
}

static void note_roles(struct reading *reading)
{
    static const char *const members[] = { [TENSOR_WEIGHT] = "weight",
                                           [TENSOR_OPTIMIZER] = "optimizer",
                                           [TENSOR_RECORD] = "record",
                                           [TENSOR_UNCLEAR] = "unclear" };
    json_int_t counts[COUNT_OF(members)] = { 0 };
    json_int_t empty = 0;
    bool has_empty_layer = false;
    bool has_matrix = false;
    for (const struct tensor *tensor = reading->tensors; tensor; tensor = tensor->next) {
        bool is_empty = tensor->elements == 0 || tensor->without_values;
        bool may_be_weight = tensor->role == TENSOR_WEIGHT || tensor->role == TENSOR_UNCLEAR;
        counts[tensor->role] += !is_empty;
        empty += may_be_weight && is_empty;
        has_empty_layer |= may_be_weight && is_empty && text_ends(tensor->name, ".weight");
        has_matrix |= may_be_weight && !is_empty && tensor->rank >= 2;
    }
    /* ZeRO-3 keeps small parameters whole on every rank, so biases and norms may be all that is left. */
    bool hollow = empty > counts[TENSOR_WEIGHT] + counts[TENSOR_UNCLEAR] || (has_empty_layer && !has_matrix);
    json_t *roles = json_pack("{s:b}", "hollow", hollow);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        json_object_set_new(roles, members[i], json_integer(counts[i]));
    json_object_set_new(reading->report, "roles", roles);
}

/* Only a file that mixes roles needs this. */
static void note_role_bytes(struct reading *reading)
{
    uint64_t totals[TENSOR_UNCLEAR + 1] = { 0 };
    for (const struct tensor *tensor = reading->tensors; tensor; tensor = tensor->next) {
        uint64_t bytes = 0;
        if (tensor->dtype && !dtype_bytes(tensor->dtype, tensor->elements, &bytes))
            continue;
        totals[tensor->role] = min_u64(totals[tensor->role] + min_u64(bytes, 1024 * TIB), 1024 * TIB);
    }
    if (totals[TENSOR_OPTIMIZER] > 0)
        json_object_set_new(reading->report, "role_bytes",
                            json_pack("{s:I, s:I}", "weights",
                                      (json_int_t)totals[TENSOR_WEIGHT] + (json_int_t)totals[TENSOR_UNCLEAR],
                                      "optimizer", (json_int_t)totals[TENSOR_OPTIMIZER]));
}

static enum rc inspect_scanned(struct source *source, const struct format_scan *scan, json_t **out, struct err *err)
{
    AUTO_READING struct reading *reading = reading_new(source, scan, err);
    json_t *report = reading->report;
    reading_set_count(reading, "version", FORMATS_REPORT_VERSION);
    reading_set(reading, "checked", "none");
    if (scan_is_blank(scan))
        json_object_set_new(report, "blank", json_true());
    else
        formats_read(reading);

    if (json_object_get(report, "damage")) {
        reading_set(reading, "checked", "none");
    } else if (!json_object_get(report, "format")) {
        json_object_del(report, "imports");
        json_object_del(report, "unsafe_imports");
    } else if (reading->tensors) {
        reading_set_count(reading, "tensors", reading->tensor_count);
        nan_report_note_tensors(reading);
        note_parameters(reading);
        note_roles(reading);
        note_role_bytes(reading);
    }
    if (reading->failed)
        return err->code;
    *out = json_incref(report);
    return RC_OK;
}

static enum rc scan_source(struct source *source, struct format_scan *scan, struct err *err)
{
    AUTO_FREE uint8_t *piece = xmalloc(min_u64(source->size + 1, SCAN_PIECE_BYTES));
    for (uint64_t at = 0; at < source->size; at += SCAN_PIECE_BYTES) {
        size_t length = min_u64(source->size - at, SCAN_PIECE_BYTES);
        if (source_read(source, at, piece, length, err))
            return err->code;
        format_scan_update(scan, piece, length);
    }
    return RC_OK;
}

enum rc formats_inspect(struct source *source, const struct format_scan *scan, json_t **out_report, struct err *err)
{
    if (scan)
        return inspect_scanned(source, scan, out_report, err);
    struct format_scan *own = format_scan_new();
    enum rc rc = scan_source(source, own, err);
    if (rc == RC_OK)
        rc = inspect_scanned(source, own, out_report, err);
    format_scan_free(own);
    return rc;
}

enum rc formats_inspect_sparse(struct source *source, json_t **out_report, struct err *err)
{
    struct format_scan *scan = scan_without_table();
    enum rc rc = inspect_scanned(source, scan, out_report, err);
    format_scan_free(scan);
    return rc;
}

bool formats_report_outgrew_old_budget(const json_t *report)
{
    const char *limit = json_member_text(report, "limit");
    return json_integer_value(json_object_get(report, "version")) < 3 && limit &&
           text_starts(limit, "its structure needs more than");
}

/* Promoting a large checkpoint must not mean reading it all, where the old readers knew its format and found no NaN. */
bool formats_report_is_stale(const char *report, uint64_t size)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const json_t *old = json_parse_stored(arena, report);
    if (formats_report_outgrew_old_budget(old))
        return true;
    return json_integer_value(json_object_get(old, "version")) < 2 &&
           (size <= 256 * MIB || json_object_get(old, "nan") || text_equal(json_member_text(old, "checked"), "none"));
}
