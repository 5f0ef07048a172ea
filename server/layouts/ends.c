/* Judges a file by its two ends, which is enough to tell that its writer died. */
#include <endian.h>
#include <string.h>

#include "common/text.h"
#include "server/formats/formats.h"
#include "server/layouts/layouts.h"
#include "server/layouts/survey.h"

struct ends_source {
    struct source source;
    const struct file_ends *ends;
};

static enum rc read_ends(struct source *source, uint64_t offset, void *out, size_t length, struct err *err)
{
    const struct file_ends *ends = ((const struct ends_source *)source)->ends;
    uint64_t gap = ends->size - ends->length;
    if (gap && offset + length > ends->head_length) {
        if (offset < ends->head_length + gap)
            return err_set(err, RC_NOT_FOUND, "the middle of the file was not sent");
        offset -= gap;
    }
    memcpy(out, ends->bytes + offset, length);
    return RC_OK;
}

/* A reader that needs the middle of the file fails, so only what the ends prove is reported. */
static json_t *inspect_ends(const struct file_ends *ends)
{
    struct ends_source source = { { .size = ends->size, .read = read_ends }, ends };
    AUTO_ERR struct err err = { 0 };
    json_t *report = NULL;
    enum rc rc = ends->length < ends->size ? formats_inspect_sparse(&source.source, &report, &err)
                                           : formats_inspect(&source.source, NULL, &report, &err);
    return rc ? NULL : report;
}

/* A safetensors file starts with the length of its header, all of which is needed. */
static json_t *longer_head(const struct file_ends *ends)
{
    enum {
        READ_AHEAD_BYTES = 128 << 10
    };
    uint64_t header_bytes = 0;
    if (!text_ends(ends->path, ".safetensors") || ends->head_length < sizeof header_bytes)
        return json_null();
    memcpy(&header_bytes, ends->bytes, sizeof header_bytes);
    uint64_t wanted = min_u64(le64toh(header_bytes), GIB) + sizeof header_bytes;
    return wanted > ends->head_length ? json_integer((json_int_t)wanted + READ_AHEAD_BYTES) : json_null();
}

json_t *layouts_judge_ends(struct arena *arena, const struct file_ends *ends)
{
    json_t *answer = arena_json(arena, json_pack("{s:n, s:n, s:n}", "damage", "head", "best"));
    AUTO_JSON json_t *report = inspect_ends(ends);
    if (!report) {
        json_object_set_new(answer, "head", longer_head(ends));
        return answer;
    }
    const struct layout_file file = { ends->path, ends->size, json_text(arena, report) };
    AUTO_ERR struct err err = { 0 };
    struct layout_set set;
    if (layouts_judge_file(&file, &err))
        json_object_set_new(answer, "damage", json_from_text(err.message));
    else if (layouts_judge_set(arena, &file, 1, &set, &err) == RC_OK && json_object_get(set.found, "best"))
        json_object_set(answer, "best", json_object_get(set.found, "best"));
    return answer;
}
