/* Xet's xorbs. */
#include "server/hub/xorb.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint32_t offsets[XORB_MOST_CHUNKS];
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    AUTO_SOURCE struct source *xorb = source_from_memory(data, size);
    struct xorb_reader *reader = xorb_reader_new(arena);
    size_t count = 0;
    REQUIRE(xorb_index(xorb, offsets, &count, &err) == RC_OK || err.code == RC_BAD_CONTENT);
    for (size_t i = 0; i < count; i++) {
        uint64_t offset = offsets[i];
        const uint8_t *bytes = NULL;
        size_t length = 0;
        if (xorb_read_chunk(reader, xorb, &offset, &bytes, &length, &err)) {
            REQUIRE(err.code == RC_BAD_CONTENT);
            continue;
        }
        REQUIRE(length > 0 && length <= XORB_MAX_CHUNK_BYTES && offset <= size);
        REQUIRE(i + 1 == count || offset == offsets[i + 1]);
    }
    return 0;
}
