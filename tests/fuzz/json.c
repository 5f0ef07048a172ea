/* The JSON pre-pass: whatever is accepted must be written as JSON that reads back the same. */
#include "common/text.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    AUTO_JSON json_t *value = NULL;
    if (json_parse((const char *)data, size, JSON_DEFAULT_MAX_DEPTH, &value, &err))
        return 0;
    const char *text = require_json(arena, value);
    REQUIRE(text_equal(json_text(arena, json_parse_stored(arena, text)), text));
    return 0;
}
