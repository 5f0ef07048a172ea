/* One file through the readers. Which reader gets the exercise depends on the seeds. */
#include "server/formats/readers.h"
#include "tests/fuzz/fuzz.h"

static void require_tensors_inside(struct source *source, struct err *err)
{
    AUTO_READING struct reading *reading = reading_new(source, NULL, err);
    formats_read(reading);
    REQUIRE(!reading->failed);
    for (const struct tensor *tensor = reading->tensors; tensor; tensor = tensor->next) {
        uint64_t span;
        uint64_t bytes;
        REQUIRE(!tensor->placed || (tensor_span(tensor, &span) && dtype_bytes(tensor->dtype, span, &bytes) &&
                                    tensor->offset <= source->size && bytes <= source->size - tensor->offset));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    AUTO_SOURCE struct source *source = source_from_memory(data, size);
    AUTO_JSON json_t *report = NULL;
    REQUIRE(formats_inspect(source, NULL, &report, &err) == RC_OK);
    require_json(arena, report);
    require_tensors_inside(source, &err);
    return 0;
}
