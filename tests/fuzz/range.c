/* The Range header and lists of entity tags. */
#include "server/http/range.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint64_t sizes[] = { 0, 1, 1000, 5 * TIB, INT64_MAX };
    AUTO_FREE char *header = strndup((const char *)data, size);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct range range = range_parse(header, sizes[i]);
        REQUIRE(range.kind != RANGE_PART ||
                (range.length > 0 && range.first < sizes[i] && range.length <= sizes[i] - range.first));
    }
    REQUIRE(!etag_listed(header, "abc", false) || etag_listed(header, "abc", true));
    return 0;
}
